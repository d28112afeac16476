//! Bindless images: arrays and mipmapped arrays, and the texture and surface objects that kernels take.

mod layout;
mod limits;
mod sampling;

pub use limits::device_info;

use crate::device;
use crate::driver::Driver;
use crate::scope::{Scope, Scopes};
use offtrace_api::cuda::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{
    self as hal, Error, ImageDesc, Result, Sampling, TexelCopy, Texels, TextureUse, defer, ur,
};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Textures {
    scopes: Arc<Scopes>,
    /// By native handle. Any other memory is linear.
    arrays: Mutex<HashMap<usize, Array>>,
}

#[derive(Clone)]
struct Array {
    scope: Arc<Scope>,
    desc: ImageDesc,
    /// The mipmap that it is a level of.
    parent: Option<usize>,
}

impl Array {
    fn is_mipmap(&self) -> bool {
        self.desc.shape.numMipLevel > 1
    }

    /// Frees the array that has this handle, once the context's commands have ended.
    unsafe fn free(&self, handle: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match (self.parent, self.is_mipmap()) {
                (Some(_), _) => Ok(()),
                (None, true) => self.scope.free(cuMipmappedArrayDestroy { hMipmappedArray: Handle(handle) }),
                (None, false) => self.scope.free(cuArrayDestroy { hArray: Handle(handle) }),
            }
        }
    }
}

impl Textures {
    pub fn new(scopes: &Arc<Scopes>) -> Textures {
        Textures { scopes: scopes.clone(), arrays: Mutex::default() }
    }

    fn array(&self, memory: usize) -> Result<Array> {
        self.arrays.lock().get(&memory).cloned().ok_or_else(|| {
            Error::new(
                ur::UR_RESULT_ERROR_INVALID_VALUE,
                format!("{memory:#x} is not the memory of an image"),
            )
        })
    }

    /// Copies on a live stream, with the context current. Both sides must stay valid until the copy has run.
    pub unsafe fn copy(
        &self,
        driver: &Driver,
        TexelCopy { from, to, extent }: TexelCopy,
        stream: Handle,
    ) -> Result<()> {
        let side = |texels: Texels| match self.arrays.lock().contains_key(&texels.memory) {
            true => (CU_MEMORYTYPE_ARRAY, Handle(texels.memory), 0),
            false => (CU_MEMORYTYPE_UNIFIED, Handle::NULL, texels.memory as u64),
        };
        let mut copy = CUDA_MEMCPY3D::zeroed();
        (copy.srcMemoryType, copy.srcArray, copy.srcDevice) = side(from);
        (copy.dstMemoryType, copy.dstArray, copy.dstDevice) = side(to);
        [copy.srcXInBytes, copy.srcY, copy.srcZ] = from.origin;
        [copy.dstXInBytes, copy.dstY, copy.dstZ] = to.origin;
        (copy.srcPitch, copy.srcHeight, copy.dstPitch, copy.dstHeight) =
            (from.row_pitch, from.rows, to.row_pitch, to.rows);
        [copy.WidthInBytes, copy.Height, copy.Depth] = extent;
        // SAFETY: the caller's promise; the description outlives the call.
        unsafe { driver.call(cuMemcpy3DAsync_v2 { pCopy: Ptr::new(&copy), hStream: stream }) }
    }

    fn resource(&self, memory: usize, desc: &ImageDesc) -> Result<CUDA_RESOURCE_DESC> {
        let Some(is_mipmap) = self.arrays.lock().get(&memory).map(Array::is_mipmap) else {
            return layout::linear(memory, desc);
        };
        let mut resource = CUDA_RESOURCE_DESC::zeroed();
        resource.resType = if is_mipmap { CU_RESOURCE_TYPE_MIPMAPPED_ARRAY } else { CU_RESOURCE_TYPE_ARRAY };
        // A mipmap's handle lies in the same place.
        resource.res.array.hArray = Handle(memory);
        Ok(resource)
    }
}

impl Drop for Textures {
    fn drop(&mut self) {
        for (handle, array) in self.arrays.get_mut().drain() {
            // SAFETY: the array is ours, and nothing can use it without the context.
            defer(unsafe { array.free(handle) });
        }
    }
}

impl hal::Textures for Textures {
    fn supports(
        &self,
        device: &dyn hal::Device,
        desc: &ImageDesc,
        is_linear: bool,
        how: TextureUse,
    ) -> Result<bool> {
        Ok(hal::texel_size(desc.format).is_ok()
            && limits::allow(device::of(device)?, &desc.shape, is_linear, how)?)
    }

