//! The functions that a preloaded library puts in every program's way. The command's build script reads this file too.

/// `offtrace_pool.h`.
pub const POOL_ALLOCATED: &str = "offtrace_pool_allocated_v1";
pub const POOL_FREED: &str = "offtrace_pool_freed_v1";
/// `c10::reportMemoryUsageToProfiler`, which PyTorch's caching allocator calls for every block.
pub const PYTORCH_USAGE: &str = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
/// `c10::reportOutOfMemoryToProfiler`.
pub const PYTORCH_OUT_OF_MEMORY: &str = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

/// The name of the preloaded library.
pub const SONAME: &str = "libofftrace-pools.so.1";
