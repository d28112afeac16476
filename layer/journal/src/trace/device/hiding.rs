//! Switches a queue's profiling on, and answers the program's queries as if it were off.
//!
//! The five parameters of every info query are alike: subject, name, size, value, size returned.

use super::events::Events;
use super::queue::Queue;
use crate::trace::pointer;
use offtrace_api::{Api, Handle, Ptr, Word, cl, ur};
use offtrace_core::{Call, Next, Outcome};
use smallvec::SmallVec;

const NAME: usize = 1;
const SIZE: usize = 2;
const VALUE: usize = 3;
const SIZE_RETURNED: usize = 4;
/// Where every function that makes a queue has its properties.
const PROPERTIES: usize = 2;
/// No sound list of queue properties is longer.
const MAX_PROPERTIES: usize = 64;

/// What became of a queue's profiling.
pub enum Profiling {
    /// The program asked for it.
    Asked,
    /// We added it to these properties of the program's.
    Forced(Box<[u64]>),
    /// The queue can't have it.
    Off,
}

/// Goes on with the call, with `word` at position `at`.
///
/// # Safety
/// The word must be a valid argument there until the call returns.
pub unsafe fn run_replacing(next: Next, at: usize, word: Word) -> Outcome {
    let mut words = SmallVec::<[Word; 16]>::from_slice(next.words());
    words[at] = word;
    // SAFETY: the caller's promise; the other words are unchanged.
    unsafe { next.run_with_words(&words) }
}

/// Forwards a call that makes a queue, with profiling on.
pub fn create_queue(call: &Call, next: Next) -> (Outcome, Profiling) {
    if let Some(create) = next.args::<ur::urQueueCreate>() {
        let none = ur::ur_queue_properties_t {
            stype: ur::UR_STRUCTURE_TYPE_QUEUE_PROPERTIES,
            pNext: Ptr::NULL,
            flags: 0,
        };
        let mut properties = create.pProperties.read().unwrap_or(none);
        if properties.flags & (ur::UR_QUEUE_FLAG_ON_DEVICE | ur::UR_QUEUE_FLAG_DISCARD_EVENTS) != 0 {
            return (next.run(), Profiling::Off);
        }
        if properties.flags & ur::UR_QUEUE_FLAG_PROFILING_ENABLE != 0 {
            return (next.run(), Profiling::Asked);
        }
        properties.flags |= ur::UR_QUEUE_FLAG_PROFILING_ENABLE;
        // SAFETY: the properties outlive the call.
        let forced = unsafe { Ptr::new(&properties) };
        let outcome = next.run_with(&ur::urQueueCreate { pProperties: forced, ..create });
        return (outcome, Profiling::Forced(Box::default()));
    }
    if let Some(create) = next.args::<cl::clCreateCommandQueue>() {
        if create.properties & cl::CL_QUEUE_PROFILING_ENABLE != 0 {
            return (next.run(), Profiling::Asked);
        }
        let properties = create.properties | cl::CL_QUEUE_PROFILING_ENABLE;
        return (
            next.run_with(&cl::clCreateCommandQueue { properties, ..create }),
            Profiling::Forced(Box::default()),
        );
    }
    let Some(given) = property_list(pointer(call, PROPERTIES)) else { return (next.run(), Profiling::Off) };
    let mut list = given[..given.len().saturating_sub(1)].to_vec();
    let key = list.iter().step_by(2).position(|&key| key == u64::from(cl::CL_QUEUE_PROPERTIES));
    match key.map(|pair| &mut list[2 * pair + 1]) {
        Some(flags) if *flags & cl::CL_QUEUE_ON_DEVICE != 0 => return (next.run(), Profiling::Off),
        Some(flags) if *flags & cl::CL_QUEUE_PROFILING_ENABLE != 0 => return (next.run(), Profiling::Asked),
        Some(flags) => *flags |= cl::CL_QUEUE_PROFILING_ENABLE,
        None => list.extend([cl::CL_QUEUE_PROPERTIES.into(), cl::CL_QUEUE_PROFILING_ENABLE]),
    }
    list.push(0);
    // SAFETY: the list ends in a zero, and outlives the call.
    let outcome = unsafe { run_replacing(next, PROPERTIES, list.as_ptr().expose_provenance() as Word) };
    (outcome, Profiling::Forced(given.into()))
}

