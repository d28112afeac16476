//! Launches a kernel's checked copy in its place. Whatever stands in the way, the kernel runs as it is.

use super::super::{Kernel, Shape, launch::shape};
use super::build::{Loaded, attribute, refused};
use super::{Reason, bounds};
use crate::cuda::{driver, state};
use crate::layer::Table;
use crate::model::{Checked, Cx};
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_api_cuda::arguments::{ArgumentList, KernelArgument, KernelArguments, launch_attributes};
use offtrace_api_cuda::query::Cuda;
use offtrace_kernels::table::OUTPUT_WORDS;
use std::ffi::c_void;

/// `CU_STREAM_PER_THREAD`
const PER_THREAD_STREAM: Handle = Handle(2);
const UNFIT: &str = "its launch is one that the driver may refuse";

/// Forwards the call with another function and another list of arguments.
type Forward<'a> = &'a dyn Fn(Handle, Ptr<Ptr<c_void>>) -> bool;

struct Request {
    function: Handle,
    shape: Shape,
    stream: Handle,
    is_cooperative: bool,
    has_clusters: bool,
}

pub fn register(table: &mut Table) {
    table.on(|cx, _: cuda::cuLaunchKernel| {
        let Some(args) = cx.forwarded_args::<cuda::cuLaunchKernel>() else { return Ok(()) };
        Request::plain(args.f, shape(cx), args.hStream).run(cx, &|f, list| {
            cx.forward_with(&cuda::cuLaunchKernel { f, kernelParams: list, extra: Ptr::NULL, ..args })
                .is_success()
        })
    });
    table.on(|cx, _: cuda::cuLaunchCooperativeKernel| {
        let Some(args) = cx.forwarded_args::<cuda::cuLaunchCooperativeKernel>() else { return Ok(()) };
        Request { is_cooperative: true, ..Request::plain(args.f, shape(cx), args.hStream) }.run(
            cx,
            &|f, list| {
                cx.forward_with(&cuda::cuLaunchCooperativeKernel { f, kernelParams: list, ..args })
                    .is_success()
            },
        )
    });
    table.on(|cx, _: cuda::cuLaunchKernelEx| {
        let Some(args) = cx.forwarded_args::<cuda::cuLaunchKernelEx>() else { return Ok(()) };
        let Some(config) = args.config.read() else { return Ok(()) };
        let mut request = Request::plain(args.f, Shape::of(&config), config.hStream);
        for cuda::CUlaunchAttribute { id, value, .. } in launch_attributes(cx.call) {
            request.is_cooperative |= id == cuda::CU_LAUNCH_ATTRIBUTE_COOPERATIVE && value.cooperative() != 0;
            let size = value.clusterDim();
            request.has_clusters |=
                id == cuda::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && size.x | size.y | size.z > 1;
        }
        request.run(cx, &|f, list| {
            cx.forward_with(&cuda::cuLaunchKernelEx { f, kernelParams: list, extra: Ptr::NULL, ..args })
                .is_success()
        })
    });
}

impl Request {
    fn plain(function: Handle, shape: Shape, stream: Handle) -> Request {
        Request { function, shape, stream, is_cooperative: false, has_clusters: false }
    }

    fn run(mut self, cx: &Cx, forward: Forward) -> Checked {
        if self.function.is_null() {
            return Ok(());
        }
        if self.stream.is_null() && cx.call.function().uses_per_thread_stream() {
            self.stream = PER_THREAD_STREAM;
        }
        let kernel = state(cx).kernels.get(cx, self.function);
        let symbol = &kernel.signature(cx).name;
        if cx.wants_kernel(symbol) {
            let outcome = self.run_copy(cx, &kernel, forward);
            cx.count_kernel(symbol, outcome.as_ref().map(drop).map_err(|reason| &**reason));
        }
        Ok(())
    }

