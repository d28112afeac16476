//! The HIP runtime, as the stack needs it: its effects, its statuses, its device times, its door, and the calls that
//! layers make for themselves ([`query`]).

mod door;
mod effects;
mod exports;
pub mod kernels;
mod last_error;
pub mod launch;
mod observer;
pub mod query;
mod roctx;
mod runtime;
mod statuses;
mod timing;

pub use observer::was_started_by_ancestor;

use launch::Launch;
use offtrace_api::{Api, FunctionId, Handle, Status, hip};
use offtrace_core::apis::{
    self, Action, Derived, Effect, FailureKind, Meaning, Name, NativeApi, Object, Stored,
};
use offtrace_core::settings::LayerName;
use offtrace_core::{Driver, Layer, Process};

/// What a trace stores of a launch. Each function has its own way to state these.
const SHAPE: [Derived; 2] = [
    Derived::Sizes("grid", |call| Launch::of(call).map_or([0; 3], |launch| launch.grid)),
    Derived::Sizes("block", |call| Launch::of(call).map_or([0; 3], |launch| launch.block)),
];

/// The description of the HIP runtime.
pub struct HipApi;

impl NativeApi for HipApi {
    fn api(&self) -> Api {
        Api::Hip
    }

    fn effect(&self, function: FunctionId) -> Option<Effect<Name>> {
        effects::of(function)
    }

    fn meaning(&self, function: FunctionId, status: Status) -> Meaning {
        statuses::meaning(function, status)
    }

    fn failure_kinds(&self) -> &'static [(FailureKind, &'static [Status])] {
        statuses::KINDS
    }

    fn stored(&self, function: FunctionId, position: usize) -> Stored {
        match function.info().params[position].name {
            "gridDimX" | "gridDimY" | "gridDimZ" | "blockDimX" | "blockDimY" | "blockDimZ" => Stored::Never,
            "globalX" | "globalY" | "globalZ" | "userData" => Stored::Never,
            "kname" | "fname" | "fileName" => Stored::Text,
            "symbol" if function == hip::id::hipGetProcAddress => Stored::Text,
            _ => Stored::AsDeclared,
        }
    }

    fn derived(&self, function: FunctionId) -> &'static [Derived] {
        let effect = apis::effect(function);
        if (effect.action, effect.object) == (Action::Launches, Object::Kernel) { &SHAPE } else { &[] }
    }

    fn kernel_name(&self, _: &'static Driver, kernel: Handle) -> Option<String> {
        kernels::name(kernel).map(|name| name.to_string())
    }

    fn exports(&self, symbol: &str) -> bool {
        door::function_of(symbol).is_some() || roctx::has(symbol)
    }

    fn resolve(&self, symbol: &str) -> Option<usize> {
        if roctx::has(symbol) { roctx::resolve(symbol) } else { door::resolve(symbol) }
    }

    fn layers(&self, process: &'static Process) -> Vec<Box<dyn Layer>> {
        let mut layers: Vec<Box<dyn Layer>> = Vec::new();
        if process.settings.layers.has(&LayerName::Trace) && process.settings.device_records {
            layers.push(Box::new(timing::Timing::new(process)));
        }
        layers.push(Box::new(observer::Observer(process)));
        layers
    }
}
