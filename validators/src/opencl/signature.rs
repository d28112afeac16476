//! What is known of a kernel function's parameters, from the driver and from the source.

use super::check::driver;
use super::context::Context;
use super::source::{Source, Uses};
use crate::model::{Cx, KernelName, Obj};
use offtrace_api::{Handle, cl};
use offtrace_api_opencl::query::{OpenCl, Subject};
use offtrace_core::{Event, message};

/// What all objects of one kernel function share.
pub struct Signature {
    pub name: KernelName,
    pub parameters: Vec<Parameter>,
    /// The bytes of the kernel's own `local` variables, on the device where they take least.
    pub local_memory: u64,
}

/// A kernel's parameter.
#[derive(Default)]
pub struct Parameter {
    pub kind: Kind,
    pub name: String,
    pub type_name: String,
    /// The size of the parameter's value, or of what the parameter points to, if that has a built-in type.
    pub size: Option<usize>,
    pub is_restrict: bool,
    /// What the kernel does with the memory that this parameter gives it.
    pub uses: Uses,
}

/// What kind of argument a parameter takes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// The driver doesn't say, or the parameter is a pipe, a queue or an extension's type.
    #[default]
    Unknown,
    Value,
    Local,
    /// A `global` or `constant` pointer.
    Pointer,
    Image,
    Sampler,
}

impl Signature {
    /// Asks the driver about `kernel`, whose `program` was built from `source`.
    pub fn new(
        cx: &Cx,
        kernel: Handle,
        name: KernelName,
        program: Option<&Obj>,
        source: &Source,
    ) -> Signature {
        let driver = driver(cx);
        let skipped = |why: &str| {
            let program = program.map_or("a program".into(), |program| program.to_string());
            let message = format!(
                "the source of {program} is not read, since {why}: its kernels' accesses are judged by `const` and by \
                 the memory's flags alone"
            );
            message::say(format!("note: {message}"));
            cx.process().emit(Event::Gap(&message));
        };
        let count = driver.value(Subject::Kernel(kernel), cl::CL_KERNEL_NUM_ARGS).unwrap_or(0u32);
        let parameters = (0..count).map(|index| {
            Parameter::new(driver, Subject::Argument(kernel, index), |parameter| {
                source.uses(&name, parameter, skipped)
            })
            .unwrap_or_else(|| Parameter { uses: Uses::UNKNOWN, ..Parameter::default() })
        });
        let on_devices =
            Context::devices(program).iter().map(|device| Subject::WorkGroup(kernel, device.handle));
        let local_memory =
            on_devices.flat_map(|subject| driver.value(subject, cl::CL_KERNEL_LOCAL_MEM_SIZE)).min();
        Signature { parameters: parameters.collect(), local_memory: local_memory.unwrap_or(0), name }
    }

    /// As in ``argument 1 (`out`) of kernel `scale` ``.
    pub fn describe(&self, index: usize) -> String {
        let name = self.parameters.get(index).filter(|parameter| !parameter.name.is_empty());
        let name = name.map(|parameter| format!(" (`{}`)", parameter.name)).unwrap_or_default();
        format!("argument {index}{name} of kernel `{}`", self.name)
    }
}

impl Parameter {
    fn new(driver: OpenCl, argument: Subject, in_source: impl FnOnce(&str) -> Uses) -> Option<Parameter> {
        let space: u32 = driver.value(argument, cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER).ok()?;
        let access: u32 = driver.value(argument, cl::CL_KERNEL_ARG_ACCESS_QUALIFIER).ok()?;
        let qualifiers: u64 = driver.value(argument, cl::CL_KERNEL_ARG_TYPE_QUALIFIER).ok()?;
        let type_name = driver.text(argument, cl::CL_KERNEL_ARG_TYPE_NAME).ok()?;
        let name = driver.text(argument, cl::CL_KERNEL_ARG_NAME).unwrap_or_default();
        let size = size_of_type(type_name.trim_end_matches('*'));
        let kind = match space {
            _ if qualifiers & cl::CL_KERNEL_ARG_TYPE_PIPE != 0 => Kind::Unknown,
            _ if access != cl::CL_KERNEL_ARG_ACCESS_NONE && type_name.contains("image") => Kind::Image,
            _ if type_name == "sampler_t" => Kind::Sampler,
            cl::CL_KERNEL_ARG_ADDRESS_LOCAL => Kind::Local,
            cl::CL_KERNEL_ARG_ADDRESS_PRIVATE if size.is_some() => Kind::Value,
            cl::CL_KERNEL_ARG_ADDRESS_GLOBAL | cl::CL_KERNEL_ARG_ADDRESS_CONSTANT
                if type_name.ends_with('*') =>
            {
                Kind::Pointer
            }
            _ => Kind::Unknown,
        };
        let is_const =
            space == cl::CL_KERNEL_ARG_ADDRESS_CONSTANT || qualifiers & cl::CL_KERNEL_ARG_TYPE_CONST != 0;
        let uses = match kind {
            Kind::Pointer if is_const => in_source(&name).only_reading(),
            Kind::Pointer => in_source(&name),
            Kind::Image => {
                let (reads, writes) = (
                    access != cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                    access != cl::CL_KERNEL_ARG_ACCESS_READ_ONLY,
                );
                Uses { reads, writes, scatters: true, reading: in_source(&name).reading, ..Uses::default() }
            }
            Kind::Value | Kind::Unknown => {
                Uses { may_be_limit: in_source(&name).may_be_limit, ..Uses::UNKNOWN }
            }
            _ => Uses::UNKNOWN,
        };
        let is_restrict = qualifiers & cl::CL_KERNEL_ARG_TYPE_RESTRICT != 0;
        Some(Parameter { kind, name, type_name, size, is_restrict, uses })
    }
}

/// The size of a built-in scalar or vector type.
fn size_of_type(name: &str) -> Option<usize> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let lanes = match &name[scalar.len()..] {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    match scalar {
        "char" | "uchar" => Some(lanes),
        "short" | "ushort" | "half" => Some(2 * lanes),
        "int" | "uint" | "float" => Some(4 * lanes),
        "long" | "ulong" | "double" => Some(8 * lanes),
        _ => None,
    }
}
