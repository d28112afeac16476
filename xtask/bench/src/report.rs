//! Placeholder.

pub fn measure(_: &mut crate::table::Table) {}
