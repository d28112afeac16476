//! References, holders, dead handles, pointers and leaks.

use crate::session::*;
use offtrace_api::{Handle, Status, cl};
use offtrace_core::{Rule, Severity};
use offtrace_validators::model::*;

fn release(handle: usize, class: &'static Class) -> Status {
    checked(move |cx| cx.release(Handle(handle), class).map(drop))
}

/// A call that has no handler, and is checked by its parameters' types alone.
fn touch(handle: usize) -> Status {
    invoke(cl::clRetainMemObject { memobj: Handle(handle) })
}

#[test]
fn a_handle_is_dead_from_its_last_holders_release_until_its_address_is_reused() {
    let parent = create(New::object(&BUFFER, Handle(16)).memory(64));
    create(New::object(&BUFFER, Handle(32)).view(Some(&parent), 0, 8));
    assert_eq!([release(16, &BUFFER), touch(16), touch(48)], [Status::SUCCESS; 3]);
    assert_eq!([release(16, &BUFFER), release(32, &BUFFER), touch(16)], [REFUSED, Status::SUCCESS, REFUSED]);
    assert_eq!(
        verdicts(),
        [(Rule::DoubleRelease, Severity::Error), (Rule::UseAfterRelease, Severity::Error)]
    );
    create(New::object(&BUFFER, Handle(16)));
    assert_eq!((touch(16), verdicts()), (Status::SUCCESS, vec![]));
}

#[test]
fn only_the_latest_dead_handles_are_kept() {
    for handle in (1..=20_000).map(|index| index * 64) {
        create(New::object(&BUFFER, Handle(handle)));
        release(handle, &BUFFER);
    }
    assert_eq!([touch(64), touch(19_900 * 64)], [Status::SUCCESS, REFUSED]);
}

#[test]
fn pointers_are_found_by_any_of_their_bytes() {
    let span = |address, size| {
        checked(move |cx| cx.span_at(address, Region::linear(0, size), Expect::Allocation, REFUSED).map(drop))
    };
    let free = |address| checked(move |cx| cx.free(address, Free::Immediate, REFUSED).map(drop));
    call(|cx| cx.allocate(New::allocation(&ALLOCATION, 0x1000, 64)));
    let statuses = [
        span(0x1020, 32),
        span(0x1040, 8),
        span(0x1020, 33),
        free(0x1008),
        free(0x1000),
        span(0x1020, 1),
        free(0x1000),
    ];
    assert_eq!(statuses.map(Status::is_success), [true, true, false, false, true, false, false]);
    let rules: Vec<_> = faults().iter().map(|fault| fault.rule).collect();
    assert_eq!(rules, [Rule::OutOfBounds, Rule::InvalidArgument, Rule::UseAfterRelease, Rule::DoubleRelease]);
    call(|cx| cx.allocate(New::allocation(&ALLOCATION, 0x0ff0, 32)));
    assert!(span(0x1020, 1).is_success());
}

#[test]
fn what_is_kept_with_its_context_is_a_note_and_what_is_lost_a_warning() {
    let context = create(New::object(&CONTEXT, Handle(16)));
    create(New::object(&BUFFER, Handle(32)).context(Some(&context)).holds(Some(&context)));
    beneath(|| drop(create(New::object(&EVENT, Handle(48)))));
    finish();
    assert_eq!(verdicts(), [(Rule::Leak, Severity::Note); 2]);
    release(16, &CONTEXT);
    finish();
    assert_eq!(verdicts(), [(Rule::Leak, Severity::Warning)]);
}

#[test]
fn calls_between_teardown_and_the_next_start_are_reported() {
    call(|cx| cx.tear_down());
    assert_eq!(verdicts(), []);
    call(|cx| cx.start_up());
    assert_eq!(verdicts(), [(Rule::UseAfterTeardown, Severity::Error)]);
    touch(16);
    assert_eq!(verdicts(), []);
}
