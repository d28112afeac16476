//! The CUDA driver API, as the stack needs it: its effects, its statuses, its device records, its door,
//! and the calls that layers make for themselves ([`query`]).

pub mod arguments;
mod device;
mod door;
mod driver;
mod effects;
pub mod host_function;
mod jit;
mod messages;
mod nvtx;
pub mod programs;
pub mod query;
mod statuses;

use offtrace_api::{Api, FunctionId, Handle, Status, cuda};
use offtrace_core::apis::{Code, Derived, Effect, FailureKind, Meaning, Name, NativeApi, Resources, Stored};
use offtrace_core::settings::LayerName;
use offtrace_core::{Call, Driver, Layer, Process};
use query::{Cuda, Launchable};

/// What a trace stores of the configuration of `cuLaunchKernelEx`.
const CONFIGURATION: [Derived; 3] = [
    Derived::Sizes("grid", |call| {
        configuration(call).map_or([0; 3], |it| [it.gridDimX, it.gridDimY, it.gridDimZ])
    }),
    Derived::Sizes("block", |call| {
        configuration(call).map_or([0; 3], |it| [it.blockDimX, it.blockDimY, it.blockDimZ])
    }),
    Derived::Handle("hStream", |call| configuration(call).map_or(Handle::NULL, |it| it.hStream)),
];

fn configuration(call: &Call) -> Option<cuda::CUlaunchConfig> {
    call.args::<cuda::cuLaunchKernelEx>()?.config.read()
}

/// The description of the CUDA driver API.
pub struct CudaApi;

impl NativeApi for CudaApi {
    fn api(&self) -> Api {
        Api::Cuda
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
            "gridDimX" => Stored::Dimensions("grid"),
            "blockDimX" => Stored::Dimensions("block"),
            "gridDimY" | "gridDimZ" | "blockDimY" | "blockDimZ" | "userData" => Stored::Never,
            "name" | "fname" | "fileName" | "symbol" => Stored::Text,
            _ => Stored::AsDeclared,
        }
    }

    fn derived(&self, function: FunctionId) -> &'static [Derived] {
        if function.base() == cuda::id::cuLaunchKernelEx { &CONFIGURATION } else { &[] }
    }

    /// A launch takes a `CUfunction` or a `CUkernel`, and each kind has its own query.
    fn kernel_name(&self, driver: &'static Driver, kernel: Handle) -> Option<String> {
        let kinds = [Launchable::Function(kernel), Launchable::Kernel(kernel)];
        kinds.into_iter().find_map(|kernel| Cuda(driver).kernel_name(kernel).ok())
    }

    fn resources(&self, call: &Call) -> Resources {
        programs::resources(call).unwrap_or_default()
    }

    fn code(&self, call: &Call) -> Option<Code> {
        programs::code(call)
    }

    fn exports(&self, symbol: &str) -> bool {
        door::has(symbol) || device::resolve(symbol).is_some()
    }

    fn resolve(&self, symbol: &str) -> Option<usize> {
        device::resolve(symbol).or_else(|| door::resolve(symbol))
    }

    fn layers(&self, process: &'static Process) -> Vec<Box<dyn Layer>> {
        let mut layers: Vec<Box<dyn Layer>> = vec![Box::new(messages::Messages::new(process))];
        if process.settings.layers.has(&LayerName::Trace) && process.settings.device_records {
            layers.push(Box::new(device::DeviceRecords::new(process)));
        }
        layers
    }
}
