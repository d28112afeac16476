//! Which calls give a device work, and on which lane its records will come.

use super::cupti::Cupti;
use super::matching::Lane;
use super::record::Shape;
use super::stream_ids;
use crate::driver::DRIVER;
use offtrace_api::{FunctionId, Handle, Ptr, Status, cuda};
use offtrace_core::Call;
use offtrace_core::apis::{self, Action, Size};

/// The handle of a thread's own default stream. Below it are null and the legacy stream's.
const PER_THREAD_STREAM: Handle = Handle(2);

/// What to read from the calls of one function.
pub struct Submitter {
    work: Work,
    stream: Option<usize>,
    /// The arguments that give the extent of a copy or a set. If one is zero, no record comes.
    extents: Vec<usize>,
    per_thread: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    /// The grid is in the three parameters after the first.
    Kernel,
    ConfiguredKernel,
    Graph,
    Copy,
    Fill,
}

impl Submitter {
    /// `None` for a function that gives no work.
    pub fn of(function: FunctionId) -> Option<Submitter> {
        let effect = apis::effect(function);
        let work = match function.base() {
            cuda::id::cuLaunchKernel | cuda::id::cuLaunchCooperativeKernel => Work::Kernel,
            cuda::id::cuLaunchKernelEx => Work::ConfiguredKernel,
            cuda::id::cuGraphLaunch => Work::Graph,
            _ if effect.action == Action::Copies => Work::Copy,
            _ if effect.action == Action::Fills => Work::Fill,
            _ => return None,
        };
        Some(Submitter {
            work,
            stream: effect.queue,
            extents: match effect.size {
                Size::Elements(count, _) => vec![count],
                Size::Rows(width, height, _) => vec![width, height],
                _ => Vec::new(),
            },
            per_thread: function.uses_per_thread_stream(),
        })
    }

    /// Where the records of `call`, which has just succeeded, will come, and of what shape. While
    /// `may_capture`, the work may have gone into a graph instead.
    #[inline]
    pub fn expect(&self, call: &Call, cupti: &Cupti, may_capture: bool) -> Option<(Lane, Option<Shape>)> {
        let words = call.words();
        let mut stream = self.stream.map_or(Handle::NULL, |index| Handle(words[index] as usize));
        let shape = match self.work {
            Work::Kernel => Some(Shape::Kernel([1, 2, 3].map(|index| words[index] as u32))),
            Work::ConfiguredKernel => {
                let config = call.args::<cuda::cuLaunchKernelEx>()?.config.read()?;
                stream = config.hStream;
                Some(Shape::Kernel([config.gridDimX, config.gridDimY, config.gridDimZ]))
            }
            Work::Graph => None,
            Work::Copy => Some(Shape::Copy),
            Work::Fill => Some(Shape::Fill),
        };
        if stream.is_null() && self.per_thread {
            stream = PER_THREAD_STREAM;
        }
        if self.extents.iter().any(|&index| words[index] == 0) || may_capture && is_capturing(stream) {
            return None;
        }
        // SAFETY: the driver has just accepted these handles.
        let lane = unsafe {
            match self.work {
                Work::Graph => Lane::Graph(cupti.graph_id(Handle(words[0] as usize))),
                _ if stream > PER_THREAD_STREAM => {
                    Lane::Stream(stream_ids::of(cupti, (Handle::NULL, stream, false))?)
                }
                _ => Lane::Stream(stream_ids::of(
                    cupti,
                    (current_context(), Handle::NULL, stream == PER_THREAD_STREAM),
                )?),
            }
        };
        Some((lane, shape))
    }
}

fn is_capturing(stream: Handle) -> bool {
    // The legacy stream never captures, and asking about it during a capture is an error.
    if stream < PER_THREAD_STREAM {
        return false;
    }
    let mut capture = cuda::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the driver has just accepted the stream, and the output outlives the call.
    let status = unsafe {
        DRIVER.call(cuda::cuStreamIsCapturing { hStream: stream, captureStatus: Ptr::new(&raw mut capture) })
    };
    status == Some(Status::SUCCESS) && capture != cuda::CU_STREAM_CAPTURE_STATUS_NONE
}

fn current_context() -> Handle {
    let mut context = Handle::NULL;
    // SAFETY: the output outlives the call.
    unsafe { DRIVER.call(cuda::cuCtxGetCurrent { pctx: Ptr::new(&raw mut context) }) };
    context
}
