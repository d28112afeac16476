//! The Unified Runtime rules.

use crate::layer::Table;

/// Adds the rules to `table`.
pub fn register(_table: &mut Table) {}
