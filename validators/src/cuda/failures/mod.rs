//! What a failed call means: a fault that a rule names, a plain `call-failed`, or a probe.

mod arguments;
pub mod capture;
mod device;
mod probes;
mod process;

use super::{caller, state};
use crate::layer::Table;
use crate::model::{Cx, Fault};
use offtrace_api::{Status, cuda};
use offtrace_core::{Rule, Severity};
use probes::is_probe;
use std::sync::atomic::{AtomicBool, Ordering};

/// What the failures so far have shown.
#[derive(Default)]
pub struct Seen {
    /// Whether the CUDA runtime is in the process.
    has_runtime: AtomicBool,
    /// Whether a `use-after-fork` or a `use-after-teardown` has been reported. Later calls fail for the
    /// same reason.
    is_out_of_time: AtomicBool,
}

pub fn register(table: &mut Table) {
    table.failures(judge);
    // The CUDA runtime calls this function as it starts, and little else calls it.
    table.on(|cx, _: cuda::cuModuleGetLoadingMode| {
        state(cx).failures.has_runtime.store(true, Ordering::Relaxed);
        Ok(())
    });
}

/// What a failure amounts to.
enum Verdict {
    /// A rule's fault.
    Named(Fault),
    /// A `call-failed`.
    Plain(Severity),
    /// Not a failure, or the repeat of a failure that has been reported.
    Nothing,
}

fn judge(cx: &Cx, status: Status) -> Option<Severity> {
    match verdict(cx, status) {
        Verdict::Named(fault) => cx.explain_or_severity(fault),
        Verdict::Plain(severity) => Some(severity),
        Verdict::Nothing => None,
    }
}

fn verdict(cx: &Cx, status: Status) -> Verdict {
    let function = cx.call.function().base();
    match status {
        cuda::CUDA_ERROR_NOT_READY => Verdict::Nothing,
        cuda::CUDA_ERROR_DEINITIALIZED => process::after_teardown(cx),
        cuda::CUDA_ERROR_NOT_INITIALIZED if cx.process().inherited(cx.call.api()) => process::after_fork(cx),
        _ if device::is_fault(status) => device::fault(cx, status),
        // The driver loads code lazily, so any lookup or launch can be the call that builds a kernel.
        _ if is_about_code(status) => build_failure(cx, status),
        _ if is_probe(function, status) => Verdict::Plain(Severity::Note),
        _ if capture::is_about_capture(status) => capture::fault(cx, status),
        cuda::CUDA_ERROR_NOT_INITIALIZED
        | cuda::CUDA_ERROR_INVALID_CONTEXT
        | cuda::CUDA_ERROR_CONTEXT_IS_DESTROYED => process::without_context(cx, status),
        // Frameworks recover from a lack of memory, by emptying their caches or by asking for less.
        cuda::CUDA_ERROR_OUT_OF_MEMORY if caller::is_library(cx) => Verdict::Plain(Severity::Note),
        cuda::CUDA_ERROR_OUT_OF_MEMORY => Verdict::Plain(Severity::Warning),
        _ => match arguments::fault(cx, status) {
            Some(fault) => Verdict::Named(fault),
            None => Verdict::Plain(if caller::is_library(cx) { Severity::Warning } else { Severity::Error }),
        },
    }
}

fn is_about_code(status: Status) -> bool {
    matches!(
        status,
        cuda::CUDA_ERROR_INVALID_IMAGE
            | cuda::CUDA_ERROR_NO_BINARY_FOR_GPU
            | cuda::CUDA_ERROR_INVALID_PTX
            | cuda::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
            | cuda::CUDA_ERROR_JIT_COMPILER_NOT_FOUND
            | cuda::CUDA_ERROR_JIT_COMPILATION_DISABLED
            | cuda::CUDA_ERROR_INVALID_SOURCE
            | cuda::CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND
    )
}

fn build_failure(cx: &Cx, status: Status) -> Verdict {
    // Libraries try their binary images in turn, and look for kernels that they can do without.
    let is_search = status == cuda::CUDA_ERROR_NO_BINARY_FOR_GPU || is_probe(cx.call.function(), status);
    if is_search && caller::is_library(cx) {
        return Verdict::Plain(Severity::Note);
    }
    let help = match status {
        cuda::CUDA_ERROR_NO_BINARY_FOR_GPU => "compile for this device's architecture, or include PTX",
        cuda::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            "the toolkit is newer than the driver: compile to a cubin"
        }
        cuda::CUDA_ERROR_INVALID_IMAGE => "pass a cubin, a fatbin, or PTX that ends in a null byte",
        _ => "fix what the compiler's log says",
    };
    let name = status.name(cx.call.api());
    let message = match cx.call.message().and_then(|log| log.lines().next()) {
        Some(first) => format!("cannot build the code ({name}): {first}"),
        None => format!("cannot build the code ({name})"),
    };
    Verdict::Named(Fault::error(Rule::BuildFailed, message).help(help))
}
