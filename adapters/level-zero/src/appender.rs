//! A command on its way into a list, and all that it must keep alive.

use crate::buffer::Buffer;
use crate::device::Device;
use crate::driver::Driver;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Result, downcast};
use std::any::Any;
use std::sync::Arc;

pub type Held = Vec<Arc<dyn Any + Send + Sync>>;

pub struct Appender<'a> {
    pub driver: Driver,
    pub device: &'a Device,
    pub list: Handle,
    /// The event that the command's last part is to signal.
    pub signal: Handle,
    pub waits: Vec<Handle>,
    pub held: Held,
}

impl Appender<'_> {
    /// The wait list, as the driver takes it.
    pub fn wait_list(&self) -> (u32, Ptr<Handle>) {
        // SAFETY: the list has this length, and lasts while the command is appended.
        let events = unsafe { Ptr::new(self.waits.as_ptr()) };
        (self.waits.len() as u32, if self.waits.is_empty() { Ptr::NULL } else { events })
    }

    /// Ends the command after its wait list; with none, after all earlier commands.
    pub fn barrier(&self) -> Result<()> {
        let (numWaitEvents, phWaitEvents) = self.wait_list();
        // SAFETY: the list and the events are alive.
        unsafe {
            self.driver.call(zeCommandListAppendBarrier {
                hCommandList: self.list,
                hSignalEvent: self.signal,
                numWaitEvents,
                phWaitEvents,
            })
        }
    }

    /// Keeps `buffer`'s memory until the command has ended.
    pub fn hold<'b>(&mut self, buffer: &'b dyn hal::Buffer) -> Result<&'b Buffer> {
        downcast::<Buffer>(buffer).inspect(|buffer| self.held.push(buffer.storage.clone()))
    }
}
