//! Buffers, images and samplers.

use crate::library::{MEMORY, Native, SAMPLER, object, ptr};
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_api::{Handle, Passed, Plain};
use offtrace_hal::{self as hal, Error, ImageDesc, Info, Ownership, Result, SamplerDesc, downcast};

// In each of these tables, an OpenCL value's position is its UR value.
const CHANNEL_ORDERS: [u32; 15] = [
    CL_A,
    CL_R,
    CL_RG,
    CL_RA,
    CL_RGB,
    CL_RGBA,
    CL_BGRA,
    CL_ARGB,
    CL_ABGR,
    CL_INTENSITY,
    CL_LUMINANCE,
    CL_Rx,
    CL_RGx,
    CL_RGBx,
    CL_sRGBA,
];
const CHANNEL_TYPES: [u32; 15] = [
    CL_SNORM_INT8,
    CL_SNORM_INT16,
    CL_UNORM_INT8,
    CL_UNORM_INT16,
    CL_UNORM_SHORT_565,
    CL_UNORM_SHORT_555,
    CL_UNORM_INT_101010,
    CL_SIGNED_INT8,
    CL_SIGNED_INT16,
    CL_SIGNED_INT32,
    CL_UNSIGNED_INT8,
    CL_UNSIGNED_INT16,
    CL_UNSIGNED_INT32,
    CL_HALF_FLOAT,
    CL_FLOAT,
];
const IMAGE_TYPES: [u32; 5] = [
    CL_MEM_OBJECT_IMAGE2D,
    CL_MEM_OBJECT_IMAGE3D,
    CL_MEM_OBJECT_IMAGE2D_ARRAY,
    CL_MEM_OBJECT_IMAGE1D,
    CL_MEM_OBJECT_IMAGE1D_ARRAY,
];
const IMAGE_QUERIES: [u32; 10] = [
    CL_IMAGE_FORMAT,
    CL_IMAGE_ELEMENT_SIZE,
    CL_IMAGE_ROW_PITCH,
    CL_IMAGE_SLICE_PITCH,
    CL_IMAGE_WIDTH,
    CL_IMAGE_HEIGHT,
    CL_IMAGE_DEPTH,
    CL_IMAGE_ARRAY_SIZE,
    CL_IMAGE_NUM_MIP_LEVELS,
    CL_IMAGE_NUM_SAMPLES,
];
const ADDRESSING_MODES: [u32; 5] = [
    CL_ADDRESS_NONE,
    CL_ADDRESS_CLAMP_TO_EDGE,
    CL_ADDRESS_CLAMP,
    CL_ADDRESS_REPEAT,
    CL_ADDRESS_MIRRORED_REPEAT,
];
const FILTER_MODES: [u32; 2] = [CL_FILTER_NEAREST, CL_FILTER_LINEAR];

/// UR's memory flags are OpenCL's first six.
const ACCESS_FLAGS: u32 = UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_WRITE_ONLY | UR_MEM_FLAG_READ_ONLY;

fn to_native(table: &[u32], value: u32, what: &str) -> Result<u32> {
    let unknown = || Error::new(UR_RESULT_ERROR_INVALID_ENUMERATION, format!("OpenCL has no {what} {value}"));
    table.get(value as usize).copied().ok_or_else(unknown)
}

fn from_native(table: &[u32], value: u32, what: &str) -> Result<u32> {
    let unknown =
        || Error::explained(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, format!("UR has no {what} {value:#x}"));
    table.iter().position(|&other| other == value).map(|position| position as u32).ok_or_else(unknown)
}

pub struct Buffer {
    pub native: Native,
    pub size: usize,
}
object!(Buffer);

#[inline]
pub fn buffer_handle(buffer: &dyn hal::Buffer) -> Result<Handle> {
    Ok(downcast::<Buffer>(buffer)?.native.handle)
}

impl Buffer {
    /// # Safety
    /// `host` must be what `flags` call for.
    pub unsafe fn create(owner: &Native, flags: u32, size: usize, host: *mut u8) -> Result<Buffer> {
        let (context, flags, host_ptr) = (owner.handle, flags.into(), ptr(host));
        // SAFETY: the caller's promise.
        let handle = unsafe {
            owner.cl.create(|errcode_ret| clCreateBuffer { context, flags, size, host_ptr, errcode_ret })
        }?;
        Ok(Buffer { native: Native::owned(owner.cl, MEMORY, handle), size })
    }
}

impl hal::Buffer for Buffer {
    fn size(&self) -> usize {
        self.size
    }

