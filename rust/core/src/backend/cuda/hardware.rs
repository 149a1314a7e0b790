//! Whether the machine shows an NVIDIA GPU, as far as can be told without a driver.

use std::fs;

/// Why no GPU may be used, if the environment hides them all.
pub fn all_hidden() -> Option<String> {
    let devices = std::env::var("CUDA_VISIBLE_DEVICES").ok()?;
    matches!(devices.trim(), "" | "-1").then(|| format!("CUDA_VISIBLE_DEVICES is \"{devices}\""))
}

/// A GPU that this process was given, or that no driver has taken. A container sees the host's PCI devices
/// whether or not it was given them, so one that has its driver counts only through its device file.
pub fn visible_gpu() -> Option<String> {
    let file = glob::glob("/dev/nvidia[0-9]*").ok()?.flatten().next();
    file.map(|file| format!("an NVIDIA GPU ({})", file.display())).or_else(undriven_gpu)
}

/// A GPU on the PCI bus that is neither run by NVIDIA's driver nor set aside for a virtual machine.
pub fn undriven_gpu() -> Option<String> {
    let gpu = fs::read_dir("/sys/bus/pci/devices").ok()?.flatten().find(|device| {
        let starts = |file, prefix| {
            fs::read_to_string(device.path().join(file)).is_ok_and(|text| text.starts_with(prefix))
        };
        let driver = fs::read_link(device.path().join("driver")).unwrap_or_default();
        starts("vendor", "0x10de")
            && starts("class", "0x03")
            && !driver.ends_with("nvidia")
            && !driver.ends_with("vfio-pci")
    })?;
    Some(format!("an NVIDIA GPU (PCI {})", gpu.file_name().display()))
}
