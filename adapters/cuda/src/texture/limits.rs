//! Which images a device can have.

use crate::device::Device;
use offtrace_api::cuda::*;
use offtrace_api::ur::*;
use offtrace_hal::{Error, Info, Result, TextureUse};

/// The most anisotropy of every GPU.
const MAX_ANISOTROPY: u32 = 16;

/// Whether the device can use an image of this shape in this way.
pub fn allow(device: &Device, shape: &ur_image_desc_t, is_linear: bool, how: TextureUse) -> Result<bool> {
    let ur_image_desc_t { width, height, depth, arraySize: layers, .. } = *shape;
    let is_mipmap = shape.numMipLevel > 1;
    // The attribute of the first size's limit. Those of the other sizes follow it.
    let (first, sizes): (_, &[usize]) = match (shape.type_, is_linear, is_mipmap) {
        (_, true, _) | (_, _, true) if how == TextureUse::Unsampled => return Ok(false),
        (UR_MEM_TYPE_IMAGE1D, true, false) => (CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH, &[width]),
        (UR_MEM_TYPE_IMAGE2D, true, false) => {
            (CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH, &[width, height])
        }
        (_, true, _) => return Ok(false),
        (UR_MEM_TYPE_IMAGE1D, _, true) => (CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH, &[width]),
        (UR_MEM_TYPE_IMAGE2D, _, true) => {
            (CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH, &[width, height])
        }
        (UR_MEM_TYPE_IMAGE3D, ..) => (CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH, &[width, height, depth]),
        (_, _, true) => return Ok(false),
        (UR_MEM_TYPE_IMAGE1D, ..) => (CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH, &[width]),
        (UR_MEM_TYPE_IMAGE2D, ..) => (CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH, &[width, height]),
        (UR_MEM_TYPE_IMAGE1D_ARRAY, ..) => {
            (CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH, &[width, layers])
        }
        (UR_MEM_TYPE_IMAGE2D_ARRAY, ..) => {
            (CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH, &[width, height, layers])
        }
        (UR_MEM_TYPE_IMAGE_CUBEMAP_EXP, ..) => (CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH, &[width]),
        (UR_MEM_TYPE_IMAGE_GATHER_EXP, ..) => {
            (CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH, &[width, height])
        }
        _ => return Ok(false),
    };
    (first..).zip(sizes).try_fold(true, |fits, (limit, size)| {
        Ok(fits && (1..=device.attribute(limit)? as usize).contains(size))
    })
}

/// Answers the queries about images.
pub fn device_info(device: &Device, query: ur_device_info_t) -> Result<Info> {
    let size = |attribute| Ok(Info::of(device.attribute(attribute)? as usize));
    match query {
        UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP..=UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP
            ..=UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP
        | UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP => Ok(Info::flag(true)),
        UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP => Ok(Info::of(MAX_ANISOTROPY)),
        UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP => {
            device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT).map(Info::of)
        }
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH),
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP => {
            size(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)
        }
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH),
        UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH),
        UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT),
        UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH),
        UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT),
        UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH),
        UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE => size(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS),
        _ => Err(Error::unknown_query(query)),
    }
}