    fn sub_buffer(&self, flags: u32, origin: usize, size: usize) -> Result<Box<dyn hal::Buffer>> {
        let region = cl_buffer_region { origin, size };
        // SAFETY: the region outlives the call.
        let handle = unsafe {
            self.native.cl.create(|errcode_ret| clCreateSubBuffer {
                buffer: self.native.handle,
                flags: (flags & ACCESS_FLAGS).into(),
                buffer_create_type: CL_BUFFER_CREATE_TYPE_REGION,
                buffer_create_info: ptr(&region),
                errcode_ret,
            })
        }?;
        Ok(Box::new(Buffer { native: Native::owned(self.native.cl, MEMORY, handle), size }))
    }
}

pub struct Image {
    pub native: Native,
}
object!(Image);

pub fn image_handle(image: &dyn hal::Image) -> Result<Handle> {
    Ok(downcast::<Image>(image)?.native.handle)
}

impl Image {
    /// # Safety
    /// `host` must be what `flags` call for.
    pub unsafe fn create(owner: &Native, flags: u32, desc: &ImageDesc, host: *mut u8) -> Result<Image> {
        let format = cl_image_format {
            image_channel_order: to_native(&CHANNEL_ORDERS, desc.format.channelOrder, "channel order")?,
            image_channel_data_type: to_native(&CHANNEL_TYPES, desc.format.channelType, "channel type")?,
        };
        let shape = cl_image_desc {
            image_type: to_native(&IMAGE_TYPES, desc.shape.type_, "image type")?,
            image_width: desc.shape.width,
            image_height: desc.shape.height,
            image_depth: desc.shape.depth,
            image_array_size: desc.shape.arraySize,
            // Pitches describe host memory, and OpenCL refuses them without any.
            image_row_pitch: if host.is_null() { 0 } else { desc.shape.rowPitch },
            image_slice_pitch: if host.is_null() { 0 } else { desc.shape.slicePitch },
            num_mip_levels: desc.shape.numMipLevel,
            num_samples: desc.shape.numSamples,
            ..Plain::zeroed()
        };
        // SAFETY: the caller's promise; the descriptions outlive the call.
        let handle = unsafe {
            owner.cl.create(|errcode_ret| clCreateImage {
                context: owner.handle,
                flags: flags.into(),
                image_format: ptr(&format),
                image_desc: ptr(&shape),
                host_ptr: ptr(host),
                errcode_ret,
            })
        }?;
        Ok(Image { native: Native::owned(owner.cl, MEMORY, handle) })
    }
}

impl hal::Image for Image {
    fn size(&self) -> Result<usize> {
        self.native.value(CL_MEM_SIZE)
    }

    fn info(&self, query: ur_image_info_t) -> Result<Info> {
        let native = *IMAGE_QUERIES.get(query as usize).ok_or_else(|| Error::unknown_query(query))?;
        let info =
            self.native.cl.info(cl::id::clGetImageInfo, &[self.native.handle.word(), native.into()])?;
        if query != UR_IMAGE_INFO_FORMAT {
            return Ok(info);
        }
        let [order, data_type] = info.to_value();
        let order = from_native(&CHANNEL_ORDERS, order, "channel order")?;
        Ok(Info::of([order, from_native(&CHANNEL_TYPES, data_type, "channel type")?]))
    }
}

pub struct Sampler {
    pub native: Native,
    desc: SamplerDesc,
}
object!(Sampler);

impl Sampler {
    pub fn create(owner: &Native, desc: SamplerDesc) -> Result<Sampler> {
        let addressing_mode = to_native(&ADDRESSING_MODES, desc.addressing, "addressing mode")?;
        let filter_mode = to_native(&FILTER_MODES, desc.filter, "filter mode")?;
        let (context, normalized_coords) = (owner.handle, desc.normalized.into());
        // SAFETY: the context is live.
        let handle = unsafe {
            owner.cl.create(|errcode_ret| clCreateSampler {
                context,
                normalized_coords,
                addressing_mode,
                filter_mode,
                errcode_ret,
            })
        }?;
        Ok(Sampler { native: Native::owned(owner.cl, SAMPLER, handle), desc })
    }

    pub fn import(native: Native, ownership: Ownership) -> Result<Sampler> {
        let desc = SamplerDesc {
            normalized: native.value::<cl_bool>(CL_SAMPLER_NORMALIZED_COORDS)? != 0,
            addressing: from_native(
                &ADDRESSING_MODES,
                native.value(CL_SAMPLER_ADDRESSING_MODE)?,
                "addressing mode",
            )?,
            filter: from_native(&FILTER_MODES, native.value(CL_SAMPLER_FILTER_MODE)?, "filter mode")?,
        };
        Ok(Sampler { native: native.with(ownership), desc })
    }
}

impl hal::Sampler for Sampler {
    fn desc(&self) -> SamplerDesc {
        self.desc
    }
}
