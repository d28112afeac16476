//! A native context. It is current only during our calls, since the thread's current context belongs to
//! the program.

use crate::device::{self, Device};
use crate::driver::{Driver, both};
use offtrace_api::{Args, Handle, Ptr, Status, Zeroable, cuda};
use offtrace_hal::{self as hal, Error, Ownership, Result, defer, ur};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use std::sync::Arc;

/// A native context and its device. Every object made in the context holds its `Scope`.
pub struct Scope {
    pub handle: Handle,
    pub device: Device,
    /// `None` for the device's primary context, which we have retained.
    imported: Option<Ownership>,
    /// Events that are not in use: those that keep no time, and those that do.
    pub spare_events: Mutex<[Vec<Handle>; 2]>,
}

impl Scope {
    /// The primary context, which the CUDA runtime and its libraries use too.
    pub fn primary(device: Device) -> Result<Scope> {
        // SAFETY: the call takes only a device's number.
        let handle = unsafe {
            device.driver.get(|out| cuda::cuDevicePrimaryCtxRetain { pctx: out, dev: device.handle })
        }?;
        Ok(Scope { handle, device, imported: None, spare_events: Mutex::default() })
    }

    pub fn imported(handle: Handle, device: Device, ownership: Ownership) -> Scope {
        Scope { handle, device, imported: Some(ownership), spare_events: Mutex::default() }
    }

    #[inline]
    pub fn driver(&self) -> &'static Driver {
        self.device.driver
    }

    /// Runs `work` with the context current.
    #[inline]
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context lives as long as `self`.
        unsafe { within(self.driver(), self.handle, work) }
    }

    /// [`Driver::call`] with the context current.
    pub unsafe fn call<A: Args<Returns = Status>>(&self, args: A) -> Result<()> {
        // SAFETY: the caller's promise.
        self.enter(|| unsafe { self.driver().call(args) })
    }

    /// [`Driver::get`] with the context current.
    pub unsafe fn get<T: Zeroable, A: Args<Returns = Status>>(
        &self,
        args: impl FnOnce(Ptr<T>) -> A,
    ) -> Result<T> {
        // SAFETY: the caller's promise.
        self.enter(|| unsafe { self.driver().get(args) })
    }

    /// Runs `release` with the context current. If the context can't be made current, `release` still
    /// runs, since most release functions don't need a current context.
    pub fn release(&self, release: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut release = Some(release);
        let mut run = || release.take().map_or(Ok(()), |release| release());
        both(self.enter(&mut run), run())
    }

    /// Waits for the context's commands.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the call has no argument.
        unsafe { self.call(cuda::cuCtxSynchronize {}) }
    }

    /// Waits for the context's commands, then makes a call that frees something they may have used.
    pub unsafe fn free<A: Args<Returns = Status>>(&self, args: A) -> Result<()> {
        let driver = self.driver();
        // SAFETY: the caller's promise.
        self.release(|| unsafe { both(driver.call(cuda::cuCtxSynchronize {}), driver.call(args)) })
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let (driver, events) = (self.driver(), std::mem::take(self.spare_events.get_mut()).concat());
        // SAFETY: everything else that was made in the context has been dropped, and the reference is ours.
        unsafe {
            for event in events {
                defer(self.release(|| driver.call(cuda::cuEventDestroy_v2 { hEvent: event })));
            }
            defer(match self.imported {
                None => driver.call(cuda::cuDevicePrimaryCtxRelease_v2 { dev: self.device.handle }),
                Some(Ownership::Owned) => driver.call(cuda::cuCtxDestroy_v2 { ctx: self.handle }),
                Some(Ownership::Borrowed) => Ok(()),
            });
        }
    }
}

/// The native contexts of a context's devices. Each costs time and memory, and SYCL's default context has every
/// GPU, so a device gets its native context only when it is first used.
pub struct Scopes(Vec<(Device, OnceCell<Arc<Scope>>)>);

impl Scopes {
    pub fn primary(devices: Vec<Device>) -> Result<Scopes> {
        let scopes = Scopes(devices.into_iter().map(|device| (device, OnceCell::new())).collect());
        if !scopes.has_several() {
            scopes.any()?;
        }
        Ok(scopes)
    }

    pub fn only(scope: Scope) -> Scopes {
        Scopes(vec![(scope.device.clone(), Arc::new(scope).into())])
    }

    pub fn has_several(&self) -> bool {
        self.0.len() > 1
    }

    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.0.iter().map(|(device, _)| device)
    }

    pub fn started(&self) -> impl Iterator<Item = &Arc<Scope>> {
        self.0.iter().filter_map(|(_, scope)| scope.get())
    }

    /// The scope of the device with this native handle.
    pub fn numbered(&self, handle: cuda::CUdevice) -> Result<&Arc<Scope>> {
        let (device, scope) = self.0.iter().find(|(device, _)| device.handle == handle).ok_or_else(|| {
            Error::new(ur::UR_RESULT_ERROR_INVALID_DEVICE, format!("the context lacks device {handle}"))
        })?;
        scope.get_or_try_init(|| Scope::primary(device.clone()).map(Arc::new))
    }

    pub fn of(&self, device: &dyn hal::Device) -> Result<&Arc<Scope>> {
        self.numbered(device::of(device)?.handle)
    }

    /// The first device's scope.
    pub fn first(&self) -> Result<&Arc<Scope>> {
        self.numbered(self.devices().next().map_or(-1, |device| device.handle))
    }

    /// A scope for what belongs to no device.
    pub fn any(&self) -> Result<&Arc<Scope>> {
        self.started().next().map_or_else(|| self.first(), Ok)
    }

    /// Waits for the commands of every device other than that of `scope`. A failure is deferred.
    pub fn finish_others(&self, scope: &Scope) {
        self.started().filter(|other| other.handle != scope.handle).for_each(|other| defer(other.finish()));
    }
}

/// Runs `work` with a live `context` current.
#[inline]
pub unsafe fn within<T>(driver: &Driver, context: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the caller's promise; only what was pushed is popped.
    unsafe {
        if driver.get(|out| cuda::cuCtxGetCurrent { pctx: out })? == context {
            return work();
        }
        driver.call(cuda::cuCtxPushCurrent_v2 { ctx: context })?;
        let result = work();
        // A failed pop is deferred, so that an object that `work` made still reaches the caller, who
        // releases it.
        defer(driver.get(|out| cuda::cuCtxPopCurrent_v2 { pctx: out }).map(drop));
        result
    }
}
