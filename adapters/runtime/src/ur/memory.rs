//! Memory objects: what buffers and images share, and buffers.

use super::answer::{answer, ownership, read, required};
use super::context::Context;
use super::handles::{Handled, Id, find, handled, publish};
use offtrace_api::{Ptr, ur};
use offtrace_hal::{self as hal, Error, Info, Result};
use std::ffi::c_void;
use std::sync::Arc;

pub enum Storage {
    Buffer(Box<dyn hal::Buffer>),
    Image(Box<dyn hal::Image>),
}

pub struct Mem {
    id: Id,
    pub storage: Storage,
    /// The `UR_MEM_FLAG_*` that a buffer was made with.
    flags: ur::ur_mem_flags_t,
    /// The buffer that a sub-buffer is a part of.
    _parent: Option<Arc<Mem>>,
    context: Arc<Context>,
}
handled!(Mem, "memory object", ur::UR_RESULT_ERROR_INVALID_MEM_OBJECT);

impl Mem {
    pub fn new(storage: Storage, context: Arc<Context>) -> Mem {
        Mem { id: Id::new(), storage, flags: 0, _parent: None, context }
    }

    pub fn buffer(&self) -> Result<&dyn hal::Buffer> {
        match &self.storage {
            Storage::Buffer(buffer) => Ok(&**buffer),
            Storage::Image(_) => Err(Error::new(Mem::INVALID, "the memory object is an image, not a buffer")),
        }
    }

    pub fn image(&self) -> Result<&dyn hal::Image> {
        match &self.storage {
            Storage::Image(image) => Ok(&**image),
            Storage::Buffer(_) => {
                Err(Error::new(Mem::INVALID, "the memory object is a buffer, not an image"))
            }
        }
    }

    /// The buffer, if it has `size` bytes from `offset` on.
    pub fn range(&self, offset: usize, size: usize) -> Result<&dyn hal::Buffer> {
        let buffer = self.buffer()?;
        if offset.checked_add(size).is_none_or(|end| end > buffer.size()) {
            let message =
                format!("{size} bytes at offset {offset} are outside a buffer of {}", buffer.size());
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, message));
        }
        Ok(buffer)
    }
}

/// The host pointer, if `flags` use or copy host memory; otherwise null.
pub fn host_memory(flags: ur::ur_mem_flags_t, host: Ptr<c_void>) -> Result<*mut u8> {
    let is_needed = flags & (ur::UR_MEM_FLAG_USE_HOST_POINTER | ur::UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER) != 0;
    if is_needed && host.is_null() {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_HOST_PTR, "the flags need a host pointer"));
    }
    Ok(if is_needed { host.raw().cast() } else { std::ptr::null_mut() })
}

pub fn create_buffer(args: ur::urMemBufferCreate) -> Result<()> {
    let (out, context) = (required(args.phBuffer, "phBuffer")?, find::<Context>(args.hContext)?);
    if args.size == 0 {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_BUFFER_SIZE, "the size is zero"));
    }
    let host = host_memory(args.flags, args.pProperties.read().map_or(Ptr::NULL, |it| it.pHost))?;
    // SAFETY: UR's requirements on the host pointer are the adapter's.
    let buffer = unsafe { context.hal.create_buffer(args.flags, args.size, host) }?;
    publish(out, Mem { flags: args.flags, ..Mem::new(Storage::Buffer(buffer), context) })
}

pub fn partition(args: ur::urMemBufferPartition) -> Result<()> {
    let (out, whole) = (required(args.phMem, "phMem")?, find::<Mem>(args.hBuffer)?);
    let region = read(args.pRegion, "pRegion")?;
    let (origin, size, limit) = (region.origin, region.size, whole.buffer()?.size());
    if args.flags & ur::UR_MEM_FLAGS_MASK != 0 || args.bufferCreateType != ur::UR_BUFFER_CREATE_TYPE_REGION {
        let message =
            format!("the flags {:#x} or the type {} are unknown", args.flags, args.bufferCreateType);
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_ENUMERATION, message));
    }
    if size == 0 || origin.checked_add(size).is_none_or(|end| end > limit) {
        let message = format!("{size} bytes at offset {origin} are no part of a buffer of {limit}");
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_BUFFER_SIZE, message));
    }
    let restriction = whole.flags & (ur::UR_MEM_FLAG_READ_ONLY | ur::UR_MEM_FLAG_WRITE_ONLY);
    let access = ur::UR_MEM_FLAG_READ_WRITE | ur::UR_MEM_FLAG_READ_ONLY | ur::UR_MEM_FLAG_WRITE_ONLY;
    if restriction != 0 && args.flags & access & !restriction != 0 {
        let message = "a sub-buffer can't allow an access that its buffer forbids";
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, message));
    }
    let part = Storage::Buffer(whole.buffer()?.sub_buffer(args.flags, origin, size)?);
    let (flags, context) = (args.flags | restriction, whole.context.clone());
    publish(out, Mem { flags, _parent: Some(whole), ..Mem::new(part, context) })
}

pub fn get_info(args: ur::urMemGetInfo) -> Result<()> {
    let mem = find::<Mem>(args.hMemory)?;
    let info = match (args.propName, &mem.storage) {
        (ur::UR_MEM_INFO_SIZE, Storage::Buffer(buffer)) => Info::of(buffer.size()),
        (ur::UR_MEM_INFO_SIZE, Storage::Image(image)) => Info::of(image.size()?),
        (ur::UR_MEM_INFO_CONTEXT, _) => Info::of(mem.context.handle()),
        (ur::UR_MEM_INFO_REFERENCE_COUNT, _) => Info::of(mem.count()),
        (query, _) => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn get_native(args: ur::urMemGetNativeHandle) -> Result<()> {
    let native = match &find::<Mem>(args.hMem)?.storage {
        Storage::Buffer(buffer) => buffer.native()?,
        Storage::Image(image) => image.native()?,
    };
    required(args.phNativeMem, "phNativeMem")?.write(native);
    Ok(())
}

pub fn import_buffer(args: ur::urMemBufferCreateWithNativeHandle) -> Result<()> {
    let (out, context) = (required(args.phMem, "phMem")?, find::<Context>(args.hContext)?);
    // SAFETY: UR requires a live native buffer of this context.
    let buffer = unsafe { context.hal.import_buffer(args.hNativeMem, ownership(args.pProperties)) }?;
    publish(out, Mem::new(Storage::Buffer(buffer), context))
}
