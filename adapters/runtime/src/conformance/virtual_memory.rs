//! The check of virtual memory.

use super::pools::{BYTES, finally};
use super::queries::ask;
use super::suite::{Checked, Suite, expect};
use crate::api::call::{call, output};
use offtrace_api::{Ptr, ur};

pub fn mapping(suite: &Suite) -> Checked {
    let (hContext, hDevice) = (suite.context.handle(), suite.device().handle());
    let propName = ur::UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM;
    let size =
        ask!(urVirtualMemGranularityGetInfo { hContext, hDevice, allocationSize: 1, propName })?.to_value();
    let access = |pStart| {
        ask!(urVirtualMemGetInfo { hContext, pStart, size, propName: ur::UR_VIRTUAL_MEM_INFO_ACCESS_MODE })
    };
    // SAFETY: the range is used only while it is mapped.
    unsafe {
        let create = |phPhysicalMem| {
            call!(urPhysicalMemCreate { hContext, hDevice, size, pProperties: Ptr::NULL, phPhysicalMem })
        };
        let physical = suite.context.child(ur::id::urPhysicalMemRelease, create)?;
        let pStart =
            output(|ppStart| call!(urVirtualMemReserve { hContext, pStart: Ptr::NULL, size, ppStart }))?;
        let use_it = || {
            suite.set_bytes(pStart, 9)?;
            expect("the mapped memory", suite.bytes_at(pStart)?, [9; BYTES])?;
            let flags = ur::UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY;
            call!(urVirtualMemSetAccess { hContext, pStart, size, flags })?;
            expect("its access", access(pStart)?.to_value(), flags)
        };
        let map = || {
            let (hPhysicalMem, flags) =
                (physical.reference.handle, ur::UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE);
            call!(urVirtualMemMap { hContext, pStart, size, hPhysicalMem, offset: 0, flags })?;
            finally(use_it, || call!(urVirtualMemUnmap { hContext, pStart, size }))
        };
        finally(map, || call!(urVirtualMemFree { hContext, pStart, size }))
    }
}
