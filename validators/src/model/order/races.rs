//! The accesses of pending commands: `unordered-access`, `freed-while-in-use` and `use-before-alloc`.

use super::current::Current;
use super::graph::Graph;
use super::reuse::{FormerUse, Reuses};
use crate::model::class::Name;
use crate::model::point::Stamp;
use crate::model::{Access, Fault, Mode, Obj, Object, Point, Region, Span, Submitted};
use offtrace_core::{Rule, Severity};
use rustc_hash::FxHashMap;

/// How many pending accesses of one object are remembered; the oldest are dropped.
const MAX_RECORDS: usize = 128;
/// A list of up to this many records is always searched and pruned, so that a loop over a few ranges leaves
/// few records.
const FEW_RECORDS: usize = 8;
/// How many suspected races can wait for user events to be set.
const MAX_DEFERRED: usize = 256;

/// An access by a pending command.
struct Record {
    point: Point,
    command: Submitted,
    region: Region,
    mode: Mode,
    is_certain: bool,
}

impl Record {
    fn writes(&self) -> bool {
        matches!(self.mode, Mode::Write | Mode::ReadWrite)
    }

    fn clashes(&self, other: &Record) -> bool {
        let one_way = |a: &Record, b: &Record| a.writes() || (a.mode == Mode::Unknown && b.is_certain);
        // An operator that works on several queues has divided its tensors among them.
        (one_way(self, other) || one_way(other, self))
            && self.meets(other)
            && !self.command.shares_operator(&other.command)
    }

    /// Whether the two accesses are sure to share a byte. An access to unknown bytes of a span is sure to
    /// meet only a copy of the whole span.
    fn meets(&self, other: &Record) -> bool {
        match (self.region.is_vague(), other.region.is_vague()) {
            (false, false) => self.region.overlaps(&other.region),
            (true, _) => other.is_certain && other.region.covers(&self.region),
            (_, true) => self.is_certain && self.region.covers(&other.region),
        }
    }

    /// Whether this access, which follows `earlier`, can replace `earlier`: any race with `earlier` is then
    /// as sure a race with this access.
    fn stands_for(&self, earlier: &Record) -> bool {
        let is_as_sure = self.is_certain || !earlier.is_certain;
        is_as_sure && (self.writes() || self.mode == earlier.mode) && self.region.covers(&earlier.region)
    }
}

/// The pending accesses of one object, oldest first.
#[derive(Default)]
struct Records {
    list: Vec<Record>,
    /// A command that follows every record in `list`, if there is one. A command that follows the frontier
    /// races with no record.
    frontier: Option<Stamp>,
}

impl Records {
    /// Adds `new`, and calls `unordered` with each live record that `new` does not follow.
    fn add(
        &mut self,
        graph: &Graph,
        new: Record,
        is_gated: bool,
        mut unordered: impl FnMut(&Record, &Record),
    ) {
        if self.frontier.is_some_and(|frontier| !graph.is_live(frontier)) {
            self.list.clear();
        }
        let mut follows_all = true;
        // The search is skipped if `new` follows the frontier, as when one stream works through a pool's
        // many ranges.
        if self.list.len() <= FEW_RECORDS
            || !self.frontier.is_some_and(|frontier| new.point.follows(frontier))
        {
            self.list.retain(|old| {
                if !graph.is_live(old.point.stamp) {
                    return false;
                }
                if new.point.follows(old.point.stamp) {
                    // A command that waits for a user event may run after later commands, so its record
                    // replaces no other.
                    return is_gated || !new.stands_for(old);
                }
                follows_all = false;
                unordered(&new, old);
                true
            });
        }
        if self.list.len() == MAX_RECORDS {
            self.list.drain(..MAX_RECORDS / 4);
        }
        self.frontier = follows_all.then_some(new.point.stamp);
        self.list.push(new);
    }
}

/// Two unordered commands, one of which waits for a user event. The host can still order them, by waiting
/// for the other command before it sets the event.
struct Deferred {
    pair: [Point; 2],
    fault: Fault,
}

#[derive(Default)]
pub(super) struct Races {
    /// The pending accesses, by the name of the whole object; under `None`, those to the host's memory.
    records: FxHashMap<Option<Name>, Records>,
    /// The commands that make stream-ordered allocations.
    births: FxHashMap<Name, (Stamp, Submitted)>,
    deferred: Vec<Deferred>,
    reuses: Reuses,
    /// An emptied list, so that a block's first access need not allocate one.
    spare: Vec<Record>,
}

/// What [`Races::access`] has found.
pub(super) struct Noted {
    /// The access's surest race with a pending command.
    pub fault: Option<Fault>,
    /// Whether any command that follows the access can use all of its object without a fault.
    pub clears_object: bool,
}

