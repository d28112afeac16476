//! The `kernels` layer for Level Zero, and so for SYCL on its adapters: each launch runs a checked copy of its kernel.
//!
//! `copies` builds the checked copies, `request` describes a launch to the model, `launch` puts a copy into the
//! program's list, and `flights` keeps each such launch until its records are read and no list can run it again.

mod copies;
mod flights;
mod launch;
mod request;

use super::{State, state};
use crate::layer::Table;
use crate::model::{Cx, Group};
use flights::Flights;
use offtrace_api::ze::{self, id};
use offtrace_api_level_zero::arguments::{self, handle};
use offtrace_core::apis::{self, Action};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What the layer keeps besides the modules' sources and the kernels' setups.
#[derive(Default)]
pub struct Checks {
    copies: copies::Copies,
    flights: Flights,
    /// Whether a list has begun to capture a graph, which would keep our commands and run them unseen.
    has_captured: AtomicBool,
    /// Whether the program has the address of a module's variable, which the driver doesn't count as an allocation.
    has_variables: AtomicBool,
    /// Whether the program maps virtual memory, where one array may span several of the driver's ranges.
    has_mappings: AtomicBool,
}

fn checks(cx: &Cx) -> &'static Checks {
    &state(cx).checks
}

/// Adds the handlers that launch copies, which must come after the other handlers of their functions.
pub fn register(table: &mut Table) {
    if table.checks(Group::Kernels) {
        launch::register(table);
    }
}

/// Adds the handlers that follow the launches, which must come before the other handlers of their functions.
pub fn register_outermost(table: &mut Table) {
    if !table.checks(Group::Kernels) {
        return;
    }
    table.on_each(|function| {
        (apis::effect(function).action == Action::Waits).then_some(|cx: &Cx| {
            if cx.succeeds() {
                let event = handle(cx.call, "hEvent");
                checks(cx).flights.collect(|flight| !event.is_null() && flight.signal == event);
            }
            Ok(())
        })
    });
    table.on_each(|function| {
        function.info().position("phCommandLists").map(|_| {
            |cx: &Cx| {
                checks(cx).flights.run_again(cx, &arguments::lists(cx.call));
                Ok(())
            }
        })
    });
    table.on_functions(&[id::zeCommandListReset, id::zeCommandListDestroy], |cx| {
        let list = handle(cx.call, "hCommandList");
        checks(cx).flights.end(|flight| flight.list == list);
        Ok(())
    });
    table.on(|cx, args: ze::zeContextDestroy| {
        checks(cx).flights.end_context(args.hContext);
        checks(cx).copies.forget(|(.., place)| place.0 == args.hContext);
        Ok(())
    });
    table.on_functions(
        &[id::zeCommandListBeginGraphCaptureExt, id::zeCommandListBeginCaptureIntoGraphExt],
        |cx| {
            checks(cx).has_captured.store(true, Relaxed);
            Ok(())
        },
    );
    table.on_function(id::zeModuleGetGlobalPointer, |cx| {
        checks(cx).has_variables.store(true, Relaxed);
        Ok(())
    });
    table.on_function(id::zeVirtualMemMap, |cx| {
        checks(cx).has_mappings.store(true, Relaxed);
        Ok(())
    });
    table.conventions.after_runtime_wait = |state| {
        state.downcast_ref::<State>().inspect(|state| state.checks.flights.collect(|_| false));
    };
    table.conventions.at_exit = |state| {
        state.downcast_ref::<State>().inspect(|state| state.checks.flights.collect(|_| true));
    };
}
