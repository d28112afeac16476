//! Launches a kernel of our own in one of the program's lists, with a table that goes to the device and comes back.
//!
//! Every copy is a command of that list. A list of ours could share an engine with one that waits for the host, and
//! would then never finish.

use crate::door::LOADER;
use crate::module::OwnModule;
use crate::query::{self, Place, pointer};
use offtrace_api::{Args, Handle, Ptr, Status, ze};
use std::ffi::CStr;
use std::sync::Arc;
use std::time::Duration;

const WORD: usize = size_of::<u64>();
/// What the table and the scratch memory are aligned to.
const ALIGNMENT: usize = 64;

/// The value of a kernel's argument.
#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    /// These bytes.
    Bytes(Vec<u8>),
    /// A size with no bytes: that much local memory, or a null pointer.
    Size(usize),
}

/// All that a kernel is told before its launch.
#[derive(Clone, Default)]
pub struct Setup {
    /// The arguments; `None` for one that is not set.
    pub arguments: Vec<Option<Value>>,
    /// The work-items of a group.
    pub group: Option<[u32; 3]>,
    /// The first global id.
    pub offset: [u32; 3],
    /// The flags of `zeKernelSetIndirectAccess`.
    pub indirect_access: u32,
}

/// A kernel of our own. It must outlive its launches.
pub struct OwnKernel {
    handle: Handle,
    _module: Arc<OwnModule>,
}

impl OwnModule {
    /// A new kernel, with no argument set.
    pub fn kernel(self: &Arc<Self>, name: &CStr) -> Result<OwnKernel, Status> {
        let mut description = ze::ze_kernel_desc_t::zeroed();
        description.stype = ze::ZE_STRUCTURE_TYPE_KERNEL_DESC;
        // SAFETY: the module is ours, and the name outlives the call.
        let handle = unsafe {
            description.pKernelName = Ptr::new(name.as_ptr());
            LOADER.get(|out| ze::zeKernelCreate {
                hModule: self.0,
                desc: Ptr::new(&description),
                phKernel: out,
            })
        }?;
        Ok(OwnKernel { handle, _module: self.clone() })
    }
}

impl OwnKernel {
    /// Gives the kernel `setup`, and then the table and the scratch memory of `slot` as two more arguments.
    pub fn set(&self, setup: &Setup, slot: &Slot) -> Result<(), Status> {
        let ours =
            [slot.device, slot.scratch()].map(|address| Some(Value::Bytes(address.to_ne_bytes().into())));
        // SAFETY: the kernel is ours, and each value outlives its call.
        unsafe {
            for (index, value) in (0..).zip(setup.arguments.iter().chain(&ours)) {
                let (size, value) = match value {
                    Some(Value::Bytes(bytes)) => (bytes.len(), Ptr::new(bytes.as_ptr()).cast()),
                    Some(Value::Size(size)) => (*size, Ptr::NULL),
                    None => continue,
                };
                LOADER.try_call(ze::zeKernelSetArgumentValue {
                    hKernel: self.handle,
                    argIndex: index,
                    argSize: size,
                    pArgValue: value,
                })?;
            }
            if let Some([x, y, z]) = setup.group {
                LOADER.try_call(ze::zeKernelSetGroupSize {
                    hKernel: self.handle,
                    groupSizeX: x,
                    groupSizeY: y,
                    groupSizeZ: z,
                })?;
            }
            if let [x, y, z] = setup.offset
                && setup.offset != [0; 3]
            {
                LOADER.try_call(ze::zeKernelSetGlobalOffsetExp {
                    hKernel: self.handle,
                    offsetX: x,
                    offsetY: y,
                    offsetZ: z,
                })?;
            }
            LOADER.try_call(ze::zeKernelSetIndirectAccess {
                hKernel: self.handle,
                flags: setup.indirect_access,
            })
        }
    }

    /// Appends the launch that `command` makes of the kernel's handle and of the call in progress.
    pub fn append<A: Args<Returns = Status>>(&self, command: impl FnOnce(Handle) -> A) -> Result<(), Status> {
        // SAFETY: the kernel is ours, and the other arguments are the program's.
        unsafe { LOADER.try_call(command(self.handle)) }
    }

    /// Appends a launch like `args`, of the call in progress, with the arguments that the kernel has been [set](Self::set).
    pub fn append_instead_of(
        &self,
        args: ze::zeCommandListAppendLaunchKernelWithArguments,
    ) -> Result<(), Status> {
        self.append(|kernel| ze::zeCommandListAppendLaunchKernelWithParameters {
            hCommandList: args.hCommandList,
            hKernel: kernel,
            // SAFETY: the counts outlive the call.
            pLaunchFuncArgs: unsafe { Ptr::new(&args.groupCounts) },
            pNext: args.pNext,
            hSignalEvent: args.hSignalEvent,
            numWaitEvents: args.numWaitEvents,
            phWaitEvents: args.phWaitEvents,
        })
    }
}

impl Drop for OwnKernel {
    fn drop(&mut self) {
        // SAFETY: the kernel is ours. A driver that keeps it frees it with the context.
        _ = unsafe { LOADER.try_call(ze::zeKernelDestroy { hKernel: self.handle }) };
    }
}

/// The memory of one launch: its table on the host and on the device, its scratch memory, and an event for the return
/// of the table's output. Drop it only once no command can use it, and before its context is destroyed.
pub struct Slot {
    context: Handle,
    host: u64,
    device: u64,
    pool: Handle,
    event: Handle,
    /// The table's length.
    pub words: usize,
    /// The size of the scratch memory.
    pub scratch_bytes: usize,
}

