//! A short way for the questions that frameworks ask before every operation: nine in ten of
//! PyTorch's calls. They change nothing, so the driver is asked first, and again through the layers
//! only if it fails. That suits the validators; any other layer wants to see every call.

use super::DRIVER;
use offtrace_api::{Args, FunctionId, Handle, Passed, Ptr, Status, cuda};
use offtrace_core::settings::LayerName::{Errors, Lifetime, Memory, Order, Params};
use offtrace_core::{Settings, dispatch};

/// The short way into `function`, if there is one and these settings allow it.
pub fn entry(function: FunctionId, settings: &Settings) -> Option<usize> {
    let entry: *const () = match function {
        cuda::id::cuCtxGetCurrent => current_context as _,
        cuda::id::cuCtxGetDevice => current_device as _,
        cuda::id::cuCtxGetDevice_v2 => device_of as _,
        cuda::id::cuDevicePrimaryCtxGetState => primary_state as _,
        _ => return None,
    };
    let only_validates =
        settings.layers.0.iter().all(|layer| matches!(layer, Params | Lifetime | Order | Errors | Memory));
    (only_validates && settings.inject.0.is_empty() && !settings.all_calls).then(|| entry.expose_provenance())
}

unsafe extern "C" fn current_context(pctx: Ptr<Handle>) -> Status {
    // SAFETY: these are the program's own arguments.
    unsafe { ask(cuda::cuCtxGetCurrent { pctx }, true) }
}

unsafe extern "C" fn current_device(device: Ptr<cuda::CUdevice>) -> Status {
    // SAFETY: as above.
    unsafe { ask(cuda::cuCtxGetDevice { device }, true) }
}

unsafe extern "C" fn device_of(device: Ptr<cuda::CUdevice>, ctx: Handle) -> Status {
    // SAFETY: as above. A context that is named may be dead, which the layers must see first.
    unsafe { ask(cuda::cuCtxGetDevice_v2 { device, ctx }, ctx.is_null()) }
}

unsafe extern "C" fn primary_state(dev: cuda::CUdevice, flags: Ptr<u32>, active: Ptr<i32>) -> Status {
    // SAFETY: as above.
    unsafe { ask(cuda::cuDevicePrimaryCtxGetState { dev, flags, active }, true) }
}

/// Always inlined, since a call's words must lie in the frame of its entry point.
#[inline(always)]
unsafe fn ask<A: Args<Returns = Status>>(args: A, driver_first: bool) -> Status {
    // SAFETY: the address is the driver's own for this function; the caller vouches for the arguments.
    unsafe {
        match DRIVER.address(A::FUNCTION).filter(|_| driver_first).map(|address| args.call_at(address)) {
            Some(Status::SUCCESS) => Status::SUCCESS,
            _ => Status::from_word(dispatch(A::FUNCTION, args.words().as_ref(), &DRIVER)),
        }
    }
}
