//! The functions that launch a kernel, as one description.

use super::{accesses, limits};
use crate::cuda::events::{self, EVENT};
use crate::cuda::{failures, state, streams};
use crate::layer::Table;
use crate::model::{Checked, Command, Cx, Fault, Obj, Point};
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_core::Rule;
use std::ffi::c_void;

/// How many threads a launch has, and their dynamic shared memory.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// A block's threads in each dimension.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Shape {
    /// The threads of one block.
    pub fn block_threads(&self) -> u64 {
        self.block.iter().fold(1, |count, &size| count.saturating_mul(size.into()))
    }

    /// The threads of all blocks.
    pub fn threads(&self) -> u64 {
        self.grid.iter().fold(self.block_threads(), |count, &size| count.saturating_mul(size.into()))
    }
}

/// A launch, or a graph's kernel node.
pub struct Launch {
    /// The `CUfunction` or `CUkernel`.
    pub function: Handle,
    /// Its size.
    pub shape: Shape,
    /// The address of each argument; or null.
    pub params: Ptr<Ptr<c_void>>,
    /// Keys and values, which may give the arguments packed in one buffer; or null.
    pub extra: Ptr<Ptr<c_void>>,
}

pub fn register(table: &mut Table) {
    table.on(|cx, args: cuda::cuLaunchKernel| {
        let launch =
            Launch { function: args.f, shape: shape(cx), params: args.kernelParams, extra: args.extra };
        launch.run(cx, args.hStream).map(drop)
    });
    table.on(|cx, args: cuda::cuLaunchCooperativeKernel| {
        let launch =
            Launch { function: args.f, shape: shape(cx), params: args.kernelParams, extra: Ptr::NULL };
        launch.run(cx, args.hStream).map(drop)
    });
    table.on(launch_with_attributes);
}

/// The seven numbers after the function, which both classic launches have.
fn shape(cx: &Cx) -> Shape {
    let [gx, gy, gz, bx, by, bz, shared_bytes] =
        std::array::from_fn(|index| cx.call.words()[index + 1] as u32);
    Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes }
}

fn launch_with_attributes(cx: &Cx, args: cuda::cuLaunchKernelEx) -> Checked {
    let Some(config) = args.config.read() else { return Ok(()) };
    let shape = Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        shared_bytes: config.sharedMemBytes,
    };
    let launch = Launch { function: args.f, shape, params: args.kernelParams, extra: args.extra };
    let Some(point) = launch.run(cx, config.hStream)? else { return Ok(()) };
    for attribute in config.attrs.iter(config.numAttrs as usize) {
        // The kernel decides when these fire, and the program knows what is done by then.
        let event = match attribute.id {
            cuda::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => attribute.value.programmaticEvent().event,
            cuda::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                attribute.value.launchCompletionEvent().event
            }
            _ => continue,
        };
        cx.get(event, &EVENT)?.iter().for_each(|event| events::set(cx, event, point.clone()));
    }
    Ok(())
}

impl Launch {
    fn run(&self, cx: &Cx, handle: Handle) -> Checked<Option<Point>> {
        let stream = streams::resolve(cx, handle)?;
        let is_node = crate::cuda::capture::of(cx, stream.as_ref()).is_some();
        let point = streams::enqueue(cx, stream.as_ref(), self.command(cx, stream.as_ref(), is_node)?);
        self.explain_failure(cx, stream.as_ref());
        Ok(point)
    }

    /// The launch as a command. A graph's node gets only accesses that a declared pointer stands for.
    pub fn command<'a>(&self, cx: &Cx, stream: Option<&'a Obj>, is_node: bool) -> Checked<Command<'a>> {
        let mut command = Command::new(stream, "kernel");
        if self.function.is_null() {
            return Ok(command);
        }
        let kernel = state(cx).kernels.get(cx, self.function);
        kernel.module.iter().try_for_each(|module| cx.check_alive(module))?;
        let signature = kernel.signature(cx);
        command.name = Some(signature.name.clone());
        accesses::infer(cx, self, signature, stream, is_node, &mut command)?;
        Ok(command)
    }

    /// Forwards the call, and says why the driver has rejected it, if it has.
    pub fn explain_failure(&self, cx: &Cx, stream: Option<&Obj>) {
        let status = cx.forward().status;
        let is_rejected = matches!(
            status,
            cuda::CUDA_ERROR_INVALID_VALUE
                | cuda::CUDA_ERROR_INVALID_HANDLE
                | cuda::CUDA_ERROR_INVALID_CONTEXT
                | cuda::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                | cuda::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
                | cuda::CUDA_ERROR_INVALID_CLUSTER_SIZE
        );
        if !is_rejected {
            return;
        }
        if self.function.is_null() {
            let fault = Fault::error(Rule::InvalidLaunch, "launches a null function");
            return failures::explain(cx, fault.help("check that looking the kernel up succeeded"));
        }
        let kernel = state(cx).kernels.get(cx, self.function);
        limits::fault(cx, self, &kernel, stream, status)
            .into_iter()
            .for_each(|fault| failures::explain(cx, fault));
    }
}
