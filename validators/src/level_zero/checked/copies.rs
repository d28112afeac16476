//! Builds the checked copy of a kernel, and keeps it while its context lives.

use super::super::kernels::Kernel;
use crate::model::Cx;
use crate::spirv::{self, Kernels, Passed};
use offtrace_api::{Api, Handle};
use offtrace_api_level_zero::module::{OwnModule, Part};
use offtrace_api_level_zero::query::{self, Place};
use offtrace_kernels::{Checked, Unchecked};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Past this many copies, all are dropped, and built again as they are needed.
const MAX_COPIES: usize = 1024;

/// A kernel's checked copy, built for one device.
pub struct CheckedCopy {
    pub symbol: Arc<str>,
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
type Key = (u128, Arc<str>, Place);

/// The copies, or the reasons why there are none.
#[derive(Default)]
pub struct Copies(Mutex<FxHashMap<Key, Result<Arc<CheckedCopy>, String>>>);

impl Copies {
    /// The copy of `kernel`, which is of `context`. An error is a reason for the summary.
    pub fn find(&self, cx: &Cx, kernel: &Kernel, context: Handle) -> Result<Arc<CheckedCopy>, String> {
        let key = (kernel.source.key, kernel.name.clone(), (context, kernel.source.device));
        if let Some(known) = self.0.lock().get(&key) {
            return known.clone();
        }
        let built = build(cx, kernel, key.2).map(Arc::new);
        let mut all = self.0.lock();
        let dropped = if all.len() >= MAX_COPIES { std::mem::take(&mut *all) } else { FxHashMap::default() };
        let replaced = all.insert(key, built.clone());
        drop(all);
        drop((dropped, replaced));
        built
    }

    /// Drops the copies of `context`, which is about to be destroyed.
    pub fn forget(&self, context: Handle) {
        let dropped = Vec::from_iter(self.0.lock().extract_if(|(_, _, place), _| place.0 == context));
        drop(dropped);
    }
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
    let mut passed = Kernels::of(words.into_iter()).0.remove(symbol).unwrap_or_default().passed;
    passed.resize(checked.parameters.len(), None);
    let module = OwnModule::build(place, &parts).map_err(|(status, log)| {
        format!("the driver can't build its copy ({})\n{log}", status.name(Api::LevelZero))
    })?;
    Ok(CheckedCopy {
        symbol: kernel.name.clone(),
        place,
        module: module.into(),
        checked: checked.into(),
        passed,
        takes_host_memory: query::takes_host_memory(device) != Ok(false),
        most_bytes: query::device_properties(device).map_or(u64::MAX, |it| it.maxMemAllocSize),
    })
}
