//! Builds the checked copy of a kernel, and keeps it while its context lives.

use super::super::kernels::Kernel;
use crate::kernel_summary::Passed;
use crate::model::{BuiltCopies, Cx, KernelName};
use crate::spirv;
use offtrace_api::{Api, Handle};
use offtrace_api_level_zero::module::{OwnModule, Part};
use offtrace_api_level_zero::query::{self, Place};
use offtrace_kernels::{Checked, Unchecked};
use std::sync::Arc;

/// A kernel's checked copy, built for one device.
pub struct CheckedCopy {
    pub symbol: KernelName,
    pub place: Place,
    pub module: Arc<OwnModule>,
    pub checked: Arc<Checked>,
    /// How each of the kernel's own parameters is passed, where that is known.
    pub passed: Vec<Option<Passed>>,
    /// Whether the device can use the host's ordinary memory.
    pub takes_host_memory: bool,
    /// The device's limit for one allocation.
    pub most_bytes: u64,
}

/// A source's key, a kernel's symbol, and where the copy runs.
type Key = (u128, KernelName, Place);

pub type Copies = BuiltCopies<Key, CheckedCopy>;

/// The copy of `kernel`, which is of `context`. An error is a reason for the summary.
pub fn find(cx: &Cx, copies: &Copies, kernel: &Kernel, context: Handle) -> Result<Arc<CheckedCopy>, String> {
    let place = (context, kernel.source.device);
    copies.find((kernel.source.key, kernel.name, place), |_| build(cx, kernel, place))
}

fn build(cx: &Cx, kernel: &Kernel, place: Place) -> Result<CheckedCopy, String> {
    let (symbol, mut parts, device) = (&*kernel.name, kernel.source.parts.clone(), place.1);
    if parts.is_empty() {
        return Err("its module was not made from SPIR-V".into());
    }
    let options = cx.kernel_options_for(symbol, query::has_long_atomics(device) == Ok(true));
    let rewrite = |part: &Part| {
        cx.cached_copy(&[&part.code, symbol.as_bytes(), &[options.races.into()]], || {
            offtrace_kernels::spirv::rewrite(&part.code, symbol, options).map_err(|why| why.to_string())
        })
    };
    let missing = Err(Unchecked::Missing.to_string());
    let found = parts.iter().map(rewrite).enumerate().find(|(_, copy)| *copy != missing);
    let (home, checked) = found.unwrap_or((0, missing));
    let mut checked = checked?;
    parts[home].code = std::mem::take(&mut checked.code).into();
    let words = Vec::from_iter(parts[home].code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    // A driver refuses a constant that the module lacks, and the copy has only those of one kernel.
    let ids = spirv::constant_ids(&words);
    parts[home].constants.retain(|(id, _)| ids.contains(id));
    let mut passed = spirv::kernels(words.into_iter()).0.remove(symbol).unwrap_or_default().passed;
    passed.resize(checked.parameters.len(), None);
    let module = OwnModule::build(place, &parts).map_err(|(status, log)| {
        format!("the driver can't build its copy ({})\n{log}", status.name(Api::LevelZero))
    })?;
    Ok(CheckedCopy {
        symbol: kernel.name,
        place,
        module: module.into(),
        checked: checked.into(),
        passed,
        takes_host_memory: query::takes_host_memory(device) != Ok(false),
        most_bytes: query::device_properties(device).map_or(u64::MAX, |it| it.maxMemAllocSize),
    })
}
