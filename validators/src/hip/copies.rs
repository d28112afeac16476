//! Copies and memsets: the bytes that they use, and whether the host waits for them.

use super::memory::{self, REGISTERED};
use super::streams::{self, STREAMS};
use super::{REFUSAL, state};
use crate::layer::Table;
use crate::model::{Checked, Command, Cx, Expect, Fault, Mode, Obj, Pointer, Region, Span};
use offtrace_api::Kind;
use offtrace_api::hip::{self, id};
use offtrace_api_hip::query;
use offtrace_core::Rule;
use offtrace_core::apis::{self, Action, Size};
use offtrace_core::query::host;

/// One side of a copy: its address, and its bytes from there.
pub type Side = (u64, Region);

pub fn register(table: &mut Table) {
    table.on_each(|function| {
        let effect = apis::effect(function);
        let is_stated = effect.size != Size::Unstated;
        let handler: fn(&Cx) -> Checked = if is_stated { transfer } else { unfollowed };
        matches!(effect.action, Action::Copies | Action::Fills).then_some(handler)
    });
    table.on_function(id::hipMemMapArrayAsync, unfollowed);
}

/// The side of the call's transfer whose address is at `position`. A pitch always follows its address.
fn side(cx: &Cx, position: Option<usize>) -> Option<Side> {
    let (at, words) = (position?, cx.call.words());
    let region = match cx.call.effect().size {
        Size::Elements(count, bytes) => Region::linear(0, words[count].saturating_mul(bytes.into())),
        Size::Rows(width, height, bytes) => {
            let (extent, pitch) =
                ([words[width].saturating_mul(bytes.into()), words[height], 1], words[at + 1]);
            Region::pitched([0; 3], extent, pitch, pitch.saturating_mul(words[height]))
        }
        _ => return None,
    };
    Some((words[at], region))
}

/// The side's bytes, if they are in a known allocation. Freed memory and bytes past the end are faults.
fn span(cx: &Cx, (address, region): Side, mode: Mode) -> Checked<Option<Span>> {
    match memory::locate(cx, address) {
        Pointer::Live(allocation, offset) => {
            let (region, size) = (region.shifted(offset), allocation.size().unwrap_or(0));
            if region.end() <= size {
                return Ok(Some(Span::of(&allocation, region)));
            }
            // The program's own memory goes on after a registered range, and a reset may have ended an allocation unseen.
            let is_confirmed = !allocation.is(&REGISTERED)
                && query::range(address).is_some_and(|range| range.start == allocation.handle.0 as u64);
            if is_confirmed { cx.span(Some(&allocation), region, REFUSAL) } else { Ok(None) }
        }
        // The host's allocator may have reused the addresses of freed memory by now.
        Pointer::Freed(..) if !host::is_readable(address) => {
            cx.span_at(address, region, Expect::Allocation, REFUSAL)
        }
        Pointer::Freed(..) | Pointer::Unknown => {
            cx.check_host_side(region.shifted(address), mode).map(|()| None)
        }
    }
}

/// A transfer as a command. It blocks if it may use pageable memory, or is from the host to the host.
pub fn command<'a>(
    cx: &Cx,
    stream: Option<&'a Obj>,
    to: Option<Side>,
    from: Option<Side>,
) -> Checked<Command<'a>> {
    let is_fill = from.is_none() && cx.call.effect().action != Action::Copies;
    let mut command = Command::new(stream, if is_fill { "fill" } else { "copy" });
    let span = |side: Option<Side>, mode| {
        side.filter(|side| !side.1.is_empty()).map_or(Ok(None), |side| span(cx, side, mode))
    };
    let (written, read) = (span(to, Mode::Write)?, span(from, Mode::Read)?);
    let place =
        |span: &Option<Span>| span.as_ref().and_then(|span| span.object.as_ref()).map(memory::is_on_host);
    let is_pageable = |side: Option<Side>, span| side.is_some() && place(span).is_none();
    let is_on_host = (place(&written), place(&read)) == (Some(true), Some(true));
    command.blocking = !is_fill && (is_pageable(to, &written) || is_pageable(from, &read) || is_on_host);
    command.reads(read);
    command.writes(written);
    Ok(command)
}

fn transfer(cx: &Cx) -> Checked {
    let (effect, stream) = (cx.call.effect(), streams::of_call(cx)?);
    let (to, from) = (side(cx, effect.target), side(cx, effect.source));
    let mut command = command(cx, stream.as_ref(), to, from)?;
    command.blocking |= cx.call.blocks() || effect.queue.is_none();
    // Without a stream, a transfer also follows the commands of the device that has the memory.
    let crosses_devices = effect.queue.is_none() && state(cx).devices.are_several();
    if crosses_devices {
        cx.assume_idle();
    }
    STREAMS.enqueue(cx, stream.as_ref(), command);
    let problem = match cx.forward().status {
        hip::hipErrorInvalidPitchValue => Some(("a pitch is less than the width", "a pitch counts bytes")),
        hip::hipErrorInvalidMemcpyDirection => {
            Some(("its kind doesn't fit its addresses", "pass hipMemcpyDefault"))
        }
        REFUSAL if to.iter().chain(&from).any(|side| side.0 == 0) => {
            Some(("an address is null", "check that the allocation succeeded"))
        }
        _ => None,
    };
    if let Some((problem, help)) = problem {
        cx.explain(Fault::error(Rule::InvalidArgument, format!("fails because {problem}")).help(help));
    }
    Ok(())
}

/// A command on arrays, boxes or batches. It takes its place in its stream, but its bytes are not followed.
pub fn unfollowed(cx: &Cx) -> Checked {
    let arguments = cx.call.function().info().params.iter().zip(cx.call.words());
    for (_, &address) in arguments.filter(|(param, _)| param.kind == Kind::Address) {
        memory::expose(cx, address)?;
    }
    let stream = streams::of_call(cx)?;
    let mut command = Command::new(stream.as_ref(), "copy");
    // The copy may block, and may write any memory.
    command.runs_host_code = true;
    command.has_hidden_pointers = true;
    let may_cross_devices = cx.call.effect().queue.is_none() && state(cx).devices.are_several();
    if STREAMS.enqueue(cx, stream.as_ref(), command).is_some() && may_cross_devices {
        cx.assume_idle();
    }
    Ok(())
}
