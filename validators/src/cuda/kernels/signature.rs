//! A kernel's name and parameters, as the driver describes them.

use crate::streams::parameters::{Parameter, classify};
use offtrace_api_cuda::query::{Cuda, Launchable, Layout};
use std::sync::Arc;

/// A kernel's name and parameters.
pub struct Signature {
    /// The mangled name.
    pub name: Arc<str>,
    /// `None` with a driver older than 12.4, which can't describe parameters.
    pub parameters: Option<(Layout, Vec<Parameter>)>,
}

impl Signature {
    /// Asks the driver about `kernel`.
    pub fn of(driver: Cuda, kernel: Launchable) -> Signature {
        let name: Arc<str> = driver.kernel_name(kernel).unwrap_or_else(|_| "?".into()).into();
        let parameters = driver.layout(kernel).ok().map(|layout| {
            let purposes = classify(&name, layout.parameters());
            (layout, purposes)
        });
        Signature { parameters, name }
    }
}
