//! Who makes a call of CUDA, and when.

use super::state;
use crate::callers;
use crate::model::{Cx, Leak};
use offtrace_core::site::Symbols;

/// Whether the call comes from a shared library other than the CUDA runtime.
pub fn is_library(cx: &Cx) -> bool {
    state(cx).callers.is_library(cx, &["libcudart"])
}

/// How to judge an object that this call makes, if the object is still alive at exit.
pub fn leak(cx: &Cx) -> Leak {
    callers::leak(is_library(cx))
}

/// Whether an exit handler or a static destructor makes the call. This reads symbol tables, so it is slow.
pub fn is_exiting(cx: &Cx) -> bool {
    let mut symbols = Symbols::default();
    let places = cx.origin().site.locations();
    let in_libc = places.iter().filter(|place| place.module.ends_with("libc.so.6"));
    let mut frames = in_libc.flat_map(|place| symbols.frames(place, true));
    frames.any(|frame| frame.function.is_some_and(|name| name == "exit" || name.ends_with("_exit")))
}
