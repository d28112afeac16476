//! The `kernels` layer for CUDA: a kernel that has PTX runs as a checked copy.
//!
//! A launch's records come back in its own stream. They are read after any wait of the program's, at later launches, and
//! before a context or the process ends. We never wait for the device without a limit.

mod bounds;
mod build;
mod launch;
mod station;

use crate::cuda::{State, driver, state};
use crate::layer::Table;
use crate::model::{Checked, Cx, Group};
use offtrace_api::cuda::{self, id};
use offtrace_api::{FunctionId, Handle};
use offtrace_api_cuda::query::Cuda;
use parking_lot::Mutex;
use station::Station;
use std::borrow::Cow;
use std::sync::Arc;

/// Why a kernel runs as it is. See [`Cx::count_kernel`].
type Reason = Cow<'static, str>;

/// The calls after which a program may look at a kernel's results, and so may give up.
const WAITS: &[FunctionId] = &[
    id::cuCtxSynchronize,
    id::cuCtxSynchronize_v2,
    id::cuStreamSynchronize,
    id::cuStreamQuery,
    id::cuEventSynchronize,
    id::cuEventQuery,
    id::cuMemcpy,
    id::cuMemcpy2D_v2,
    id::cuMemcpy2DUnaligned_v2,
    id::cuMemcpy3D_v2,
    id::cuMemcpyAsync,
    id::cuMemcpyDtoH_v2,
    id::cuMemcpyDtoHAsync_v2,
    id::cuMemFree_v2,
];

/// The calls that may end a context.
const ENDS: &[FunctionId] = &[
    id::cuCtxDestroy,
    id::cuCtxDestroy_v2,
    id::cuCtxDetach,
    id::cuDevicePrimaryCtxRelease,
    id::cuDevicePrimaryCtxRelease_v2,
    id::cuDevicePrimaryCtxReset,
    id::cuDevicePrimaryCtxReset_v2,
];

/// The process's checked copies.
#[derive(Default)]
pub struct Copies {
    stations: Mutex<Vec<Arc<Station>>>,
}

impl Copies {
    fn station(&self, driver: Cuda, context: Handle) -> Result<Arc<Station>, Reason> {
        let id = driver.context_id(context).map_err(build::refused("its context is unknown"))?;
        let mut stations = self.stations.lock();
        if let Some(station) = stations.iter().find(|station| station.id == id) {
            return Ok(station.clone());
        }
        let station = Arc::new(Station::new(driver, context, id));
        stations.push(station.clone());
        Ok(station)
    }

    fn all(&self) -> Vec<Arc<Station>> {
        self.stations.lock().clone()
    }
}

/// Runs `collect` for each live context that has launches under way. A question about an event would spoil a capture.
fn collect(state: &State, collect: fn(&Station)) {
    if !state.captures.any() {
        state
            .copies
            .all()
            .iter()
            .filter(|own| own.has_launches() && own.is_alive())
            .for_each(|own| collect(own));
    }
}

/// These handlers come first, so that no other handler's answer keeps them from running.
pub fn register_first(table: &mut Table) {
    if !table.checks(Group::Kernels) {
        return;
    }
    table.on_functions(WAITS, |cx| {
        if cx.succeeds() {
            collect(state(cx), Station::collect);
        }
        Ok(())
    });
    table.on_functions(ENDS, end_context);
    table.on(|cx, args: cuda::cuModuleUnload| unload(cx, args.hmod));
    table.on(|cx, args: cuda::cuLibraryUnload| unload(cx, args.library));
    table.conventions.at_exit =
        |state| state.downcast_ref().into_iter().for_each(|own| collect(own, Station::collect_last));
}

/// These handlers come last, since they give the driver other arguments.
pub fn register_last(table: &mut Table) {
    if table.checks(Group::Kernels) {
        launch::register(table);
    }
}

fn end_context(cx: &Cx) -> Checked {
    collect(state(cx), Station::collect_last);
    cx.forward();
    let copies = &state(cx).copies;
    for ended in copies.all().into_iter().filter(|station| !station.is_alive()) {
        copies.stations.lock().retain(|station| station.id != ended.id);
    }
    Ok(())
}

fn unload(cx: &Cx, owner: Handle) -> Checked {
    let copies = &state(cx).copies;
    // Once the call is forwarded, another thread may get the same handles.
    let gone = Vec::from_iter(copies.all().into_iter().map(|station| (station.forget(owner), station)));
    if !cx.succeeds() || state(cx).captures.any() {
        return Ok(());
    }
    for (modules, _) in
        gone.into_iter().filter(|(modules, station)| !modules.is_empty() && station.is_alive())
    {
        if let Err(status) = modules.into_iter().try_for_each(|module| driver(cx).unload_module(module)) {
            offtrace_core::message::say(build::refused("a checked copy can't be unloaded")(status));
        }
    }
    Ok(())
}
