//! Which devices the program has SYCL kernels for. Intel's compiler makes NVIDIA's code, and ships no adapter for it.

use offtrace_core::library::{self, Library};
use offtrace_core::message;
use std::path::PathBuf;

/// The compiler puts each target's code in a section whose name is this and then the target's.
const BUNDLE: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

/// Our CUDA adapter's name, if it is the only way to run the program's kernels. `vendors` are the vendor's adapters.
/// A program that has other kernels too must keep its device, and so only hears of the option.
pub fn adapter_for_nvidia(vendors: &[PathBuf]) -> Option<&'static str> {
    let has_adapter = vendors.iter().any(|path| path.to_string_lossy().contains("libur_adapter_cuda"));
    if has_adapter || Library::loaded("libcuda.so.1").is_none() {
        return None;
    }
    let files = std::iter::once("/proc/self/exe".into()).chain(library::loaded_paths());
    // The SYCL runtime has kernels of its own.
    let files = files.filter(|path: &PathBuf| !path.to_string_lossy().contains("libsycl"));
    let sections: Vec<String> = files.flat_map(|path| library::section_names(&path)).collect();
    let (nvidia, others): (Vec<_>, Vec<_>) = sections
        .iter()
        .filter_map(|name| name.strip_prefix(BUNDLE))
        .partition(|target| target.starts_with("nvptx"));
    if !nvidia.is_empty() && !others.is_empty() && !vendors.is_empty() {
        message::say(
            "the program has kernels for NVIDIA, and no adapter for them: `--adapters cuda` runs them on the GPU",
        );
    }
    (!nvidia.is_empty() && others.is_empty()).then_some("cuda")
}
