//! A built module, which a program and its kernels share.

use crate::scope::Scope;
use offtrace_api::Handle;
use offtrace_api::ze::zeModuleDestroy;
use offtrace_hal::Ownership;
use std::sync::Arc;

/// A program on one device. Its kernels keep it, even after their program is built again.
pub struct Module {
    pub context: Arc<Scope>,
    pub device: Handle,
    pub handle: Handle,
    pub ownership: Ownership,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module has no kernel left.
        unsafe { self.context.driver.destroy(self.ownership, zeModuleDestroy { hModule: self.handle }) }
    }
}
