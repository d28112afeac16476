//! The names of kernels, by the host function or the `hipFunction_t` that stands for each.

use offtrace_api::{Handle, Word, hip};
use offtrace_core::{Call, Outcome};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::c_char;
use std::sync::Arc;

/// Each kernel's name, and the module or fat binary that has it. A forked child keeps its parent's kernels.
static NAMES: RwLock<FxHashMap<Handle, (Arc<str>, Word)>> =
    RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
/// The kernels of each module or fat binary.
static OWNED: Mutex<FxHashMap<Word, Vec<Handle>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// The mangled name of `kernel`.
pub fn name(kernel: Handle) -> Option<Arc<str>> {
    NAMES.read().get(&kernel).map(|(name, _)| name.clone())
}

/// Takes in a call that has succeeded.
#[inline]
pub(crate) fn follow(call: &Call, outcome: Outcome) {
    let word = |position: usize| call.words()[position];
    let text = |position| call.pointer::<c_char>(position).text().map(Arc::from);
    let (kernel, named) = match call.function() {
        hip::id::__hipRegisterFunction => (Some(word(1)), text(3).zip(Some(word(0)))),
        hip::id::hipModuleGetFunction | hip::id::hipLibraryGetKernel => {
            (call.made(outcome), text(2).zip(Some(word(1))))
        }
        hip::id::hipGetFuncBySymbol => {
            (call.made(outcome), NAMES.read().get(&Handle(word(1) as usize)).cloned())
        }
        hip::id::__hipUnregisterFatBinary | hip::id::hipModuleUnload | hip::id::hipLibraryUnload => {
            return forget(word(0));
        }
        _ => return,
    };
    if let Some((kernel, (name, owner))) = kernel.map(|kernel| Handle(kernel as usize)).zip(named)
        && NAMES.write().insert(kernel, (name, owner)).is_none_or(|(_, earlier)| earlier != owner)
    {
        OWNED.lock().entry(owner).or_default().push(kernel);
    }
}

/// A large library unregisters thousands of fat binaries as the process exits, so their kernels are found by owner.
fn forget(owner: Word) {
    let mut names = NAMES.write();
    for kernel in OWNED.lock().remove(&owner).unwrap_or_default() {
        if names.get(&kernel).is_some_and(|(_, own)| *own == owner) {
            names.remove(&kernel);
        }
    }
}
