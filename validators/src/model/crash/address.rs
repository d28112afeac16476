//! What the address of a fault is: in or near which memory, freed where, or null.

use super::kernel::Kernel;
use crate::model::{Model, Obj};
use offtrace_api::Api;
use offtrace_core::crash::{Cause, Crash, Trust};
use offtrace_core::finding::Origin;
use offtrace_core::query::maps;

/// No page lies below this address.
const NULL_BYTES: u64 = 64 << 10;
/// An address further than this from some memory has nothing to do with that memory.
const NEAR: u64 = 1 << 20;
/// A 32-bit index reaches this far from a kernel's argument, or from the instruction's own pointer.
const INDEX_REACH: u64 = 1 << 38;

/// What an address is.
pub struct Explained {
    /// The words that follow the address.
    pub text: String,
    pub related: Vec<(String, Origin)>,
    pub api: Option<Api>,
    /// Whether the address lies in a live allocation that the host can't use directly.
    pub is_device_memory: bool,
}

/// The addresses at which the host finds an object's bytes.
struct Extent {
    object: Obj,
    start: u64,
    size: u64,
    /// The call that has mapped the bytes there.
    mapped: Option<Origin>,
    /// The crashed kernel's argument that is this object.
    argument: Option<String>,
}

impl Explained {
    pub fn of(crash: &Crash, address: u64, models: &[&'static Model], kernel: Option<&Kernel>) -> Explained {
        let plain =
            |text: String| Explained { text, related: Vec::new(), api: None, is_device_memory: false };
        let is_null = address < NULL_BYTES || address >> 32 == 0 && crash.pointers.first() == Some(&0);
        if is_null {
            return plain(if address == 0 {
                "a null pointer".into()
            } else {
                format!("{address} bytes after a null pointer")
            });
        }
        let mut extents = Vec::new();
        for model in models {
            extents.extend(kernel.iter().flat_map(|kernel| arguments(crash, model, kernel)));
            extents.extend(addressed(model));
        }
        let near = extents.iter().filter(|extent| {
            let is_suspect = extent.argument.is_some() || extent.is_pointed_at(crash);
            extent.distance(address) <= if is_suspect { INDEX_REACH } else { NEAR }
        });
        let likeliest = near.min_by_key(|extent| {
            let (distance, object) = (extent.distance(address), &extent.object);
            (
                distance > 0,
                !extent.is_pointed_at(crash),
                extent.argument.is_none(),
                distance,
                object.is_dead(),
                object.is_internal,
            )
        });
        let transfer =
            models.iter().find_map(|model| model.transfer_at(address)).filter(|_| kernel.is_none());
        match (likeliest, transfer) {
            (Some(extent), _) if extent.distance(address) == 0 => extent.explain(crash, address, &extents),
            (_, Some((bytes, command))) => {
                let (offset, size) = (address - bytes.start(), bytes.end() - bytes.start());
                let text = format!(
                    "{offset} bytes into the {size} of host memory that {command} was given, {}",
                    describe_mapping(address)
                );
                let related = vec![(command.title(), command.origin)];
                Explained { related, api: Some(command.origin.function.api()), ..plain(text) }
            }
            (Some(extent), None) => extent.explain(crash, address, &extents),
            (None, None) => plain(describe_mapping(address)),
        }
    }
}

/// What the system knows of `address`.
fn describe_mapping(address: u64) -> String {
    let Some(mapped) = maps::holding(address) else { return "where nothing is mapped".into() };
    let rights = match (mapped.is_readable, mapped.is_writable) {
        (false, _) => "memory that the host may not touch",
        (true, false) => "read-only memory",
        (true, true) => "the host's memory",
    };
    if mapped.name.is_empty() { format!("in {rights}") } else { format!("in {rights} ({})", mapped.name) }
}

/// The allocations, live or freed, and the buffers that lie in the host's memory or are mapped.
fn addressed(model: &Model) -> Vec<Extent> {
    let mut extents = Vec::new();
    for object in model.allocations().into_iter().chain(model.objects.all()) {
        let Some(memory) = &object.memory else { continue };
        let extent =
            |start, size, mapped| Extent { object: object.clone(), start, size, mapped, argument: None };
        extents.extend(memory.address.or(memory.host).map(|start| extent(start, memory.size, None)));
        for mapping in
            memory.mappings.try_lock().iter().flat_map(|all| all.iter()).filter(|_| memory.address.is_none())
        {
            extents.push(extent(
                mapping.address,
                mapping.region.end() - mapping.region.start(),
                Some(mapping.origin),
            ));
        }
    }
    extents
}

/// The memory that the kernel is given. Only the driver knows where a buffer's bytes are.
fn arguments(crash: &Crash, model: &Model, kernel: &Kernel) -> Vec<Extent> {
    let conventions = &model.conventions;
    let mut objects = model.objects.all();
    objects.retain(|object| (conventions.kernel_name)(object).is_some_and(|name| *name == kernel.name));
    objects.sort_by_key(|object| std::cmp::Reverse(object.origin.call));
    let extent = |(argument, object): (String, Obj)| {
        let memory = object.memory.as_ref()?;
        let asked = || {
            (crash.trust >= Trust::Drivers && !object.is_dead()).then(|| (conventions.storage)(&object))?
        };
        let (start, size) = (memory.address.or_else(asked).or(memory.host)?, memory.size);
        Some(Extent { object, start, size, mapped: None, argument: Some(argument) })
    };
    objects.iter().take(4).flat_map(|object| (conventions.kernel_memory)(object)).filter_map(extent).collect()
}

impl Extent {
    /// Zero inside the extent.
    fn distance(&self, address: u64) -> u64 {
        let last = self.start.saturating_add(self.size.max(1) - 1);
        self.start.saturating_sub(address).max(address.saturating_sub(last))
    }

