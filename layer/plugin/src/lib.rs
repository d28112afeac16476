//! A layer for offtrace, in Rust: implement [`Layer`], pass it to [`export_layer!`], build a `cdylib`
//! and name its path in `OFFTRACE_LAYERS`.
//!
//! The library talks to offtrace through the C ABI, so the two need not share a compiler or a version.

pub mod abi;
#[doc(hidden)]
pub mod bridge;

pub use offtrace_api as api;

use offtrace_api::{Args, Status};
use std::ffi::{CStr, CString};

/// Code that runs around a program's calls, on the program's threads. A panic switches it off.
pub trait Layer: Send + Sync + 'static {
    /// The name in messages and traces.
    fn name(&self) -> &str;

    /// Whether the layer wants the calls of the function with this name. Asked once.
    fn wants(&self, _function: &str) -> bool {
        true
    }

    /// Runs before the call.
    fn enter(&self, _call: &mut Call) -> Verdict {
        Verdict::Proceed
    }

    /// Runs after the call, also a refused one.
    fn exit(&self, _call: &mut Call, _status: Status) {}

    /// Whether the layer wants [`Layer::work`]. Asked once. The `trace` layer takes the times, so it must be on too.
    fn wants_work(&self) -> bool {
        false
    }

    /// Runs for each kernel, copy or fill, some time after its end, on any thread.
    fn work(&self, _work: &Work, _trace: Trace) {}

    /// Runs at a normal exit, after the program's last call.
    fn finish(&self, _trace: Trace) {}
}

/// What [`Layer::enter`] decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Go on towards the driver.
    Proceed,
    /// Return this failure to the program; the driver never sees the call.
    Refuse(Status),
}

/// How sure a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Legal, and only counted.
    Note = 0,
    /// Likely wrong.
    Warning = 1,
    /// Certainly wrong.
    Error = 2,
}

/// A kernel, copy or fill that a device has finished.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Work<'a> {
    /// What it was.
    pub kind: WorkKind<'a>,
    /// The device's number in this process.
    pub device: u32,
    /// A number that tells its queue from its API's others.
    pub queue: u64,
    /// The [`Call::correlation`] of the call that submitted it; zero if unknown.
    pub correlation: u64,
    /// When it began, on the clock of [`Trace::now_ns`].
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// The bytes copied or filled.
    pub bytes: u64,
}

/// The kinds of device work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind<'a> {
    /// The kernel with this demangled name.
    Kernel(&'a str),
    /// A copy.
    Copy,
    /// A fill.
    Fill,
}

/// A call in progress.
pub struct Call<'a> {
    raw: &'a mut abi::Call,
    trace: Trace<'a>,
}

impl Call<'_> {
    /// The function's name.
    pub fn function(&self) -> &str {
        // SAFETY: offtrace gives a C string that lives until the hook returns.
        unsafe { CStr::from_ptr(self.raw.function) }.to_str().unwrap_or_default()
    }

    /// The arguments as words, in the order of the API's header.
    pub fn words(&self) -> &[u64] {
        // SAFETY: offtrace gives this many words, which live until the hook returns.
        unsafe { std::slice::from_raw_parts(self.raw.arguments, self.raw.argument_count as usize) }
    }

    /// The arguments, if this is a call of `A`'s function: `call.args::<cl::clCreateBuffer>()`.
    pub fn args<A: Args>(&self) -> Option<A> {
        let mut variants = std::iter::once(A::FUNCTION).chain(A::FUNCTION.per_thread_twin());
        let is_named = variants.any(|variant| variant.name() == self.function());
        let fits = is_named && self.words().len() == A::FUNCTION.info().params.len();
        // SAFETY: these are the words of a call of `A`.
        fits.then(|| unsafe { A::from_words(self.words()) })
    }

    /// In [`Layer::exit`], the object that an OpenCL function returned.
    pub fn result(&self) -> u64 {
        self.raw.result
    }

    /// The demangled name of the kernel that the call launches. `None` for any other call, and in [`Layer::exit`] for
    /// a launch that failed.
    pub fn kernel_name(&self) -> Option<&str> {
        // SAFETY: the call is in progress, and offtrace gives null or a C string that lives until the hook returns.
        unsafe {
            (self.trace.host.kernel_name)(self.raw)
                .as_ref()
                .and_then(|name| CStr::from_ptr(name).to_str().ok())
        }
    }

    /// A small number for the call's stack. Two calls of a process have the same number if they have the same stack.
    pub fn site(&self) -> u32 {
        // SAFETY: the call is in progress.
        unsafe { (self.trace.host.site)(self.raw) }
    }

    /// The call's number, which is its `args.correlation` in the trace.
    pub fn correlation(&self) -> u64 {
        self.raw.correlation
    }

    /// A word of the layer's own, kept from `enter` to `exit`.
    pub fn scratch(&mut self) -> &mut u64 {
        &mut self.raw.scratch
    }

    /// Raises a finding about this call, under a rule of the layer's own.
    pub fn report(&self, rule: &str, severity: Severity, message: &str, help: &str) {
        let [rule, message, help] = [rule, message, help].map(c_string);
        // SAFETY: the call is in progress, and the strings outlive this one.
        unsafe {
            (self.trace.host.report)(
                self.raw,
                rule.as_ptr(),
                severity as i32,
                message.as_ptr(),
                help.as_ptr(),
            )
        }
    }

    /// The trace, to add to.
    pub fn trace(&self) -> Trace<'_> {
        self.trace
    }
}

/// Adds to the trace, on the calling thread, with the layer's name as the category.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    host: &'static abi::Host,
    category: &'a CStr,
}

impl Trace<'_> {
    /// The clock of [`Trace::range`].
    pub fn now_ns(self) -> u64 {
        (self.host.now_ns)()
    }

    /// Marks this moment.
    pub fn instant(self, name: &str) {
        // SAFETY: the strings outlive the call.
        unsafe { (self.host.instant)(self.category.as_ptr(), c_string(name).as_ptr()) }
    }

    /// Marks a stretch of time.
    pub fn range(self, name: &str, start_ns: u64, end_ns: u64) {
        // SAFETY: the strings outlive the call.
        unsafe { (self.host.range)(self.category.as_ptr(), c_string(name).as_ptr(), start_ns, end_ns) }
    }

    /// Sets a counter.
    pub fn counter(self, name: &str, value: i64) {
        // SAFETY: the string outlives the call.
        unsafe { (self.host.counter)(c_string(name).as_ptr(), value) }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Exports `offtrace_layer_init`, which gives offtrace the value of the expression.
#[macro_export]
macro_rules! export_layer {
    ($layer:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn offtrace_layer_init(host: &'static $crate::abi::Host) -> *const $crate::abi::Layer {
            $crate::bridge::init(host, || Box::new($layer))
        }
    };
}
