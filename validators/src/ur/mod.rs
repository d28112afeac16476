//! The Unified Runtime's rules, for both releases.
//!
//! Most UR calls come from the SYCL runtime, which breaks some of UR's rules on purpose and has stricter
//! ones of its own. Where that matters, a rule asks whether SYCL made the context: see `objects::Context`.

mod accesses;
mod arguments;
mod buffers;
mod contents;
mod enqueue;
mod events;
mod failures;
mod graphs;
mod guards;
mod images;
mod kernels;
mod launch;
mod objects;
mod pointers;
mod programs;
mod ptx;
mod stable;
mod transfers;
mod unfollowed;
mod usm;
mod watch;

use crate::layer::Table;
use crate::model::Cx;
use offtrace_api::Handle;
use offtrace_api_ur::query::Ur;
use parking_lot::Mutex;

/// What the rules keep besides the model's objects.
#[derive(Default)]
struct State {
    /// The adapters that the program has got, with its references to each. They are asked for the message of a failure.
    adapters: Mutex<std::collections::BTreeMap<Handle, u64>>,
}

/// Adds the rules to `table`.
pub fn register(table: &mut Table) {
    table.state(State::default());
    // Handlers nest in this order. The handler that enlarges an allocation must be the innermost, since
    // later ones would not run.
    arguments::register(table);
    failures::register(table);
    guards::register(table);
    watch::register(table);
    objects::register(table);
    buffers::register(table);
    contents::register(table);
    images::register(table);
    usm::register(table);
    programs::register(table);
    kernels::register(table);
    launch::register(table);
    transfers::register(table);
    events::register(table);
    graphs::register(table);
    unfollowed::register(table);
}

/// The call's driver, for our own queries.
fn driver(cx: &Cx) -> Ur {
    Ur(cx.call.driver())
}

/// The handle that the call, once forwarded, has stored in `place`.
fn made(cx: &Cx, place: offtrace_api::Ptr<Handle>) -> Option<Handle> {
    cx.succeeds().then(|| place.read()).flatten().filter(|handle| !handle.is_null())
}
