//! One form for the many functions that launch a kernel, or add one to a graph.

use offtrace_api::{Handle, Ptr, hip};
use offtrace_core::Call;
use std::ffi::c_void;
use std::marker::PhantomData;

type List = Ptr<Ptr<c_void>>;

/// A launch that a call in progress describes.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The kernel's host function, or its `hipFunction_t`.
    pub kernel: Handle,
    /// The blocks in each dimension.
    pub grid: [u32; 3],
    /// A block's threads in each dimension.
    pub block: [u32; 3],
    /// The dynamic shared memory of a block, in bytes.
    pub shared_bytes: u64,
    /// The stream; null for a node of a graph.
    pub stream: Handle,
    /// The events that the launch records as it starts and as it ends. Either may be null.
    pub events: [Handle; 2],
    arguments: List,
    is_packed: bool,
    call: PhantomData<&'a Call<'a>>,
}

fn sizes(sizes: hip::dim3) -> [u32; 3] {
    [sizes.x, sizes.y, sizes.z]
}

impl<'a> Launch<'a> {
    /// The launch of `call`, if it has exactly one and states it in its arguments.
    pub fn of(call: &'a Call) -> Option<Launch<'a>> {
        let words = call.words();
        let (handle, three) =
            (|at: usize| Handle(words[at] as usize), |at: usize| [0, 1, 2].map(|n| words[at + n] as u32));
        let of_host = |kernel: Ptr<c_void>, grid, block, shared_bytes: usize, stream, arguments| {
            Launch::new(
                Handle(kernel.address()),
                [sizes(grid), sizes(block)],
                shared_bytes as u64,
                stream,
                arguments,
            )
        };
        // These functions agree in their first ten arguments.
        let of_module = || Launch::new(handle(0), [three(1), three(4)], words[7], handle(8), call.pointer(9));
        Some(match call.function().base() {
            hip::id::hipLaunchKernel => {
                let it: hip::hipLaunchKernel = call.args()?;
                of_host(
                    it.function_address,
                    it.numBlocks,
                    it.dimBlocks,
                    it.sharedMemBytes,
                    it.stream,
                    it.args,
                )
            }
            hip::id::hipExtLaunchKernel => {
                let it: hip::hipExtLaunchKernel = call.args()?;
                let launch = of_host(
                    it.function_address,
                    it.numBlocks,
                    it.dimBlocks,
                    it.sharedMemBytes,
                    it.stream,
                    it.args,
                );
                Launch { events: [it.startEvent, it.stopEvent], ..launch }
            }
            hip::id::hipLaunchCooperativeKernel => {
                let it: hip::hipLaunchCooperativeKernel = call.args()?;
                of_host(
                    it.f,
                    it.gridDim,
                    it.blockDimX,
                    it.sharedMemBytes as usize,
                    it.stream,
                    it.kernelParams,
                )
            }
            hip::id::hipLaunchKernelExC => {
                let it: hip::hipLaunchKernelExC = call.args()?;
                let config = it.config.read()?;
                of_host(
                    it.fPtr,
                    config.gridDim,
                    config.blockDim,
                    config.dynamicSmemBytes,
                    config.stream,
                    it.args,
                )
            }
            hip::id::hipGraphAddKernelNode => {
                let node = call.args::<hip::hipGraphAddKernelNode>()?.pNodeParams.read()?;
                let shared_bytes = node.sharedMemBytes as usize;
                let launch = of_host(
                    node.func,
                    node.gridDim,
                    node.blockDim,
                    shared_bytes,
                    Handle::NULL,
                    node.kernelParams,
                );
                Launch { is_packed: !node.extra.is_null(), ..launch }
            }
            hip::id::hipDrvLaunchKernelEx => {
                let it: hip::hipDrvLaunchKernelEx = call.args()?;
                let c = it.config.read()?;
                let shape = [[c.gridDimX, c.gridDimY, c.gridDimZ], [c.blockDimX, c.blockDimY, c.blockDimZ]];
                let launch = Launch::new(it.f, shape, c.sharedMemBytes.into(), c.hStream, it.params);
                Launch { is_packed: !it.extra.is_null(), ..launch }
            }
            hip::id::hipModuleLaunchCooperativeKernel => of_module(),
            hip::id::hipModuleLaunchKernel => Launch { is_packed: words[10] != 0, ..of_module() },
            // These count threads, not blocks.
            hip::id::hipExtModuleLaunchKernel | hip::id::hipHccModuleLaunchKernel => {
                let grid = [0, 1, 2].map(|axis| three(1)[axis].div_ceil(three(4)[axis].max(1)));
                Launch { grid, is_packed: words[10] != 0, events: [handle(11), handle(12)], ..of_module() }
            }
            _ => return None,
        })
    }

    fn new(
        kernel: Handle,
        [grid, block]: [[u32; 3]; 2],
        shared_bytes: u64,
        stream: Handle,
        arguments: List,
    ) -> Self {
        let events = [Handle::NULL; 2];
        Launch {
            kernel,
            grid,
            block,
            shared_bytes,
            stream,
            events,
            arguments,
            is_packed: false,
            call: PhantomData,
        }
    }

    /// How many threads the launch has.
    pub fn threads(&self) -> u64 {
        self.grid.iter().chain(&self.block).fold(1, |threads, &size| threads.saturating_mul(size.into()))
    }

    /// Whether the arguments lie in one buffer, whose layout only the kernel's code object knows.
    pub fn is_packed(&self) -> bool {
        self.is_packed
    }

    /// The value of the argument at `index`, which the kernel's name must declare as a pointer. `None` if the program
    /// has given no value.
    pub fn pointer(&self, index: usize) -> Option<u64> {
        // SAFETY: the list has the address of a value for each parameter, which the runtime is about to read.
        unsafe { self.arguments.trusted().at(index)?.cast::<u64>().trusted() }.read()
    }
}

/// The stream that the call's command goes to; null where the call names none.
pub fn stream_of(call: &Call) -> Handle {
    match call.effect().queue {
        Some(position) => Handle(call.words()[position] as usize),
        None => Launch::of(call).map_or(Handle::NULL, |launch| launch.stream),
    }
}
