//! OpenCL, as the stack needs it: its effects, its statuses, its clock, its door, and the calls that
//! layers make for themselves ([`query`]).

pub mod arguments;
mod clock;
pub mod compiler;
mod door;
mod effects;
mod programs;
pub mod query;
mod statuses;

use offtrace_api::{Api, FunctionId, Handle, Status, cl};
use offtrace_core::apis::{
    Code, Effect, EventClock, FailureKind, Meaning, Name, NativeApi, Resources, Stored,
};
use offtrace_core::{Call, Driver};
use query::{OpenCl, Subject};

/// The description of OpenCL.
pub struct OpenClApi;

impl NativeApi for OpenClApi {
    fn api(&self) -> Api {
        Api::OpenCl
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
        let param = function.info().params[position];
        match (param.name, param.ty) {
            ("param_value" | "param_value_size" | "arg_value" | "user_data" | "pattern" | "work_dim", _) => {
                Stored::Never
            }
            ("kernel_name" | "options" | "func_name", _) => Stored::Text,
            ("global_work_size" | "local_work_size", _) => {
                Stored::Sizes(function.info().position("work_dim"))
            }
            ("region", _) => Stored::Sizes(None),
            ("arg_size" | "pattern_size", _) | (_, "cl_uint" | "cl_int") => Stored::Narrow,
            (_, "cl_bool") => Stored::Bool,
            _ => Stored::AsDeclared,
        }
    }

    fn kernel_name(&self, driver: &'static Driver, kernel: Handle) -> Option<String> {
        OpenCl(driver).text(Subject::Kernel(kernel), cl::CL_KERNEL_FUNCTION_NAME).ok()
    }

    /// These are PoCL's names.
    fn kernel_of_symbol<'a>(&self, symbol: &'a str) -> Option<&'a str> {
        let rest = symbol.strip_prefix("_pocl_kernel_")?;
        Some(["_workgroup_fast", "_workgroup"].iter().find_map(|end| rest.strip_suffix(end)).unwrap_or(rest))
    }

    fn resources(&self, call: &Call) -> Resources {
        programs::resources(call).unwrap_or_default()
    }

    fn code(&self, call: &Call) -> Option<Code> {
        programs::code(call)
    }

    fn memory_size(&self, driver: &'static Driver, memory: Handle) -> Option<u64> {
        OpenCl(driver).value(Subject::Memory(memory), cl::CL_MEM_SIZE).ok()
    }

    fn element_size(&self, driver: &'static Driver, image: Handle) -> Option<u64> {
        OpenCl(driver).value(Subject::Image(image), cl::CL_IMAGE_ELEMENT_SIZE).ok()
    }

    fn clock(&self) -> Option<Box<dyn EventClock>> {
        Some(Box::new(clock::Clock))
    }

    fn resolve(&self, symbol: &str) -> Option<usize> {
        door::stand_in::resolve(symbol)
    }
}