impl Slot {
    /// A slot for a table of `words`, and for `scratch_bytes`.
    pub fn new((context, device): Place, words: usize, scratch_bytes: usize) -> Result<Slot, Status> {
        let (pool, event) = (Handle::NULL, Handle::NULL);
        let mut slot = Slot { context, host: 0, device: 0, pool, event, words, scratch_bytes };
        let (mut on_host, mut on_device) =
            (ze::ze_host_mem_alloc_desc_t::zeroed(), ze::ze_device_mem_alloc_desc_t::zeroed());
        on_host.stype = ze::ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC;
        on_device.stype = ze::ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC;
        // SAFETY: the context is alive, and the descriptions outlive the calls.
        unsafe {
            slot.host = LOADER.get(|out: Ptr<u64>| ze::zeMemAllocHost {
                hContext: context,
                host_desc: Ptr::new(&on_host),
                size: words * WORD,
                alignment: ALIGNMENT,
                pptr: out.cast(),
            })?;
            slot.device = LOADER.get(|out: Ptr<u64>| ze::zeMemAllocDevice {
                hContext: context,
                device_desc: Ptr::new(&on_device),
                size: slot.table_bytes() + scratch_bytes.max(1),
                alignment: ALIGNMENT,
                hDevice: device,
                pptr: out.cast(),
            })?;
        }
        slot.pool = query::new_pool(context, 0, 1)?;
        slot.event = query::new_event(slot.pool, 0)?;
        Ok(slot)
    }

    fn table_bytes(&self) -> usize {
        (self.words * WORD).next_multiple_of(ALIGNMENT)
    }

    fn scratch(&self) -> u64 {
        self.device + self.table_bytes() as u64
    }

    /// Makes `table` the next run's. Words that the slot has no room for are left out.
    pub fn load(&self, table: &[u64]) -> Result<(), Status> {
        // SAFETY: the host's memory has `self.words` words, and the event is ours.
        unsafe {
            pointer(self.host).cast::<u64>().raw().copy_from(table.as_ptr(), table.len().min(self.words));
            LOADER.try_call(ze::zeEventHostReset { hEvent: self.event })
        }
    }

    /// Appends to `list`, which must be alive, what readies the table and the scratch memory.
    pub fn append_start(&self, list: Handle) -> Result<(), Status> {
        copy(list, self.device, self.host, self.words * WORD, Handle::NULL)?;
        if self.scratch_bytes > 0 {
            // SAFETY: the memory is the slot's, and a driver keeps a copy of the pattern.
            unsafe {
                LOADER.try_call(ze::zeCommandListAppendMemoryFill {
                    hCommandList: list,
                    ptr: pointer(self.scratch()),
                    pattern: Ptr::new(&0u8).cast(),
                    pattern_size: 1,
                    size: self.scratch_bytes,
                    hSignalEvent: Handle::NULL,
                    numWaitEvents: 0,
                    phWaitEvents: Ptr::NULL,
                })
            }?;
        }
        barrier(list)
    }

    /// Appends to `list` the return of the table's first `words`.
    pub fn append_end(&self, list: Handle, words: usize) -> Result<(), Status> {
        barrier(list)?;
        copy(list, self.host, self.device, words.min(self.words) * WORD, self.event)
    }

    /// The table's first `words`, if they have returned within `patience`.
    pub fn output(&self, words: usize, patience: Duration) -> Result<Option<Vec<u64>>, Status> {
        let timeout = patience.as_nanos() as u64;
        // SAFETY: the event is ours, and the host's memory has `self.words` words.
        unsafe {
            match LOADER.try_call(ze::zeEventHostSynchronize { hEvent: self.event, timeout }) {
                Ok(()) => Ok(Some(pointer(self.host).cast().trusted().iter(words.min(self.words)).collect())),
                Err(ze::ZE_RESULT_NOT_READY) => Ok(None),
                Err(status) => Err(status),
            }
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: all of it is ours. A driver that keeps any frees it with the context.
        unsafe {
            if !self.event.is_null() {
                _ = LOADER.try_call(ze::zeEventDestroy { hEvent: self.event });
            }
            if !self.pool.is_null() {
                _ = LOADER.try_call(ze::zeEventPoolDestroy { hEventPool: self.pool });
            }
            for address in [self.host, self.device].into_iter().filter(|&address| address != 0) {
                _ = LOADER.try_call(ze::zeMemFree { hContext: self.context, ptr: pointer(address) });
            }
        }
    }
}

fn barrier(list: Handle) -> Result<(), Status> {
    // SAFETY: the list is that of the call in progress.
    unsafe {
        LOADER.try_call(ze::zeCommandListAppendBarrier {
            hCommandList: list,
            hSignalEvent: Handle::NULL,
            numWaitEvents: 0,
            phWaitEvents: Ptr::NULL,
        })
    }
}

fn copy(list: Handle, to: u64, from: u64, size: usize, signal: Handle) -> Result<(), Status> {
    // SAFETY: the list is that of the call in progress, and both sides are a slot's.
    unsafe {
        LOADER.try_call(ze::zeCommandListAppendMemoryCopy {
            hCommandList: list,
            dstptr: pointer(to),
            srcptr: pointer(from),
            size,
            hSignalEvent: signal,
            numWaitEvents: 0,
            phWaitEvents: Ptr::NULL,
        })
    }
}
