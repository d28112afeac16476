//! Bindless images. Their memory and handles are the driver's own numbers, which the adapter keeps track of.

use super::answer::{answer, chained, read, required};
use super::context::Context;
use super::handles::find;
use super::hardware::Device;
use super::submit::{Order, order, submit_work};
use super::transfer::{extent, origin};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{self as hal, Error, ImageDesc, Info, Result, Sampling, TexelCopy, Texels, TextureUse};
use offtrace_hal::{Textures, Work, texel_size};
use std::ffi::c_void;

/// A call's pointers to an image's format and shape.
pub type Described = (Ptr<ur::ur_image_format_t>, Ptr<ur::ur_image_desc_t>);

fn desc((format, shape): Described) -> Result<ImageDesc> {
    Ok(ImageDesc {
        format: read(format, "the image's format")?,
        shape: read(shape, "the image's description")?,
    })
}

/// Gives `work` a context's images and a device.
pub fn on<T>(
    (context, device): (Handle, Handle),
    work: impl FnOnce(&dyn Textures, &dyn hal::Device) -> Result<T>,
) -> Result<T> {
    work(find::<Context>(context)?.hal.textures()?, &*find::<Device>(device)?.hal)
}

/// Gives the program what was just made. After a deferred failure, `undo` releases it instead.
fn give(out: Ptr<usize>, made: usize, undo: impl FnOnce() -> Result<()>) -> Result<()> {
    if let Some(error) = hal::take_deferred() {
        hal::defer(undo());
        return Err(error);
    }
    out.write(made);
    Ok(())
}

pub fn allocate(args: ur::urBindlessImagesImageAllocateExp) -> Result<()> {
    let (out, desc) = (required(args.phImageMem, "phImageMem")?, desc((args.pImageFormat, args.pImageDesc))?);
    on((args.hContext, args.hDevice), |textures, device| {
        let memory = textures.allocate(device, &desc)?;
        give(out, memory, || textures.free(memory))
    })
}

pub fn get_level(args: ur::urBindlessImagesMipmapGetLevelExp) -> Result<()> {
    let level =
        on((args.hContext, args.hDevice), |textures, _| textures.level(args.hImageMem, args.mipmapLevel))?;
    required(args.phImageMem, "phImageMem")?.write(level);
    Ok(())
}

fn create_handle(
    owner: (Handle, Handle),
    memory: usize,
    image: Described,
    sampling: Option<Sampling>,
    out: Ptr<usize>,
) -> Result<()> {
    let (out, desc) = (required(out, "phImage")?, desc(image)?);
    on(owner, |textures, device| {
        let handle = textures.create_handle(device, memory, &desc, sampling.as_ref())?;
        give(out, handle, || textures.destroy_handle(device, handle, sampling.is_some()))
    })
}

pub fn create_unsampled(args: ur::urBindlessImagesUnsampledImageCreateExp) -> Result<()> {
    let image = (args.pImageFormat, args.pImageDesc);
    create_handle((args.hContext, args.hDevice), args.hImageMem, image, None, args.phImage)
}

pub fn create_sampled(args: ur::urBindlessImagesSampledImageCreateExp) -> Result<()> {
    let (image, sampler) = ((args.pImageFormat, args.pImageDesc), read(args.pSamplerDesc, "pSamplerDesc")?);
    create_handle((args.hContext, args.hDevice), args.hImageMem, image, Some(sampling(sampler)), args.phImage)
}

fn sampling(sampler: ur::ur_sampler_desc_t) -> Sampling {
    let (mut sampling, next) = (Sampling::default(), sampler.pNext);
    (sampling.normalized, sampling.filter) = (sampler.normalizedCoords != 0, sampler.filterMode);
    sampling.addressing = chained(next, ur::UR_STRUCTURE_TYPE_EXP_SAMPLER_ADDR_MODES)
        .map_or([sampler.addressingMode; 3], |modes: ur::ur_exp_sampler_addr_modes_t| modes.addrModes);
    sampling.seamless = chained(next, ur::UR_STRUCTURE_TYPE_EXP_SAMPLER_CUBEMAP_PROPERTIES).is_some_and(
        |cube: ur::ur_exp_sampler_cubemap_properties_t| {
            cube.cubemapFilterMode == ur::UR_EXP_SAMPLER_CUBEMAP_FILTER_MODE_SEAMLESS
        },
    );
    if let Some(mip) =
        chained::<ur::ur_exp_sampler_mip_properties_t>(next, ur::UR_STRUCTURE_TYPE_EXP_SAMPLER_MIP_PROPERTIES)
    {
        sampling.levels = [mip.minMipmapLevelClamp, mip.maxMipmapLevelClamp];
        (sampling.level_filter, sampling.anisotropy) = (mip.mipFilterMode, mip.maxAnisotropy);
    }
    sampling
}

