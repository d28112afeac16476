//! What each appended command does with memory and events.

use super::events::EVENT;
use super::lists::{LIST, append, with_events};
use super::steps::Step;
use super::{kernels, memory};
use crate::layer::Table;
use crate::model::{Checked, Cx, Fault, Fence, Mode, Obj, Region};
use offtrace_api::Kind;
use offtrace_api::ze::{self, id};
use offtrace_api_level_zero::arguments::handle;
use offtrace_core::Rule;
use offtrace_core::apis::{self, Action, Object, Size};

pub fn register(table: &mut Table) {
    table.on_each(|function| {
        let (effect, info) = (apis::effect(function), function.info());
        let is_on_list = effect.queue.is_some_and(|at| info.params[at].name == "hCommandList");
        let is_other = matches!(effect.action, Action::Waits | Action::BeginsCapture)
            || info.position("phCommandLists").is_some();
        (is_on_list && !is_other).then_some(|cx: &Cx| {
            let list = cx.get(handle(cx.call, "hCommandList"), &LIST)?;
            append(cx, list.as_ref(), step(cx, list.as_ref())?)
        })
    });
}

fn step(cx: &Cx, list: Option<&Obj>) -> Checked<Step> {
    let (effect, function) = (cx.call.effect(), cx.call.function());
    let step = match (effect.action, effect.object) {
        (Action::Launches, Object::Kernel) => kernels::launch(cx, list)?,
        (Action::Copies | Action::Fills, Object::Memory) => transfer(cx, list)?,
        (Action::Migrates, _) => Step::new(cx, "migration"),
        (Action::Orders, _) if effect.subject.is_some() => return on_event(cx, list),
        (Action::Orders, Object::Event) => Step::barrier(cx, "wait for events"),
        (Action::Orders, _) => Step::barrier(cx, "barrier"),
        (action, _) => {
            // The command's bytes are not followed, and it is taken to come after all earlier ones.
            let arguments = function.info().params.iter().zip(cx.call.words());
            let addresses = arguments.filter(|(param, _)| matches!(param.kind, Kind::Address | Kind::Out));
            addresses.for_each(|(_, &address)| cx.expose_at(address));
            let mut step = Step::new(cx, "command");
            step.command.fence = Fence::Marker;
            step.command.has_hidden_pointers = true;
            step.command.writes_host_memory = true;
            // The host can learn of the list's progress from a host function, or from a time that appears in memory.
            step.command.runs_host_code = action != Action::Copies;
            step.has_hidden_order = action == Action::Signals || effect.object == Object::Graph;
            step
        }
    };
    with_events(cx, list, step)
}

/// A command that signals or resets an event. Drivers finish the list's earlier commands first.
fn on_event(cx: &Cx, list: Option<&Obj>) -> Checked<Step> {
    let event = cx.get(handle(cx.call, "hEvent"), &EVENT)?;
    cx.same_context(list, event.as_ref());
    let signals = cx.call.function() == id::zeCommandListAppendSignalEvent;
    let mut step = Step::new(cx, if signals { "signal" } else { "reset" });
    step.command.fence = Fence::Marker;
    step.has_hidden_order = event.is_none();
    *(if signals { &mut step.signals } else { &mut step.resets }) = event;
    Ok(step)
}

/// The bytes of a transfer's source and target, counted from their addresses.
fn regions(cx: &Cx) -> Option<[Region; 2]> {
    let Some(args) = cx.call.args::<ze::zeCommandListAppendMemoryCopyRegion>() else {
        let Size::Elements(size, _) = cx.call.effect().size else { return None };
        return Some([Region::linear(0, cx.call.words()[size]); 2]);
    };
    // A depth of zero makes the copy flat, and its slice pitch meaningless.
    let region = |it: ze::ze_copy_region_t, pitch: u32, slice_pitch: u32| {
        let origin = [it.originX, it.originY, if it.depth == 0 { 0 } else { it.originZ }].map(u64::from);
        Region::pitched(
            origin,
            [it.width, it.height, it.depth.max(1)].map(u64::from),
            pitch.into(),
            slice_pitch.into(),
        )
    };
    Some([
        region(args.srcRegion.read()?, args.srcPitch, args.srcSlicePitch),
        region(args.dstRegion.read()?, args.dstPitch, args.dstSlicePitch),
    ])
}

fn transfer(cx: &Cx, list: Option<&Obj>) -> Checked<Step> {
    let (effect, words) = (cx.call.effect(), cx.call.words());
    let mut step = Step::new(cx, if effect.action == Action::Fills { "fill" } else { "copy" });
    let Some([from, to]) = regions(cx).filter(|[_, to]| !to.is_empty()) else { return Ok(step) };
    if let Some(at) = effect.source {
        let is_foreign = cx.call.function() == id::zeCommandListAppendMemoryCopyFromContext;
        let owner = if is_foreign { cx.find(handle(cx.call, "hContextSrc")) } else { list.cloned() };
        step.command.reads(memory::span(cx, owner.as_ref(), words[at], from, Mode::Read)?);
    }
    if let Some(at) = effect.target {
        step.command.writes(memory::span(cx, list, words[at], to, Mode::Write)?);
    }
    let pattern = cx.call.function().info().position("pattern_size").map(|at| words[at]);
    if let Some(size) = pattern.filter(|size| !size.is_power_of_two()) {
        let fault = Fault::error(Rule::InvalidArgument, format!("fills with a pattern of {size} bytes"));
        cx.report(fault.help("a pattern's size must be a power of two"));
    }
    Ok(step)
}
