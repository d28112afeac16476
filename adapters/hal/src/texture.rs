//! Bindless images: memory in the device's own layout, and handles to it that kernels take as plain values.

use crate::{Device, Error, ImageDesc, Result, ur};

/// How a kernel samples an image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// Whether coordinates run from 0 to 1.
    pub normalized: bool,
    /// `UR_SAMPLER_ADDRESSING_MODE_*`, for each axis.
    pub addressing: [ur::ur_sampler_addressing_mode_t; 3],
    /// `UR_SAMPLER_FILTER_MODE_*`, within a level.
    pub filter: ur::ur_sampler_filter_mode_t,
    /// The same between the levels of a mipmap.
    pub level_filter: ur::ur_sampler_filter_mode_t,
    /// The lowest and the highest level that is sampled.
    pub levels: [f32; 2],
    /// The most anisotropy.
    pub anisotropy: f32,
    /// Whether filtering crosses the edges of a cubemap's faces.
    pub seamless: bool,
}

/// One side of a [`TexelCopy`].
#[derive(Clone, Copy, Debug)]
pub struct Texels {
    /// What [`Textures::allocate`] or [`Textures::level`] gave, or else an address.
    pub memory: usize,
    /// Where the box starts: bytes, rows, and slices or layers.
    pub origin: [usize; 3],
    /// At an address, the bytes from one row to the next.
    pub row_pitch: usize,
    /// At an address, the rows of a slice.
    pub rows: usize,
}

/// A copy of a box of texels.
#[derive(Clone, Copy, Debug)]
pub struct TexelCopy {
    /// The source.
    pub from: Texels,
    /// The target.
    pub to: Texels,
    /// Bytes, rows, and slices or layers; none is zero.
    pub extent: [usize; 3],
}

/// What a program wants to do with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureUse {
    /// Only to have its memory.
    Memory,
    /// To read and write single texels.
    Unsampled,
    /// To sample it.
    Sampled,
}

/// A context's bindless images. Memory and handles are the driver's own numbers.
pub trait Textures: Send + Sync {
    /// Whether the device can use such an image in this way. `is_linear` means that it lies in USM.
    fn supports(
        &self,
        device: &dyn Device,
        desc: &ImageDesc,
        is_linear: bool,
        how: TextureUse,
    ) -> Result<bool>;

    /// Allocates memory in the device's own layout.
    fn allocate(&self, device: &dyn Device, desc: &ImageDesc) -> Result<usize>;

    /// Frees what [`Textures::allocate`] gave, once the commands that use it have ended.
    fn free(&self, memory: usize) -> Result<()>;

    /// One level of a mipmap. It is freed with the mipmap.
    fn level(&self, memory: usize, level: u32) -> Result<usize>;

    /// The format and shape of memory.
    fn describe(&self, memory: usize) -> Result<ImageDesc>;

    /// A handle for kernels. `memory` is what [`Textures::allocate`] or [`Textures::level`] gave, or USM.
    fn create_handle(
        &self,
        device: &dyn Device,
        memory: usize,
        desc: &ImageDesc,
        sampling: Option<&Sampling>,
    ) -> Result<usize>;

    /// Destroys a handle that no pending command uses.
    fn destroy_handle(&self, device: &dyn Device, handle: usize, is_sampled: bool) -> Result<()>;
}

/// The channels of a texel, and the bytes of each channel. Packed formats and those of three channels are refused.
pub fn texel_size(format: ur::ur_image_format_t) -> Result<(usize, usize)> {
    use ur::*;
    let channels = match format.channelOrder {
        UR_IMAGE_CHANNEL_ORDER_A | UR_IMAGE_CHANNEL_ORDER_R => Some(1),
        UR_IMAGE_CHANNEL_ORDER_RG | UR_IMAGE_CHANNEL_ORDER_RA => Some(2),
        UR_IMAGE_CHANNEL_ORDER_RGBA..=UR_IMAGE_CHANNEL_ORDER_ABGR => Some(4),
        _ => None,
    };
    let bytes = match format.channelType {
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT8
        | UR_IMAGE_CHANNEL_TYPE_UNORM_INT8
        | UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8
        | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => Some(1),
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT16
        | UR_IMAGE_CHANNEL_TYPE_UNORM_INT16
        | UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16
        | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16
        | UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT => Some(2),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32
        | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32
        | UR_IMAGE_CHANNEL_TYPE_FLOAT => Some(4),
        _ => None,
    };
    channels.zip(bytes).ok_or_else(|| {
        let ur_image_format_t { channelOrder: order, channelType: kind } = format;
        let message =
            format!("a bindless image can't have the channel order {order} with the channel type {kind}");
        Error::new(UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, message)
    })
}
