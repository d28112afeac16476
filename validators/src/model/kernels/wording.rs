//! The one place that turns a checked kernel's records into findings.

use super::cache::content_key;
use super::launch::CheckedLaunch;
use crate::model::Obj;
use offtrace_core::site::{Frame, demangle};
use offtrace_core::{Report, Rule, Severity, output};
use offtrace_kernels::{Deed, Fault, Line, Record, Root, Site, Space, table};

/// No pointer to memory lies this near to null.
const NULL_REACH: u64 = 1 << 16;

/// The array that a record speaks of.
struct Array<'a> {
    /// As in "`out`" or "the local array `tile`".
    name: String,
    object: Option<&'a Obj>,
    offset: i64,
    size: u64,
}

fn verb(deed: Deed) -> &'static str {
    match deed {
        Deed::Reads => "reads",
        Deed::Writes => "writes",
        Deed::Updates => "atomically updates",
        Deed::Waits => "waits",
    }
}

fn space_name(space: Space) -> &'static str {
    match space {
        Space::Global => "global ",
        Space::Constant => "constant ",
        Space::Local => "local ",
        Space::Private => "private ",
        Space::Generic => "",
    }
}

impl CheckedLaunch {
    /// Raises the findings in `output`, the first [`table::OUTPUT_WORDS`] words of the table after the launch.
    pub fn report(&self, output: &[u64]) {
        let records = table::records(output);
        // Whether a read that races comes before its write depends on the order of the work-items.
        let races = |read: &Record| {
            records.iter().filter(|race| race.fault == Fault::Race).any(|race| {
                race.site == read.site || race.other.site == Some(read.site) || race.root == read.root
            })
        };
        for record in records.iter().filter(|record| record.fault != Fault::Uninitialised || !races(record)) {
            if let Some(site) = self.checked.sites.get(record.site as usize) {
                self.model.process.report(self.finding(record, site));
            }
        }
    }

    fn finding(&self, record: &Record, site: &Site) -> Report {
        let Array { name, object, offset, size } = self.array(record, site);
        let amount = if site.bytes == 0 { String::new() } else { format!(" {} bytes", site.bytes) };
        let deed = format!("{}{amount}", verb(site.deed));
        let access = match record.root {
            Root::Unknown => format!("{deed} of {name} at {:#x}", record.address),
            _ => format!("{deed} at offset {offset} of {name}"),
        };
        let other_site = record.other.site.and_then(|index| self.checked.sites.get(index as usize));
        let other = self.other_item(record, site);
        let (rule, severity, what, help) = match record.fault {
            Fault::OutOfBounds => (
                Rule::KernelOutOfBounds,
                Severity::Error,
                format!("{access}, which has {size}"),
                "check the index against the size, above all at the edges and in the last work-group".into(),
            ),
            Fault::Freed => (
                Rule::KernelOutOfBounds,
                Severity::Error,
                format!("{deed} of {name}, which has been freed"),
                "free the memory only after its last use".into(),
            ),
            Fault::Unreachable if record.address.wrapping_add(NULL_REACH) < 2 * NULL_REACH => (
                Rule::KernelOutOfBounds,
                Severity::Error,
                format!("{deed} through a null pointer, {name}"),
                "give the kernel memory there, or have it test the pointer".into(),
            ),
            Fault::Unreachable => (
                Rule::WrongSidePointer,
                Severity::Error,
                format!("{deed} at {:#x} through {name}, which is no memory that the device can reach", record.address),
                "copy the data to the device, or allocate it as shared; a host pointer works only on a CPU".into(),
            ),
            Fault::Misaligned => (
                Rule::MisalignedAccess,
                Severity::Error,
                format!("{access}, an address that is no multiple of {}", site.alignment),
                "align the offset to the type's size, or use a load or store that takes any element's address".into(),
            ),
            Fault::Uninitialised => (
                Rule::UninitialisedRead,
                Severity::Warning,
                format!("{access}, which no work-item of the group has written"),
                "write the local memory first, and put a barrier between; it doesn't start as zeros".into(),
            ),
            Fault::Race => {
                let other_verb = other_site.map_or("uses", |other| verb(other.deed));
                let remedy = match site.space {
                    Space::Local => "put a barrier with a local fence between the two accesses",
                    _ => "give each work-item its own element, or use atomics; a barrier orders one work-group only",
                };
                let what = format!("{access}, which {other} {other_verb} with nothing to order the two");
                (Rule::KernelRace, Severity::Error, what, remedy.into())
            }
            Fault::SameValue if let Some(axis) = self.unknown_axis() => (
                Rule::KernelRace,
                Severity::Warning,
                format!(
                    "{access}, as {other} does: the launch has {} work-items along axis {axis}, whose ids the kernel never asks for",
                    self.global[axis]
                ),
                "launch with the dimensions that the kernel was written for".into(),
            ),
            Fault::SameValue => (
                Rule::KernelRace,
                Severity::Note,
                format!("{access}, where {other} writes the same value with nothing to order the two"),
                "if the work is done twice by mistake, check the index".into(),
            ),
            Fault::DivergentBarrier => (
                Rule::DivergentBarrier,
                Severity::Error,
                format!("doesn't come to the same barrier as {other} of its group"),
                String::from("let every work-item of the group reach the barrier, and skip only the work around it"),
            ),
        };
        let item = self.coordinates(record.item);
        let message = format!("kernel `{}`, work-item {item}: {what}", demangle(&self.symbol));
        let mut report =
            Report::at_site(rule, severity, Some(self.origin.function.api()), self.origin.site, message)
                .on_thread(self.origin.thread)
                .inside(self.frames(Some(site)))
                .help(help);
        if other_site.is_some() {
            let role =
                if site.deed == Deed::Waits { "where the work-items part" } else { "the other access" };
            report = report.related_inside(role, self.frames(other_site));
        }
        report = report.related("the launch", self.origin);
        if let Some(object) = object {
            let freed = object.released().filter(|_| record.fault == Fault::Freed);
            report = freed.into_iter().fold(report, |report, free| report.related("freed", free));
            let is_unnamed = object.is_block() && name != object.to_string();
            let what = if is_unnamed { format!("{name}, {object}") } else { name };
            report = report.related(format!("the allocation of {what}"), object.origin);
        }
        report
    }

