//! A launch as the program has asked for it, and its description for the model.

use super::super::kernels::address;
use super::checks;
use super::copies::CheckedCopy;
use crate::kernel_summary::Passed;
use crate::model::{CheckedLaunch, Cx, Pointer};
use offtrace_api_level_zero::own::{Setup, Value};
use offtrace_api_level_zero::{has_unseen_functions, query};
use offtrace_core::finding::Origin;
use offtrace_core::query::host;
use offtrace_kernels::table::Argument;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A launch. It has only addresses, which a regular list may find in other allocations each time that it runs.
pub struct Request {
    pub copy: Arc<CheckedCopy>,
    pub setup: Setup,
    pub group: [u32; 3],
    pub groups: [u32; 3],
    pub origin: Origin,
}

impl Request {
    /// The launch, with the allocations that there are now.
    pub fn describe(&self, cx: &Cx) -> CheckedLaunch {
        let mut launch = cx.checked_launch(self.copy.symbol, self.copy.checked.clone());
        launch.origin = self.origin;
        launch.global =
            std::array::from_fn(|axis| u64::from(self.group[axis]) * u64::from(self.groups[axis]));
        launch.local = Some(self.group.map(u64::from));
        for (value, passed) in self.setup.arguments.iter().zip(&self.copy.passed) {
            match (value, passed, value.as_ref().and_then(address)) {
                (_, Some(Passed::Pointer), Some(address)) => self.add_pointer(cx, &mut launch, address),
                (Some(Value::Size(_)), Some(Passed::Pointer), _) => launch.add(Argument::Unreachable),
                (Some(Value::Size(size)), Some(Passed::Local), _) => {
                    launch.add(Argument::Local(*size as u64))
                }
                (Some(Value::Bytes(bytes)), ..) => launch.add_value(bytes),
                _ => launch.add(Argument::Unknown),
            }
        }
        // A pointer that the kernel loads may be to memory of another process, a mapping or a module.
        launch.reaches_unknown = true;
        launch
    }

    /// Adds an argument that points to `address`. The driver is asked about memory that the model doesn't know.
    fn add_pointer(&self, cx: &Cx, launch: &mut CheckedLaunch, address: u64) {
        let is_known = |address| matches!(cx.pointer(address), Pointer::Live(..));
        if is_known(address) || is_known(address.wrapping_sub(1)) {
            return launch.add_pointer(cx, address);
        }
        let range_of = |address| query::range(self.copy.place.0, address);
        match [range_of(address), range_of(address.wrapping_sub(1))] {
            [None, None] => {}
            // An adapter makes a buffer's memory at its first use, which may be beneath our own filling of its guard.
            [Some(range), before]
                if before.as_ref().is_none_or(|it| *it == range)
                    && !checks(cx).has_mappings.load(Relaxed) =>
            {
                let (offset, size) = (address - range.start, range.end - range.start);
                return launch.add(Argument::Global { offset, size, memory: (range.start, 0) });
            }
            _ => return launch.add(Argument::Unknown),
        }
        launch.reaches_unknown = if host::is_readable(address) {
            self.copy.takes_host_memory || has_unseen_functions() || checks(cx).has_variables.load(Relaxed)
        } else {
            matches!(cx.pointer(address), Pointer::Unknown)
        };
        launch.add_pointer(cx, address);
    }

    /// Whether `launch`, this request's description, needs no copy.
    pub fn is_proven(&self, launch: &CheckedLaunch) -> bool {
        let bits = |value: &Option<Value>| match value {
            Some(Value::Bytes(bytes)) => CheckedLaunch::bits(bytes),
            _ => 0,
        };
        launch.is_proven(self.setup.arguments.iter().map(bits), self.setup.offset.map(u64::from))
    }
}
