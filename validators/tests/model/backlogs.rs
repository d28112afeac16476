//! Random programs on several threads: commands that wait in backlogs give the findings that they give without.

use crate::session::{self, ALLOCATION, call};
use offtrace_core::settings::{LayerName, Layers};
use offtrace_core::{Rule, Severity};
use offtrace_validators::layer::Validator;
use offtrace_validators::model::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};

const ORDERS: [QueueOrder; 6] = {
    use QueueOrder::*;
    [InOrder, InOrder, Legacy, Blocking, Blocking, OutOfOrder]
};
const THREADS: usize = 3;
const BUFFERS: usize = 3;
/// The index of the memory that the host can change, after the buffers.
const PINNED: usize = BUFFERS;

/// A kernel, by its memory, that memory's byte, and its use of the byte.
#[derive(Clone, Debug)]
struct Kernel {
    uses: Vec<(usize, u64, Mode)>,
    has_hidden_pointers: bool,
}

#[derive(Clone, Debug)]
enum Step {
    /// This many launches, of these kernels in turn.
    Loop(Vec<Kernel>, usize),
    /// Kernels with more different uses than a backlog holds.
    Sweep(usize),
    Upload(usize),
    ChangePinned,
    Record,
    FollowEvent,
    WaitForEvent,
    WaitForQueue,
    Unorder,
    ListPending,
}

fn steps() -> impl Strategy<Value = Step> {
    let modes = select(vec![Mode::Read, Mode::Read, Mode::ReadWrite, Mode::Unknown]);
    let kernel = (vec((0..=PINNED, 0..2u64, modes), 0..3), prop::bool::weighted(0.2))
        .prop_map(|(uses, has_hidden_pointers)| Kernel { uses, has_hidden_pointers });
    prop_oneof![
        16 => (vec(kernel, 1..4), select(vec![1, 2, 5, 21])).prop_map(|(kernels, count)| Step::Loop(kernels, count)),
        1 => (0..BUFFERS).prop_map(Step::Sweep),
        3 => (0..BUFFERS).prop_map(Step::Upload),
        3 => Just(Step::ChangePinned),
        3 => Just(Step::Record),
        3 => Just(Step::FollowEvent),
        2 => Just(Step::WaitForEvent),
        8 => Just(Step::WaitForQueue),
        1 => Just(Step::Unorder),
        1 => Just(Step::ListPending),
    ]
}

/// What a program has been told.
#[derive(Default)]
struct Seen {
    /// Each with the number of launches before it.
    faults: Vec<(u64, Rule, Severity)>,
    /// The numbers of one queue's pending launches, newest first, for each queue and each time that they are listed.
    pending: Vec<Vec<u64>>,
}

struct Program {
    uses_backlogs: bool,
    queues: Vec<Obj>,
    memory: Vec<Obj>,
    pinned: Box<AtomicU64>,
    event: Mutex<Point>,
    launches: AtomicU64,
    seen: Mutex<Seen>,
}

impl Program {
    fn new(uses_backlogs: bool) -> Program {
        let pinned = Box::new(AtomicU64::new(0));
        let address = pinned.as_ptr().expose_provenance() as u64;
        let mut memory = Vec::from_iter((0..BUFFERS).map(|_| session::buffer(100)));
        memory.push(call(move |cx| cx.allocate(New::allocation(&ALLOCATION, address, 8).on_host(address))));
        let (queues, launches) = (ORDERS.map(session::queue).into(), AtomicU64::new(0));
        Program {
            uses_backlogs,
            queues,
            memory,
            pinned,
            event: Mutex::default(),
            launches,
            seen: Mutex::default(),
        }
    }

    /// Makes one call, and notes its faults.
    fn call(self: &Arc<Self>, body: impl FnOnce(&Cx, &Program) + 'static) {
        let program = self.clone();
        call(move |cx| body(cx, &program));
        let launches = self.launches.load(Ordering::Relaxed);
        let faults = session::verdicts().into_iter().map(|(rule, severity)| (launches, rule, severity));
        self.seen.lock().unwrap().faults.extend(faults);
    }

    fn launch(self: &Arc<Self>, queue: usize, kernel: Kernel) {
        self.call(move |cx, program| {
            let mut command = Command::new(Some(&program.queues[queue]), "kernel");
            command.name =
                Some(cx.kernel_name(&program.launches.fetch_add(1, Ordering::Relaxed).to_string()));
            command.has_hidden_pointers = kernel.has_hidden_pointers;
            for (memory, byte, mode) in kernel.uses {
                command.may(mode, Span::of(&program.memory[memory], Region::linear(byte, 1)));
            }
            assert!(if program.uses_backlogs {
                cx.submit_unawaited(&mut command)
            } else {
                cx.submit(command).is_some()
            });
        });
    }

    fn step(self: &Arc<Self>, queue: usize, step: Step) {
        let reading = |memory, bytes: Range<u64>| Kernel {
            uses: bytes.map(|byte| (memory, byte, Mode::Read)).collect(),
            has_hidden_pointers: false,
        };
        match step {
            Step::Loop(kernels, count) => {
                kernels.into_iter().cycle().take(count).for_each(|it| self.launch(queue, it))
            }
            Step::Sweep(memory) => (0..70).for_each(|first| self.launch(queue, reading(memory, first..100))),
            Step::ChangePinned => _ = self.pinned.fetch_add(1, Ordering::Relaxed),
            step => self.call(move |cx, program| program.other_step(cx, &program.queues[queue], step)),
        }
    }

