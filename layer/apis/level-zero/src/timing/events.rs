//! The timestamp events that we make, and the way from their ticks to the host's clock.

use crate::door::LOADER;
use crate::query;
use offtrace_api::{Handle, Ptr, Status, ze};
use offtrace_core::clock::monotonic_ns;

const POOL_SIZE: u32 = 256;

/// Our events in one context.
#[derive(Default)]
pub struct Events {
    pools: Vec<Handle>,
    all: Vec<Handle>,
    pub spare: Vec<Handle>,
}

impl Events {
    /// An event that is not signalled.
    pub fn take(&mut self, context: Handle) -> Result<Handle, Status> {
        if let Some(event) = self.spare.pop() {
            return reset(event).map(|()| event);
        }
        if self.all.len() == self.pools.len() * POOL_SIZE as usize {
            self.pools.push(query::new_pool(context, ze::ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, POOL_SIZE)?);
        }
        query::new_event(self.pools[self.pools.len() - 1], self.all.len() as u32 % POOL_SIZE)
            .inspect(|&event| self.all.push(event))
    }

    /// The program is about to destroy the context, so nothing uses the events.
    pub fn destroy(self) {
        // SAFETY: they are ours. A driver that keeps one frees it with the context.
        unsafe {
            self.all.into_iter().for_each(|event| _ = LOADER.try_call(ze::zeEventDestroy { hEvent: event }));
            self.pools
                .into_iter()
                .for_each(|pool| _ = LOADER.try_call(ze::zeEventPoolDestroy { hEventPool: pool }));
        }
    }
}

/// Resets one of our events, for which nothing ever waits.
pub fn reset(event: Handle) -> Result<(), Status> {
    // SAFETY: the event is ours.
    unsafe { LOADER.try_call(ze::zeEventHostReset { hEvent: event }) }
}

/// One moment on a device's clock and on the host's.
#[derive(Clone, Copy)]
pub struct Moment {
    ticks: u64,
    host_ns: u64,
}

/// A device's timer.
#[derive(Clone, Copy)]
pub struct Timer {
    device: Handle,
    tick_ns: u64,
    /// The bits of a timestamp that count. The timer wraps around within minutes.
    mask: u64,
}

impl Timer {
    pub fn of(device: Handle) -> Result<Timer, Status> {
        let properties = query::device_properties(device)?;
        let bits = properties.kernelTimestampValidBits.min(properties.timestampValidBits).clamp(1, 64);
        Ok(Timer { device, tick_ns: properties.timerResolution, mask: u64::MAX >> (64 - bits) })
    }

    pub fn now(&self) -> Result<Moment, Status> {
        let mut host = 0;
        // SAFETY: a device lives as long as its driver, and both outputs outlive the call.
        let ticks = unsafe {
            let host = Ptr::new(&raw mut host);
            LOADER.get(|out| ze::zeDeviceGetGlobalTimestamps {
                hDevice: self.device,
                hostTimestamp: host,
                deviceTimestamp: out,
            })
        }?;
        Ok(Moment { ticks, host_ns: monotonic_ns() })
    }

    /// When a command that had ended by `now` began and ended, on the host's clock.
    pub fn times(&self, stamps: ze::ze_kernel_timestamp_data_t, now: Moment) -> (u64, u64) {
        let between = |from: u64, to: u64| (to.wrapping_sub(from) & self.mask).saturating_mul(self.tick_ns);
        let end_ns = now.host_ns.saturating_sub(between(stamps.kernelEnd, now.ticks));
        (end_ns.saturating_sub(between(stamps.kernelStart, stamps.kernelEnd)), end_ns)
    }
}

/// The ticks of the command that has signalled a live timestamp event.
pub fn stamps(event: Handle) -> Result<ze::ze_kernel_timestamp_data_t, Status> {
    // SAFETY: the event is alive.
    unsafe { LOADER.get(|out| ze::zeEventQueryKernelTimestamp { hEvent: event, dstptr: out }) }
        .map(|result| result.global)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_right_across_a_wrap_of_the_timer() {
        let timer = Timer { device: Handle::NULL, tick_ns: 10, mask: u32::MAX.into() };
        let stamps = ze::ze_kernel_timestamp_data_t { kernelStart: u64::from(u32::MAX) - 4, kernelEnd: 5 };
        assert_eq!(timer.times(stamps, Moment { ticks: (1 << 32) + 7, host_ns: 1000 }), (880, 980));
    }
}
