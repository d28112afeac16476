//! Images, their copies, and samplers.

use super::answer::{answer, ownership, read, required};
use super::context::Context;
use super::handles::{Handled, Id, find, handled, publish};
use super::memory::{Mem, Storage, host_memory};
use super::submit::{order, submit};
use super::transfer::{extent, origin};
use offtrace_api::ur;
use offtrace_hal::{self as hal, Command, Error, ImageDesc, Info, Result, SamplerDesc};
use std::sync::Arc;

pub struct Sampler {
    id: Id,
    pub hal: Box<dyn hal::Sampler>,
    context: Arc<Context>,
}
handled!(Sampler, "sampler", ur::UR_RESULT_ERROR_INVALID_SAMPLER);

pub fn create(args: ur::urMemImageCreate) -> Result<()> {
    let (out, context) = (required(args.phMem, "phMem")?, find::<Context>(args.hContext)?);
    let desc = ImageDesc {
        format: read(args.pImageFormat, "pImageFormat")?,
        shape: read(args.pImageDesc, "pImageDesc")?,
    };
    // SAFETY: UR's requirements on the host pointer are the adapter's.
    let image = unsafe { context.hal.create_image(args.flags, &desc, host_memory(args.flags, args.pHost)?) };
    // The status for a device without images is also PoCL's for a size or a format that it lacks.
    let image = image.map_err(|error| match error.native() {
        Some(native) if error.status() == ur::UR_RESULT_ERROR_INVALID_OPERATION && has_images(&context) => {
            let (size, format) =
                (ur::UR_RESULT_ERROR_INVALID_IMAGE_SIZE, ur::UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT);
            Error::from_native(if is_too_large(&context, &desc) { size } else { format }, native.clone())
        }
        _ => error,
    })?;
    publish(out, Mem::new(Storage::Image(image), context))
}

fn has_images(context: &Context) -> bool {
    let answers = context.devices.iter().map(|device| device.hal.info(ur::UR_DEVICE_INFO_IMAGE_SUPPORT));
    answers.flatten().any(|answer| answer.to_value::<u8>() != 0)
}

/// Whether the image is larger than each of the context's devices allows.
fn is_too_large(context: &Context, ImageDesc { shape, .. }: &ImageDesc) -> bool {
    let flat = [
        (ur::UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH, shape.width),
        (ur::UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT, shape.height),
    ];
    let solid = [
        (ur::UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH, shape.width),
        (ur::UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT, shape.height),
        (ur::UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH, shape.depth),
    ];
    let sizes: &[_] = if shape.type_ == ur::UR_MEM_TYPE_IMAGE3D { &solid } else { &flat };
    context.devices.iter().all(|device| {
        let exceeds = |limit: Info, size| (1..size).contains(&limit.to_value());
        sizes.iter().any(|&(query, size)| device.hal.info(query).is_ok_and(|limit| exceeds(limit, size)))
    })
}

pub fn import(args: ur::urMemImageCreateWithNativeHandle) -> Result<()> {
    let (out, context) = (required(args.phMem, "phMem")?, find::<Context>(args.hContext)?);
    // SAFETY: UR requires a live native image of this context.
    let image = unsafe { context.hal.import_image(args.hNativeMem, ownership(args.pProperties)) }?;
    publish(out, Mem::new(Storage::Image(image), context))
}

pub fn get_info(args: ur::urMemImageGetInfo) -> Result<()> {
    let info = find::<Mem>(args.hMemory)?.image()?.info(args.propName)?;
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn enqueue_read(args: ur::urEnqueueMemImageRead) -> Result<()> {
    let (mem, host) = (find::<Mem>(args.hImage)?, required(args.pDst, "pDst")?.address());
    let (origin, extent, pitches) =
        (origin(args.origin), extent(args.region), [args.rowPitch, args.slicePitch]);
    let command = Command::ReadImage { image: mem.image()?, origin, extent, host, pitches };
    submit(order!(args).blocking(args.blockingRead), ur::UR_COMMAND_MEM_IMAGE_READ, command)
}

pub fn enqueue_write(args: ur::urEnqueueMemImageWrite) -> Result<()> {
    let (mem, host) = (find::<Mem>(args.hImage)?, required(args.pSrc, "pSrc")?.address());
    let (origin, extent, pitches) =
        (origin(args.origin), extent(args.region), [args.rowPitch, args.slicePitch]);
    let command = Command::WriteImage { image: mem.image()?, origin, extent, host, pitches };
    submit(order!(args).blocking(args.blockingWrite), ur::UR_COMMAND_MEM_IMAGE_WRITE, command)
}

pub fn enqueue_copy(args: ur::urEnqueueMemImageCopy) -> Result<()> {
    let (from, to) = (find::<Mem>(args.hImageSrc)?, find::<Mem>(args.hImageDst)?);
    let (from, to) = ((from.image()?, origin(args.srcOrigin)), (to.image()?, origin(args.dstOrigin)));
    submit(
        order!(args),
        ur::UR_COMMAND_MEM_IMAGE_COPY,
        Command::CopyImage { from, to, extent: extent(args.region) },
    )
}

pub fn create_sampler(args: ur::urSamplerCreate) -> Result<()> {
    let (out, context) = (required(args.phSampler, "phSampler")?, find::<Context>(args.hContext)?);
    let desc = read(args.pDesc, "pDesc")?;
    let (addressing, filter) = (desc.addressingMode, desc.filterMode);
    let hal = context.hal.create_sampler(SamplerDesc {
        normalized: desc.normalizedCoords != 0,
        addressing,
        filter,
    })?;
    publish(out, Sampler { id: Id::new(), hal, context })
}

pub fn import_sampler(args: ur::urSamplerCreateWithNativeHandle) -> Result<()> {
    let (out, context) = (required(args.phSampler, "phSampler")?, find::<Context>(args.hContext)?);
    // SAFETY: UR requires a live native sampler of this context.
    let hal = unsafe { context.hal.import_sampler(args.hNativeSampler, ownership(args.pProperties)) }?;
    publish(out, Sampler { id: Id::new(), hal, context })
}

pub fn get_sampler_info(args: ur::urSamplerGetInfo) -> Result<()> {
    let sampler = find::<Sampler>(args.hSampler)?;
    let info = match args.propName {
        ur::UR_SAMPLER_INFO_REFERENCE_COUNT => Info::of(sampler.count()),
        ur::UR_SAMPLER_INFO_CONTEXT => Info::of(sampler.context.handle()),
        ur::UR_SAMPLER_INFO_NORMALIZED_COORDS => Info::flag(sampler.hal.desc().normalized),
        ur::UR_SAMPLER_INFO_ADDRESSING_MODE => Info::of(sampler.hal.desc().addressing),
        ur::UR_SAMPLER_INFO_FILTER_MODE => Info::of(sampler.hal.desc().filter),
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn get_native_sampler(args: ur::urSamplerGetNativeHandle) -> Result<()> {
    required(args.phNativeSampler, "phNativeSampler")?.write(find::<Sampler>(args.hSampler)?.hal.native()?);
    Ok(())
}