    /// Whether the instruction has counted its address from a pointer into the extent.
    fn is_pointed_at(&self, crash: &Crash) -> bool {
        crash.pointers.iter().any(|&pointer| self.distance(pointer) == 0)
    }

    fn explain(&self, crash: &Crash, address: u64, all: &[Extent]) -> Explained {
        // An adapter's native allocation is also the runtime's, whose name the user knows.
        let is_outer = |other: &&Extent| {
            !other.object.is_internal && other.start == self.start && self.object.is_internal
        };
        let Extent { object, start, size, mapped, .. } = all.iter().find(is_outer).unwrap_or(self);
        let name = if mapped.is_some() { format!("a mapping of {object}") } else { object.to_string() };
        let mut text = match address.checked_sub(*start) {
            None => format!("{} bytes before {name}", start - address),
            Some(offset) if offset < *size => format!("{offset} bytes into {name}"),
            Some(offset) => format!("{} bytes past the end of {name}, which has {size} bytes", offset - size),
        };
        let is_out_of_reach =
            object.memory.as_ref().is_some_and(|memory| memory.address.is_some() && memory.host.is_none());
        let is_device_memory = is_out_of_reach
            && !object.is_dead()
            && self.distance(address) == 0
            && matches!(crash.cause, Cause::Access { .. });
        if object.is_dead() {
            text += ", after it was freed";
        } else if is_device_memory {
            text += ", which is device memory";
        }
        text.extend(self.argument.iter().map(|argument| format!("; that is {argument}")));
        let has_rival = all.iter().any(|other| other.argument.is_some() && other.start != self.start);
        if has_rival && self.distance(address) > 0 && !self.is_pointed_at(crash) {
            text += ", the nearest of the kernel's";
        }
        let freed = object.is_dead().then(|| object.released()).flatten();
        let calls = [("freed", freed), ("mapped", *mapped), ("made", Some(object.origin))];
        let related =
            calls.into_iter().filter_map(|(role, origin)| Some((format!("{object} was {role}"), origin?)));
        Explained {
            text,
            related: related.collect(),
            api: Some(object.origin.function.api()),
            is_device_memory,
        }
    }
}
