//! The Level Zero door. Every export of the stand-in `libze_loader.so.1` binds through [`resolve`], and what
//! `zeDriverGetExtensionFunctionAddress` returns is wrapped alike.

use crate::exports::LOADER_LINK;
use offtrace_api::{Api, Args, Door, FunctionId, Word, ze};
use offtrace_core::link::Link;
use offtrace_core::{Driver, call_driver, dispatch, lifecycle, with_current_call};
use rustc_hash::FxHashMap;
use std::ffi::CString;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The installed loader's functions.
pub static LOADER: Driver = Driver::new();
/// The functions that a driver has handed out. They take the driver's own handles, which need not be the loader's.
static EXTENSIONS: Driver = Driver::new();
static HAS_UNSEEN_FUNCTIONS: AtomicBool = AtomicBool::new(false);

// SAFETY: the link is to the real loader.
static LINK: Link = unsafe { Link::new(&[LOADER_LINK], Api::LevelZero, &LOADER) };

/// A function, with its entry points for the loader and for a driver.
type Entry = (FunctionId, (usize, usize));

/// Each function of our tables, by its name.
static ENTRIES: LazyLock<FxHashMap<&str, Entry>> = LazyLock::new(|| {
    let entries = ze::entries::<LevelZeroDoor<false>>().into_iter().zip(ze::entries::<LevelZeroDoor<true>>());
    Api::LevelZero.functions().zip(entries).map(|row| (row.0.name(), row)).collect()
});

struct LevelZeroDoor<const IS_EXTENSION: bool>;

impl<const IS_EXTENSION: bool> Door for LevelZeroDoor<IS_EXTENSION> {
    #[inline(always)]
    unsafe fn call(function: FunctionId, words: &[Word]) -> Word {
        // SAFETY: the words are the entry point's own arguments.
        unsafe { enter(function, words, if IS_EXTENSION { &EXTENSIONS } else { &LOADER }) }
    }
}

unsafe fn enter(function: FunctionId, words: &[Word], driver: &'static Driver) -> Word {
    // The loader calls some of its own exports, and those calls are not the program's.
    let is_loaders_own = with_current_call(|call| call.is_some_and(|call| call.api() == Api::LevelZero));
    // SAFETY: the words are valid arguments for the function, in the frame of its entry point.
    unsafe {
        if let Some(address) = driver.address(function).filter(|_| is_loaders_own) {
            return call_driver(function.info(), address, words);
        }
        let status = dispatch(function, words, driver);
        if function == ze::id::zeDriverGetExtensionFunctionAddress && status == 0 {
            wrap_answer(Args::from_words(words));
        }
        status
    }
}

/// # Safety
/// The driver must just have succeeded with `args`.
unsafe fn wrap_answer(args: ze::zeDriverGetExtensionFunctionAddress) {
    // SAFETY: the caller's promise.
    let (name, answer) =
        unsafe { (args.name.trusted().text(), args.ppFunctionAddress.cast::<usize>().trusted()) };
    let (Some(name), Some(address @ 1..)) = (name, answer.read()) else { return };
    match ENTRIES.get(&*name) {
        // A second driver's function is left as it is.
        Some(&(function, (_, entry)))
            if EXTENSIONS.address(function).is_none_or(|known| known == address) =>
        {
            // SAFETY: the driver has given this address for the function's name.
            unsafe { EXTENSIONS.set(function, address) };
            answer.write(entry);
        }
        _ => HAS_UNSEEN_FUNCTIONS.store(true, Ordering::Relaxed),
    }
}

/// Whether a driver has handed out a function that doesn't pass the door. It may make objects, and order work.
pub fn has_unseen_functions() -> bool {
    HAS_UNSEEN_FUNCTIONS.load(Ordering::Relaxed)
}

/// Whether `name` is the symbol of a function in our tables.
pub fn has(name: &str) -> bool {
    ENTRIES.contains_key(name)
}

/// The address that the stand-in's export `name` is to jump to; `None` if the loader lacks it.
pub fn resolve(name: &str) -> Option<usize> {
    let own = LINK.library()?.address(&CString::new(name).ok()?)?;
    let &(function, (entry, _)) = ENTRIES.get(name)?;
    Some(if lifecycle::open().is_some() && lifecycle::is_wanted(function) { entry } else { own })
}
