//! Checks that a UR caller gets the status that the specification names, and the last error of its last call.

use super::suite::{Checked, Suite, expect};
use crate::api::call::{out, ptr};
use crate::ur::functions;
use offtrace_api::{Args, Handle, Ptr, Status, ur};
use offtrace_hal::Error;
use std::ffi::c_char;

/// The status as a C program gets it. The Rust API would give the failure's nearest status instead.
///
/// # Safety
/// The arguments must be valid for the function, or be refused by it.
unsafe fn status<A: Args<Returns = Status>>(args: A) -> Status {
    // SAFETY: the caller's promise.
    unsafe { functions().call(args) }.unwrap_or(ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE)
}

pub fn sub_buffers(suite: &Suite) -> Checked {
    let (hContext, flags) = (suite.context.handle(), ur::UR_MEM_FLAG_READ_ONLY);
    // SAFETY: the call has no pointer but its output.
    let create = |phBuffer| unsafe {
        crate::api::call::call!(urMemBufferCreate {
            hContext,
            flags,
            size: 4096,
            pProperties: Ptr::NULL,
            phBuffer
        })
    };
    let whole = suite.context.child(ur::id::urMemRelease, create)?;
    let part = |flags, origin, size| {
        let region = ur::ur_buffer_region_t {
            stype: ur::UR_STRUCTURE_TYPE_BUFFER_REGION,
            pNext: Ptr::NULL,
            origin,
            size,
        };
        let (hBuffer, bufferCreateType, mut part) =
            (whole.reference.handle, ur::UR_BUFFER_CREATE_TYPE_REGION, Handle::NULL);
        // SAFETY: the region and the output outlive the call.
        unsafe {
            status(ur::urMemBufferPartition {
                hBuffer,
                flags,
                bufferCreateType,
                pRegion: ptr(&region),
                phMem: out(&mut part),
            })
        }
    };
    expect("an empty part", part(flags, 0, 0), ur::UR_RESULT_ERROR_INVALID_BUFFER_SIZE)?;
    expect("a part past the end", part(flags, 0, 8192), ur::UR_RESULT_ERROR_INVALID_BUFFER_SIZE)?;
    expect("unknown flags", part(u32::MAX, 0, 1024), ur::UR_RESULT_ERROR_INVALID_ENUMERATION)?;
    expect("a writable part", part(ur::UR_MEM_FLAG_READ_WRITE, 0, 1024), ur::UR_RESULT_ERROR_INVALID_VALUE)
}

pub fn images(suite: &Suite) -> Checked {
    if suite.device().info(ur::UR_DEVICE_INFO_IMAGE_SUPPORT)?.to_value::<u8>() == 0 {
        return Err(Error::unsupported("images").into());
    }
    let create = |channelOrder, channelType, width| {
        let format = ur::ur_image_format_t { channelOrder, channelType };
        let (stype, type_) = (ur::UR_STRUCTURE_TYPE_IMAGE_DESC, ur::UR_MEM_TYPE_IMAGE2D);
        let desc =
            ur::ur_image_desc_t { stype, type_, width, height: 1, depth: 1, ..ur::ur_image_desc_t::zeroed() };
        let (hContext, flags, mut image) = (suite.context.handle(), ur::UR_MEM_FLAG_READ_WRITE, Handle::NULL);
        let (pImageFormat, pImageDesc, phMem) = (ptr(&format), ptr(&desc), out(&mut image));
        // SAFETY: the descriptions and the output outlive the call; an image that was made is released.
        unsafe {
            let created = status(ur::urMemImageCreate {
                hContext,
                flags,
                pImageFormat,
                pImageDesc,
                pHost: Ptr::NULL,
                phMem,
            });
            if created.is_success() { status(ur::urMemRelease { hMem: image }) } else { created }
        }
    };
    let too_wide = create(ur::UR_IMAGE_CHANNEL_ORDER_RGBA, ur::UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8, 1 << 40);
    expect("an image that is too wide", too_wide, ur::UR_RESULT_ERROR_INVALID_IMAGE_SIZE)?;
    let rare = create(ur::UR_IMAGE_CHANNEL_ORDER_RGBX, ur::UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555, 4);
    let is_named = [Status::SUCCESS, ur::UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT].contains(&rare);
    expect(&format!("whether a rare format's {rare:?} is a named status"), is_named, true)
}

pub fn profile(suite: &Suite) -> Checked {
    let (event, mut time) = (suite.queue.marker(&[])?, 0u64);
    event.wait()?;
    let (hEvent, propName, pPropValue) = (event.handle(), ur::UR_PROFILING_INFO_COMMAND_END, out(&mut time));
    // SAFETY: the output has the size given.
    let asked = unsafe {
        status(ur::urEventGetProfilingInfo {
            hEvent,
            propName,
            propSize: 8,
            pPropValue,
            pPropSizeRet: Ptr::NULL,
        })
    };
    expect(
        "a time from a queue that doesn't profile",
        asked,
        ur::UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
    )
}

pub fn last_error(suite: &Suite) -> Checked {
    let last = || {
        let (mut message, mut code) = (Ptr::<c_char>::NULL, 0i32);
        let (hAdapter, ppMessage, pError) =
            (suite.device().runtime.handle(), out(&mut message), out(&mut code));
        // SAFETY: the outputs outlive the call, and the message is a C string until the thread's next failure.
        unsafe {
            (
                status(ur::urAdapterGetLastError { hAdapter, ppMessage, pError }),
                message.trusted().text().is_some_and(|text| !text.is_empty()),
            )
        }
    };
    // SAFETY: the runtime checks a handle before it follows it.
    let finish = |hQueue| unsafe { status(ur::urQueueFinish { hQueue }) };
    let failed = finish(Handle::NULL);
    expect("the last error after a failure", [last(), last()], [(failed, true); 2])?;
    expect("a later call", finish(suite.queue.handle()), Status::SUCCESS)?;
    expect("the last error after that", last(), (Status::SUCCESS, false))
}
