//! Reaches what a call passes behind a second pointer, or under a name that several functions share.

use offtrace_api::{Handle, ze};
use offtrace_core::Call;
use offtrace_core::query::host;

/// The work-groups that the call launches in each dimension, if it says.
pub fn groups(call: &Call) -> Option<[u32; 3]> {
    let count = match call.function().info().position("pLaunchFuncArgs") {
        Some(position) => call.pointer::<ze::ze_group_count_t>(position).read()?,
        None => call.args::<ze::zeCommandListAppendLaunchKernelWithArguments>()?.groupCounts,
    };
    Some([count.groupCountX, count.groupCountY, count.groupCountZ])
}

/// The call's argument with this name, which is a handle; null if the function has no such parameter.
pub fn handle(call: &Call, name: &str) -> Handle {
    call.function().info().position(name).map_or(Handle::NULL, |at| Handle(call.words()[at] as usize))
}

/// The command lists that the call runs.
pub fn lists(call: &Call) -> Vec<Handle> {
    let position = call.function().info().position("phCommandLists");
    position.map(|at| call.pointer(at).to_vec(call.words()[at - 1] as usize)).unwrap_or_default()
}

/// The name that a call of `zeKernelCreate` asks for.
pub fn kernel_name(call: &Call) -> Option<String> {
    let description = call.args::<ze::zeKernelCreate>()?.desc.read()?;
    // SAFETY: the description of a call in progress has null or a C string.
    unsafe { description.pKernelName.trusted() }.text()
}

/// The words of the one SPIR-V module that a call of `zeModuleCreate` is given.
pub fn spirv(call: &Call) -> Option<Vec<u32>> {
    let description = call.args::<ze::zeModuleCreate>()?.desc.read()?;
    let is_one_module = description.format == ze::ZE_MODULE_FORMAT_IL_SPIRV && description.pNext.is_null();
    // SAFETY: the description of a call in progress has null or that many bytes.
    let words = unsafe { description.pInputModule.cast::<u32>().trusted() };
    is_one_module.then(|| words.iter(description.inputSize / size_of::<u32>()).collect())
}

/// The first `size` bytes of the kernel's argument `index`, in the list that the call launches the kernel with.
pub fn listed_argument(call: &Call, index: usize, size: usize) -> Option<Vec<u8>> {
    let list = call.args::<ze::zeCommandListAppendLaunchKernelWithArguments>()?.pArguments.address() as u64;
    let entry = list + (index * size_of::<u64>()) as u64;
    let address = u64::from_ne_bytes(host::copy_of(entry..entry + 8).ok()?.try_into().ok()?);
    host::copy_of(address..address.checked_add(size as u64)?).ok()
}
