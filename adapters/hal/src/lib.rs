//! What an adapter of the offtrace runtime implements: a thin layer over one backend.
//!
//! The runtime owns handles, reference counts, the size-then-value protocol and device selection.
//! An adapter only turns requests into native calls. It can rely on this:
//!
//! - An object outlives the objects made from it: a context its queues, a queue its events.
//! - Ranges of buffers were checked against their size, and no copy or fill is empty.
//! - Flags, queries and statuses are the Unified Runtime's, from [`ur`].
//!
//! In return an adapter never panics on a native failure and never loses one: see [`Error`], and [`defer`]
//! for failures in `Drop`. For a feature that it lacks, it keeps the default method, which says "unsupported".

mod backend;
mod command;
mod context;
mod device;
mod error;
mod graph;
mod info;
mod memory;
mod object;
mod platform;
mod pool;
mod program;
mod queue;
mod text;
mod texture;
mod virtual_memory;
mod work;

pub use backend::Backend;
pub use command::{Arg, Command, Launch, Memory, Place};
pub use context::Context;
pub use device::{Atomics, Device, DeviceProperties, Partition, UsmAccess, Version};
pub use error::{Error, NativeError, Result, defer, take_deferred};
pub use graph::{Graph, Node};
pub use info::Info;
pub use memory::{Allocation, Buffer, Image, ImageDesc, Sampler, SamplerDesc, UsmKind};
pub use object::{Object, Ownership, downcast};
pub use offtrace_api::{Api, Status, ur};
pub use platform::{Adapter, Platform, PlatformProperties};
pub use pool::Pool;
pub use program::{Code, Kernel, Metadata, Program};
pub use queue::{Event, EventState, Queue, Submission};
pub use text::c_string;
pub use texture::{Sampling, TexelCopy, Texels, TextureUse, Textures, texel_size};
pub use virtual_memory::{Physical, VirtualMemory};
pub use work::Work;
