//! Stream-ordered memory, events that are recorded again, and order that the model can't see.

use crate::session::*;
use offtrace_api::Handle;
use offtrace_core::{Rule, Severity};
use offtrace_validators::model::*;

const RACE: (Rule, Severity) = (Rule::UnorderedAccess, Severity::Error);

fn streams() -> [Obj; 2] {
    [queue(QueueOrder::InOrder), queue(QueueOrder::InOrder)]
}

fn allocate_on(stream: &Obj, address: u64) -> (Obj, Point) {
    let point = submit(stream, |_| {});
    call(move |cx| {
        let allocation = cx.allocate(New::allocation(&ALLOCATION, address, 64));
        cx.allocated_at(&allocation, &point);
        (allocation, point)
    })
}

#[test]
fn stream_ordered_memory_needs_order_after_its_allocation_and_before_its_free() {
    let [a, b] = streams();
    for (address, is_ordered) in [(0x1000, true), (0x2000, false)] {
        let (allocation, made) = allocate_on(&a, address);
        let used = write(&b, &allocation, &[if is_ordered { made } else { Point::default() }]);
        submit(&a, move |command| {
            command.after_point(if is_ordered { used } else { Point::default() });
            command.frees(Some(allocation));
        });
        let wrong = [(Rule::UseBeforeAlloc, Severity::Error), (Rule::FreedWhileInUse, Severity::Error)];
        assert_eq!(verdicts(), if is_ordered { &[][..] } else { &wrong });
    }
}

#[test]
fn only_a_free_that_does_not_wait_is_wrong_while_in_use() {
    for (free, expected) in [(Free::Waits, 0), (Free::Immediate, 1)] {
        let allocation = call(|cx| cx.allocate(New::allocation(&ALLOCATION, 0x1000, 64)));
        write(&queue(QueueOrder::InOrder), &allocation, &[]);
        checked(move |cx| cx.free(0x1000, free, REFUSED).map(drop));
        assert_eq!(verdicts(), vec![(Rule::FreedWhileInUse, Severity::Error); expected]);
    }
}

#[test]
fn a_wait_takes_the_record_that_the_event_has_then() {
    let ([a, b], memory) = (streams(), buffer(8));
    let event = create(New::object(&EVENT, Handle::NULL).event(submit(&a, |_| {})));
    let (early, written) = (event.point().unwrap(), write(&a, &memory, &[]));
    let late = call(move |cx| {
        cx.record(&event, written);
        event.point().unwrap()
    });
    write(&b, &memory, &[early]);
    assert_eq!(verdicts(), [RACE]);
    write(&b, &memory, &[late]);
    assert_eq!(verdicts(), []);
}

#[test]
fn unknown_bytes_of_an_allocation_race_only_with_a_copy_of_all_of_it() {
    let ([a, b], memory) = (streams(), buffer(8));
    for stream in [&a, &b] {
        let span = Span::whole(&memory);
        submit(stream, |command| command.may_somewhere(Mode::ReadWrite, span));
    }
    let half = Span::of(&memory, Region::linear(0, 4));
    submit(&b, |command| command.reads(half));
    assert_eq!(verdicts(), []);
    write(&b, &memory, &[]);
    assert_eq!(verdicts(), [(Rule::UnorderedAccess, Severity::Warning)]);
}

#[test]
fn a_race_is_found_among_the_many_pending_ranges_of_a_pool() {
    let ([a, b], pool) = (streams(), buffer(1000));
    for (stream, byte) in (0..100).map(|byte| (&a, byte)).chain([(&b, 500), (&a, 501), (&b, 3), (&a, 500)]) {
        let span = Span::of(&pool, Region::linear(byte, 1));
        submit(stream, |command| command.writes(span));
    }
    assert_eq!(verdicts(), [RACE; 2]);
}

#[test]
fn unknown_events_and_exposed_queues_may_order_anything() {
    let ([a, b], memory) = (streams(), buffer(8));
    write(&a, &memory, &[]);
    submit(&b, |command| command.after_event(None));
    write(&b, &memory, &[]);
    call(move |cx| cx.expose(&b));
    write(&a, &memory, &[]);
    assert_eq!(verdicts(), []);
    write(&queue(QueueOrder::InOrder), &memory, &[]);
    assert_eq!(verdicts(), [RACE]);
}

#[test]
fn an_adapters_commands_carry_order_but_are_never_at_fault() {
    let ([a, b], memory) = (streams(), buffer(8));
    let written = write(&a, &memory, &[]);
    let (queue, shared) = (b.clone(), memory.clone());
    beneath(move || {
        write(&queue, &shared, &[]);
        write(&queue, &shared, &[written]);
    });
    write(&b, &memory, &[]);
    assert_eq!(verdicts(), []);
}
