//! What a program's object carries: its source, its latest build, and the option that we add to a build
//! so that the driver describes the kernels' arguments.

use super::context::Context;
use super::recipe::Recipe;
use super::signature::Signature;
use super::source::Source;
use crate::model::{Cx, KernelName, Obj};
use offtrace_api::Ptr;
use offtrace_api_opencl::query::lend;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::ffi::{CString, c_char};
use std::sync::{Arc, OnceLock};

pub const OPTION: &str = "-cl-kernel-arg-info";

/// What is known of a program.
#[derive(Default)]
pub struct Program {
    /// The program's OpenCL C source; empty if it has none.
    pub text: Arc<str>,
    /// Whether the program's build takes the options of OpenCL C.
    pub takes_options: bool,
    pub build: Mutex<Build>,
    /// What the `kernels` layer needs to build the program again.
    pub recipe: Mutex<Arc<Recipe>>,
}

/// What is known of a program's latest build.
#[derive(Default)]
pub struct Build {
    pub forced: Option<Forced>,
    /// The source as this build saw it.
    pub source: Arc<Source>,
    /// Whether the build's failure has been reported.
    pub has_failed: bool,
    /// A hash that two builds share if they are of the same source, with the same options.
    pub fingerprint: u64,
    /// The signatures of the kernels made so far, by name. Libraries make the same kernels again for every
    /// launch.
    pub signatures: FxHashMap<KernelName, Arc<Signature>>,
}

impl Program {
    pub fn of(program: Option<&Obj>) -> Option<&Program> {
        program?.data()
    }
}

/// A build to which we added [`OPTION`].
#[derive(Clone)]
pub struct Forced {
    /// The program's own options.
    pub options: Option<CString>,
    /// Whether the driver would have described the arguments with the program's own options alone.
    pub is_needless: Arc<OnceLock<bool>>,
}

impl Forced {
    /// Decides whether to add the option; `None` if a build of `program` with `options` is to stay as it
    /// is.
    pub fn new(cx: &Cx, program: &Obj, options: Ptr<c_char>) -> Option<Forced> {
        let devices = Context::devices(Some(program));
        let is_known = !devices.is_empty() && devices.iter().all(|device| device.is_modern);
        let takes_options = Program::of(Some(program)).is_some_and(|program| program.takes_options);
        if cx.is_beneath()
            || !is_known
            || !takes_options
            || options.text().is_some_and(|text| text.contains(OPTION))
        {
            return None;
        }
        let bytes: Vec<u8> = options.cast().iter(usize::MAX).take_while(|&byte| byte != 0).collect();
        Some(Forced {
            options: CString::new(bytes).ok().filter(|_| !options.is_null()),
            is_needless: Arc::default(),
        })
    }

    /// Runs `build` with the options for the driver. Our option comes first, where a trailing `-D` can't
    /// take it as its value.
    pub fn lend_options(&self, build: impl FnOnce(Ptr<c_char>)) {
        let own = self.options.as_deref().unwrap_or_default();
        lend(&[OPTION.as_bytes(), b" ", own.to_bytes_with_nul()].concat(), build);
    }

    /// What was added to the latest build of `program`, if anything.
    pub fn of(program: Option<&Obj>) -> Option<Forced> {
        Program::of(program)?.build.lock().forced.clone()
    }
}

/// `text`, a build's options or log, as it would be without our option.
pub fn without_option(text: &str) -> String {
    text.replace(&format!("{OPTION} "), "").replace(OPTION, "")
}
