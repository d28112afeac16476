//! Command buffers. The runtime records their commands; an adapter makes a graph of them, or else the runtime
//! submits them again at each launch.

pub mod append;
mod recorded;
mod replay;
pub mod update;

use super::answer::{answer, read, required};
use super::context::Context;
use super::event::Event;
use super::handles::{self, Handled, Id, find, handled, publish};
use super::hardware::Device;
use super::queue::Queue;
use super::submit::{order, submit_work};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{self as hal, Error, Info, Result, Work};
use parking_lot::Mutex;
use recorded::{Step, with_nodes};
use std::sync::Arc;

pub struct CommandBuffer {
    id: Id,
    /// It is locked across a launch, so that launches and updates take turns. No program's callback runs in one.
    state: Mutex<State>,
    desc: ur::ur_exp_command_buffer_desc_t,
    device: Arc<Device>,
    context: Arc<Context>,
}
handled!(CommandBuffer, "command buffer", ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP);

/// The handle of one command, for updates. Its command buffer keeps it alive.
pub struct CommandRef {
    id: Id,
    buffer: Handle,
    position: usize,
}
handled!(CommandRef, "command", ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP);

#[derive(Default)]
struct State {
    phase: Phase,
    /// A command's position is its sync point.
    steps: Vec<Step>,
    handles: Vec<Arc<CommandRef>>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Recording,
    /// The adapter's graph, and the queue of its latest launch.
    Graph(Box<dyn hal::Graph>, Option<Arc<Queue>>),
    /// The end of the latest launch, which the next launch waits for.
    Replayed(Option<Arc<Event>>),
}

fn wrong_phase(why: &str) -> Error {
    Error::new(ur::UR_RESULT_ERROR_INVALID_OPERATION, format!("the command buffer {why}"))
}

impl CommandBuffer {
    fn create_graph(&self, steps: &[Step]) -> Result<Box<dyn hal::Graph>> {
        // SAFETY: UR's requirements on a command's memory and kernel are the adapter's.
        with_nodes(steps, &self.device, |nodes| unsafe {
            self.context.hal.create_graph(&*self.device.hal, nodes)
        })
    }
}

pub fn create(args: ur::urCommandBufferCreateExp) -> Result<()> {
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    let desc = read(args.pCommandBufferDesc, "pCommandBufferDesc")?;
    let desc = ur::ur_exp_command_buffer_desc_t { pNext: Ptr::NULL, ..desc };
    let buffer = CommandBuffer { id: Id::new(), state: Mutex::default(), desc, device, context };
    publish(required(args.phCommandBuffer, "phCommandBuffer")?, buffer)
}

pub fn finalize(args: ur::urCommandBufferFinalizeExp) -> Result<()> {
    let buffer = find::<CommandBuffer>(args.hCommandBuffer)?;
    let mut state = buffer.state.lock();
    if !matches!(state.phase, Phase::Recording) {
        return Err(wrong_phase("is finalized already"));
    }
    state.phase = match buffer.create_graph(&state.steps) {
        Ok(graph) => Phase::Graph(graph, None),
        Err(error) if error.is_unsupported() && !error.must_be_read() => Phase::Replayed(None),
        Err(error) => return Err(error),
    };
    Ok(())
}

pub fn enqueue(args: ur::urEnqueueCommandBufferExp) -> Result<()> {
    const KIND: ur::ur_command_t = ur::UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP;
    let (queue, buffer) = (find::<Queue>(args.hQueue)?, find::<CommandBuffer>(args.hCommandBuffer)?);
    let State { phase, steps, .. } = &mut *buffer.state.lock();
    match phase {
        Phase::Recording => Err(wrong_phase("is not finalized")),
        Phase::Graph(graph, latest) => {
            submit_work(latest.insert(queue).clone(), order!(args), KIND, Work::Graph(&**graph))
        }
        Phase::Replayed(latest) => {
            let events = order!(args).events()?;
            let wait: Vec<_> = events.iter().chain(&*latest).map(|event| &*event.hal).collect();
            let ends = with_nodes(steps, &buffer.device, |nodes| replay::submit(&*queue.hal, nodes, &wait));
            // After a failure the caller may free the commands' memory, so wait for those that were submitted.
            let (first, last) = ends.inspect_err(|_| hal::defer(queue.hal.finish()))?;
            let mut event = Event::new(last, queue, KIND);
            event.first = first;
            let event = latest.insert(handles::register(event));
            if !args.phEvent.is_null() {
                args.phEvent.write(handles::share(event));
            }
            Ok(())
        }
    }
}

pub fn get_info(args: ur::urCommandBufferGetInfoExp) -> Result<()> {
    let buffer = find::<CommandBuffer>(args.hCommandBuffer)?;
    let info = match args.propName {
        ur::UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT => Info::of(buffer.count()),
        ur::UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR => {
            let ur::ur_exp_command_buffer_desc_t { isUpdatable, isInOrder, enableProfiling, .. } =
                buffer.desc;
            let flags = u64::from_ne_bytes([isUpdatable, isInOrder, enableProfiling, 0, 0, 0, 0, 0]);
            // The struct's type, its null link and its three flags, each padded to a word.
            Info::of([ur::UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC.into(), 0, flags])
        }
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}
