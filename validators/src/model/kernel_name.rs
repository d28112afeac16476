//! Kernels' names, each stored once for the rest of the process. A launch copies its name into several records, and
//! counting those references would cost it a third of its locked instructions, on a count that all threads share.

use super::Cx;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::fmt;

/// A kernel's symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelName(&'static str);

/// The names so far.
#[derive(Default)]
pub(super) struct KernelNames(Mutex<FxHashSet<&'static str>>);

impl Cx<'_> {
    /// The one stored copy of `symbol`.
    pub fn kernel_name(&self, symbol: &str) -> KernelName {
        let mut all = self.model.shared.kernel_names.0.lock();
        let stored = all.get(symbol).copied().unwrap_or_else(|| Box::leak(symbol.into()));
        all.insert(stored);
        KernelName(stored)
    }
}

impl From<&'static str> for KernelName {
    fn from(symbol: &'static str) -> KernelName {
        KernelName(symbol)
    }
}

impl std::ops::Deref for KernelName {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl std::borrow::Borrow<str> for KernelName {
    fn borrow(&self) -> &str {
        self.0
    }
}

impl fmt::Display for KernelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
