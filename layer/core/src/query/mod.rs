//! Safe forms of the driver calls that layers make for themselves. The program never sees them.

pub mod cuda;
pub mod host;
pub mod opencl;
pub mod ur;