    fn allocate(&self, device: &dyn hal::Device, desc: &ImageDesc) -> Result<usize> {
        let (scope, layout) = (self.scopes.of(device)?.clone(), layout::array(desc)?);
        if !limits::allow(&scope.device, &desc.shape, false, TextureUse::Memory)? {
            let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, .. } = layout;
            let message = format!("the device has no such image of {Width} by {Height} by {Depth} texels");
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_IMAGE_SIZE, message));
        }
        let shape = ur::ur_image_desc_t { pNext: Ptr::NULL, ..desc.shape };
        let array = Array { scope, desc: ImageDesc { shape, ..*desc }, parent: None };
        // SAFETY: the layout outlives the call.
        let handle = unsafe {
            let layout = Ptr::new(&layout);
            match shape.numMipLevel {
                0 | 1 => array.scope.get(|out| cuArray3DCreate_v2 { pHandle: out, pAllocateArray: layout }),
                levels => array.scope.get(|out| cuMipmappedArrayCreate {
                    pHandle: out,
                    pMipmappedArrayDesc: layout,
                    numMipmapLevels: levels,
                }),
            }
        }?;
        self.arrays.lock().insert(handle.0, array);
        Ok(handle.0)
    }

    fn free(&self, memory: usize) -> Result<()> {
        let array = self.array(memory)?;
        self.arrays.lock().retain(|&handle, other| handle != memory && other.parent != Some(memory));
        self.scopes.finish_others(&array.scope);
        // SAFETY: the array is ours, and the program has finished with it.
        unsafe { array.free(memory) }
    }

    fn level(&self, memory: usize, level: u32) -> Result<usize> {
        let mut array = self.array(memory)?;
        let levels = array.desc.shape.numMipLevel;
        if !array.is_mipmap() || level >= levels {
            let message = format!("an image of {levels} levels is no mipmap with a level {level}");
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, message));
        }
        let get = |out| cuMipmappedArrayGetLevel { pLevelArray: out, hMipmappedArray: Handle(memory), level };
        // SAFETY: the mipmap is alive.
        let handle = unsafe { array.scope.get(get) }?.0;
        let shape = &mut array.desc.shape;
        for size in [&mut shape.width, &mut shape.height, &mut shape.depth] {
            *size = (*size >> level).max((*size).min(1));
        }
        (shape.numMipLevel, array.parent) = (1, Some(memory));
        self.arrays.lock().insert(handle, array);
        Ok(handle)
    }

    fn describe(&self, memory: usize) -> Result<ImageDesc> {
        self.array(memory).map(|array| array.desc)
    }

    fn create_handle(
        &self,
        device: &dyn hal::Device,
        memory: usize,
        desc: &ImageDesc,
        sampling: Option<&Sampling>,
    ) -> Result<usize> {
        let (scope, resource) = (self.scopes.of(device)?, self.resource(memory, desc)?);
        let texture = sampling.map(|sampling| sampling::describe(sampling, desc.format));
        // SAFETY: the descriptions outlive the call, and the driver checks the memory.
        let handle = unsafe {
            match &texture {
                Some(texture) => scope.get(|out| cuTexObjectCreate {
                    pTexObject: out,
                    pResDesc: Ptr::new(&resource),
                    pTexDesc: Ptr::new(texture),
                    pResViewDesc: Ptr::NULL,
                }),
                None if resource.resType != CU_RESOURCE_TYPE_ARRAY => {
                    Err(Error::unsupported("an unsampled image in USM, or of a whole mipmap"))
                }
                None => {
                    scope.get(|out| cuSurfObjectCreate { pSurfObject: out, pResDesc: Ptr::new(&resource) })
                }
            }
        }?;
        Ok(handle as usize)
    }

    fn destroy_handle(&self, device: &dyn hal::Device, handle: usize, is_sampled: bool) -> Result<()> {
        let scope = self.scopes.of(device)?;
        // SAFETY: the handle is a number that the driver checks.
        scope.release(|| unsafe {
            match is_sampled {
                true => scope.driver().call(cuTexObjectDestroy { texObject: handle as u64 }),
                false => scope.driver().call(cuSurfObjectDestroy { surfObject: handle as u64 }),
            }
        })
    }
}
