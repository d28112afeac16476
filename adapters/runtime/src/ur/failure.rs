//! How a failure reaches the caller: the thread's last error, and the program's logger.

use super::adapter::Adapter;
use super::answer::required;
use super::handles::find;
use super::status;
use offtrace_api::{FunctionId, Ptr, Status, ur};
use offtrace_hal::{Error, Result, take_deferred};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::mem::ManuallyDrop;

type Log = unsafe extern "C" fn(ur::ur_logger_level_t, *const c_char, Ptr<c_void>);

/// The program's callback for messages, its data, and the least level that it wants.
static LOGGER: Mutex<(Option<Log>, Ptr<c_void>, ur::ur_logger_level_t)> = Mutex::new((None, Ptr::NULL, 0));

/// The functions that a program may need between a failure and asking for its message: those that find the
/// adapter, and those that its destructors call on the way to its handler.
const ON_THE_WAY: [FunctionId; 12] = {
    use ur::id::*;
    [
        urAdapterGet,
        urAdapterGetInfo,
        urAdapterRelease,
        urPlatformGetInfo,
        urDeviceRelease,
        urContextRelease,
        urQueueRelease,
        urEventRelease,
        urMemRelease,
        urSamplerRelease,
        urProgramRelease,
        urKernelRelease,
    ]
};

/// A thread's latest failure.
struct Last {
    error: Error,
    text: CString,
    is_read: bool,
    /// Whether the program has gone on, so that the failure is no longer that of its last call.
    is_stale: bool,
}

thread_local! {
    // No destructor: programs still make calls inside exit handlers.
    static LAST: RefCell<ManuallyDrop<Option<Last>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// The status that a call returns. A failure becomes the thread's last error, and a success ends that.
#[inline]
pub fn conclude(function: FunctionId, result: Result<()>) -> Status {
    match (result, take_deferred()) {
        (Ok(()), None) => {
            LAST.with_borrow_mut(|last| {
                last.iter_mut().filter(|last| !last.is_stale).for_each(|last| last.age(function))
            });
            Status::SUCCESS
        }
        (Err(error), Some(later)) => record(function, error.and(later)),
        (Err(error), None) | (Ok(()), Some(error)) => record(function, error),
    }
}

impl Last {
    /// Hears that `function` has succeeded.
    #[cold]
    fn age(&mut self, function: FunctionId) {
        let is_awaited = self.error.must_be_read() && !self.is_read && ON_THE_WAY.contains(&function);
        self.is_stale = !is_awaited && !offtrace_core::is_in_layer();
    }
}

#[cold]
fn record(function: FunctionId, error: Error) -> Status {
    let status = status::of(function, &error);
    let text = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    let logger = *LOGGER.lock();
    if let (Some(log), data, ..=ur::UR_LOGGER_LEVEL_ERROR) = logger
        && error.must_be_read()
    {
        // SAFETY: these are the arguments that the program asked for.
        unsafe { log(ur::UR_LOGGER_LEVEL_ERROR, text.as_ptr(), data) };
    }
    LAST.with_borrow_mut(|last| **last = Some(Last { error, text, is_read: false, is_stale: false }));
    status
}

/// `urAdapterGetLastError`. It returns the failure's nearest status: SYCL goes on with that status, and
/// would take success to mean that the failed call had worked.
pub fn get_last_error(args: ur::urAdapterGetLastError) -> Status {
    if args.hAdapter.is_null() {
        return ur::UR_RESULT_ERROR_INVALID_NULL_HANDLE;
    }
    if let Err(error) = required(args.ppMessage, "ppMessage").and(required(args.pError, "pError")) {
        return error.status();
    }
    LAST.with_borrow_mut(|last| {
        last.iter_mut().for_each(|last| last.is_read |= !offtrace_core::is_in_layer());
        let last = last.as_ref().filter(|last| !last.is_stale);
        let (error, text) = last.map_or((None, c""), |last| (Some(&last.error), &last.text));
        // SAFETY: the text lives until this thread's next failure, which is what UR promises.
        args.ppMessage.write(unsafe { Ptr::new(text.as_ptr()) });
        args.pError.write(error.and_then(Error::native).map_or(0, |native| native.code));
        error.map_or(Status::SUCCESS, Error::status)
    })
}

/// Takes away this thread's last error.
pub fn take_last_error() -> Option<Error> {
    LAST.with_borrow_mut(|last| last.take()).map(|last| last.error)
}

pub fn set_logger(args: ur::urAdapterSetLoggerCallback) -> Result<()> {
    find::<Adapter>(args.hAdapter)?;
    // SAFETY: UR requires null or a `ur_logger_callback_t`.
    let log = unsafe { std::mem::transmute::<usize, Option<Log>>(args.pfnLoggerCallback.0) };
    *LOGGER.lock() = (log, args.pUserData, args.level);
    Ok(())
}

pub fn set_logger_level(args: ur::urAdapterSetLoggerCallbackLevel) -> Result<()> {
    find::<Adapter>(args.hAdapter)?;
    LOGGER.lock().2 = args.level;
    Ok(())
}
