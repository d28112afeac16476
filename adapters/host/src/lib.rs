//! The host adapter of the offtrace runtime.
