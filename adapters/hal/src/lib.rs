//! What an adapter of the offtrace runtime implements: a thin layer over one backend.
//!
//! The runtime owns handles, reference counts, the size-then-value protocol and device selection.
//! An adapter only turns requests into native calls. It can rely on this:
//!
//! - An object outlives the objects made from it: a context its queues, a queue its events.
//! - Ranges of buffers were checked against their size, and no copy or fill is empty.
//! - Flags, queries and statuses are the Unified Runtime's, from [`ur`].
//!
//! In return it never panics on a native failure and never drops one: see [`Error`], and [`defer`]
//! for failures in `Drop`. What it lacks it leaves to the default method, which says "unsupported".

mod command;
mod context;
mod device;
mod error;
mod info;
mod memory;
mod program;

pub use command::{Arg, Command, Event, EventState, Launch, Memory, Place, Queue, Submission};
pub use context::Context;
pub use device::{Adapter, Atomics, Backend, Device, DeviceProperties, Partition, Platform};
pub use device::{PlatformProperties, UsmAccess, Version};
pub use error::{Error, NativeError, Result, defer, take_deferred};
pub use info::Info;
pub use memory::{Allocation, Buffer, Image, ImageDesc, Sampler, SamplerDesc, UsmKind};
pub use offtrace_api::{Api, Status, ur};
pub use program::{Code, Kernel, Metadata, Program};

use std::any::Any;

/// What every object of an adapter is.
pub trait Object: Any + Send + Sync {
    /// The backend's own handle. The object keeps it: the caller gets no reference of its own.
    fn native(&self) -> Result<usize> {
        Err(Error::unsupported("native handles"))
    }
}

/// The adapter's own type behind an object that the runtime passes back to it.
#[inline]
pub fn downcast<T: Object>(object: &dyn Object) -> Result<&T> {
    (object as &dyn Any).downcast_ref().ok_or_else(|| {
        let expected = std::any::type_name::<T>();
        Error::new(ur::UR_RESULT_ERROR_INVALID_ARGUMENT, format!("the object is not a {expected}"))
    })
}

/// Who releases a native handle that an object was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The object takes over the caller's reference, and releases it when dropped. If the import
    /// fails, the reference stays the caller's.
    Owned,
    /// The caller keeps the handle alive for as long as the object, and releases it.
    Borrowed,
}
