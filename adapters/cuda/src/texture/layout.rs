//! An image's format and shape in the driver's terms.

use offtrace_api::cuda::*;
use offtrace_api::ur::*;
use offtrace_hal::{Error, ImageDesc, Result, texel_size};

/// The driver's format and channel count. It stores normalised numbers as the integers of their size.
fn format(format: ur_image_format_t) -> Result<(CUarray_format, u32)> {
    let (channels, _) = texel_size(format)?;
    let element = match format.channelType {
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 | UR_IMAGE_CHANNEL_TYPE_UNORM_INT8 => CU_AD_FORMAT_UNSIGNED_INT8,
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 | UR_IMAGE_CHANNEL_TYPE_UNORM_INT16 => {
            CU_AD_FORMAT_UNSIGNED_INT16
        }
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => CU_AD_FORMAT_UNSIGNED_INT32,
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8 | UR_IMAGE_CHANNEL_TYPE_SNORM_INT8 => CU_AD_FORMAT_SIGNED_INT8,
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16 | UR_IMAGE_CHANNEL_TYPE_SNORM_INT16 => CU_AD_FORMAT_SIGNED_INT16,
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => CU_AD_FORMAT_SIGNED_INT32,
        UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT => CU_AD_FORMAT_HALF,
        _ => CU_AD_FORMAT_FLOAT,
    };
    Ok((element, channels as u32))
}

/// An array's layout. The driver counts layers and a cubemap's faces as its depth.
pub fn array(desc: &ImageDesc) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    let (ur_image_desc_t { width, height, depth, arraySize: layers, .. }, (element, channels)) =
        (desc.shape, format(desc.format)?);
    let (height, depth, flags) = match desc.shape.type_ {
        UR_MEM_TYPE_IMAGE1D => (0, 0, CUDA_ARRAY3D_SURFACE_LDST),
        UR_MEM_TYPE_IMAGE2D => (height, 0, CUDA_ARRAY3D_SURFACE_LDST),
        UR_MEM_TYPE_IMAGE3D => (height, depth, CUDA_ARRAY3D_SURFACE_LDST),
        UR_MEM_TYPE_IMAGE1D_ARRAY => (0, layers, CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_LAYERED),
        UR_MEM_TYPE_IMAGE2D_ARRAY => (height, layers, CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_LAYERED),
        UR_MEM_TYPE_IMAGE_CUBEMAP_EXP => (height, layers, CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP),
        UR_MEM_TYPE_IMAGE_GATHER_EXP => (height, 0, CUDA_ARRAY3D_TEXTURE_GATHER),
        other => {
            let message = format!("there is no type of image {other}");
            return Err(Error::new(UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR, message));
        }
    };
    Ok(CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: element,
        NumChannels: channels,
        Flags: flags,
    })
}

/// An image that lies in USM at `address`.
pub fn linear(address: usize, desc: &ImageDesc) -> Result<CUDA_RESOURCE_DESC> {
    let ((element, channels), (_, bytes)) = (format(desc.format)?, texel_size(desc.format)?);
    let (shape, mut resource) = (desc.shape, CUDA_RESOURCE_DESC::zeroed());
    let row = shape.width.saturating_mul(channels as usize * bytes);
    match shape.type_ {
        UR_MEM_TYPE_IMAGE1D => {
            let mut linear = resource.res.linear();
            (linear.devPtr, linear.format, linear.numChannels) = (address as u64, element, channels);
            linear.sizeInBytes = row;
            (resource.resType, resource.res.linear) = (CU_RESOURCE_TYPE_LINEAR, linear);
        }
        UR_MEM_TYPE_IMAGE2D => {
            let mut pitched = resource.res.pitch2D();
            (pitched.devPtr, pitched.format, pitched.numChannels) = (address as u64, element, channels);
            (pitched.width, pitched.height) = (shape.width, shape.height);
            pitched.pitchInBytes = if shape.rowPitch == 0 { row } else { shape.rowPitch };
            (resource.resType, resource.res.pitch2D) = (CU_RESOURCE_TYPE_PITCH2D, pitched);
        }
        _ => return Err(Error::unsupported("images in USM other than those of one or two dimensions")),
    }
    Ok(resource)
}
