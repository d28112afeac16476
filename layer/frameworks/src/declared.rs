//! The functions of `offtrace_pool.h`, by which any allocator tells of its blocks.

use crate::listener::Listener;
use offtrace_api::Handle;
use offtrace_core::framework::{DECLARED, Notice};
use offtrace_core::site::Caller;

pub extern "C" fn allocated(address: u64, size: u64, queue: Handle) {
    Caller::with(|caller| {
        Listener::notify(
            "offtrace_pool_allocated",
            Notice::Allocated { pool: &DECLARED, address, size, queue, caller },
        );
    });
}

pub extern "C" fn freed(address: u64) {
    Caller::with(|caller| Listener::notify("offtrace_pool_freed", Notice::Freed { address, caller }));
}
