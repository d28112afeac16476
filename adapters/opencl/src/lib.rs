//! The opencl adapter of the offtrace runtime.
