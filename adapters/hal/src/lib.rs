//! What an adapter of the offtrace runtime implements.
