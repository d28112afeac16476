//! A kernel's name and parameters, as the driver describes them.

use crate::model::{Cx, KernelName};
use crate::streams::parameters::{Parameter, classify};
use offtrace_api_cuda::arguments::KernelArguments;
use offtrace_api_cuda::query::{Cuda, Launchable, Layout};
use offtrace_core::Call;

/// A kernel's name and parameters.
#[derive(PartialEq, Eq, Hash)]
pub struct Signature {
    /// The mangled name.
    pub name: KernelName,
    /// `None` with a driver older than 12.4, which can't describe parameters.
    pub parameters: Option<(Layout, Vec<Parameter>)>,
}

impl Signature {
    /// Asks the driver about `kernel`.
    pub fn of(cx: &Cx, driver: Cuda, kernel: Launchable) -> Signature {
        let name = cx.kernel_name(driver.kernel_name(kernel).as_deref().unwrap_or("?"));
        let parameters = driver.layout(kernel).ok().map(|layout| {
            let purposes = classify(&name, layout.parameters());
            (layout, purposes)
        });
        Signature { parameters, name }
    }

    /// The arguments that `call` gives this kernel, with their parameters.
    #[inline(always)]
    pub fn arguments<'a>(&'a self, call: &'a Call) -> Option<(KernelArguments<'a>, &'a [Parameter])> {
        let (layout, parameters) = self.parameters.as_ref()?;
        Some((KernelArguments::of(call, layout)?, parameters))
    }
}
