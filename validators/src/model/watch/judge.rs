//! Decides whether an access that was caught is a fault, and words the finding.

use super::list::{List, Watches};
use super::{Cause, Claim, Watch};
use offtrace_core::watch::{Access, Forbidden, Judge, Shape, Verdict, overlap};
use offtrace_core::{Report, Rule, Severity, Site, thread_id};
use std::ops::Range;

/// After this many harmless accesses to its pages a watch is given up, since each costs two signals.
const MAX_PASSES: u32 = 64;
/// How far from its data a string function of the C library or the dynamic linker may load.
const STRAY_BYTES: u64 = 256;
/// The start of a vector that the program is taken to mean.
const FIRST_ELEMENT_BYTES: u64 = 8;
/// Libraries that know a CPU device from others, and then use its memory directly.
const AWARE_LIBRARIES: &[&str] = &["libmkl", "libonemath", "libonemkl", "libdnnl", "libccl", "libmpi"];

impl Judge for Watches {
    fn judge(&self, access: &Access) -> Verdict {
        let Some(mut list) = self.lock_soon() else { return Verdict::Lift };
        let (verdict, broken) = list.weigh(access);
        drop(list);
        let Some((claim, address)) = broken else { return verdict };
        let site = access.site();
        if matches!(claim.cause, Cause::OnDevice) && is_in_aware_library(site) {
            self.lock().end(|watch| watch.claim.bytes == claim.bytes);
        } else {
            claim.model.process.report(claim.report(access, address, site));
        }
        Verdict::Lift
    }
}

impl List {
    /// The verdict, and the newest claim that `access` breaks, with the first address at fault.
    fn weigh(&mut self, access: &Access) -> (Verdict, Option<(Claim, u64)>) {
        let (thread, is_device_idle) = (thread_id(), self.runs.is_empty());
        let (mut verdict, mut broken) = (Verdict::Lift, None);
        self.end(|watch| {
            if !watch.meets(&access.bytes) || !access.is_write && watch.claim.forbidden == Forbidden::Writes {
                return false;
            }
            let claim = &watch.claim;
            if matches!(claim.cause, Cause::InFlight { stamp, .. } if !claim.model.progress().is_in_flight(stamp)) {
                return true;
            }
            let is_programs_thread = thread == claim.thread || thread == std::process::id();
            // While a command may be running, any other thread may be the driver's.
            if !is_programs_thread && !is_device_idle {
                return false;
            }
            // A runtime's own threads run host tasks, which it may give the memory to.
            if !is_programs_thread && !watch.is_in_flight() {
                return true;
            }
            let Some(address) = watch.first_at_fault(access, thread) else {
                watch.passes += 1;
                // Another thread that works in this memory may have made the changes that we took for a kernel's.
                let is_over = watch.passes > MAX_PASSES || watch.changes.is_some() && thread != claim.thread;
                verdict = if is_over { verdict } else { Verdict::Stay };
                return is_over;
            };
            broken = Some((claim.clone(), address));
            // A command's fault is reported once. Other memory is watched again from the next call on.
            watch.is_in_flight()
        });
        (verdict, broken)
    }
}

impl Watch {
    fn first_at_fault(&self, access: &Access, thread: u32) -> Option<u64> {
        let touched = if let Shape::Masked(selected) = &access.shape { selected } else { &access.bytes };
        let (claimed, &Range { start, end }) = (&self.claim.bytes, touched);
        let is_vector = access.shape == Shape::Vector;
        if let Some(changes) = &self.changes {
            let meant = start..if is_vector { start + FIRST_ELEMENT_BYTES } else { end };
            return changes.first_in(meant).filter(|_| thread == self.claim.thread && !access.may_be_stray);
        }
        // A string function never strays onto another page.
        let pages = self.tripwire.pages();
        let is_page_claimed =
            !access.is_approximate && claimed.start <= pages.start && pages.end <= claimed.end;
        let margin = if access.may_be_stray && !is_page_claimed { STRAY_BYTES } else { 0 };
        let inner = claimed.start + margin..claimed.end.saturating_sub(margin);
        // On a page that the claim shares, the data that a vector is loaded for may also come after the claim.
        let is_vector_at_edge =
            is_vector && (start < claimed.start || access.is_approximate && end > claimed.end);
        (overlap(&inner, touched) && !is_vector_at_edge).then(|| start.max(claimed.start))
    }
}

fn is_in_aware_library(site: &Site) -> bool {
    site.locations()
        .iter()
        .filter_map(|location| location.module.file_name()?.to_str())
        .any(|name| AWARE_LIBRARIES.iter().any(|library| name.starts_with(library)))
}

impl Claim {
    fn report(&self, access: &Access, address: u64, site: &'static Site) -> Report {
        let (offset, size) = (address.saturating_sub(self.whole.start), self.whole.end - self.whole.start);
        let memory = match &self.object {
            Some(object) => object.to_string(),
            None => format!("the {size} bytes at {:#x}", self.whole.start),
        };
        let (verb, near) = (
            if access.is_write { "writes" } else { "reads" },
            if access.is_approximate { "near" } else { "at" },
        );
        let deed = format!("the host {verb} {near} offset {offset} of {memory}");
        let new =
            |rule, severity, message| Report::at_site(rule, severity, Some(self.model.api), site, message);
        let report = match &self.cause {
            Cause::InFlight { command, verb, is_certain, .. } => {
                let severity = if *is_certain { Severity::Error } else { Severity::Warning };
                let message = format!("{deed} before it has waited for {command}, which {verb} there");
                let wait = self.model.conventions.watch_support.map(|support| support.wait_for(command));
                new(Rule::HostAccessInFlight, severity, message)
                    .help(format!("{} first", wait.unwrap_or_default()))
                    .related(command.title(), command.origin)
            }
            Cause::Borrowed { kernel } => {
                let message =
                    format!("{deed}, through the host data that the buffer owns and that {kernel} may write");
                new(Rule::HostAccessInFlight, Severity::Warning, message)
                    .help("use a host accessor, or destroy the buffer first; a wait alone brings no results back")
                    .related(kernel.title(), kernel.origin)
            }
            Cause::Unmapped { unmap } => new(
                Rule::HostAccessInFlight,
                Severity::Error,
                format!("{deed}, through a mapping that has ended"),
            )
            .help("unmap after the last use, or map again; the pointer still works only on a CPU")
            .related("unmapped", *unmap),
            Cause::OnDevice => {
                new(Rule::WrongSidePointer, Severity::Error, format!("{deed}, which is device memory"))
                    .help("copy or map the memory, or allocate it as shared; the access works only on a CPU")
            }
        };
        let block = self.model.blocks_within(&(address..address + 1)).pop().filter(|block| !block.is_dead());
        block
            .iter()
            .chain(&self.object)
            .take(1)
            .fold(report, |report, object| report.related("made", object.origin))
    }
}
