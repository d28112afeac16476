//! What the end-to-end tests and the benchmarks share: the command, the tools, programs and cases.

pub mod browser;
pub mod case;
pub mod hip;
pub mod level_zero;
pub mod mark;
pub mod mock_cuda;
pub mod paths;
pub mod perfetto;
pub mod program;
pub mod run;
pub mod sources;
pub mod sycl;
pub mod synthetic;

pub use case::Case;
pub use mark::Mark;
pub use paths::{offtrace, root, tool};
pub use program::Program;
pub use run::{Finished, Run};
