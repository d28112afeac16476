//! The functions of `offtrace_pool.h`, by which any allocator tells of its blocks.

use crate::listener::Listener;
use offtrace_api::Handle;
use offtrace_core::Site;
use offtrace_core::framework::{DECLARED, Notice};

pub extern "C" fn allocated(address: u64, size: u64, queue: Handle) {
    let site = Site::of_caller();
    Listener::hook("offtrace_pool_allocated", |listener| {
        listener.process.notify(Notice::Allocated { pool: &DECLARED, address, size, queue, site });
    });
}

pub extern "C" fn freed(address: u64) {
    let site = Site::of_caller();
    Listener::hook("offtrace_pool_freed", |listener| {
        listener.process.notify(Notice::Freed { address, site })
    });
}
