//! PyTorch: the blocks of its allocators, and its operators with their tensors.
//!
//! Blocks come from the function through which the caching allocator feeds the profiler, and operators from a
//! `RecordFunction` callback, which is how the profiler gets them. Both are C++, so each release's layout is a row of
//! `release`.

pub mod allocator;
mod backward;
mod callbacks;
mod objects;
mod pinned;
mod registration;
mod release;
mod schema;

pub use registration::Hooks;

use crate::listener::Listener;
use offtrace_core::framework::{Pool, PoolKind};
use offtrace_core::library::Library;
use offtrace_core::message;
use release::Release;
use std::fmt::Display;
use std::path::Path;

static TENSORS: Pool = Pool {
    noun: "tensor",
    order_remedy: Some("order the streams first: `this.wait_stream(other)`, or `this.wait_event(event)`"),
    keep_remedy: "call `tensor.record_stream(stream)` for each other stream that uses the tensor, before it is freed",
    kind: PoolKind::Learnt,
};

/// Whether `path` is the library that has PyTorch's dispatcher.
pub fn is_library(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libtorch_cpu"))
}

/// Puts the hooks into the PyTorch at `path`, or says why not.
pub fn attach(listener: &'static Listener, path: &Path) -> Option<&'static Hooks> {
    let library = Library::loaded(path)?;
    let release = Release::find(library).map_err(give_up).ok()?;
    allocator::attach();
    pinned::attach(library);
    Some(Hooks::register(listener, release, callbacks::CALLBACKS))
}

fn give_up(why: impl Display) {
    message::say(format!("PyTorch's tensors and operators are not followed, only its calls: {why}"));
}
