//! The check of bindless images: their memory, its copies, and handles to it.

use super::pools::finally;
use super::suite::{Checked, Suite, expect};
use crate::api::call::{call, out, output, ptr};
use crate::api::queue::enqueue;
use offtrace_api::{Ptr, ur};

pub fn images(suite: &Suite) -> Checked {
    let (hContext, hDevice) = (suite.context.handle(), suite.device().handle());
    let (channelOrder, channelType) =
        (ur::UR_IMAGE_CHANNEL_ORDER_R, ur::UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32);
    let format = ur::ur_image_format_t { channelOrder, channelType };
    let shape = |side, numMipLevel| ur::ur_image_desc_t {
        stype: ur::UR_STRUCTURE_TYPE_IMAGE_DESC,
        type_: ur::UR_MEM_TYPE_IMAGE2D,
        width: side,
        height: side,
        numMipLevel,
        ..ur::ur_image_desc_t::zeroed()
    };
    let (mipmap, level, pImageFormat) = (shape(4, 2), shape(2, 1), ptr(&format));
    let sampler = ur::ur_sampler_desc_t {
        stype: ur::UR_STRUCTURE_TYPE_SAMPLER_DESC,
        normalizedCoords: 1,
        ..ur::ur_sampler_desc_t::zeroed()
    };
    let region = ur::ur_exp_image_copy_region_t {
        stype: ur::UR_STRUCTURE_TYPE_EXP_IMAGE_COPY_REGION,
        copyExtent: ur::ur_rect_region_t { width: 2 * 4, height: 2, depth: 1 },
        ..ur::ur_exp_image_copy_region_t::zeroed()
    };
    // SAFETY: the descriptions outlive the calls, and the host's arrays the copies.
    unsafe {
        let copy = |pSrc, pDst, (imageCopyFlags, imageCopyInputTypes)| {
            let (pSrcImageDesc, pDstImageDesc, pCopyRegion) = (ptr(&level), ptr(&level), ptr(&region));
            let (pSrcImageFormat, pDstImageFormat) = (pImageFormat, pImageFormat);
            let copied = suite.queue.submit(&[], |step| {
                enqueue!(
                    step,
                    urBindlessImagesImageCopyExp {
                        pSrc,
                        pDst,
                        pSrcImageDesc,
                        pDstImageDesc,
                        pSrcImageFormat,
                        pDstImageFormat,
                        pCopyRegion,
                        imageCopyFlags,
                        imageCopyInputTypes,
                    }
                )
            });
            copied?.wait()
        };
        let hMem = output(|phImageMem| {
            call!(urBindlessImagesImageAllocateExp {
                hContext,
                hDevice,
                pImageFormat,
                pImageDesc: ptr(&mipmap),
                phImageMem
            })
        })?;
        let use_it = || {
            let hImageMem = output(|phImageMem| {
                call!(urBindlessImagesMipmapGetLevelExp {
                    hContext,
                    hDevice,
                    hImageMem: hMem,
                    mipmapLevel: 1,
                    phImageMem
                })
            })?;
            let width = output(|width: Ptr<usize>| {
                let propName = ur::UR_IMAGE_INFO_WIDTH;
                call!(urBindlessImagesImageGetInfoExp {
                    hContext,
                    hImageMem,
                    propName,
                    pPropValue: width.cast(),
                    pPropSizeRet: Ptr::NULL
                })
            })?;
            let (texels, mut found, image) =
                ([1u32, 2, 3, 4], [0u32; 4], ptr(std::ptr::without_provenance::<u8>(hImageMem)));
            copy(
                ptr(&texels),
                image,
                (ur::UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE, ur::UR_EXP_IMAGE_COPY_INPUT_TYPES_MEM_TO_IMAGE),
            )?;
            copy(
                image,
                out(&mut found),
                (ur::UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST, ur::UR_EXP_IMAGE_COPY_INPUT_TYPES_IMAGE_TO_MEM),
            )?;
            expect("a mipmap's second level", (width, found), (2, texels))?;

            let hImage = output(|phImage| {
                call!(urBindlessImagesUnsampledImageCreateExp {
                    hContext,
                    hDevice,
                    hImageMem,
                    pImageFormat,
                    pImageDesc: ptr(&level),
                    phImage
                })
            })?;
            call!(urBindlessImagesUnsampledImageHandleDestroyExp { hContext, hDevice, hImage })?;
            let (pImageDesc, pSamplerDesc) = (ptr(&mipmap), ptr(&sampler));
            let hImage = output(|phImage| {
                call!(urBindlessImagesSampledImageCreateExp {
                    hContext,
                    hDevice,
                    hImageMem: hMem,
                    pImageFormat,
                    pImageDesc,
                    pSamplerDesc,
                    phImage
                })
            })?;
            Ok(call!(urBindlessImagesSampledImageHandleDestroyExp { hContext, hDevice, hImage })?)
        };
        finally(use_it, || call!(urBindlessImagesMipmapFreeExp { hContext, hDevice, hMem }))
    }
}
