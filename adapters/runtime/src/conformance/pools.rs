//! Checks of USM pools, and of allocation in a queue's order.

use super::suite::{Checked, Suite, expect};
use crate::Result;
use crate::api::call::{call, out, output, ptr};
use crate::api::queue::{Step, enqueue};
use offtrace_api::{Handle, Ptr, ur};
use std::ffi::c_void;

pub const BYTES: usize = 256;

impl Suite<'_> {
    /// Sets the [`BYTES`] of device memory at `address` to `byte`.
    pub(super) fn set_bytes(&self, pMem: Ptr<c_void>, byte: u8) -> Result<()> {
        // SAFETY: the checks give memory of this size.
        let fill = |step: Step| unsafe {
            enqueue!(step, urEnqueueUSMFill { pMem, patternSize: 1, pPattern: ptr(&byte), size: BYTES })
        };
        self.queue.submit(&[], fill).map(drop)
    }

    /// The [`BYTES`] of device memory at an address.
    pub(super) fn bytes_at(&self, pSrc: Ptr<c_void>) -> Result<[u8; BYTES]> {
        let mut bytes = [1; BYTES];
        let pDst = out(&mut bytes);
        // SAFETY: the checks give memory of this size, and the copy blocks.
        self.queue.submit(&[], |step| unsafe {
            enqueue!(step, urEnqueueUSMMemcpy { blocking: true, pDst, pSrc, size: BYTES })
        })?;
        Ok(bytes)
    }
}

fn desc(flags: ur::ur_usm_pool_flags_t) -> ur::ur_usm_pool_desc_t {
    ur::ur_usm_pool_desc_t { stype: ur::UR_STRUCTURE_TYPE_USM_POOL_DESC, pNext: Ptr::NULL, flags }
}

/// Runs `work`, and then `end` whatever its result.
pub fn finally<T>(work: impl FnOnce() -> Checked<T>, end: impl FnOnce() -> Result<()>) -> Checked<T> {
    let (result, ended) = (work(), end());
    result.and_then(|value| Ok(ended.map(|()| value)?))
}

pub fn reuse(suite: &Suite) -> Checked {
    let (hContext, hDevice, desc) =
        (suite.context.handle(), suite.device().handle(), desc(ur::UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK));
    // SAFETY: the description outlives the call, and each block is freed once.
    unsafe {
        let pool = suite.context.child(ur::id::urUSMPoolRelease, |ppPool| {
            call!(urUSMPoolCreate { hContext, pPoolDesc: ptr(&desc), ppPool })
        })?;
        let (pool, pUSMDesc) = (pool.reference.handle, Ptr::NULL);
        let allocate = || {
            output(|ppMem| call!(urUSMDeviceAlloc { hContext, hDevice, pUSMDesc, pool, size: BYTES, ppMem }))
        };
        let free = |pMem| call!(urUSMFree { hContext, pMem });
        let first = allocate()?;
        finally(|| expect("a new block", suite.bytes_at(first)?, [0; BYTES]), || free(first))?;
        let second = allocate()?;
        finally(|| expect("the next block", second.address(), first.address()), || free(second))
    }
}

pub fn in_order(suite: &Suite) -> Checked {
    let (hContext, hDevice, desc) = (suite.context.handle(), suite.device().handle(), desc(0));
    // SAFETY: the description and the outputs outlive the calls, and the block is freed once.
    unsafe {
        let hPool: Handle =
            output(|pPool| call!(urUSMPoolCreateExp { hContext, hDevice, pPoolDesc: ptr(&desc), pPool }))?;
        let used = || {
            let propName = ur::UR_USM_POOL_INFO_USED_CURRENT_EXP;
            output(|used: Ptr<usize>| {
                call!(urUSMPoolGetInfoExp {
                    hPool,
                    propName,
                    pPropValue: used.cast(),
                    pPropSizeRet: Ptr::NULL
                })
            })
        };
        let work = || {
            let mut pMem = Ptr::NULL;
            let (pPool, ppMem) = (hPool, out(&mut pMem));
            suite.queue.submit(&[], |step| {
                enqueue!(
                    step,
                    urEnqueueUSMDeviceAllocExp { pPool, size: BYTES, pProperties: Ptr::NULL, ppMem }
                )
            })?;
            let use_it = || {
                suite.set_bytes(pMem, 7)?;
                expect("the block", suite.bytes_at(pMem)?, [7; BYTES])?;
                expect("whether the pool counts it", used()? >= BYTES, true)
            };
            finally(use_it, || {
                suite.queue.submit(&[], |step| enqueue!(step, urEnqueueUSMFreeExp { pPool, pMem }))?.wait()
            })?;
            expect("the bytes in use after the free", used()?, 0)
        };
        finally(work, || call!(urUSMPoolDestroyExp { hContext, hDevice, hPool }))
    }
}
