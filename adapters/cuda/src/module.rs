//! A loaded module, which a program and its kernels share.

use crate::scope::Scope;
use offtrace_api::{Handle, cuda};
use offtrace_hal::{Ownership, defer};
use std::sync::Arc;

/// A loaded module. Its kernels keep it loaded, even after their program is built again.
pub struct Module {
    pub scope: Arc<Scope>,
    pub handle: Handle,
    ownership: Ownership,
    /// Whether we compiled it from CUDA C++.
    pub is_from_source: bool,
}

impl Module {
    pub fn new(
        scope: &Arc<Scope>,
        handle: Handle,
        ownership: Ownership,
        is_from_source: bool,
    ) -> Arc<Module> {
        Arc::new(Module { scope: scope.clone(), handle, ownership, is_from_source })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.ownership == Ownership::Owned {
            // SAFETY: the module is ours, and has no kernel left.
            defer(unsafe { self.scope.free(cuda::cuModuleUnload { hmod: self.handle }) });
        }
    }
}
