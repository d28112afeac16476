//! A sampler in the driver's terms.

use crate::device::only_if;
use offtrace_api::cuda::*;
use offtrace_api::ur::*;
use offtrace_hal::Sampling;

pub fn describe(sampling: &Sampling, format: ur_image_format_t) -> CUDA_TEXTURE_DESC {
    let filter = |mode| {
        if mode == UR_SAMPLER_FILTER_MODE_LINEAR { CU_TR_FILTER_MODE_LINEAR } else { CU_TR_FILTER_MODE_POINT }
    };
    let addressing = |mode| match mode {
        UR_SAMPLER_ADDRESSING_MODE_CLAMP => CU_TR_ADDRESS_MODE_BORDER,
        UR_SAMPLER_ADDRESSING_MODE_REPEAT => CU_TR_ADDRESS_MODE_WRAP,
        UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT => CU_TR_ADDRESS_MODE_MIRROR,
        // With no mode, the program promises to stay inside the image.
        _ => CU_TR_ADDRESS_MODE_CLAMP,
    };
    let is_normalised =
        (UR_IMAGE_CHANNEL_TYPE_SNORM_INT8..=UR_IMAGE_CHANNEL_TYPE_UNORM_INT16).contains(&format.channelType);
    CUDA_TEXTURE_DESC {
        addressMode: sampling.addressing.map(addressing),
        filterMode: filter(sampling.filter),
        flags: only_if(!is_normalised, CU_TRSF_READ_AS_INTEGER)
            | only_if(sampling.normalized, CU_TRSF_NORMALIZED_COORDINATES)
            | only_if(sampling.seamless, CU_TRSF_SEAMLESS_CUBEMAP),
        maxAnisotropy: sampling.anisotropy as u32,
        mipmapFilterMode: filter(sampling.level_filter),
        minMipmapLevelClamp: sampling.levels[0],
        maxMipmapLevelClamp: sampling.levels[1],
        ..CUDA_TEXTURE_DESC::zeroed()
    }
}
