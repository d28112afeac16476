//! What a call means for the time that it takes, told from its function's name.

use offtrace_journal::read::{Call, Function};

/// What a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Submits kernels.
    Launch,
    /// Submits a copy, fill or mapping, and returns without waiting for it.
    Transfer,
    /// The same, but waits.
    BlockingTransfer,
    /// Waits for device work.
    Wait,
    /// Compiles or loads a program.
    Build,
    /// Allocates memory, other than from a pool.
    Allocate,
    /// Adds a reference to memory.
    Retain,
    /// Frees memory, or drops a reference to it.
    Free,
    /// Makes a program or kernel object, or adds a reference to one.
    HoldCode,
    /// Drops a reference to one, or unloads a module.
    DropCode,
    Other,
}

/// How the names of each role's functions start. The first match counts.
const NAMES: [(Role, &[&str]); 8] = [
    (
        Role::Other,
        &["cuMemAllocAsync", "cuMemAllocFromPool", "cuMemFreeAsync", "urUSMHostAllocRe", "urUSMHostAllocUn"],
    ),
    (
        Role::Wait,
        &[
            "clFinish",
            "clWaitForEvents",
            "urQueueFinish",
            "urEventWait",
            "urDeviceWait",
            "cuCtxSynchronize",
            "cuStreamSynchronize",
            "cuEventSynchronize",
        ],
    ),
    (
        Role::Build,
        &[
            "clBuildProgram",
            "clCompileProgram",
            "clLinkProgram",
            "urProgramBuild",
            "urProgramCompile",
            "urProgramLink",
            "cuModuleLoad",
            "cuLibraryLoad",
            "cuLinkAdd",
            "cuLinkComplete",
        ],
    ),
    (
        Role::Allocate,
        &[
            "clCreateBuffer",
            "clCreateImage",
            "clSVMAlloc",
            "clHostMemAlloc",
            "clDeviceMemAlloc",
            "clSharedMemAlloc",
            "urMemBufferCreate",
            "urMemImageCreate",
            "urUSMHostAlloc",
            "urUSMDeviceAlloc",
            "urUSMSharedAlloc",
            "cuMemAlloc",
            "cuMemHostAlloc",
        ],
    ),
    (Role::Retain, &["clRetainMemObject", "clCreateSubBuffer", "urMemRetain", "urMemBufferPartition"]),
    (
        Role::Free,
        &[
            "clReleaseMemObject",
            "clSVMFree",
            "clMemFree",
            "clMemBlockingFree",
            "urMemRelease",
            "urUSMFree",
            "cuMemFree",
        ],
    ),
    (
        Role::HoldCode,
        &[
            "clCreateProgram",
            "clRetainProgram",
            "clCreateKernel",
            "clCloneKernel",
            "clRetainKernel",
            "urProgramCreate",
            "urProgramRetain",
            "urKernelCreate",
            "urKernelRetain",
        ],
    ),
    (
        Role::DropCode,
        &[
            "clReleaseProgram",
            "clReleaseKernel",
            "urProgramRelease",
            "urKernelRelease",
            "cuModuleUnload",
            "cuLibraryUnload",
        ],
    ),
];

impl Role {
    /// The role of the function's calls, unless an argument makes them block.
    fn of(function: &Function) -> Role {
        let name = function.name.as_str();
        if !function.submits {
            return Role::named(name);
        }
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if has(&["Kernel", "Launch", "Task", "Graph", "CommandBuffer"]) {
            Role::Launch
        } else if name.starts_with("cuMemcpy") && !has(&["Async", "DtoD", "Peer"]) {
            Role::BlockingTransfer
        } else {
            Role::Transfer
        }
    }

    fn named(name: &str) -> Role {
        let matching = NAMES.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)));
        matching.map_or(Role::Other, |(role, _)| *role)
    }

    /// Whether the host does nothing but wait during the call.
    pub fn blocks(self) -> bool {
        matches!(self, Role::Wait | Role::BlockingTransfer)
    }

    /// Whether the call gives the device work.
    pub fn submits(self) -> bool {
        matches!(self, Role::Launch | Role::Transfer | Role::BlockingTransfer)
    }
}

/// The roles of one process's functions, by their numbers.
#[derive(Default)]
pub(super) struct Roles(Vec<Option<Role>>);

impl Roles {
    /// What `call` does.
    pub fn of(&mut self, call: &Call) -> Role {
        let number = usize::from(call.function.number);
        if self.0.len() <= number {
            self.0.resize(number + 1, None);
        }
        match *self.0[number].get_or_insert_with(|| Role::of(call.function)) {
            Role::Transfer if call.is_blocking() => Role::BlockingTransfer,
            role => role,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use offtrace_api::FunctionId;

    #[test]
    fn every_name_in_the_table_gives_some_function_its_role() {
        for (role, starts) in NAMES {
            for start in starts {
                let mut functions =
                    FunctionId::all().map(FunctionId::name).filter(|name| name.starts_with(start));
                assert!(functions.any(|name| Role::named(name) == role), "{start}");
            }
        }
    }
}
