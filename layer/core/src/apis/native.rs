//! The one trait that an API implements for the stack.

use super::clock::EventClock;
use super::code::{Code, Resources};
use super::effect::{Effect, Name};
use crate::{Call, Driver, Layer, Process};
use offtrace_api::{Api, FunctionId, Handle, Status};

/// All that shared code asks of an API. Only [`api`](NativeApi::api) and [`effect`](NativeApi::effect)
/// are needed: an API that leaves the rest out is traced and checked as far as its effects tell.
pub trait NativeApi: Sync {
    /// The API that this describes.
    fn api(&self) -> Api;

    /// What `function` does. A variant has the effect of its [`FunctionId::base`], and is never asked for.
    fn effect(&self, function: FunctionId) -> Option<Effect<Name>>;

    /// What `status`, which is not success, means when `function` returns it.
    fn meaning(&self, _function: FunctionId, _status: Status) -> Meaning {
        Meaning::Failure
    }

    /// The statuses of each kind of failure. A status may be of several kinds, or of none that we can tell.
    fn failure_kinds(&self) -> &'static [(FailureKind, &'static [Status])] {
        &[]
    }

    /// How a trace stores the argument at `position`.
    fn stored(&self, _function: FunctionId, _position: usize) -> Stored {
        Stored::AsDeclared
    }

    /// What a trace stores of `function`'s calls that is no argument of its own, such as a struct's members.
    fn derived(&self, _function: FunctionId) -> &'static [Derived] {
        &[]
    }

    /// Asks the driver for the name of a kernel that it has just launched.
    fn kernel_name(&self, _driver: &'static Driver, _kernel: Handle) -> Option<String> {
        None
    }

    /// The kernel that `symbol` runs, where a driver for CPUs compiles each kernel to a library.
    fn kernel_of_symbol<'a>(&self, _symbol: &'a str) -> Option<&'a str> {
        None
    }

    /// Asks the driver what the launch `call`, which has succeeded, takes of its device.
    fn resources(&self, _call: &Call) -> Resources {
        Resources::default()
    }

    /// What `call`, which has made or built a program, contributes to it. `None` where that isn't known.
    fn code(&self, _call: &Call) -> Option<Code> {
        None
    }

    /// Asks the driver for the bytes of a memory object that it has just made.
    fn memory_size(&self, _driver: &'static Driver, _memory: Handle) -> Option<u64> {
        None
    }

    /// Asks the driver for the bytes of one element of an image that it has just accepted.
    fn element_size(&self, _driver: &'static Driver, _image: Handle) -> Option<u64> {
        None
    }

    /// How its adapters report failures, if it [has adapters](Api::has_adapters).
    fn adapters(&self) -> Option<&dyn Adapters> {
        None
    }

    /// A new clock for a process, if the trace is to time the API's commands through their events.
    /// An API without one emits its device work from a [layer](NativeApi::layers) of its own.
    fn clock(&self) -> Option<Box<dyn EventClock>> {
        None
    }

    /// Whether the API's stand-in library exports `symbol`.
    fn exports(&self, symbol: &str) -> bool {
        self.api().functions().any(|function| function.name() == symbol)
    }

    /// The door: the address that the stand-in's export `symbol` is to jump to.
    fn resolve(&self, _symbol: &str) -> Option<usize> {
        None
    }

    /// The layers that belong to the API's door. They go innermost.
    fn layers(&self, _process: &'static Process) -> Vec<Box<dyn Layer>> {
        Vec::new()
    }
}

/// What a status other than success tells the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The call failed.
    Failure,
    /// The work that the call asked about has not finished yet.
    NotYet,
    /// The driver's way of answering "no", or "there is nothing to do".
    Answer,
}

/// A kind of failure, by which the statuses of different APIs compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The status says only that something failed.
    Unknown,
    /// Memory or another resource ran out.
    Exhausted,
    /// A program could not be built or loaded.
    Build,
    /// The driver lacks the feature.
    Unsupported,
    /// The device faulted, or is gone.
    Device,
    /// An argument is wrong.
    Argument,
}

/// How a trace stores an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// As its kind suggests: a number, a handle or an address whole, and any other pointer not at all.
    AsDeclared,
    /// Not at all: it tells a reader nothing, or another field has it.
    Never,
    /// As a number that four bytes hold.
    Narrow,
    /// As a truth value.
    Bool,
    /// As the C string that it points to, which is short and certainly ends in a zero.
    Text,
    /// As the sizes that it points to: as many as the argument at this position says, or else three.
    Sizes(Option<usize>),
    /// With the two arguments after it, as three sizes under this name.
    Dimensions(&'static str),
}

/// A value that a trace stores of a call, and that is no argument of its own.
#[derive(Clone, Copy, Debug)]
pub enum Derived {
    /// Three sizes, with their name.
    Sizes(&'static str, fn(&Call) -> [u32; 3]),
    /// A handle, with its name.
    Handle(&'static str, fn(&Call) -> Handle),
}

/// How the adapters of an API pass a native failure on.
pub trait Adapters {
    /// The status that says "ask the adapter for the native code and message".
    fn specific_status(&self) -> Status;

    /// The function that gives that code and message.
    fn last_error_function(&self) -> FunctionId;

    /// The adapters that `call`, which has succeeded, gave the program. None for most functions.
    fn listed(&self, call: &Call) -> Vec<Handle>;

    /// Asks for the code and message of the adapter's last failure on this thread.
    fn last_error(&self, driver: &'static Driver, adapter: Handle) -> Option<(i32, String)>;
}
