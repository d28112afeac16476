//! The CUPTI library: where it is, and the few of its functions that we call.
//!
//! The signatures and constants are `cudarc`'s. Its loader is not used, because that takes the first
//! `libcupti` on the library path, and we must use the copy that the program uses.

use cudarc::cupti::sys::{self, CUpti_Activity, CUpti_ActivityAttribute, CUpti_ActivityKind, CUptiResult};
use cudarc::driver::sys::CUcontext;
use offtrace_api::{Handle, call_as};
use offtrace_core::library::{self, Library};
use std::ffi::{CStr, CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{self, null_mut};

/// `CUptiResult` as an open integer, since a newer CUPTI has codes that `cudarc`'s enum lacks.
pub type Code = u32;
const SUCCESS: Code = CUptiResult::CUPTI_SUCCESS as Code;
const HAS_SUBSCRIBER: Code = CUptiResult::CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED as Code;
/// The oldest major release whose records we can read.
const OLDEST: i32 = 11;
/// Where CUPTI lies, seen from the folder of another CUDA library: in a toolkit or a wheel.
const NEIGHBOURS: [&str; 4] =
    [".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"];

/// `CUpti_BuffersCallbackRequestFunc`.
pub type Requested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
/// `CUpti_BuffersCallbackCompleteFunc`.
pub type Completed = unsafe extern "C" fn(CUcontext, u32, *mut u8, usize, usize);

/// Declares `Functions`: the address of each of these functions, in a field of the function's name.
macro_rules! functions {
    ($($name:ident),*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: usize),*
        }

        impl Functions {
            fn of(library: Library) -> Result<Functions, String> {
                Ok(Functions { $($name: required(library, stringify!($name))?),* })
            }
        }
    };
}
functions!(
    cuptiGetVersion,
    cuptiGetResultString,
    cuptiSubscribe,
    cuptiUnsubscribe,
    cuptiActivitySetAttribute,
    cuptiActivityRegisterCallbacks,
    cuptiActivityEnable,
    cuptiActivityDisable,
    cuptiActivityFlushAll,
    cuptiActivityGetNextRecord,
    cuptiActivityGetNumDroppedRecords,
    cuptiGetTimestamp,
    cuptiGetStreamIdEx
);

/// Calls one of the [`Functions`] of a [`Cupti`] with the signature that `cudarc` declares, and gives the [`Code`].
macro_rules! call {
    ($cupti:ident, $function:ident($($argument:expr),+)) => {
        call_as!(sys::$function, $cupti.functions.$function, $($argument),+)
    };
}

/// A loaded CUPTI.
pub struct Cupti {
    /// The library's file.
    pub path: PathBuf,
    functions: Functions,
    /// The address of `cuptiGetGraphExecId`, which came with CUDA 12.3.
    graph_id: Option<usize>,
}

impl Cupti {
    /// Loads the `chosen` library, or else the CUPTI that suits the program and a driver of CUDA `major`.
    pub fn load(chosen: Option<&Path>, major: i32) -> Result<Cupti, String> {
        let library = match chosen {
            Some(path) => Library::open(path).map_err(|error| format!("OFFTRACE_CUPTI cannot be loaded: {error}"))?,
            None => candidates(major).iter().find_map(|path| Library::open(path).ok()).ok_or(
                "CUPTI was not found; install it (PyPI: nvidia-cuda-cupti) or set OFFTRACE_CUPTI to its libcupti.so",
            )?,
        };
        let functions = Functions::of(library)?;
        let path = library::path_of(functions.cuptiGetVersion).unwrap_or_default();
        Ok(Cupti { path, functions, graph_id: library.address(c"cuptiGetGraphExecId") })
    }

    /// CUPTI's version number.
    pub fn version(&self) -> Option<u32> {
        // SAFETY: the output outlives the call.
        output(|version| unsafe { call!(self, cuptiGetVersion(version)) })
    }

    /// Whether a profiler has claimed CUPTI. We unsubscribe at once, so that a profiler can subscribe later.
    pub fn has_subscriber(&self) -> bool {
        // CUPTI never calls this, since we enable no callback.
        extern "C" fn ignore(_: *mut c_void, _: sys::CUpti_CallbackDomain, _: u32, _: *const c_void) {}
        let mut subscriber = null_mut();
        // SAFETY: the output outlives the call, and only a subscriber that was made is removed.
        unsafe {
            let code = call!(self, cuptiSubscribe(&mut subscriber, Some(ignore), null_mut()));
            if code == SUCCESS {
                call!(self, cuptiUnsubscribe(subscriber));
            }
            code == HAS_SUBSCRIBER
        }
    }

    /// Starts recording `kinds` of activity, into one series of buffers for all threads.
    pub fn start(
        &self,
        requested: Requested,
        completed: Completed,
        kinds: &[CUpti_ActivityKind],
    ) -> Result<(), String> {
        let per_thread = CUpti_ActivityAttribute::CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER;
        let mut off = 0u8;
        // SAFETY: the value is the byte that the attribute takes; the callbacks are never unloaded.
        unsafe {
            // A release that refuses the attribute has no per-thread buffers to switch off.
            call!(self, cuptiActivitySetAttribute(per_thread, &mut size_of::<u8>(), (&raw mut off).cast()));
            let registered = call!(self, cuptiActivityRegisterCallbacks(Some(requested), Some(completed)));
            self.check("cuptiActivityRegisterCallbacks", registered)?;
            kinds.iter().try_for_each(|&kind| {
                self.check("cuptiActivityEnable", call!(self, cuptiActivityEnable(kind)))
            })
        }
    }

