//! The executable and libraries that stacks have passed through. Each is described once, when it is first met, and
//! kept for good: using one takes no lock, and an address can be named after its library is unloaded.

use super::Location;
use super::module::Module;
use super::unwind::{self, Unwinder};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

/// A module that was met.
pub struct Known {
    pub module: Module,
    unwinder: Unwinder,
    /// How many libraries the process had unloaded when this module was last seen to be loaded.
    seen_at: AtomicU64,
    older: Option<&'static Known>,
}

static NEWEST: AtomicPtr<Known> = AtomicPtr::new(std::ptr::null_mut());
/// The module that an address last led to, by the address's page. It spares a search of all loaded libraries.
static BY_PAGE: [AtomicPtr<Known>; 1024] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 1024];

/// Forgets the unwind steps if a library was loaded or unloaded since the last call, and says whether one was.
/// Like all below, this takes the dynamic linker's lock.
pub fn notice_changes() -> bool {
    static NOTICED: AtomicU64 = AtomicU64::new(0);
    let changes = find_loaded(|info| Some(info.dlpi_adds + info.dlpi_subs)).unwrap_or(0);
    let has_changed = NOTICED.swap(changes, Ordering::Relaxed) != changes;
    if has_changed {
        unwind::forget_steps();
    }
    has_changed
}

/// How many libraries the process has loaded so far.
pub fn loads() -> u64 {
    find_loaded(|info| Some(info.dlpi_adds)).unwrap_or(0)
}

/// The loaded module that holds `address`.
pub fn holding(address: usize) -> Option<&'static Known> {
    let unloads = find_loaded(|info| Some(info.dlpi_subs))?;
    let by_page = &BY_PAGE[(address >> 12) % BY_PAGE.len()];
    let is_good =
        |known: &&Known| known.seen_at.load(Ordering::Relaxed) == unloads && known.module.holds(address);
    if let Some(known) = load(by_page).filter(is_good) {
        return Some(known);
    }
    let holds =
        |info: &libc::dl_phdr_info| segments(info, libc::PT_LOAD).any(|segment| segment.contains(&address));
    let known = meet(find_loaded(|info| holds(info).then(|| describe(info)))?);
    known.seen_at.store(unloads, Ordering::Relaxed);
    by_page.store(std::ptr::from_ref(known).cast_mut(), Ordering::Release);
    Some(known)
}

/// Runs `work` under the dynamic linker's lock, which a library's unloading needs too.
pub fn while_none_is_unloaded<T: Default>(work: impl FnOnce() -> T) -> T {
    let mut work = Some(work);
    find_loaded(|_| work.take().map(|work| work())).unwrap_or_default()
}

/// The unwind tables for `address`.
pub fn unwinder(address: usize) -> Option<&'static Unwinder> {
    holding(address).map(|known| &known.unwinder)
}

/// The file and offset of `address`, also if its library was met and has been unloaded since.
pub fn locate(address: usize) -> Location {
    match holding(address).or_else(|| from(load(&NEWEST)).find(|known| known.module.holds(address))) {
        Some(Known { module, .. }) => {
            Location { module: module.path.clone(), offset: (address - module.bias) as u64 }
        }
        None => Location { module: PathBuf::new(), offset: address as u64 },
    }
}

/// Whether the file name of the executable or of a loaded library has `word` in it.
pub fn any_is_named(word: &CStr) -> bool {
    let is_named = |info: &libc::dl_phdr_info| {
        // SAFETY: both are C strings. This first test is quick, and rules out nearly every library.
        let may_be =
            unsafe { *info.dlpi_name == 0 || !libc::strstr(info.dlpi_name, word.as_ptr()).is_null() };
        may_be
            && path(info)
                .file_name()
                .is_some_and(|name| name.to_string_lossy().contains(&*word.to_string_lossy()))
    };
    find_loaded(|info| is_named(info).then_some(())).is_some()
}

fn meet(module: Module) -> &'static Known {
    if let Some(known) = from(load(&NEWEST)).find(|known| known.module == module) {
        return known;
    }
    let unwinder = Unwinder::new(&module);
    let known =
        Box::leak(Box::new(Known { module, unwinder, seen_at: AtomicU64::new(u64::MAX), older: None }));
    loop {
        known.older = load(&NEWEST);
        let older = known.older.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut();
        if NEWEST.compare_exchange(older, known, Ordering::AcqRel, Ordering::Acquire).is_ok() {
            return known;
        }
    }
}

fn load(place: &AtomicPtr<Known>) -> Option<&'static Known> {
    // SAFETY: this file's pointers are null or a leaked module.
    unsafe { place.load(Ordering::Acquire).as_ref() }
}

/// `newest`, then the modules that were met before it.
fn from(newest: Option<&'static Known>) -> impl Iterator<Item = &'static Known> {
    std::iter::successors(newest, |known| known.older)
}

/// The first answer that `ask` gives for a loaded module.
fn find_loaded<T>(mut ask: impl FnMut(&libc::dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn callback(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: `visit` is the closure below, and `info` is valid during the callback.
        c_int::from(unsafe { (*visit.cast::<Visit>())(&*info) })
    }
    let mut answer = None;
    let mut visit: Visit = &mut |info| {
        answer = ask(info);
        answer.is_some()
    };
    // SAFETY: the callback matches the data given with it.
    super::fork_gate::pass(|| unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) });
    answer
}

fn segments(info: &libc::dl_phdr_info, ty: u32) -> impl Iterator<Item = std::ops::Range<usize>> {
    // SAFETY: the linker gives `dlpi_phnum` program headers.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    headers.iter().filter(move |header| header.p_type == ty).map(|header| {
        let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        start..start + header.p_memsz as usize
    })
}

fn path(info: &libc::dl_phdr_info) -> PathBuf {
    // SAFETY: the linker gives a C string.
    let path = match unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes() {
        // The process's own link is gone once its main thread has ended.
        b"" => std::env::current_exe().or_else(|_| std::fs::read_link("/proc/thread-self/exe")),
        name => std::path::absolute(OsStr::from_bytes(name)),
    };
    path.unwrap_or_default()
}

fn describe(info: &libc::dl_phdr_info) -> Module {
    Module {
        bias: info.dlpi_addr as usize,
        segments: segments(info, libc::PT_LOAD).collect(),
        eh_frame_hdr: segments(info, libc::PT_GNU_EH_FRAME).next(),
        path: path(info),
    }
}