/// The pairs of a list, and its closing zero; nothing for a null one.
fn property_list(list: Ptr<u64>) -> Option<Vec<u64>> {
    if list.is_null() {
        return Some(Vec::new());
    }
    let end = (0..MAX_PROPERTIES).step_by(2).find(|&index| list.at(index) == Some(0))?;
    Some(list.iter(end + 1).collect())
}

/// Forwards a query on a queue that we gave profiling, in addition to the properties `given`.
pub fn queue_info(call: &Call, next: Next, given: &[u64]) -> Outcome {
    let name = call.words()[NAME] as u32;
    if call.api() == Api::OpenCl && name == cl::CL_QUEUE_PROPERTIES_ARRAY {
        return property_array(call, next, given);
    }
    let outcome = next.run();
    match (call.api(), name) {
        _ if !outcome.is_success() => {}
        (Api::OpenCl, cl::CL_QUEUE_PROPERTIES) => {
            change(call, |flags: u64| flags & !cl::CL_QUEUE_PROFILING_ENABLE)
        }
        (Api::Ur, ur::UR_QUEUE_INFO_FLAGS) => {
            change(call, |flags: u32| flags & !ur::UR_QUEUE_FLAG_PROFILING_ENABLE)
        }
        _ => {}
    }
    outcome
}

/// The driver only says whether the query is sound; the answer is the program's own list.
fn property_array(call: &Call, next: Next, given: &[u64]) -> Outcome {
    let Some(query) = next.args::<cl::clGetCommandQueueInfo>() else { return next.run() };
    let (mut list, mut size) = ([0u64; MAX_PROPERTIES + 4], 0);
    // SAFETY: both outlive the call, and the size given is the list's.
    let (param_value, param_value_size_ret) =
        unsafe { (Ptr::new(list.as_mut_ptr()).cast(), Ptr::new(&raw mut size)) };
    let outcome = next.run_with(&cl::clGetCommandQueueInfo {
        param_value_size: size_of_val(&list),
        param_value,
        param_value_size_ret,
        ..query
    });
    // A driver that keeps no list says so for every queue.
    let given = if size == 0 { &[] } else { given };
    if !outcome.is_success() {
        return outcome;
    }
    if !query.param_value.is_null() && query.param_value_size < size_of_val(given) {
        return Outcome::of(cl::CL_INVALID_VALUE);
    }
    given.iter().enumerate().for_each(|(index, word)| pointer(call, VALUE).write_at(index, *word));
    query.param_value_size_ret.write(size_of_val(given));
    outcome
}

/// Forwards a query for an event's times, and takes the answer back if only we asked for them.
pub fn profiling_info(call: &Call, next: Next, is_hidden: impl FnOnce(Handle) -> bool) -> Outcome {
    let value = if call.words()[SIZE] >= 8 { pointer::<u64>(call, VALUE) } else { Ptr::NULL };
    let size = pointer::<usize>(call, SIZE_RETURNED);
    let before = (value.read(), size.read());
    let outcome = next.run();
    // Only these statuses show that the event is a live one, which may be asked for its queue.
    let (invalid_value, not_available) = match call.api() {
        Api::Ur => (ur::UR_RESULT_ERROR_INVALID_VALUE, ur::UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE),
        _ => (cl::CL_INVALID_VALUE, cl::CL_PROFILING_INFO_NOT_AVAILABLE),
    };
    let is_live = outcome.is_success() || outcome.status == invalid_value;
    if !is_live || !is_hidden(Events::of(call).queue(Handle(call.words()[0] as usize))) {
        return outcome;
    }
    value.write(before.0.unwrap_or(0));
    size.write(before.1.unwrap_or(0));
    Outcome::of(not_available)
}

/// Whether a query is for the property `name`.
pub fn asks_for(call: &Call, name: u32) -> bool {
    call.words()[NAME] as u32 == name
}

/// Takes our own reference off the count that a query on an event has just given.
pub fn discount_reference(call: &Call, queue: &Queue) {
    if queue.holds(Handle(call.words()[0] as usize)) {
        change(call, |count: u32| count.saturating_sub(1));
    }
}

/// Changes the value that a successful query gave.
fn change<T: offtrace_api::Plain>(call: &Call, new: impl FnOnce(T) -> T) {
    let value = pointer::<T>(call, VALUE);
    if call.words()[SIZE] >= size_of::<T>() as u64
        && let Some(old) = value.read()
    {
        value.write(new(old));
    }
}