pub fn supports(
    owner: (Handle, Handle),
    image: Described,
    (memory, how): (ur::ur_exp_image_mem_type_t, TextureUse),
    out: Ptr<ur::ur_bool_t>,
) -> Result<()> {
    let (desc, is_linear) = (desc(image)?, memory == ur::UR_EXP_IMAGE_MEM_TYPE_USM_POINTER);
    let is_supported = match on(owner, |textures, device| textures.supports(device, &desc, is_linear, how)) {
        Err(error) if error.is_unsupported() => false,
        answer => answer?,
    };
    required(out, "pSupportedRet")?.write(is_supported.into());
    Ok(())
}

pub fn get_info(args: ur::urBindlessImagesImageGetInfoExp) -> Result<()> {
    let ImageDesc { format, shape } =
        find::<Context>(args.hContext)?.hal.textures()?.describe(args.hImageMem)?;
    let info = match args.propName {
        ur::UR_IMAGE_INFO_FORMAT => Info::of(format),
        ur::UR_IMAGE_INFO_ELEMENT_SIZE => Info::of(texel_bytes(format)?),
        ur::UR_IMAGE_INFO_WIDTH => Info::of(shape.width),
        ur::UR_IMAGE_INFO_HEIGHT => Info::of(shape.height),
        ur::UR_IMAGE_INFO_DEPTH => Info::of(shape.depth),
        ur::UR_IMAGE_INFO_ARRAY_SIZE => Info::of(shape.arraySize),
        ur::UR_IMAGE_INFO_NUM_MIP_LEVELS => Info::of(shape.numMipLevel),
        query => return Err(Error::unknown_query(query)),
    };
    // The function has no size for its value: the caller knows the type.
    answer(&info, usize::MAX, args.pPropValue, args.pPropSizeRet)
}

fn texel_bytes(format: ur::ur_image_format_t) -> Result<usize> {
    texel_size(format).map(|(channels, bytes)| channels * bytes)
}

/// The unit of a region's width and of its offsets along the rows.
#[derive(PartialEq)]
enum Unit {
    Texels,
    Bytes,
}

fn copy(
    order: Order,
    sides: [(Ptr<c_void>, Described); 2],
    region: Ptr<ur::ur_exp_image_copy_region_t>,
    unit: Unit,
) -> Result<()> {
    let region = read(region, "pCopyRegion")?;
    let scale = |format| if unit == Unit::Texels { texel_bytes(format) } else { Ok(1) };
    let side = |(memory, image): (Ptr<c_void>, Described), [x, y, z]: [usize; 3]| {
        let ImageDesc { format, shape } = desc(image)?;
        let packed = shape.width.saturating_mul(texel_bytes(format)?);
        Ok(Texels {
            memory: required(memory, "a side of the copy")?.address(),
            origin: [x.saturating_mul(scale(format)?), y, z],
            row_pitch: if shape.rowPitch == 0 { packed } else { shape.rowPitch },
            rows: shape.height.max(1),
        })
    };
    let (from, to) = (side(sides[0], origin(region.srcOffset))?, side(sides[1], origin(region.dstOffset))?);
    // An image of fewer dimensions has zeros for the others.
    let [width, height, depth] = extent(region.copyExtent).map(|size| size.max(1));
    let extent = [width.saturating_mul(scale(desc(sides[0].1)?.format)?), height, depth];
    let work = Work::CopyTexels(TexelCopy { from, to, extent });
    submit_work(find(order.queue)?, order, ur::UR_COMMAND_MEM_IMAGE_COPY, work)
}

pub fn copy_of_2025(args: ur::v2025::urBindlessImagesImageCopyExp) -> Result<()> {
    let from = (args.pSrc, (args.pSrcImageFormat, args.pSrcImageDesc));
    copy(
        order!(args),
        [from, (args.pDst, (args.pDstImageFormat, args.pDstImageDesc))],
        args.pCopyRegion,
        Unit::Texels,
    )
}

pub fn copy_of_2026(args: ur::urBindlessImagesImageCopyExp) -> Result<()> {
    let from = (args.pSrc, (args.pSrcImageFormat, args.pSrcImageDesc));
    copy(
        order!(args),
        [from, (args.pDst, (args.pDstImageFormat, args.pDstImageDesc))],
        args.pCopyRegion,
        Unit::Bytes,
    )
}
