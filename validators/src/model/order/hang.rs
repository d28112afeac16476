//! Waits that can't end, or that last too long: `hang`.
//!
//! A wait can't end if a user event holds it back and nobody is left to set that event. That is so when the
//! program has released the event. It is also so when no callback can run, and each of the program's
//! threads is in such a wait or is joining another of the program's threads.

use super::gates::Gate;
use super::{Order, Points};
use crate::model::class::Name;
use crate::model::{Cx, Fault, Group, Model, Point, Submitted, Wait};
use offtrace_core::finding::Origin;
use offtrace_core::query::host;
use offtrace_core::{Rule, background, message};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::fmt::Write;
use std::sync::Once;
use std::time::Duration;

/// Waits are aged in steps, not by the clock, so time spent stopped in a debugger doesn't count.
const MAX_STEP: Duration = Duration::from_millis(250);
/// How many commands a finding's chain shows.
const MAX_CHAIN: usize = 6;

struct Waiting {
    model: &'static Model,
    origin: Origin,
    /// The queue or context that the call waits for, if the call names one.
    subject: Option<Name>,
    points: Points,
    is_gated: bool,
    steps: u32,
    is_reported_long: bool,
    is_reported_endless: bool,
}

/// The waits in progress in all APIs, and the thread that checks them.
pub(crate) struct Watchdog {
    waits: Mutex<Vec<Waiting>>,
    /// Threads that a driver started. They run none of the program's code except callbacks.
    driver_threads: Mutex<Vec<u32>>,
    thread: Once,
    /// Starts the thread that looks for the waits that no call shows.
    pub(super) runtime_thread: Once,
}

/// Stops the watchdog from watching a wait, when dropped.
pub(super) struct Watch(Option<(&'static Watchdog, u64)>);

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((watchdog, call)) = self.0 {
            watchdog.waits.lock().retain(|waiting| waiting.origin.call != call);
        }
    }
}

impl Cx<'_> {
    pub(super) fn watch(&self, points: &Points, wait: Wait, is_gated: bool) -> Watch {
        let (watchdog, limit) = (&self.model.shared.watchdog, self.process().settings.hang_after);
        if limit.is_zero() && !is_gated && !watchdog.runtime_thread.is_completed() {
            return Watch(None);
        }
        let subject = match wait {
            Wait::Queue(object) | Wait::Context(object) => object.map(|object| object.name),
            Wait::Events(_) | Wait::Point(_) => None,
        };
        let origin = self.origin();
        let mut waits = watchdog.waits.lock();
        // An adapter's native wait is already watched as the runtime's wait above it.
        if waits.iter().any(|waiting| waiting.origin.call == origin.call) {
            return Watch(None);
        }
        waits.push(Waiting {
            model: self.model,
            origin,
            subject,
            points: points.clone(),
            is_gated,
            steps: 0,
            is_reported_long: false,
            is_reported_endless: false,
        });
        drop(waits);
        watchdog.start(limit);
        if is_gated {
            watchdog.report_endless();
        }
        Watch(Some((watchdog, origin.call)))
    }

    /// Forwards a call in which the driver may start threads.
    pub(crate) fn forward_noting_threads(&self) {
        let watchdog = &self.model.shared.watchdog;
        // If the program has other threads, there is no telling whether one of them or the driver started a
        // new thread.
        let is_alone =
            self.checks(Group::Order) && watchdog.program_threads().is_some_and(|all| all.len() == 1);
        self.forward();
        if is_alone && let Some(mut threads) = watchdog.program_threads() {
            threads.retain(|&thread| thread != offtrace_core::thread_id());
            watchdog.driver_threads.lock().extend(threads);
        }
    }
}

impl Watchdog {
    pub fn new() -> Watchdog {
        Watchdog {
            waits: Mutex::default(),
            driver_threads: Mutex::default(),
            thread: Once::new(),
            runtime_thread: Once::new(),
        }
    }

    /// Whether some thread is in a call that waits.
    pub(super) fn has_waits(&self) -> bool {
        !self.waits.lock().is_empty()
    }

    fn start(&'static self, limit: Duration) {
        let step =
            if limit.is_zero() { MAX_STEP } else { (limit / 4).clamp(Duration::from_millis(1), MAX_STEP) };
        self.thread.call_once(|| {
            let watch = move || {
                self.report_endless();
                self.report_long(step, limit);
                true
            };
            if let Err(error) = background::repeat("hang", step, watch) {
                message::say(format!("cannot start the thread that reports long waits: {error}"));
            }
        });
    }

    fn program_threads(&self) -> Option<Vec<u32>> {
        let mut threads = host::threads().ok()?;
        let mut drivers = self.driver_threads.lock();
        drivers.retain(|driver| threads.contains(driver));
        threads.retain(|thread| !drivers.contains(thread));
        Some(threads)
    }

    fn report_endless(&self) {
        let is_due = |waiting: &Waiting| waiting.is_gated && !waiting.is_reported_endless;
        if !self.waits.lock().iter().any(is_due) {
            return;
        }
        // The threads are listed before the waits are read: a thread that has ended by now has set every
        // event that it was going to set.
        let mut threads = self.program_threads();
        if let Some(threads) = &mut threads {
            let all = threads.clone();
            threads.retain(|&thread| host::joined_by(thread).is_none_or(|other| !all.contains(&other)));
        }
        let mut waits = self.waits.lock();
        let is_stuck =
            |thread: &u32| waits.iter().any(|waiting| waiting.origin.thread == *thread && waiting.is_stuck());
        let nobody_is_left = threads.is_some_and(|threads| threads.iter().all(is_stuck))
            && waits.iter().all(Waiting::is_stuck);
        let mut faults = Vec::new();
        for waiting in waits.iter_mut().filter(|waiting| is_due(waiting)) {
            let fault = waiting.endless(nobody_is_left);
            waiting.is_reported_endless = fault.is_some();
            faults.extend(fault.map(|fault| (waiting.model, fault)));
        }
        drop(waits);
        faults.into_iter().for_each(|(model, fault)| model.raise(fault, None));
    }

