//! Binds NVIDIA's functions at run time. cudarc supplies the types and vouches for the signatures, but its own
//! loader panics on a missing symbol and takes an unknown status for an enum, so the calls are made here.

use crate::{Error, Kind};

/// A loaded library that can put its statuses into words.
pub trait Api {
    const NAME: &str;
    fn explain(&self, status: u32) -> (Kind, String);
}

/// The text for `status` from a library's `const char *function(status)`.
pub fn status_text(library: &libloading::os::unix::Library, function: &str, status: u32) -> String {
    // SAFETY: cuBLAS and NVRTC both have a function of this shape, which returns a static string.
    let text = unsafe {
        let text = library
            .get::<unsafe extern "C" fn(u32) -> *const std::ffi::c_char>(function)
            .map(|call| call(status));
        text.ok().filter(|text| !text.is_null()).map(|text| std::ffi::CStr::from_ptr(text).to_string_lossy())
    };
    format!("{} (status {status})", text.unwrap_or("an unknown error".into()))
}

/// A call that did not succeed. It has no status if the library lacks the function.
pub struct Failure<'a, A> {
    pub api: &'a A,
    pub call: &'static str,
    pub status: Option<u32>,
}

pub type Outcome<'a, A> = Result<(), Failure<'a, A>>;

impl<A: Api> From<Failure<'_, A>> for Error {
    #[cold]
    fn from(Failure { api, call, status }: Failure<'_, A>) -> Self {
        match status.map(|status| api.explain(status)) {
            Some((kind, text)) => Error::new(kind, format!("{call} failed: {text}")),
            None => error!(Unsupported, "this {} has no {call}; install a newer one", A::NAME),
        }
    }
}

/// Declares a library's functions, each as a method that checks the status.
///
/// A `real` entry names the FP32 and the FP64 form of one routine, and is written once with the type `Real`.
macro_rules! api {
    (
        $Api:ident in $sys:ident;
        $(fn $name:ident($($arg:ident: $type:ty),*);)*
        $(real $pair:ident = $single:ident, $double:ident($($real_arg:ident: $real_type:ty),*);)*
    ) => {
        #[allow(non_snake_case)]
        pub struct $Api {
            library: &'static libloading::os::unix::Library,
            $($name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
            $($pair: [Option<unsafe extern "C" fn($($real_type),*) -> u32>; 2],)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $Api {
            /// The library is never unloaded, so the addresses stay valid.
            pub fn bind(library: &'static libloading::os::unix::Library) -> Self {
                $(let _: unsafe fn($($type),*) -> _ = $sys::$name;)*
                $({ type Real = f32; let _: unsafe fn($($real_type),*) -> _ = $sys::$single; })*
                $({ type Real = f64; let _: unsafe fn($($real_type),*) -> _ = $sys::$double; })*
                fn find<F: Copy>(library: &libloading::os::unix::Library, name: &str) -> Option<F> {
                    // SAFETY: each signature was just compared with cudarc's, which are made from NVIDIA's headers.
                    unsafe { library.get::<F>(name) }.ok().map(|symbol| *symbol)
                }
                Self {
                    library,
                    $($name: find(library, stringify!($name)),)*
                    $($pair: [find(library, stringify!($single)), find(library, stringify!($double))],)*
                }
            }

            /// The functions that the library lacks.
            pub fn missing(&self) -> Vec<&'static str> {
                let found = [
                    $((stringify!($name), self.$name.is_some()),)*
                    $((stringify!($single), self.$pair[0].is_some()), (stringify!($double), self.$pair[1].is_some()),)*
                ];
                found.into_iter().filter(|(_, found)| !found).map(|(name, _)| name).collect()
            }

            #[inline]
            fn outcome(&self, call: &'static str, status: Option<u32>) -> super::symbols::Outcome<'_, Self> {
                if status == Some(0) { Ok(()) } else { Err(super::symbols::Failure { api: self, call, status }) }
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($arg: $type),*) -> super::symbols::Outcome<'_, Self> {
                    // SAFETY: the caller keeps the function's contract.
                    self.outcome(stringify!($name), self.$name.map(|call| unsafe { call($($arg),*) }))
                }
            )*
            $(
                #[inline]
                pub unsafe fn $pair(
                    &self,
                    dtype: $crate::element::DataType,
                    $($real_arg: $real_type),*
                ) -> super::symbols::Outcome<'_, Self> {
                    let form = usize::from(dtype == $crate::element::DataType::Float64);
                    let name = [stringify!($single), stringify!($double)][form];
                    // SAFETY: the caller keeps the function's contract.
                    self.outcome(name, self.$pair[form].map(|call| unsafe { call($($real_arg),*) }))
                }
            )*
        }
    };
}
