//! The cuda adapter of the offtrace runtime.
