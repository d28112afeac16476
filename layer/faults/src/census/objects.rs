//! Counts references to native objects by the functions' names, to tell what an error path left behind.

use offtrace_api::{FunctionId, Kind, Passed, Ptr, Returns, Word};
use offtrace_core::{Call, CallId, Outcome};
use rustc_hash::FxHashMap;

struct Object {
    references: u32,
    maker: FunctionId,
    /// The call that the program made, beneath which it was made.
    above: CallId,
}

/// The live objects and allocations, by handle or address.
#[derive(Default)]
pub struct Objects(FxHashMap<Word, Object>);

fn is_named(function: FunctionId, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| function.name().contains(fragment))
}

/// Whether `function` gives up an object.
pub fn releases(function: FunctionId) -> bool {
    is_named(function, &["Release", "Free", "Destroy", "Unload"])
        && !is_named(function, &["Enqueue", "Compiler"])
}

impl Objects {
    /// Takes note of a call that succeeded.
    pub fn update(&mut self, call: &Call, outcome: Outcome) {
        let function = call.function();
        // The object comes last in `clSVMFree(context, pointer)`, first in `cuMemFreeAsync(pointer, stream)`.
        let arguments = || function.info().params.iter().zip(call.words().iter().copied());
        let mut named = arguments()
            .filter(|(param, _)| matches!(param.kind, Kind::Handle | Kind::Address))
            .map(|(_, word)| word);
        let subject = if function.name().contains("Async") { named.next() } else { named.next_back() };

        if let Some(made) = made_by(call, outcome).filter(|&made| made != 0) {
            self.0.insert(made, Object { references: 1, maker: function, above: call.outermost().id() });
        } else if let Some((word, object)) = subject.and_then(|word| Some((word, self.0.get_mut(&word)?))) {
            if is_named(function, &["Retain"]) {
                object.references += 1;
            } else if releases(function) {
                object.references -= 1;
                if object.references == 0 {
                    self.0.remove(&word);
                }
            }
        }
    }

    /// The makers of the objects that were made beneath `call` and still live.
    pub fn left_by(&self, call: CallId) -> impl Iterator<Item = FunctionId> {
        self.0.values().filter(move |object| object.above == call).map(|object| object.maker)
    }
}

fn made_by(call: &Call, outcome: Outcome) -> Option<Word> {
    let (function, info) = (call.function(), call.function().info());
    let makes =
        is_named(function, &["Create", "Alloc", "Load", "Link", "Clone"]) && !is_named(function, &["Get"]);
    let output = match info.returns {
        Returns::Object | Returns::Pointer if makes => return Some(outcome.value),
        _ if function.name().starts_with("clEnqueue") => info.position("event")?,
        _ if makes => info
            .params
            .iter()
            .position(|param| matches!(param.kind, Kind::HandleOut | Kind::Out))
            .filter(|&at| at == 0)?,
        _ => return None,
    };
    // SAFETY: the argument points to the handle or address that the call has just stored.
    unsafe { Ptr::<Word>::from_word(call.words()[output]) }.read()
}
