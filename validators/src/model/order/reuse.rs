//! Blocks that a pool gives out again while commands still use their earlier owners: `freed-while-in-use`.
//!
//! The fault is raised at the new block's first command that doesn't follow those commands. Until then the program can
//! still order the two.

use super::current::Current;
use super::graph::Graph;
use crate::model::class::Name;
use crate::model::point::Stamp;
use crate::model::{Access, Fault, Obj, Submitted};
use offtrace_core::{Rule, Severity};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A pending command that uses a freed block.
#[derive(Clone)]
pub(super) struct FormerUse {
    pub stamp: Stamp,
    pub command: Submitted,
    pub block: Obj,
    pub is_certain: bool,
}

/// For each block, the last pending command of each lane that uses the block's bytes under an earlier owner.
#[derive(Default)]
pub(super) struct Reuses(FxHashMap<Name, SmallVec<[FormerUse; 1]>>);

impl Reuses {
    /// `heir` has bytes of the block `old`, whose own commands are `uses`.
    pub fn inherit(&mut self, graph: &Graph, heir: &Obj, old: Name, uses: impl Iterator<Item = FormerUse>) {
        let (addresses, inherited) = (heir.addresses(), self.0.get(&old).cloned().unwrap_or_default());
        let meets = |former: &FormerUse| {
            let own = former.block.addresses();
            own.start < addresses.end && addresses.start < own.end
        };
        for former in uses.chain(inherited.into_iter().filter(meets)).filter(|it| graph.is_live(it.stamp)) {
            let list = self.0.entry(heir.name).or_default();
            match list.iter_mut().find(|other| other.stamp.is_in_lane_of(former.stamp)) {
                Some(other) if other.stamp.serial < former.stamp.serial => *other = former,
                Some(_) => {}
                None => list.push(former),
            }
        }
    }

    pub fn forget(&mut self, block: Name) {
        self.0.remove(&block);
    }

    /// The fault of `current`'s `access` to `block`. From now on the block's own records stand for its past.
    #[inline]
    pub fn check(&mut self, graph: &Graph, current: &Current, access: &Access, block: &Obj) -> Option<Fault> {
        let formers = if self.0.is_empty() { None } else { self.0.remove(&block.name) }?;
        let is_unordered = |former: &&FormerUse| {
            graph.is_live(former.stamp)
                && !current.point.follows(former.stamp)
                && !graph.is_gated(current.point)
        };
        formers.iter().find(is_unordered).and_then(|former| describe(current, access, block, former))
    }
}

#[cold]
fn describe(current: &Current, access: &Access, block: &Obj, former: &FormerUse) -> Option<Fault> {
    let (own, FormerUse { command, block: old, .. }) = (block.block()?, former);
    let severity = if access.is_certain && former.is_certain { Severity::Error } else { Severity::Warning };
    let message = format!(
        "{}{} {block} on {}, but its memory was {old}, which was freed while {command} may still use it",
        current.command.subject(),
        access.verb(),
        current.command.queue()
    );
    let help = match current.queue == own.queue || own.pool.order_remedy.is_none() {
        true => own.pool.keep_remedy.into(),
        false => format!(
            "{block} was allocated for another stream: allocate it under this one, or {}; and {}",
            current.remedy(command, Some(block)),
            own.pool.keep_remedy
        ),
    };
    let fault = Fault::new(Rule::FreedWhileInUse, severity, message)
        .help(help)
        .related(command.title(), command.origin);
    let fault = old
        .released()
        .into_iter()
        .fold(fault, |fault, free| fault.related(format!("{} was freed", old.name), free));
    Some(
        fault
            .related(format!("{} was made", old.name), old.origin)
            .related(format!("{} was made", block.name), block.origin),
    )
}
