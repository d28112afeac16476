//! Who makes a call: the program's own executable, or a library such as a framework.
//!
//! Libraries cut many tensors from one allocation, keep their objects until exit, and recover from failures
//! that would be a bug in a program. So a library's calls get milder findings.

use crate::model::{Cx, Leak};
use offtrace_core::sync::ReadMostly;
use rustc_hash::FxHashMap;

/// Whether each call site, by its id, lies in a library.
#[derive(Default)]
pub struct Callers(ReadMostly<FxHashMap<u32, bool>>);

impl Callers {
    /// Whether the call comes from a shared library. Those whose names start with one of `runtimes` only pass calls on.
    pub fn is_library(&self, cx: &Cx, runtimes: &[&str]) -> bool {
        let site = cx.origin().site;
        if let Some(&answer) = self.0.read().get(&site.id()) {
            return answer;
        }
        let names =
            site.locations().into_iter().filter_map(|place| Some(place.module.file_name()?.to_owned()));
        let mut names = names.map(|name| name.to_string_lossy().into_owned());
        let caller = names.find(|name| !runtimes.iter().any(|runtime| name.starts_with(runtime)));
        let answer = caller.is_none_or(|name| name.ends_with(".so") || name.contains(".so."));
        self.0.write().insert(site.id(), answer);
        answer
    }
}

/// How to judge an object that is still alive at exit.
pub fn leak(is_librarys: bool) -> Leak {
    if is_librarys { Leak::Note } else { Leak::Repeated }
}
