//! The APIs as data: every function's id, parameters and typed argument view, and every
//! constant and struct. The modules [`cl`], [`ur`], [`cuda`], [`ze`] and [`hip`] are generated from the
//! C headers and keep their names.

mod api;
mod borrowed;
mod declare;
mod handle;
mod loan;
mod names;
mod plain;
mod pointer;
mod reach;
mod status;
mod table;
mod word;

#[rustfmt::skip]
#[allow(clippy::all, missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]
mod generated {
    pub mod catalogue;
    /// OpenCL 3.0 and its extensions. `DISPATCH` is the loader's table, in order.
    pub mod cl;
    /// The CUDA driver API. `VERSIONS` lists (name, first driver version, per-thread stream).
    pub mod cuda;
    /// The HIP runtime.
    pub mod hip;
    /// The Unified Runtime of oneAPI 2026 and 2025.3. `v2025` has what 2025.3 declares differently,
    /// and `TABLES_*` each release's dispatch tables, in order.
    pub mod ur;
    /// Level Zero's core API.
    pub mod ze;
}

/// What generated code refers to.
mod prelude {
    pub(crate) use crate::declare::{function, record};
    pub use crate::{Callback, Door, FunctionId, Handle, Ptr, Status};
    pub use std::ffi::{c_char, c_void};
}

pub use api::function::{Args, Declaration, Door, Function, FunctionId, Kind, Param, Returns};
pub use api::{Api, ApiInfo};
pub use borrowed::Signature;
pub use bytemuck::{Pod, Zeroable};
pub use generated::{cl, cuda, hip, ur, ze};
pub use handle::{Callback, Handle};
pub use loan::{Lender, lend};
pub use names::Names;
pub use offtrace_message::guard;
pub use plain::{Plain, Readable, pod_zero};
pub use pointer::{Ptr, Trusted};
pub use reach::{Extent, Reach};
pub use status::Status;
pub use table::DriverTable;
pub use word::{Passed, Word};