    /// An axis along which the launch only repeats the same work.
    fn unknown_axis(&self) -> Option<usize> {
        (0..3).find(|&axis| self.checked.ignored_axes[axis] && self.global[axis] > 1)
    }

    fn array(&self, record: &Record, site: &Site) -> Array<'_> {
        let (mut object, mut offset, mut size) = (None, record.offset, record.size);
        let name = match record.root {
            Root::Parameter(index) => {
                if let Some(Some((memory, before))) = self.memories.get(index as usize) {
                    (object, offset, size) =
                        (Some(memory), offset.wrapping_sub(*before as i64), memory.asked_size());
                }
                match self.checked.parameters.get(index as usize).map(|name| name.trim_start_matches("_arg_"))
                {
                    Some(name) if !name.is_empty() => format!("`{name}`"),
                    _ => format!("argument {index}"),
                }
            }
            Root::Variable(index) => match self.checked.variables.get(index as usize) {
                Some(own) if !own.name.is_empty() => {
                    format!("the {}variable `{}`", space_name(own.space), demangle(&own.name))
                }
                own => format!("a {}variable", space_name(own.map_or(site.space, |own| own.space))),
            },
            Root::Allocation(index) => {
                object = self.allocations.get(index as usize);
                object.map_or("an allocation".into(), |object| object.to_string())
            }
            Root::Unknown => format!("{}memory", space_name(site.space)),
        };
        Array { name, object, offset, size }
    }

    /// As in "(3, 1)", with as many numbers as the launch has dimensions.
    fn coordinates(&self, id: [u64; 3]) -> String {
        let dimensions = self.global.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
        format!("({})", Vec::from_iter(id[..dimensions].iter().map(u64::to_string)).join(", "))
    }

    /// The second party, with its global id where that can be worked out.
    fn other_item(&self, record: &Record, site: &Site) -> String {
        let split = |linear: u64, [x, y, _]: [u64; 3]| {
            [linear % x.max(1), linear / x.max(1) % y.max(1), linear / (x * y).max(1)]
        };
        let is_in_group = site.space == Space::Local || site.deed == Deed::Waits;
        let id = match (record.other.item, self.local) {
            (Some(linear), _) if !is_in_group => split(linear, self.global),
            (Some(linear), Some(local)) => {
                let within = split(linear, local);
                std::array::from_fn(|axis| {
                    record.item[axis] / local[axis].max(1) * local[axis] + within[axis]
                })
            }
            _ => return "another work-item".into(),
        };
        format!("work-item {}", self.coordinates(id))
    }

    /// The frames of `site` inside the kernel; just the kernel's name where it has no lines.
    fn frames(&self, site: Option<&Site>) -> Vec<Frame> {
        let frame = |function: &str| Frame {
            function: Some(demangle(if function.is_empty() { &self.symbol } else { function }).into()),
            module: Some("kernel".into()),
            ..Frame::default()
        };
        let placed = |line: &Line| Frame {
            file: Some(self.path_of(&line.file)),
            line: Some(line.line),
            ..frame(&line.function)
        };
        let frames = Vec::from_iter(site.iter().flat_map(|site| &site.lines).map(placed));
        if frames.is_empty() { vec![frame("")] } else { frames }
    }

    /// A source that the program gave as text is saved with the findings, so that its lines can be shown.
    fn path_of(&self, file: &str) -> String {
        let output = &self.model.process.output;
        let source = self.source.as_ref().filter(|(name, _)| file.ends_with(name));
        let (Some((name, text)), Some(folder)) = (source, output.process_folder()) else {
            return file.into();
        };
        let path = folder.join(format!("{:08x}-{name}", content_key(&[text.as_bytes()]) as u32));
        if !path.exists() {
            output.check(output::append_line(&path, text));
        }
        std::path::absolute(&path).unwrap_or(path).to_string_lossy().into()
    }
}
