//! Hooks that learn what no API call shows: the blocks that an allocator cuts from its allocations, and the operator
//! behind a launch. They give it to the layers as [`offtrace_core::framework::Notice`]s.
//!
//! The program imports nothing. A framework's hooks go in when the process first allocates device memory with that
//! framework loaded.

mod attach;
mod cupy;
mod declared;
mod exports;
mod listener;
mod pytorch;

use offtrace_core::{Layer, Process};

/// The layer that puts the hooks in; `None` if they are switched off, or no other layer would listen.
pub fn layer(process: &'static Process) -> Option<Box<dyn Layer>> {
    let listener = listener::Listener::start(process)?;
    process.settings.frameworks.then(|| Box::new(attach::Attach::new(listener)) as _)
}

/// The address that the preloaded library's export `name` is to jump to.
pub fn resolve(name: &str) -> Option<usize> {
    match name {
        exports::POOL_ALLOCATED => Some(declared::allocated as *const () as usize),
        exports::POOL_FREED => Some(declared::freed as *const () as usize),
        _ => pytorch::allocator::resolve(name),
    }
}
