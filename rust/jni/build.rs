//! Keeps the library loaded when its class loader is collected: our threads and the driver's state outlive that.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
