//! The mock adapter of the offtrace runtime.
