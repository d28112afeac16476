//! The HIP door. Every export of a stand-in `libamdhip64.so` binds through [`resolve`], and what `hipGetProcAddress`
//! returns is wrapped alike.

use crate::exports::MANGLED;
use crate::last_error;
use crate::runtime::{self, RUNTIME};
use offtrace_api::{Api, Door, FunctionId, Passed, Ptr, Returns, Status, Word, hip};
use offtrace_core::{call_driver, dispatch, lifecycle, with_current_call};
use rustc_hash::FxHashMap;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;

/// Each function of our tables by its symbol, with the entry point that takes it through the layers.
static ENTRIES: LazyLock<FxHashMap<&str, (FunctionId, usize)>> = LazyLock::new(|| {
    let entries = Api::Hip.functions().zip(hip::entries::<HipDoor>());
    entries.map(|(function, entry)| (function.name(), (function, entry))).collect()
});

struct HipDoor;

impl Door for HipDoor {
    #[inline(always)]
    unsafe fn call(function: FunctionId, words: &[Word]) -> Word {
        // SAFETY: the words are the entry point's own arguments.
        unsafe { enter(function, words) }
    }
}

unsafe fn enter(function: FunctionId, words: &[Word]) -> Word {
    // The runtime calls some of its own exports, and those calls are not the program's.
    let is_runtimes_own = with_current_call(|call| call.is_some_and(|call| call.api() == Api::Hip));
    // SAFETY: the words are valid arguments for the function, in the frame of its entry point.
    unsafe {
        if let Some(address) = RUNTIME.address(function).filter(|_| is_runtimes_own) {
            return call_driver(function.info(), address, words);
        }
        let returned = dispatch(function, words, &RUNTIME);
        if function.info().returns != Returns::Status {
            return returned;
        }
        let status = Status::from_word(returned);
        if status.is_success()
            && [hip::id::hipGetProcAddress, hip::id::hipGetDriverEntryPoint].contains(&function.base())
        {
            wrap_answer(Ptr::from_word(words[0]), Ptr::from_word(words[1]));
        }
        last_error::returned(function, status).word()
    }
}

/// Replaces the address that the runtime has given for `name`, if that is the address of a function in our tables.
///
/// # Safety
/// Both must be the arguments with which the runtime has just succeeded.
unsafe fn wrap_answer(name: Ptr<c_char>, answer: Ptr<usize>) {
    // SAFETY: the caller's promise.
    let (name, answer) = unsafe { (name.trusted().text().unwrap_or_default(), answer.trusted()) };
    // A name may stand for a later version of its function, or for the per-thread variant.
    let is_meant = |function: &FunctionId| {
        function.name().starts_with(&name)
            && RUNTIME.address(*function).is_some_and(|own| Some(own) == answer.read())
    };
    Api::Hip.functions().find(is_meant).and_then(wrapper).into_iter().for_each(|entry| answer.write(entry));
}

/// The function of our tables that the runtime exports as `symbol`.
pub fn function_of(symbol: &str) -> Option<FunctionId> {
    let plain = MANGLED.iter().find(|(_, mangled)| *mangled == symbol).map_or(symbol, |(plain, _)| plain);
    ENTRIES.get(plain).map(|&(function, _)| function)
}

/// The address that the stand-in's export `symbol` is to jump to; `None` if the runtime lacks it.
pub fn resolve(symbol: &str) -> Option<usize> {
    let (own, function) = (runtime::library()?.address(&CString::new(symbol).ok()?)?, function_of(symbol)?);
    if RUNTIME.address(function).is_none() {
        // SAFETY: the runtime has this function under its C++ symbol alone.
        unsafe { RUNTIME.set(function, own) };
    }
    Some(wrapper(function).unwrap_or(own))
}

fn wrapper(function: FunctionId) -> Option<usize> {
    lifecycle::open()?;
    lifecycle::is_wanted(function).then(|| ENTRIES[function.name()].1)
}
