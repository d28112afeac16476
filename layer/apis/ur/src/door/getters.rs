//! The adapter ABI: the `urGet*ProcAddrTable` exports, through which a loader fetches our tables.
//!
//! A loader never says which release it is. But it has us fill the members of one `ur_dditable_t`,
//! so the distance of each table from the first gives the layout away. The second table that it asks
//! for lies behind all but the experimental ones; it picks the release, and each later one checks it.

use super::library::Library;
use super::release::{FIRST_GETTER, Release};
use super::{DRIVER, adapters, private_loader};
use offtrace_api::{Ptr, Status, guard, ur};
use offtrace_core::{lifecycle, message};
use std::cell::Cell;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// What we have made of the loader that is asking, which it does from one thread.
#[derive(Clone, Copy)]
enum Loader {
    /// It has asked for the table at `first` and no other.
    Undecided {
        first: usize,
    },
    Known {
        first: usize,
        release: Release,
    },
    /// We don't know its tables. It gets those of a second loader of its own kind.
    Unwatched(&'static Library),
    /// It gets no more tables.
    Refused,
}

thread_local! {
    static LOADER: Cell<Loader> = const { Cell::new(Loader::Undecided { first: 0 }) };
    static ANSWERING: Cell<bool> = const { Cell::new(false) };
}

macro_rules! getters {
    ($($getter:ident)*) => {$(
        /// Fills one dispatch table.
        ///
        /// # Safety
        /// `table` must be null or point to that table.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getter(version: u32, table: Ptr<usize>) -> Status {
            // SAFETY: the caller's promise.
            unsafe { answer(stringify!($getter), version, table) }
        }
    )*};
}

getters! {
    urGetAdapterProcAddrTable urGetBindlessImagesExpProcAddrTable urGetCommandBufferExpProcAddrTable
    urGetContextProcAddrTable urGetDeviceProcAddrTable urGetDeviceExpProcAddrTable urGetEnqueueProcAddrTable
    urGetEnqueueExpProcAddrTable urGetEventProcAddrTable urGetEventExpProcAddrTable urGetGlobalProcAddrTable
    urGetGraphExpProcAddrTable urGetIPCExpProcAddrTable urGetKernelProcAddrTable urGetKernelExpProcAddrTable
    urGetMemProcAddrTable urGetMemoryExportExpProcAddrTable urGetPhysicalMemProcAddrTable
    urGetPlatformProcAddrTable urGetProgramProcAddrTable urGetProgramExpProcAddrTable urGetQueueProcAddrTable
    urGetQueueExpProcAddrTable urGetSamplerProcAddrTable urGetUSMProcAddrTable urGetUSMExpProcAddrTable
    urGetUsmP2PExpProcAddrTable urGetVirtualMemProcAddrTable
}

/// # Safety
/// `table` must be null or point to the table that `getter` fills.
unsafe fn answer(getter: &str, version: u32, table: Ptr<usize>) -> Status {
    if table.is_null() {
        return ur::UR_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    // A library that we were told to load as an adapter may be ourselves, or a loader that loads us.
    if ANSWERING.replace(true) {
        return ur::UR_RESULT_ERROR_UNINITIALIZED;
    }
    let status = guard(getter, ur::UR_RESULT_ERROR_UNKNOWN, || {
        lifecycle::open();
        LOADER.set(judge(LOADER.get(), getter, version, table.address()));
        // SAFETY: the caller's promise.
        unsafe { fill(LOADER.get(), getter, version, table) }
    });
    ANSWERING.set(false);
    status
}

fn judge(loader: Loader, getter: &str, version: u32, table: usize) -> Loader {
    let fits = |release: Release, first: usize| release.offset(getter) == Some(table.wrapping_sub(first));
    match loader {
        Loader::Unwatched(_) => loader,
        _ if version != ur::UR_API_VERSION_CURRENT => {
            unknown(loader, &format!("it asks for version {}.{}", version >> 16, version & 0xffff))
        }
        _ if getter == FIRST_GETTER => Loader::Undecided { first: table },
        Loader::Undecided { first } => match Release::ALL.into_iter().find(|&release| fits(release, first)) {
            Some(release) => {
                adapters::open(Some(release), calling_module().as_deref());
                Loader::Known { first, release }
            }
            None => unknown(loader, &format!("{getter} has an unexpected place")),
        },
        Loader::Known { first, release } if fits(release, first) => loader,
        _ => unknown(loader, &format!("{getter} has an unexpected place")),
    }
}

/// Never calls through a table whose layout we would have to guess.
fn unknown(loader: Loader, sign: &str) -> Loader {
    let module = calling_module().unwrap_or_default();
    let opened = match loader {
        Loader::Refused => return loader,
        Loader::Undecided { .. } => private_loader::open(&module).map(|library| &*Box::leak(library.into())),
        _ => Err("it already has some of our tables".into()),
    };
    let consequence = match &opened {
        Ok(_) => "its UR calls go to the vendor's adapters unseen".into(),
        Err(why) => format!(
            "it gets no UR device ({why}); unset UR_ADAPTERS_FORCE_LOAD to watch its native calls only"
        ),
    };
    let outcome = opened.ok();
    message::say(format!(
        "{} has an unknown UR table layout ({sign}; known are oneAPI 2025.3 and 2026.2): {consequence}",
        module.display()
    ));
    // The loader may already hold our entry points for the first table.
    match outcome.map(|library| library.read_table(FIRST_GETTER)) {
        Some(Ok(Some(addresses))) => {
            for (function, address) in Release::V2026.table(FIRST_GETTER).into_iter().flatten().zip(addresses)
            {
                // SAFETY: the first table is laid out alike in every release that has it.
                unsafe { DRIVER.set(function, address) };
            }
        }
        _ => adapters::offer_none(),
    }
    outcome.map_or(Loader::Refused, Loader::Unwatched)
}

/// # Safety
/// As for [`answer`].
unsafe fn fill(loader: Loader, getter: &str, version: u32, table: Ptr<usize>) -> Status {
    let (release, address): (_, fn(_) -> _) = match loader {
        // The adapters aren't loaded yet, so these few functions always pass our entry points.
        Loader::Undecided { .. } => (Release::V2026, super::entry),
        Loader::Known { release, .. } => (release, super::address),
        Loader::Unwatched(library) => {
            // SAFETY: the library is of the loader's own release, so the table has the size it expects.
            return library
                .getter(getter)
                .map_or(Status::SUCCESS, |get| unsafe { get(version, table.raw()) });
        }
        Loader::Refused => return ur::UR_RESULT_ERROR_UNSUPPORTED_VERSION,
    };
    for (index, function) in release.table(getter).into_iter().enumerate() {
        // SAFETY: the caller's promise; the loader is of this release, or this table is alike in all.
        unsafe { table.trusted() }.write_at(index, function.and_then(address).unwrap_or(0));
    }
    Status::SUCCESS
}

/// The file whose code called us: a `libur_loader.so.0`, or a `libsycl.so` with a loader built in.
fn calling_module() -> Option<PathBuf> {
    let mut returns = [std::ptr::null_mut(); 64];
    // SAFETY: the array has room for the count given.
    let count = unsafe { libc::backtrace(returns.as_mut_ptr(), returns.len() as libc::c_int) };
    let mut modules = returns[..count as usize].iter().filter_map(|&address| {
        // SAFETY: `dladdr` takes any address, and on success names the file with a C string.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))
        }
    });
    let ours = modules.next()?;
    let caller = modules.find(|&module| module != ours)?;
    std::path::absolute(OsStr::from_bytes(caller.to_bytes())).ok()
}
