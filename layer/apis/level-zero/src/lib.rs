//! Level Zero, as the stack needs it: its effects, its statuses, its device times, its door, and the calls that layers
//! make for themselves ([`query`], [`own`]).

pub mod arguments;
mod door;
mod effects;
mod exports;
mod messages;
pub mod module;
pub mod own;
pub mod query;
mod statuses;
mod timing;

pub use door::has_unseen_functions;

use offtrace_api::{Api, FunctionId, Handle, Status};
use offtrace_core::apis::{Derived, Effect, FailureKind, Meaning, Name, NativeApi, Stored};
use offtrace_core::settings::LayerName;
use offtrace_core::{Driver, Layer, Process};

const GRID: [Derived; 1] = [Derived::Sizes("grid", |call| arguments::groups(call).unwrap_or_default())];

/// The description of Level Zero.
pub struct LevelZeroApi;

impl NativeApi for LevelZeroApi {
    fn api(&self) -> Api {
        Api::LevelZero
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
            "name" | "pGlobalName" | "pFunctionName" => Stored::Text,
            "pNext" | "pUserData" | "pArgValue" | "pattern" => Stored::Never,
            _ => Stored::AsDeclared,
        }
    }

    fn derived(&self, function: FunctionId) -> &'static [Derived] {
        if function.info().position("pLaunchFuncArgs").is_some() { &GRID } else { &[] }
    }

    fn kernel_name(&self, _: &'static Driver, kernel: Handle) -> Option<String> {
        query::kernel_name(kernel)
    }

    fn exports(&self, symbol: &str) -> bool {
        door::has(symbol)
    }

    fn resolve(&self, symbol: &str) -> Option<usize> {
        door::resolve(symbol)
    }

    fn layers(&self, process: &'static Process) -> Vec<Box<dyn Layer>> {
        let mut layers: Vec<Box<dyn Layer>> = Vec::new();
        if process.settings.layers.has(&LayerName::Trace) && process.settings.device_records {
            layers.push(Box::new(timing::Timing::new(process)));
        }
        layers.push(Box::new(messages::Messages::new(process)));
        layers
    }
}
