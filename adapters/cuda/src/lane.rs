//! A stream, and the points between its commands.
//!
//! SYCL asks for an event with every command, and mostly drops it at once. So a point gets its native event only
//! when something needs it, or when it is still alive as the stream's next command comes.

use crate::mark::Mark;
use crate::scope::Scope;
use offtrace_api::Handle;
use offtrace_api::cuda::*;
use offtrace_hal::{Ownership, Result, defer, ur};
use once_cell::sync::OnceCell;
use parking_lot::{Mutex, MutexGuard};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

pub struct Lane {
    pub scope: Arc<Scope>,
    pub stream: Handle,
    ownership: Ownership,
    /// Whether the program may put work of its own on the stream.
    is_shared: AtomicBool,
    /// How many commands the stream has been given, and how many of them are known to have ended.
    issued: AtomicU64,
    ended: AtomicU64,
    /// The point after the latest command. It is locked while a command is issued.
    latest: Mutex<Weak<Point>>,
}

/// The end of one command.
pub struct Point {
    pub lane: Arc<Lane>,
    /// How many of the lane's commands end before it.
    serial: u64,
    mark: OnceCell<Mark>,
}

/// The right to give a lane its next command.
pub struct Turn<'a> {
    lane: &'a Arc<Lane>,
    latest: MutexGuard<'a, Weak<Point>>,
    serial: u64,
}

impl Lane {
    /// A new stream, for a queue with these flags.
    pub fn new(scope: &Arc<Scope>, flags: ur::ur_queue_flags_t) -> Result<Arc<Lane>> {
        let blocking = flags & ur::UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM != 0;
        // A lower number is a higher priority, zero is the lowest, and the driver clamps to its range.
        let priority = if flags & ur::UR_QUEUE_FLAG_PRIORITY_HIGH != 0 { -100 } else { 0 };
        let flags = if blocking { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING };
        // SAFETY: the call takes only numbers and its output.
        let stream =
            unsafe { scope.get(|out| cuStreamCreateWithPriority { phStream: out, flags, priority }) }?;
        let lane = Lane::imported(scope, stream, Ownership::Owned);
        lane.is_shared.store(blocking, Ordering::Relaxed);
        Ok(lane)
    }

    pub fn imported(scope: &Arc<Scope>, stream: Handle, ownership: Ownership) -> Arc<Lane> {
        let (issued, ended, latest) = Default::default();
        Arc::new(Lane {
            scope: scope.clone(),
            stream,
            ownership,
            is_shared: true.into(),
            issued,
            ended,
            latest,
        })
    }

    /// Whether all of the stream's work is known to have ended.
    pub fn is_drained(&self) -> bool {
        !self.is_shared.load(Ordering::Relaxed) && self.has_ended(self.issued.load(Ordering::Acquire))
    }

    fn has_ended(&self, serial: u64) -> bool {
        serial <= self.ended.load(Ordering::Acquire)
    }

    /// Begins a command. The context must be current.
    #[inline]
    pub fn turn<'a>(self: &'a Arc<Lane>) -> Result<Turn<'a>> {
        let latest = self.latest.lock();
        if let Some(point) = latest.upgrade().filter(|point| !point.is_known_over()) {
            point.mark()?;
        }
        Ok(Turn { lane: self, latest, serial: self.issued.load(Ordering::Relaxed) + 1 })
    }

    /// The point after all of the stream's work so far. The context must be current.
    pub fn tail(self: &Arc<Lane>) -> Result<Arc<Point>> {
        let turn = self.turn()?;
        match turn.latest.upgrade().filter(|point| point.is_last()) {
            Some(point) => Ok(point),
            None => turn.point(false),
        }
    }

    /// The stream, for the program. The context must be current.
    pub fn share(self: &Arc<Lane>) -> Result<Handle> {
        if !self.is_shared.load(Ordering::Relaxed) {
            let _turn = self.turn()?;
            self.is_shared.store(true, Ordering::Relaxed);
        }
        Ok(self.stream)
    }

    pub fn finish(&self) -> Result<()> {
        let issued = self.issued.load(Ordering::Acquire);
        // SAFETY: the stream lives as long as `self`.
        unsafe { self.scope.call(cuStreamSynchronize { hStream: self.stream }) }?;
        self.ended.fetch_max(issued, Ordering::Release);
        Ok(())
    }

    pub fn is_idle(&self) -> Result<bool> {
        let query = cuStreamQuery { hStream: self.stream };
        // SAFETY: the stream lives as long as `self`.
        self.scope.enter(|| unsafe { self.scope.driver().succeeds_unless(CUDA_ERROR_NOT_READY, query) })
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        if self.ownership == Ownership::Owned {
            let destroy = cuStreamDestroy_v2 { hStream: self.stream };
            // SAFETY: the stream is ours; its pending work still runs.
            defer(self.scope.release(|| unsafe { self.scope.driver().call(destroy) }));
        }
    }
}