    /// Stops recording `kinds` of activity. A kind that was not being recorded is no failure.
    pub fn stop(&self, kinds: &[CUpti_ActivityKind]) {
        for &kind in kinds {
            // SAFETY: the function takes any kind.
            unsafe { call!(self, cuptiActivityDisable(kind)) };
        }
    }

    /// Has CUPTI deliver the buffers whose work has all ended; or if `forced`, every buffer.
    pub fn flush(&self, forced: bool) -> Result<(), String> {
        let flags = if forced { sys::CUpti_ActivityFlag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED as u32 } else { 0 };
        // SAFETY: the function takes any flags.
        self.check("cuptiActivityFlushAll", unsafe { call!(self, cuptiActivityFlushAll(flags)) })
    }

    /// The records in a delivered buffer.
    ///
    /// # Safety
    /// CUPTI must have delivered `buffer` with `length` valid bytes, and the buffer must outlive the records.
    pub unsafe fn records(
        &self,
        buffer: *mut u8,
        length: usize,
    ) -> impl Iterator<Item = *mut CUpti_Activity> {
        let mut record = null_mut();
        std::iter::from_fn(move || {
            // SAFETY: the caller's promise.
            let mut next = || unsafe { call!(self, cuptiActivityGetNextRecord(buffer, length, &mut record)) };
            (length > 0 && next() == SUCCESS && !record.is_null()).then_some(record)
        })
    }

    /// How many records CUPTI has dropped since it was last asked.
    pub fn dropped(&self) -> usize {
        // SAFETY: the output outlives the call.
        output(|count| unsafe { call!(self, cuptiActivityGetNumDroppedRecords(null_mut(), 0, count)) })
            .unwrap_or(0)
    }

    /// The time on the clock of the records.
    pub fn now(&self) -> Option<u64> {
        // SAFETY: the output outlives the call.
        output(|now| unsafe { call!(self, cuptiGetTimestamp(now)) })
    }

    /// A stream's id in the records. For the null stream, `context` says whose default stream is meant.
    ///
    /// # Safety
    /// The handles must be null or live.
    pub unsafe fn stream_id(&self, context: Handle, stream: Handle, per_thread: bool) -> Option<u32> {
        // SAFETY: the caller's promise; the output outlives the call.
        output(|id| unsafe {
            call!(self, cuptiGetStreamIdEx(raw(context), raw(stream), per_thread.into(), id))
        })
    }

    /// An executable graph's id in the records.
    ///
    /// # Safety
    /// The handle must be live.
    pub unsafe fn graph_id(&self, graph: Handle) -> Option<u32> {
        let address = self.graph_id?;
        // SAFETY: the caller's promise; the output outlives the call.
        output(|id| unsafe { call_as!(sys::cuptiGetGraphExecId, address, raw(graph), id) })
    }

    fn check(&self, function: &str, code: Code) -> Result<(), String> {
        if code == SUCCESS {
            return Ok(());
        }
        let name = self.status_name(code).unwrap_or("an unknown status".into());
        Err(format!("{function} of {} returned {name} ({code})", self.path.display()))
    }

    /// CUPTI's name for a status. `cudarc`'s signature would take only the statuses that `cudarc` knows.
    fn status_name(&self, code: Code) -> Option<String> {
        type Function = unsafe extern "C" fn(Code, *mut *const c_char) -> Code;
        // SAFETY: this is the function's signature, and it writes null or a static C string.
        unsafe {
            let function = std::mem::transmute::<usize, Function>(self.functions.cuptiGetResultString);
            let name = output(|name| function(code, name)).filter(|name| !name.is_null())?;
            Some(CStr::from_ptr(name).to_string_lossy().into())
        }
    }
}

fn raw<T>(handle: Handle) -> *mut T {
    ptr::with_exposed_provenance_mut(handle.0)
}

/// What a call wrote, if it succeeded.
fn output<T: Default>(call: impl FnOnce(*mut T) -> Code) -> Option<T> {
    let mut value = T::default();
    (call(&mut value) == SUCCESS).then_some(value)
}

fn required(library: Library, name: &str) -> Result<usize, String> {
    let address = CString::new(name).ok().and_then(|name| library.address(&name));
    address.ok_or_else(|| format!("the CUPTI library lacks {name}"))
}

/// Where to look for CUPTI, best first. The program's own copy comes first: two copies in one process
/// don't work, and a library that the program loads later gets whichever copy has that soname.
fn candidates(major: i32) -> Vec<PathBuf> {
    let loaded = library::loaded_paths();
    let named = |prefixes: &'static [&str]| {
        let has_prefix = |name: &std::ffi::OsStr| {
            prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        loaded.iter().filter(move |path| path.file_name().is_some_and(has_prefix))
    };
    let neighbours = named(&["libcudart", "libcublas", "libnvrtc"]).filter_map(|path| path.parent());
    let neighbours = neighbours.flat_map(|folder| NEIGHBOURS.map(|relative| folder.join(relative)));
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    let toolkits =
        toolkits.flat_map(|root| ["lib64", "extras/CUPTI/lib64"].map(|folder| Path::new(&root).join(folder)));
    let folders = neighbours.chain([PathBuf::new()]).chain(toolkits);
    let files = folders.flat_map(|folder| {
        (OLDEST..=major).rev().map(move |major| folder.join(format!("libcupti.so.{major}")))
    });
    named(&["libcupti.so", "libcupti-"]).cloned().chain(files).collect()
}
