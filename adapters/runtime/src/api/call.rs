//! Makes a UR call through the process's one stack, and turns its status back into an error.

use crate::ur::{functions, take_last_error};
use offtrace_api::{Api, Args, FunctionId, Handle, Passed, Ptr, Status, Word, Zeroable, ur};
use offtrace_core::{Driver, Settings, message, settings};
use offtrace_hal::{Error, Info, Ownership, Result};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::sync::LazyLock;

type Dispatch = unsafe extern "C" fn(u32, *const Word, usize, *const Driver) -> Word;

/// The shim's dispatcher, under `offtrace run`. UR calls must go through the shim's stack, not this
/// crate's own copy, for the adapters' native calls to nest under them.
static SHIM: LazyLock<Option<Dispatch>> = LazyLock::new(|| {
    let path = std::env::var_os(settings::LIBRARY).filter(|_| !Settings::of_process().layers.0.is_empty())?;
    let report = |why: &String| message::say(format!("this program's own UR calls are not watched: {why}"));
    open_shim(&path).inspect_err(report).ok()
});

fn open_shim(path: &std::ffi::OsStr) -> std::result::Result<Dispatch, String> {
    // SAFETY: the library is offtrace's, with these two exports, and is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path).map_err(|error| error.to_string())?));
        let abi =
            library.get::<extern "C" fn() -> u64>(b"offtrace_abi").map_err(|error| error.to_string())?;
        if abi() != offtrace_core::ABI {
            return Err(format!("it was built with another version of offtrace than {}", path.display()));
        }
        library.get(b"offtrace_dispatch").map(|dispatch| *dispatch).map_err(|error| error.to_string())
    }
}

/// Makes a call inside a `tracing` span. A span's name must be a literal, hence a macro.
macro_rules! call {
    ($function:ident { $($fields:tt)* }) => {{
        let _span = tracing::debug_span!(target: "offtrace", stringify!($function)).entered();
        $crate::api::call::perform(offtrace_api::ur::$function { $($fields)* })
    }};
}
pub(crate) use call;

/// # Safety
/// The arguments must be valid for the function.
#[inline(always)]
pub unsafe fn perform<A: Args>(args: A) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { perform_words(A::FUNCTION, args.words().as_ref()) }
}

#[inline(never)]
unsafe fn perform_words(function: FunctionId, words: &[Word]) -> Result<()> {
    // A finding's stack starts above the frame that holds the words. So the words are copied here:
    // the caller's frame may be the user's own function, into which the API was inlined.
    let words = &SmallVec::<[Word; 24]>::from_slice(words);
    take_last_error();
    // SAFETY: the caller's promise; the driver is static.
    let status = unsafe {
        Status::from_word(match *SHIM {
            Some(dispatch) => dispatch(function.index() as u32, words.as_ptr(), words.len(), functions()),
            None => offtrace_core::dispatch(function, words, functions()),
        })
    };
    if status.is_success() {
        return Ok(());
    }
    let refused =
        || Error::new(status, format!("a layer refused {} with {}", function.name(), status.name(Api::Ur)));
    Err(take_last_error().unwrap_or_else(refused))
}

/// A pointer argument.
pub fn ptr<T: ?Sized, U>(raw: *const T) -> Ptr<U> {
    // SAFETY: only the callee follows the pointer, inside a call that is `unsafe` for that reason.
    unsafe { Ptr::new(raw.cast()) }
}

/// [`ptr`] for a value that the callee writes.
pub fn out<T: ?Sized, U>(value: &mut T) -> Ptr<U> {
    ptr(std::ptr::from_mut(value))
}

/// [`ptr`] for a list, which UR wants null when it is empty.
pub fn list<T>(items: &[T]) -> Ptr<T> {
    if items.is_empty() { Ptr::NULL } else { ptr(items) }
}

/// Gives `call` a pointer for one output, and returns the output.
#[inline(always)]
pub fn output<T: Zeroable>(call: impl FnOnce(Ptr<T>) -> Result<()>) -> Result<T> {
    let mut value = T::zeroed();
    call(out(&mut value)).map(|()| value)
}

/// Asks for an answer's size, then for its value.
pub fn query(call: impl Fn(usize, Ptr<c_void>, Ptr<usize>) -> Result<()>) -> Result<Info> {
    let mut bytes = vec![0u8; output(|size| call(0, Ptr::NULL, size))?];
    if !bytes.is_empty() {
        call(bytes.len(), out(&mut *bytes), Ptr::NULL)?;
    }
    Ok(Info(bytes))
}

/// Asks how many objects there are, then for them.
pub fn enumerate(call: impl Fn(u32, Ptr<Handle>, Ptr<u32>) -> Result<()>) -> Result<Vec<Handle>> {
    let mut handles = vec![Handle::NULL; output(|count| call(0, Ptr::NULL, count))? as usize];
    if !handles.is_empty() {
        call(handles.len() as u32, out(&mut *handles), Ptr::NULL)?;
    }
    Ok(handles)
}

/// Any of UR's `*_native_properties_t`, which all have one layout.
pub fn native_properties(
    stype: ur::ur_structure_type_t,
    ownership: Ownership,
) -> ur::ur_mem_native_properties_t {
    ur::ur_mem_native_properties_t {
        stype,
        pNext: Ptr::NULL,
        isNativeHandleOwned: (ownership == Ownership::Owned).into(),
    }
}

/// One reference to a UR object.
#[derive(Debug)]
pub struct Reference {
    pub handle: Handle,
    release: FunctionId,
}

impl Reference {
    /// Takes over a reference, which the function `release` releases.
    pub fn new(handle: Handle, release: FunctionId) -> Reference {
        Reference { handle, release }
    }

    /// Gives `create` a pointer for a new handle, and takes over the handle's reference.
    #[inline(always)]
    pub fn create(release: FunctionId, create: impl FnOnce(Ptr<Handle>) -> Result<()>) -> Result<Reference> {
        Ok(Reference::new(output(create)?, release))
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        let _span =
            tracing::debug_span!(target: "offtrace", "urRelease", function = self.release.name()).entered();
        // SAFETY: a release function takes one handle, and checks it.
        report(unsafe { perform_words(self.release, &[self.handle.word()]) });
    }
}

/// Prints a failure in a `Drop`, which can't return it.
pub fn report(result: Result<()>) {
    if let Err(error) = result {
        message::say(format!("a release failed: {error}"));
    }
}