    fn run_copy(&self, cx: &Cx, kernel: &Kernel, forward: Forward) -> Result<(), Reason> {
        let (driver, signature, stream) = (driver(cx), kernel.signature(cx), self.stream);
        // Our own calls would become part of the graph, or spoil the capture.
        if state(cx).captures.any()
            || driver.is_capturing(stream).map_err(refused("its stream or context has failed"))?
        {
            return Err("it was launched while a graph was being captured".into());
        }
        let context = driver.current_context().ok().filter(|&own| driver.context_of(stream) == Ok(own));
        let context = context.ok_or("it was launched in a stream of another context than the current one")?;
        let station = state(cx).copies.station(driver, context)?;
        let copy = station.copy(cx, kernel.handle, &signature.name)?;
        let (layout, _) =
            signature.parameters.as_ref().ok_or("the driver doesn't describe its parameters")?;
        let values = values(KernelArguments::of(cx.call, layout), layout.parameters().len());
        let values = values.filter(|values| values.len() == copy.checked.parameters.len()).ok_or(UNFIT)?;
        self.fit(driver, &copy)?;

        let mut launch = cx.checked_launch(signature.name, copy.checked.clone());
        let table = bounds::table(cx, &mut launch, self.shape, &values, &copy.borrowed);
        for mirror in &copy.mirrors {
            let copied = driver.copy_on_device(mirror.copy, mirror.original, mirror.size, stream);
            copied.map_err(refused("its constants can't be copied"))?;
        }
        let mut slot = station.take_slot()?;
        let sent = match slot.send(&table.words, table.scratch_bytes as usize, stream) {
            Ok(sent) => sent,
            Err(status) => {
                station.give_back(slot);
                return Err(refused("there is no memory for its table")(status));
            }
        };
        let ours = [sent.table, sent.scratch].map(u64::to_ne_bytes);
        let list = ArgumentList::new(values.into_iter().chain(ours.iter().map(|word| &word[..])));
        let is_launched = forward(copy.function, list.pointer());
        slot.fetch(sent, OUTPUT_WORDS, stream).map_err(refused("its records can't be read"))?;
        station.expect(slot, launch);
        if is_launched { Ok(()) } else { Err("the driver refused its launch".into()) }
    }

    /// Sees to it that the driver takes the copy's launch if it would take the original's, and that the copy can end.
    fn fit(&self, driver: Cuda, copy: &Loaded) -> Result<(), Reason> {
        let (threads, shared_bytes) = (self.shape.block_threads(), self.shape.shared_bytes);
        if self.has_clusters
            || attribute(driver, copy.original, cuda::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)? > 1
        {
            return Err("it was launched in clusters".into());
        }
        if threads > copy.most_threads {
            return Err("its checked copy can't have a block of that size".into());
        }
        if shared_bytes > 0 {
            let which = cuda::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let limit = attribute(driver, copy.original, which)?;
            if i64::from(shared_bytes) > limit.into() {
                return Err(UNFIT.into());
            }
            let set = driver.set_function_attribute(copy.function, which, limit);
            set.map_err(refused("its checked copy can't have as much shared memory"))?;
        }
        if self.is_cooperative || copy.checked.may_wait {
            let blocks = self.shape.threads() / threads.max(1);
            let holds_all = |function| {
                let resident = driver.resident_blocks(function, threads as u32, shared_bytes);
                resident.map(|resident| blocks <= resident).map_err(refused("its occupancy is unknown"))
            };
            match (holds_all(copy.original)?, holds_all(copy.function)?) {
                (true, false) => {
                    return Err("its blocks may wait for each other, and the copy's don't all fit".into());
                }
                (false, _) if self.is_cooperative => return Err(UNFIT.into()),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The bytes of each of a kernel's `count` arguments.
fn values(arguments: Option<KernelArguments<'_>>, count: usize) -> Option<Vec<&[u8]>> {
    let value =
        |index| if let KernelArgument::Bytes(bytes) = arguments?.get(index)? { Some(bytes) } else { None };
    (0..count).map(value).collect()
}
