//! The names that the stand-ins for HIP and ROCTX share with the door. The command's build script reads this file too.

/// The soname of each release of the runtime, and the link to it that its stand-in depends on. The stand-ins lie on one
/// library path, so each link has a name of its own.
pub const RUNTIMES: [(&str, &str); 3] = [
    ("libamdhip64.so.5", "libofftrace-hip-5.so"),
    ("libamdhip64.so.6", "libofftrace-hip-6.so"),
    ("libamdhip64.so.7", "libofftrace-hip-7.so"),
];
/// The same for ROCTX's two libraries.
pub const MARKERS: [(&str, &str); 2] = [
    ("libroctx64.so.4", "libofftrace-roctx.so"),
    ("librocprofiler-sdk-roctx.so.1", "libofftrace-sdk-roctx.so"),
];

/// The functions that `hip_ext.h` has declared as C++, each with that symbol.
pub const MANGLED: [(&str, &str); 2] = [
    (
        "hipExtModuleLaunchKernel",
        "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j",
    ),
    (
        "hipHccModuleLaunchKernel",
        "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_",
    ),
];

/// ROCTX's marks and ranges.
pub const ROCTX: [&str; 5] =
    ["roctxMarkA", "roctxRangePushA", "roctxRangePop", "roctxRangeStartA", "roctxRangeStop"];
