//! The rules: one model of objects, memory and order, and the per-API checks that feed it.
//!
//! An API's module fills a [`layer::Table`] with plain functions. Each gets a [`model::Cx`] and the
//! call's arguments, checks what is particular to its API, and describes the call's effects. The
//! [`model`] derives the lifetime, context, bounds, mapping, race and hang findings from those.
//!
//! ```text
//! fn write_buffer(cx: &Cx, args: cl::clEnqueueWriteBuffer) -> Checked {
//!     let queue = cx.get(args.command_queue, &QUEUE)?;
//!     let buffer = cx.get(args.buffer, &BUFFER)?;
//!     let bytes = Region::linear(args.offset as u64, args.size as u64);
//!     let mut command = Command::new(queue.as_ref(), "write");
//!     command.after(cx, args.event_wait_list.iter(args.num_events_in_wait_list as usize));
//!     command.writes(cx.span(buffer.as_ref(), bytes, cl::CL_INVALID_VALUE)?);
//!     command.reads(Span::host(args.ptr.address() as u64, bytes.at(0)));
//!     command.blocking = args.blocking_write != 0;
//!     if let (Some(point), Some(event)) = (cx.submit(command), args.event.read()) {
//!         cx.create(New::object(&EVENT, event).holds(queue.as_ref()).event(point));
//!     }
//!     Ok(())
//! }
//! ```
//!
//! An API that has no module gets the rules that follow from its effects alone: [`layer::described`].

#![forbid(unsafe_code)]

mod callers;
pub mod cuda;
pub mod hip;
mod kernel_summary;
pub mod layer;
pub mod level_zero;
pub mod model;
pub mod opencl;
pub mod spirv;
mod streams;
pub mod ur;

use offtrace_api::Api;
use offtrace_core::{Layer, Process};

/// The layers that check whichever of `params`, `lifetime`, `order`, `errors` and `memory` are on, for the
/// APIs in `registers`.
pub fn layers(process: &'static Process, registers: &[(Api, layer::Register)]) -> Vec<Box<dyn Layer>> {
    let groups = model::Groups::of(&process.settings.layers);
    if groups.is_empty() {
        return Vec::new();
    }
    let validator = layer::Validator::new(process, groups, registers);
    if groups.has(model::Group::Errors) {
        validator.explain_crashes(process);
    }
    vec![Box::new(validator)]
}
