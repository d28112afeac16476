//! What the finding of a crash needs to know about a kernel that a driver for CPUs runs.

use super::classes::BUFFER;
use super::context::Context;
use super::kernel::{Argument, Kernel};
use crate::layer::Table;
use crate::model::{Obj, Object};
use offtrace_api_opencl::query::SideQueue;

pub fn register(table: &mut Table) {
    table.conventions.kernel_name = |object| Some(object.data::<Kernel>()?.signature.name);
    table.conventions.kernel_memory = kernel_memory;
    table.conventions.storage = storage;
}

fn kernel_memory(object: &Object) -> Vec<(String, Obj)> {
    let Some(kernel) = object.data::<Kernel>() else { return Vec::new() };
    let arguments = kernel.arguments.try_lock().map(|arguments| arguments.clone()).unwrap_or_default();
    let words = |index: usize| match kernel.signature.parameters.get(index).filter(|own| !own.name.is_empty())
    {
        Some(parameter) => format!("argument {index} (`{}`)", parameter.name),
        None => format!("argument {index}"),
    };
    let memory = |(index, argument): (usize, &Argument)| match argument {
        Argument::Object(memory) | Argument::Pointer(memory, _) => Some((words(index), memory.clone())),
        _ => None,
    };
    arguments.iter().enumerate().filter_map(memory).collect()
}

fn storage(buffer: &Object) -> Option<u64> {
    let context = buffer.context.as_ref().filter(|_| buffer.is(&BUFFER))?;
    let Context { driver, devices, .. } = context.data()?;
    let queue = SideQueue::new(*driver, context.handle, devices.first()?.handle).ok()?;
    queue.leave_mapping(buffer.handle).ok().map(|address| address as u64)
}
