//! The packages that have to suit today's system, however old the rest of an environment is.

use crate::regex;

/// An old linker cannot read today's C library, old runtimes not today's drivers, and old certificates have expired.
pub fn must_be_current(name: &str) -> bool {
    let pattern = regex!(concat!(
        r"^(ld_impl_.*|binutils.*|sysroot_.*|kernel-headers_.*|(gcc|gxx|gfortran)(_impl)?_linux-.*",
        r"|lib(gcc|stdcxx|gomp|sanitizer)(-ng|-devel_.*)?|_libgcc_mutex|_openmp_mutex|ca-certificates|certifi)$"
    ));
    pattern.is_match(name)
}