    fn report_long(&self, step: Duration, limit: Duration) {
        let mut faults = Vec::new();
        for waiting in self.waits.lock().iter_mut() {
            // The first step can come at any time after the wait began, so it doesn't count.
            let has_lasted = !limit.is_zero() && step.saturating_mul(waiting.steps) >= limit;
            waiting.steps = waiting.steps.saturating_add(1);
            if has_lasted && !waiting.is_reported_long && !waiting.is_reported_endless {
                waiting.is_reported_long = true;
                faults.push((waiting.model, waiting.long(limit)));
            }
        }
        faults.into_iter().for_each(|(model, fault)| model.raise(fault, None));
    }
}

impl Waiting {
    fn gates<'a>(&'a self, order: &'a Order) -> impl Iterator<Item = &'a Gate> {
        self.points
            .iter()
            .flat_map(|point| order.graph.gates(point))
            .filter_map(|stamp| order.gates.get(stamp))
    }

    /// Whether only another thread of the program could end this wait.
    fn is_stuck(&self) -> bool {
        let order = self.model.order.lock();
        self.gates(&order).next().is_some() && !order.gates.may_call_back(&order.graph)
    }

    fn endless(&self, nobody_is_left: bool) -> Option<Fault> {
        let order = self.model.order.lock();
        let abandoned = self.gates(&order).find(|gate| gate.abandoned.is_some());
        let gate = abandoned.or_else(|| self.gates(&order).next().filter(|_| nobody_is_left))?;
        let why = match abandoned {
            Some(_) => "which was released without being set",
            None => "which no thread is left to set",
        };
        let (chain, related) = self.chain(&order, Some(gate));
        let fault = Fault::error(Rule::Hang, format!("can never return: it waits for {chain}, {why}"))
            .help("set the user event before this wait, or from another thread");
        Some(self.place(fault, related))
    }

    fn long(&self, limit: Duration) -> Fault {
        let order = self.model.order.lock();
        let gate = self.gates(&order).next();
        let (chain, related) = self.chain(&order, gate);
        let (state, help) = match gate {
            Some(_) => {
                (", which is not set", "set the user event; if it is only late, raise OFFTRACE_HANG_AFTER")
            }
            None => {
                ("", "look at the oldest of these commands; if it is only slow, raise OFFTRACE_HANG_AFTER")
            }
        };
        let fault = Fault::warning(Rule::Hang, format!("has waited {limit:?} for {chain}{state}")).help(help);
        self.place(fault, related)
    }

    fn place(&self, fault: Fault, related: Vec<(String, Origin)>) -> Fault {
        related.into_iter().fold(fault.at(self.origin), |fault, (role, origin)| fault.related(role, origin))
    }

    /// The commands that this wait waits for, newest first and down to `gate`: as text, and as related
    /// calls.
    fn chain(&self, order: &Order, gate: Option<&Gate>) -> (String, Vec<(String, Origin)>) {
        let is_on_the_way = |point: &&Point| gate.is_none_or(|gate| point.follows(gate.stamp));
        let mut ends: Vec<&(u64, Submitted)> = Vec::new();
        for stamp in self.points.iter().filter(is_on_the_way).take(MAX_CHAIN).flat_map(Point::stamps) {
            ends.extend(order.graph.commands(stamp).next_back());
            ends.extend(order.graph.commands(stamp).next().filter(|_| gate.is_none()));
            // The command that takes long is most likely a kernel, wherever it stands among the copies.
            let mut names = FxHashSet::default();
            let is_new_kernel =
                |(_, command): &&(u64, Submitted)| command.name.is_some_and(|name| names.insert(name));
            ends.extend(order.graph.commands(stamp).filter(|_| gate.is_none()).filter(is_new_kernel));
        }
        ends.retain(|(serial, _)| gate.is_none_or(|gate| *serial > gate.stamp.serial));
        ends.sort_by_key(|(serial, _)| std::cmp::Reverse(*serial));
        ends.dedup_by_key(|(serial, _)| *serial);
        while ends.len() > MAX_CHAIN {
            let inner_copy =
                (1..ends.len() - 1).find(|&index| gate.is_none() && ends[index].1.name.is_none());
            ends.remove(inner_copy.unwrap_or(MAX_CHAIN / 2));
        }
        let mut commands: Vec<&Submitted> = ends.into_iter().map(|(_, command)| command).collect();
        if let Some(waiter) = gate.and_then(|gate| gate.waiter.as_ref()) {
            commands.retain(|command| command.origin.call != waiter.origin.call);
            commands.push(waiter);
        }
        let mut links: Vec<_> =
            commands.iter().map(|command| (command.to_string(), command.origin)).collect();
        links.extend(gate.map(|gate| (format!("user {}", gate.name), gate.made)));
        let mut text = match (links.first(), self.subject) {
            (Some((first, _)), _) => first.clone(),
            (None, Some(subject)) => format!("{subject}, on which no command is known to be pending"),
            (None, None) => "work that no call is known to have submitted".into(),
        };
        for (link, _) in links.iter().skip(1) {
            write!(text, ", behind {link}").expect("a string takes any text");
        }
        links.retain(|(_, origin)| origin.call != self.origin.call);
        links.extend(gate.and_then(|gate| Some(("released".into(), gate.abandoned?))));
        (text, links)
    }
}