impl Turn<'_> {
    /// Makes the command wait for an event.
    pub fn wait_for(&self, mark: &Mark) -> Result<()> {
        let wait = cuStreamWaitEvent { hStream: self.lane.stream, hEvent: mark.handle, Flags: 0 };
        // SAFETY: the stream and the event are alive.
        unsafe { self.lane.scope.driver().call(wait) }
    }

    /// Makes the command wait for a point.
    pub fn follow(&self, point: &Point) -> Result<()> {
        if Arc::ptr_eq(&point.lane, self.lane) || point.is_known_over() {
            Ok(())
        } else {
            self.wait_for(point.mark()?)
        }
    }

    /// Records an event now.
    pub fn mark(&self, is_timed: bool) -> Result<Mark> {
        // SAFETY: the stream lives as long as its lane.
        unsafe { Mark::record(&self.lane.scope, self.lane.stream, is_timed) }
    }

    /// Ends the turn, with the point after its command.
    #[inline]
    pub fn point(mut self, is_timed: bool) -> Result<Arc<Point>> {
        let is_urgent = is_timed || self.lane.is_shared.load(Ordering::Relaxed);
        let mark = if is_urgent { self.mark(is_timed)?.into() } else { OnceCell::new() };
        let point = Arc::new(Point { lane: self.lane.clone(), serial: self.serial, mark });
        *self.latest = Arc::downgrade(&point);
        Ok(point)
    }
}

impl Drop for Turn<'_> {
    /// A command counts only once the driver has it, so that a wait on another thread doesn't take it for ended.
    #[inline]
    fn drop(&mut self) {
        self.lane.issued.store(self.serial, Ordering::Release);
    }
}

impl Point {
    /// Whether the command is known to have ended.
    pub fn is_known_over(&self) -> bool {
        self.lane.has_ended(self.serial)
    }

    /// Whether the stream has been given nothing since the command.
    pub fn is_last(&self) -> bool {
        !self.lane.is_shared.load(Ordering::Relaxed)
            && self.serial == self.lane.issued.load(Ordering::Acquire)
    }

    /// The native event. Unless the command is known to have ended, the stream's next command waits for this.
    pub fn mark(&self) -> Result<&Mark> {
        let scope = &self.lane.scope;
        // SAFETY: the stream lives as long as its lane.
        self.mark.get_or_try_init(|| scope.enter(|| unsafe { Mark::record(scope, self.lane.stream, false) }))
    }

    pub fn wait(&self) -> Result<()> {
        if !self.is_known_over() {
            self.mark()?.wait()?;
            self.lane.ended.fetch_max(self.serial, Ordering::Release);
        }
        Ok(())
    }

    pub fn has_ended(&self) -> Result<bool> {
        let has_ended = self.is_known_over() || self.mark()?.has_ended()?;
        self.lane.ended.fetch_max(if has_ended { self.serial } else { 0 }, Ordering::Release);
        Ok(has_ended)
    }
}
