//! The one funnel between the JVM and an entry point.

use crate::java::Jni;
use crate::results::Return;
use ferrule_core::Result;
use std::ffi::c_void;

/// An entry point as `RegisterNatives` wants it.
pub struct Native {
    pub name: &'static str,
    pub signature: String,
    pub function: *mut c_void,
}

/// Runs an entry point, and throws if it fails or panics. The message begins with the entry point's name.
#[inline(always)]
pub fn funnel<R: Return>(jni: Jni, name: &str, entry: impl FnOnce() -> Result<R>) -> R::Raw {
    ferrule_core::error::catch_panic(|| entry()?.into_java(jni)).unwrap_or_else(|error| {
        jni.throw(name, &error);
        R::ON_THROW
    })
}

/// Defines `natives()`, which lists the given functions, each under its name in Java.
macro_rules! natives {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub fn natives() -> Vec<$crate::natives::Native> {
            use $crate::arguments::Argument;
            use $crate::results::Return;
            vec![$({
                #[inline(always)]
                fn body($($argument: $type),*) -> ferrule_core::Result<$result> $body

                unsafe extern "system" fn entry(
                    jni: $crate::java::Jni,
                    _: jni::sys::jclass,
                    $($argument: <$type as Argument>::Raw),*
                ) -> <$result as Return>::Raw {
                    $crate::natives::funnel(jni, stringify!($name), || {
                        // SAFETY: the JVM has matched the arguments to the signature below.
                        $(let $argument = unsafe { <$type as Argument>::hold(jni, $argument) }?;)*
                        body($(<$type as Argument>::lend(&$argument)?),*)
                    })
                }

                $crate::natives::Native {
                    name: stringify!($name),
                    signature: ["(", $(<$type as Argument>::SIGNATURE,)* ")", <$result as Return>::SIGNATURE].concat(),
                    function: entry as *mut std::ffi::c_void,
                }
            }),*]
        }
    };
}