impl Races {
    /// Notes `access`.
    pub fn access(&mut self, graph: &Graph, current: &Current, access: &Access) -> Noted {
        let (whole, region) = access.span.located();
        if whole.is_some_and(|whole| whole.is_exposed()) {
            return Noted { fault: None, clears_object: true };
        }
        let (point, command) = (current.point.clone(), *current.command);
        let new = Record { point, command, region, mode: access.mode, is_certain: access.is_certain };
        let unborn =
            whole.and_then(|whole| self.check_born(graph, current, whole, access.verb(), access.severity()));
        let reused = whole
            .filter(|whole| whole.is_block())
            .and_then(|block| self.reuses.check(graph, current, access, block));
        let records = self.records.entry(whole.map(|whole| whole.name));
        let records =
            records.or_insert_with(|| Records { list: std::mem::take(&mut self.spare), frontier: None });
        let is_gated = graph.is_gated(&new.point);
        let mut race: Option<Fault> = None;
        records.add(graph, new, is_gated, |new, old| {
            let is_deferred = is_gated || graph.is_gated(&old.point);
            let is_news = match is_deferred {
                true => self.deferred.len() < MAX_DEFERRED,
                false => race.as_ref().is_none_or(|race| race.severity < severity(new, old)),
            };
            if is_news && new.clashes(old) {
                let fault = describe(current, access, new, old);
                match is_deferred {
                    true => {
                        self.deferred.push(Deferred { pair: [old.point.clone(), new.point.clone()], fault })
                    }
                    false => race = Some(fault),
                }
            }
        });
        let clears_object =
            records.frontier.is_some() && unborn.is_none() && whole.is_some_and(|whole| !whole.is_block());
        // A framework's user thinks of the tensor's writer, not of the allocator beneath.
        let is_tensor = || whole.is_some_and(|whole| whole.shape().is_some());
        let fault = match (race, unborn) {
            (Some(race), Some(unborn)) => Some(if is_tensor() { race } else { unborn }),
            (Some(fault), None) | (None, Some(fault)) => Some(fault),
            (None, None) => reused,
        };
        Noted { fault, clears_object }
    }

    /// `heir`, if there is one, has got bytes of the freed block `old`; all that were left, if `old` `is_gone`.
    pub fn pass_on(&mut self, graph: &Graph, old: &Obj, heir: Option<&Obj>, is_gone: bool) {
        if let Some(heir) = heir {
            let (start, taken) = (old.addresses().start, heir.addresses());
            // A kernel's pointer stands for all the bytes after it.
            let reaches = |record: &&Record| {
                start + record.region.start() < taken.end
                    && (!record.is_certain || start + record.region.end() > taken.start)
            };
            let records = self.records.get(&Some(old.name)).map_or(&[][..], |records| &records.list);
            let mut lane = None;
            let last = records
                .iter()
                .rev()
                .filter(reaches)
                .filter(|it| lane.replace(it.point.stamp.lane) != Some(it.point.stamp.lane));
            let uses = last.map(|Record { point, command, is_certain, .. }| FormerUse {
                stamp: point.stamp,
                command: *command,
                block: old.clone(),
                is_certain: *is_certain,
            });
            self.reuses.inherit(graph, heir, old.name, uses);
        }
        if is_gone {
            self.reuses.forget(old.name);
            if let Some(mut records) = self.records.remove(&Some(old.name)) {
                records.list.clear();
                self.spare = records.list;
            }
        }
    }

    /// A pending copy that writes `region` of `object`, or reads it if the host `is_writing`; and that copy's verb.
    pub fn copy_using(
        &self,
        graph: &Graph,
        object: Name,
        region: Region,
        is_writing: bool,
    ) -> Option<(Submitted, &'static str)> {
        let clashes = |record: &&Record| {
            record.is_certain
                && (is_writing || record.writes())
                && graph.is_live(record.point.stamp)
                && record.region.overlaps(&region)
        };
        let record = self.records.get(&Some(object))?.list.iter().rfind(clashes)?;
        Some((record.command, record.mode.verb(true)))
    }

    /// Takes back the `accesses` of a command that the driver refused.
    pub fn retract(&mut self, stamp: Stamp, accesses: &[Access]) {
        for access in accesses {
            if let Some(records) = self.records.get_mut(&access.span.located().0.map(|whole| whole.name)) {
                records.list.retain(|record| record.point.stamp != stamp);
            }
        }
        self.deferred.retain(|deferred| deferred.pair[1].stamp != stamp);
    }

    /// Sets `gate`, and returns the races that nothing can prevent any more.
    pub fn set_gate(&mut self, graph: &mut Graph, gate: Stamp) -> Vec<Fault> {
        let comes_after = |a: &Point, b: &Point| a.follows(gate) && !graph.is_live(b.stamp);
        self.deferred.retain(|Deferred { pair: [a, b], .. }| !comes_after(a, b) && !comes_after(b, a));
        graph.set_gate(gate);
        let is_free = |deferred: &mut Deferred| !deferred.pair.iter().any(|point| graph.is_gated(point));
        let mut races: Vec<_> = self.deferred.extract_if(.., is_free).collect();
        // Each command gets one finding, for its surest race.
        races.sort_by_key(|race| (race.pair[1].stamp.serial, std::cmp::Reverse(race.fault.severity)));
        races.dedup_by_key(|race| race.pair[1].stamp);
        races.into_iter().map(|race| race.fault).collect()
    }