    fn other_step(&self, cx: &Cx, queue: &Obj, step: Step) {
        let (mut command, mut event) = (Command::new(Some(queue), "copy"), self.event.lock().unwrap());
        match step {
            Step::Upload(to) => {
                command.reads(Span::whole(&self.memory[PINNED]));
                command.writes(Span::of(&self.memory[to], Region::linear(0, 8)));
                cx.submit(command);
            }
            Step::Record => {
                *event = cx.submit(command).unwrap();
                cx.flush(queue);
            }
            Step::FollowEvent => {
                command.after_point(event.clone());
                cx.submit(command);
            }
            Step::WaitForEvent => _ = cx.wait(Wait::Point(&event)),
            Step::WaitForQueue => _ = cx.wait(Wait::Queue(Some(queue))),
            Step::Unorder if Arc::ptr_eq(queue, &self.queues[1]) => {
                cx.set_queue_order(queue, QueueOrder::OutOfOrder)
            }
            _ => {
                let pending = cx.pending(None);
                let launches = |queue: &Obj| {
                    let own = pending.iter().filter(|it| it.queue().to_string() == queue.to_string());
                    own.filter_map(|command| command.name?.parse().ok()).collect()
                };
                self.seen.lock().unwrap().pending.extend(self.queues.iter().map(launches));
            }
        }
    }
}

/// Runs each step on its thread and its queue, one after the other.
fn run(steps: &[(usize, usize, Step)], uses_backlogs: bool) -> Seen {
    thread_local! {
        static VALIDATOR: &'static Validator = session::new_validator(&Layers(vec![LayerName::Order]));
    }
    let validator = VALIDATOR.with(|validator| *validator);
    let start = move || {
        session::adopt(validator);
        // The earlier program's memory is gone, so its copies must not be checked.
        call(|cx| cx.assume_idle());
        call(|cx| cx.wait(Wait::Context(None)));
        Arc::new(Program::new(uses_backlogs))
    };
    let program = std::thread::spawn(start).join().unwrap();
    let threads = [(); THREADS].map(|()| {
        let (program, (orders, inbox), (outbox, answers)) =
            (program.clone(), mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            session::adopt(validator);
            for (queue, step) in inbox {
                program.step(queue, step);
                outbox.send(()).unwrap();
            }
        });
        (orders, answers)
    });
    for (thread, queue, step) in steps.iter().cloned().chain([(0, 0, Step::ListPending)]) {
        threads[thread].0.send((queue, step)).unwrap();
        threads[thread].1.recv().expect("the step panicked");
    }
    std::mem::take(&mut program.seen.lock().unwrap())
}

fn launch(uses: &[(usize, u64, Mode)], has_hidden_pointers: bool) -> Step {
    Step::Loop(vec![Kernel { uses: uses.into(), has_hidden_pointers }], 1)
}

fn rules(steps: &[(usize, usize, Step)]) -> Vec<Rule> {
    run(steps, true).faults.into_iter().map(|(_, rule, _)| rule).collect()
}

#[test]
fn a_kernel_in_another_threads_backlog_explains_a_change_of_pinned_memory() {
    let program = |may_write| {
        [
            (1, 1, launch(&[], false)),
            (0, 0, Step::Upload(0)),
            (1, 1, launch(&[], may_write)),
            (0, 0, Step::ChangePinned),
            (0, 0, Step::WaitForQueue),
        ]
    };
    assert_eq!([rules(&program(true)), rules(&program(false))], [vec![], vec![Rule::HostBufferChanged]]);
}

#[test]
fn a_blocking_queue_follows_the_legacy_commands_in_another_threads_backlog() {
    let write = || launch(&[(0, 0, Mode::ReadWrite)], false);
    let program = |queue| {
        [
            (0, queue, launch(&[], false)),
            (1, 2, write()),
            (1, 2, write()),
            (0, queue, launch(&[], false)),
            (0, queue, Step::WaitForQueue),
            (0, 0, write()),
        ]
    };
    assert_eq!([rules(&program(3)), rules(&program(1))], [vec![], vec![Rule::UnorderedAccess]]);
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]
    #[test]
    fn a_backlog_changes_no_finding_and_hides_no_pending_command(
        steps in vec((0..THREADS, 0..ORDERS.len(), steps()), 1..25),
    ) {
        let [with, without] = [true, false].map(|uses_backlogs| run(&steps, uses_backlogs));
        prop_assert_eq!(with.faults, without.faults);
        // Between its oldest and its newest commands, a lane that takes them after a wait may remember others.
        for (with, without) in with.pending.iter().zip(&without.pending) {
            let has_ends = with.first() == without.first() && with.last() <= without.last();
            let is_new = |number: &&u64| Some(**number + 4) > without.first().copied();
            prop_assert!(has_ends && without.iter().filter(is_new).all(|it| with.contains(it)), "{with:?} {without:?}");
        }
    }
}
