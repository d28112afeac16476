//! A queue: one stream if it is in order. Out of order, independent commands go to different streams.

use crate::clock::host_time;
use crate::command;
use crate::driver::both;
use crate::event::{Epoch, Event, Timing};
use crate::graph::Graph;
use crate::lane::{Lane, Point, Turn};
use crate::pool::Pool;
use crate::scope::Scope;
use crate::texture::Textures;
use offtrace_api::{Handle, cuda};
use offtrace_hal::{
    self as hal, Command, Error, Object, Ownership, Result, Submission, Work, defer, downcast, ur,
};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The most streams of an out-of-order queue. A GPU has eight hardware queues, unless it is told otherwise.
const MAX_LANES: usize = 16;

thread_local! {
    /// While the program's function enqueues native commands: the address of its queue, and the stream to use.
    static LENT: Cell<(usize, Handle)> = const { Cell::new((0, Handle::NULL)) };
}

pub struct Queue {
    scope: Arc<Scope>,
    textures: Arc<Textures>,
    flags: ur::ur_queue_flags_t,
    first: Arc<Lane>,
    /// The further streams, which are made as they are needed.
    others: [OnceCell<Arc<Lane>>; MAX_LANES - 1],
    /// Whether commands may go to the further streams. That ends when the program takes the queue's native handle.
    spreads: AtomicBool,
    /// Counts the commands that found no stream free, which take the streams in turn.
    overflows: AtomicUsize,
    /// The latest barrier, while commands go to several streams.
    barrier: Mutex<Option<Arc<Point>>>,
    /// The origin of the events' times.
    epoch: OnceCell<Arc<Epoch>>,
}

/// What a command needs besides its own work.
#[derive(Clone, Copy)]
struct Needs<'a> {
    wait: &'a [&'a dyn hal::Event],
    /// Whether it waits for all earlier commands, and whether all later ones wait for it.
    joins: bool,
    holds_up: bool,
    event: bool,
    time: Time,
    blocking: bool,
}

/// Which of a command's times its event is to have.
#[derive(Clone, Copy, PartialEq)]
enum Time {
    None,
    End,
    StartAndEnd,
}

impl Queue {
    pub fn new(scope: &Arc<Scope>, textures: &Arc<Textures>, flags: ur::ur_queue_flags_t) -> Result<Queue> {
        let mut queue = match flags & ur::UR_QUEUE_FLAG_USE_DEFAULT_STREAM {
            0 => Queue::on(Lane::new(scope, flags)?, textures),
            _ => Queue::imported(scope, textures, Handle::NULL, Ownership::Borrowed),
        };
        let order =
            flags & (ur::UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | ur::UR_QUEUE_FLAG_USE_DEFAULT_STREAM);
        (queue.flags, queue.spreads) =
            (flags, (order == ur::UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE).into());
        if queue.time(true) != Time::None {
            queue.epoch = scope.enter(|| Epoch::now(scope))?.into();
        }
        Ok(queue)
    }

    pub fn imported(
        scope: &Arc<Scope>,
        textures: &Arc<Textures>,
        stream: Handle,
        ownership: Ownership,
    ) -> Queue {
        Queue::on(Lane::imported(scope, stream, ownership), textures)
    }

    fn on(first: Arc<Lane>, textures: &Arc<Textures>) -> Queue {
        let (others, spreads, overflows, barrier, epoch) = Default::default();
        let (scope, textures) = (first.scope.clone(), textures.clone());
        Queue { scope, textures, flags: 0, first, others, spreads, overflows, barrier, epoch }
    }

    fn time(&self, wants_event: bool) -> Time {
        let profiles = self.flags & ur::UR_QUEUE_FLAG_PROFILING_ENABLE != 0;
        if profiles && wants_event { Time::StartAndEnd } else { Time::None }
    }

    fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        std::iter::once(&self.first).chain(self.others.iter().map_while(OnceCell::get))
    }

    /// The stream for a command that follows `after`: one that ends with such a point, so that a chain needs no
    /// event; else a free one; else a new one.
    fn choose<'a>(&self, mut after: impl Iterator<Item = &'a Arc<Point>>) -> Result<&Arc<Lane>> {
        let own =
            |point: &Arc<Point>| self.lanes().find(|lane| Arc::ptr_eq(lane, &point.lane) && point.is_last());
        if let Some(lane) = after.find_map(own).or_else(|| self.lanes().find(|lane| lane.is_drained())) {
            return Ok(lane);
        }
        if let Some(unused) = self.others.iter().find(|lane| lane.get().is_none()) {
            return unused.get_or_try_init(|| Lane::new(&self.scope, self.flags));
        }
        Ok(self
            .lanes()
            .nth(self.overflows.fetch_add(1, Ordering::Relaxed) % MAX_LANES)
            .unwrap_or(&self.first))
    }

    /// The ends of the streams that have work.
    fn tails(&self) -> Result<SmallVec<[Arc<Point>; 2]>> {
        self.lanes().filter(|lane| !lane.is_drained()).map(Lane::tail).collect()
    }

    /// Begins a command, on a stream that waits for all that the command must.
    #[inline]
    fn begin(&self, needs: Needs) -> Result<(&Arc<Lane>, Turn<'_>)> {
        let events = needs.wait.iter().map(|&event| downcast::<Event>(event));
        let (mut lane, mut implied) = (&self.first, SmallVec::new());
        if self.spreads.load(Ordering::Acquire) {
            implied = if needs.joins { self.tails()? } else { implied };
            implied.extend(self.barrier.lock().clone());
            let listed = events.clone().filter_map(|event| match event {
                Ok(Event::Submitted(point, _)) => Some(point),
                _ => None,
            });
            lane = self.choose(listed.chain(&implied))?;
        }
        let turn = lane.turn()?;
        implied.iter().try_for_each(|point| turn.follow(point))?;
        for event in events {
            match event? {
                Event::Submitted(point, _) => turn.follow(point),
                Event::Imported(mark) => turn.wait_for(mark),
            }?;
        }
        Ok((lane, turn))
    }

    /// Submits the work that `issue` puts on a stream.
    #[inline]
    fn run(
        &self,
        needs: Needs,
        issue: impl FnOnce(Handle) -> Result<()>,
    ) -> Result<Option<Box<dyn hal::Event>>> {
        self.scope.enter(|| {
            let is_timed = needs.time != Time::None;
            let epoch =
                is_timed.then(|| self.epoch.get_or_try_init(|| Epoch::now(&self.scope))).transpose()?;
            let (lane, turn) = self.begin(needs)?;
            let submitted = epoch.map(|epoch| (epoch.clone(), host_time()));
            let start = (needs.time == Time::StartAndEnd).then(|| turn.mark(true)).transpose()?;
            let is_barrier = needs.holds_up && self.spreads.load(Ordering::Acquire);
            let end = issue(lane.stream);
            let end =
                end.and_then(move |()| (needs.event || is_barrier).then(|| turn.point(is_timed)).transpose());
            // After a failure the caller may free its memory, so no part of the command may be left running.
            let waited = if needs.blocking || end.is_err() { lane.finish() } else { Ok(()) };
            let end = both(end, waited)?;
            if is_barrier {
                self.barrier.lock().clone_from(&end);
            }
            let timing = submitted.map(|(epoch, submitted)| Timing { epoch, submitted, start });
            Ok(end.filter(|_| needs.event).map(|end| Box::new(Event::Submitted(end, timing)) as _))
        })
    }

    /// Puts `work` on a stream, with the context current. Its addresses must stay valid until it has run.
    unsafe fn issue(&self, work: &Work, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match *work {
                Work::Graph(graph) => downcast::<Graph>(graph)?.launch(stream),
                Work::Allocate { pool, size, address } => {
                    downcast::<Pool>(pool)?.allocate(size, stream).map(|allocated| address.set(allocated))
                }
                Work::Free { address } => {
                    self.scope.driver().call(cuda::cuMemFreeAsync { dptr: address as u64, hStream: stream })
                }
                Work::Native(enqueue) => {
                    let outer = LENT.replace((std::ptr::from_ref(self).addr(), stream));
                    enqueue();
                    LENT.set(outer);
                    Ok(())
                }
                Work::Timestamp => Ok(()),
                Work::CopyTexels(copy) => self.textures.copy(self.scope.driver(), copy, stream),
                _ => Err(Error::unsupported("this kind of command")),
            }
        }
    }
}

impl Object for Queue {
    /// The program may order its own work by the stream, so from now on the queue keeps to that stream.
    fn native(&self) -> Result<usize> {
        if let (queue, stream) = LENT.get()
            && queue == std::ptr::from_ref(self).addr()
        {
            return Ok(stream.0);
        }
        self.scope.enter(|| {
            if self.spreads.swap(false, Ordering::AcqRel) {
                let (tails, turn) = (self.tails()?, self.first.turn()?);
                tails.iter().try_for_each(|tail| turn.follow(tail))?;
            }
            Ok(self.first.share()?.0)
        })
    }
}

impl hal::Queue for Queue {
    fn flags(&self) -> ur::ur_queue_flags_t {
        self.flags
    }

    unsafe fn submit(&self, submission: &Submission) -> Result<Option<Box<dyn hal::Event>>> {
        let Submission { ref command, wait, blocking, wants_event: event } = *submission;
        let joins = wait.is_empty() && matches!(command, Command::Marker | Command::Barrier);
        let needs = Needs {
            wait,
            joins,
            holds_up: matches!(command, Command::Barrier),
            event,
            time: self.time(event),
            blocking,
        };
        // SAFETY: the caller's promise; the stream is the queue's.
        self.run(needs, |stream| unsafe { command::issue(&self.scope, command, stream) })
    }

    unsafe fn submit_work(
        &self,
        work: &Work,
        wait: &[&dyn hal::Event],
        event: bool,
    ) -> Result<Option<Box<dyn hal::Event>>> {
        let time = if matches!(work, Work::Timestamp) { Time::End } else { self.time(event) };
        let joins = wait.is_empty() && time == Time::End;
        let needs = Needs { wait, joins, holds_up: false, event, time, blocking: false };
        // SAFETY: the caller's promise; the stream is the queue's.
        self.run(needs, |stream| unsafe { self.issue(work, stream) })
    }

    fn finish(&self) -> Result<()> {
        self.lanes().skip(1).filter(|lane| !lane.is_drained()).for_each(|lane| defer(lane.finish()));
        // After a device fault the driver fails every synchronisation. So the first stream is synchronised even when it
        // has no pending work, and `finish` reports the fault each time.
        self.first.finish()
    }

    fn is_idle(&self) -> Result<bool> {
        let mut busy = self.lanes().filter(|lane| !lane.is_drained());
        busy.try_fold(true, |is_idle, lane| Ok(is_idle && lane.is_idle()?))
    }

    fn native_device(&self) -> Result<Option<usize>> {
        Ok(Some(self.scope.device.handle as usize))
    }
}
