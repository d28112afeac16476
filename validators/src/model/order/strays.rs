//! Kernels that are given the host's ordinary memory, on a device that can't reach it: `wrong-side-pointer`.
//!
//! A kernel may never follow such a pointer, so the launch is only remembered, and is blamed if the device faults.

use crate::model::point::Stamp;
use crate::model::{Command, Cx, Fault, Submitted};
use offtrace_core::Rule;
use offtrace_core::query::maps;

/// How many launches are remembered, each from another place in the program.
const MAX_STRAYS: usize = 64;

/// The latest such launch from one place.
pub(super) struct Stray {
    launch: Submitted,
    /// `None` if the launching call has itself failed, as it does where it waits for its kernel.
    stamp: Option<Stamp>,
    pointers: Vec<(usize, u64)>,
}

#[derive(Default)]
pub(super) struct Strays(Vec<Stray>);

impl Strays {
    #[cold]
    pub fn note(&mut self, command: &Command, launch: &Submitted, stamp: Option<Stamp>) {
        self.0.retain(|old| {
            old.launch.origin.site.id() != launch.origin.site.id() || old.launch.name != launch.name
        });
        if self.0.len() == MAX_STRAYS {
            self.0.remove(0);
        }
        self.0.push(Stray { launch: *launch, stamp, pointers: command.unreachable.clone() });
    }
}

impl Cx<'_> {
    /// The call finds that the device has faulted, which `symptom` says. Returns the fault of the oldest pending
    /// launch that was given the host's ordinary memory, if there is one.
    pub fn blame_host_pointer(&self, symptom: &str) -> Option<Fault> {
        let order = self.model.order.lock();
        let is_pending = |stray: &&Stray| match stray.stamp {
            Some(stamp) => order.graph.is_pending(stamp),
            None => stray.launch.origin.call == self.call.outermost().id(),
        };
        let suspects = Vec::from_iter(
            order.strays.0.iter().filter(is_pending).map(|own| (own.launch, own.pointers.clone())),
        );
        drop(order);
        let mappings = if suspects.is_empty() { Vec::new() } else { maps::all() };
        // Memory that a driver has made unseen is closed to the host, or is a mapping of one of the driver's files.
        let is_ordinary = |address: u64| {
            let mapped = mappings.iter().find(|mapped| mapped.addresses.contains(&address));
            mapped.is_some_and(|mapped| mapped.is_readable && !mapped.name.starts_with("/dev/"))
        };
        let (launch, (index, address)) = suspects.into_iter().find_map(|(launch, pointers)| {
            Some((launch, pointers.into_iter().find(|&(_, address)| is_ordinary(address))?))
        })?;
        let message = format!(
            "gives {} the host's own memory at {address:#x} in argument {index}, which its device can't reach; {symptom}",
            launch.title()
        );
        let fault = Fault::error(Rule::WrongSidePointer, message).help(
            "copy the data to device memory and pass that, or allocate memory that both sides can reach",
        );
        Some(match launch.origin.call == self.call.outermost().id() {
            true => fault,
            // Beneath a runtime's call, only a fault of the call in progress is kept.
            false if self.is_beneath() => fault.related("the launch", launch.origin),
            false => fault.at(launch.origin).related("the fault is noticed", self.origin()),
        })
    }
}
