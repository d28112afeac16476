//! Devices. Each is the context of its memory and streams; a `hipCtx_t` is only another name for it.

use super::state;
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Leak, New, Obj, Object, Wait};
use crate::streams::DefaultStreams;
use offtrace_api::Handle;
use offtrace_api::hip::{self, id};
use offtrace_api_hip::query;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static DEVICE: Class = Class::new("device's context", "", hip::hipErrorInvalidDevice, "", Leak::Ignore);

/// What a device's object carries.
#[derive(Default)]
pub struct Device {
    /// The device's number.
    pub ordinal: i32,
    /// Whether the device's `device-fault` has been reported.
    pub has_faulted: AtomicBool,
    /// Whether the device's kernels were given access to another device's memory.
    pub has_peers: AtomicBool,
    /// Whether the device can't reach the host's ordinary memory, once that has been asked.
    pub lacks_pageable_access: OnceLock<bool>,
    /// The device's null stream and per-thread streams.
    pub default_streams: DefaultStreams,
}

/// The devices that have been used, by number.
#[derive(Default)]
pub struct Devices(Mutex<FxHashMap<i32, Obj>>);

impl Devices {
    pub fn are_several(&self) -> bool {
        self.0.lock().len() > 1
    }
}

pub fn register(table: &mut Table) {
    table.on_functions(&[id::hipDeviceSynchronize, id::hipCtxSynchronize], |cx| {
        cx.wait(Wait::Context(current(cx).as_ref()));
        Ok(())
    });
    table.on_functions(&[id::hipDeviceEnablePeerAccess, id::hipCtxEnablePeerAccess], |cx| {
        current(cx)
            .iter()
            .filter_map(|device| data(device))
            .for_each(|it| it.has_peers.store(true, Ordering::Relaxed));
        Ok(())
    });
    table.on(|cx, _: hip::hipDeviceReset| reset(cx, current(cx)));
    table.on(|cx, args: hip::hipDevicePrimaryCtxReset| reset(cx, Some(numbered(cx, args.dev))));
}

/// The calling thread's device, if the runtime has one.
pub fn current(cx: &Cx) -> Option<Obj> {
    query::current_device().map(|ordinal| numbered(cx, ordinal))
}

pub fn data(device: &Object) -> Option<&Device> {
    device.data()
}

fn numbered(cx: &Cx, ordinal: i32) -> Obj {
    let make = || cx.create(New::object(&DEVICE, Handle::NULL).data(Device { ordinal, ..Device::default() }));
    state(cx).devices.0.lock().entry(ordinal).or_insert_with(make).clone()
}

/// A reset finishes the device's commands, and destroys its objects.
fn reset(cx: &Cx, device: Option<Obj>) -> Checked {
    if let Some(device) = device.filter(|_| cx.succeeds()) {
        cx.observe(Wait::Context(Some(&device)));
        cx.destroy_owned(&device);
        state(cx).devices.0.lock().retain(|_, other| !std::sync::Arc::ptr_eq(other, &device));
    }
    Ok(())
}