    /// `allocation` exists only once the command `stamp` has run.
    pub fn born(&mut self, allocation: Name, stamp: Stamp, command: Submitted) {
        self.births.insert(allocation, (stamp, command));
    }

    /// The fault of freeing `allocation`, at once or by the command `current`, while a pending command uses
    /// it.
    pub fn free(&self, graph: &Graph, current: Option<&Current>, allocation: &Object) -> Option<Fault> {
        let is_unordered = |record: &&Record| {
            let stamp = record.point.stamp;
            graph.is_live(stamp) && !current.is_some_and(|current| current.point.follows(stamp))
        };
        let records = self.records.get(&Some(allocation.name)).into_iter().flat_map(|records| &records.list);
        let Some(user) = records.filter(is_unordered).max_by_key(|record| record.is_certain) else {
            return self.check_born(graph, current?, allocation, "frees", Severity::Error);
        };
        let place = current.map(|current| format!(" on {}", current.command.queue)).unwrap_or_default();
        let (severity, verb) = match user.is_certain {
            true => (Severity::Error, "uses it and is not known to have finished"),
            false => (Severity::Warning, "may still use it"),
        };
        let help = match (user.command.pool(), current) {
            (Some(pool), _) => pool.keep_remedy.into(),
            (None, Some(current)) => current.remedy(&user.command, None),
            (None, None) => format!("wait for {} first", user.command),
        };
        let message = format!("frees {allocation}{place} while {} {verb}", user.command);
        let fault = Fault::new(Rule::FreedWhileInUse, severity, message).help(help);
        Some(fault.related(user.command.to_string(), user.command.origin).related("made", allocation.origin))
    }

    /// The commands that use `object`.
    pub fn users(&self, object: Name) -> impl Iterator<Item = &Point> {
        self.records
            .get(&Some(object))
            .into_iter()
            .flat_map(|records| &records.list)
            .map(|record| &record.point)
    }

    /// The oldest pending command that uses the host's memory at `address`, with all the bytes that it uses.
    pub fn host_user(&self, graph: &Graph, address: u64) -> Option<(Region, Submitted)> {
        let is_user = |record: &&Record| {
            graph.is_pending(record.point.stamp)
                && (record.region.start()..record.region.end()).contains(&address)
        };
        self.records.get(&None)?.list.iter().find(is_user).map(|record| (record.region, record.command))
    }

    /// Drops what is kept about a dead object.
    pub fn forget(&mut self, object: Name) {
        self.records.remove(&Some(object));
        self.births.remove(&object);
    }

    fn check_born(
        &self,
        graph: &Graph,
        current: &Current,
        allocation: &Object,
        verb: &str,
        severity: Severity,
    ) -> Option<Fault> {
        let (stamp, birth) = self.births.get(&allocation.name)?;
        if !graph.is_live(*stamp) || current.point.follows(*stamp) {
            return None;
        }
        let (own, other) = (current.command.queue, birth.queue);
        let message =
            format!("{verb} {allocation} on {own}, which is not ordered after its allocation on {other}");
        let fault = Fault::new(Rule::UseBeforeAlloc, severity, message).help(current.remedy(birth, None));
        Some(fault.related("the allocation", birth.origin))
    }
}

fn severity(a: &Record, b: &Record) -> Severity {
    if a.is_certain && b.is_certain { Severity::Error } else { Severity::Warning }
}

/// A kernel's single byte stands for a pointer, whose extent is unknown.
fn describe_bytes(span: &Span, is_certain: bool) -> String {
    let is_all = |object: &Obj| {
        let is_pointer = !is_certain && span.region.bytes() == 1;
        span.region.start() == 0 && (is_pointer || span.region.bytes() >= object.asked_size())
    };
    match &span.object {
        Some(object) if (object.is_block() || object.shape().is_some()) && is_all(object) => {
            object.to_string()
        }
        Some(object) if !is_certain && span.region.bytes() == 1 => {
            format!("{object} at byte {}", span.region.start())
        }
        _ => span.to_string(),
    }
}

#[cold]
fn describe(current: &Current, access: &Access, new: &Record, old: &Record) -> Fault {
    let whole = access.span.located().0;
    let (own, is_tensor) = (
        describe_bytes(&access.span, access.is_certain),
        whole.is_some_and(|whole| whole.is_block() || whole.shape().is_some()),
    );
    let bytes = match whole.map(|whole| describe_bytes(&Span::of(whole, old.region), old.is_certain)) {
        Some(other) if is_tensor && other == own => "it".into(),
        _ if new.region == old.region => "them".into(),
        other => other.unwrap_or_else(|| "some of them".into()),
    };
    let message = format!(
        "{}{} {own} on {} while {}, which {} {bytes}, may be running",
        new.command.subject(),
        access.verb(),
        new.command.queue,
        old.command,
        old.mode.verb(old.is_certain)
    );
    let fault = Fault::new(Rule::UnorderedAccess, severity(new, old), message)
        .help(current.remedy(&old.command, whole))
        .related(old.command.title(), old.command.origin)
        .at(new.command.origin);
    whole.into_iter().filter(|_| is_tensor).fold(fault, |fault, tensor| fault.related("made", tensor.origin))
}
