//! Modules, libraries, their kernels, and kernel launches.

mod accesses;
mod blocks;
pub mod copies;
pub mod images;
mod launch;
mod limits;
mod pointers;
mod recent;
mod request;
mod signature;

pub use request::{Launch, Shape};

use super::memory::{self, Kind};
use super::{caller, contexts, driver, state};
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Leak, New, Obj, Pointer};
use offtrace_api::{FunctionId, Handle, Ptr, cuda, cuda::id};
use offtrace_api_cuda::query::Launchable;
use offtrace_core::sync::{BriefMutex, ReadMostly, Striped};
use parking_lot::Mutex;
use recent::RecentKernel;
use rustc_hash::{FxHashMap, FxHashSet};
use signature::Signature;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

static MODULE: Class =
    Class::new("module", "CUmodule", cuda::CUDA_ERROR_INVALID_HANDLE, "cuModuleUnload", Leak::Repeated);

/// Functions after which the program may have a new kernel's handle that the rules didn't see handed out.
const HAND_OUT_UNSEEN: &[FunctionId] = &[
    id::cuModuleEnumerateFunctions,
    id::cuLibraryEnumerateKernels,
    id::cuLibraryLoadData,
    id::cuLibraryLoadFromFile,
    id::cuGraphKernelNodeGetParams,
    id::cuGraphKernelNodeGetParams_v2,
    id::cuGraphNodeGetParams,
];

/// The global variables of a module whose addresses the program has asked for.
type Globals = Mutex<Vec<Obj>>;

/// A `CUfunction` or a `CUkernel`. Frameworks have tens of thousands of kernels, so these are not objects
/// of the model.
#[derive(Clone)]
struct Kernel {
    handle: Launchable,
    /// The kernel's module, if the model saw the module loaded. A library's kernel has none.
    module: Option<Obj>,
    /// Asked for only at the first launch, since asking makes the driver load the kernel.
    signature: Option<&'static Signature>,
}

impl Kernel {
    fn signature(&self, cx: &Cx) -> &'static Signature {
        self.signature.unwrap_or_else(|| state(cx).kernels.describe(cx, self.handle))
    }
}

/// The kernels that the driver has handed out, by handle.
#[derive(Default)]
pub struct Kernels {
    known: ReadMostly<FxHashMap<Handle, Kernel>>,
    /// How often a handle among the `known` may have changed its meaning.
    generation: AtomicU64,
    /// Every signature so far. They are never freed, so that threads share no count of references.
    signatures: Mutex<FxHashSet<&'static Signature>>,
    /// Whether a module was unloaded since the last module was loaded.
    has_dead: AtomicBool,
    /// A launch holds its stripe's lock throughout, so nobody ever waits for one of these.
    recent: Striped<BriefMutex<recent::Recent>>,
}

fn key(handle: Launchable) -> Handle {
    let (Launchable::Function(key) | Launchable::Kernel(key)) = handle;
    key
}

impl Kernels {
    /// The signature of the kernel that the call launches. Refuses the call if the kernel's module is unloaded.
    #[inline(always)]
    fn signature(
        &self,
        cx: &Cx,
        handle: Handle,
        recent: &mut Option<RecentKernel>,
    ) -> Checked<&'static Signature> {
        let generation = self.generation.load(Ordering::Acquire);
        let is_valid = |kernel: &&RecentKernel| {
            (kernel.handle, kernel.generation) == (handle, generation)
                && kernel.module.as_ref().is_none_or(|module| !module.is_dead())
        };
        match recent.as_ref().filter(is_valid) {
            Some(kernel) => Ok(kernel.signature),
            None => self.look_up(cx, handle, generation).map(|kernel| recent.insert(kernel).signature),
        }
    }

    #[inline(never)]
    fn look_up(&self, cx: &Cx, handle: Handle, generation: u64) -> Checked<RecentKernel> {
        let kernel = self.get(cx, handle);
        kernel.module.iter().try_for_each(|module| cx.check_alive(module))?;
        Ok(RecentKernel { handle, generation, signature: kernel.signature(cx), module: kernel.module })
    }

    /// Changes what is known of some handles, so that no [`RecentKernel`] holds any more.
    fn change(&self, change: impl FnOnce(&mut FxHashMap<Handle, Kernel>)) {
        let mut known = self.known.write();
        change(&mut known);
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// Asks the driver about the kernel `handle`, and keeps the answer.
    fn describe(&self, cx: &Cx, handle: Launchable) -> &'static Signature {
        let new = Signature::of(cx, driver(cx), handle);
        let mut all = self.signatures.lock();
        let signature = all.get(&new).copied().unwrap_or_else(|| Box::leak(Box::new(new)));
        all.insert(signature);
        drop(all);
        if let Some(kernel) = self.known.write().get_mut(&key(handle)).filter(|it| it.handle == handle) {
            kernel.signature = Some(signature);
        }
        signature
    }

    /// The kernel with this handle. A handle that came from a function that we don't follow is added here.
    fn get(&self, cx: &Cx, handle: Handle) -> Kernel {
        if let Some(kernel) = self.known.read().get(&handle) {
            return kernel.clone();
        }
        let is_function = driver(cx).kernel_name(Launchable::Function(handle)).is_ok();
        self.insert(if is_function { Launchable::Function(handle) } else { Launchable::Kernel(handle) }, None)
    }

    fn insert(&self, handle: Launchable, module: Option<Obj>) -> Kernel {
        let module_of = |module: &Option<Obj>| module.as_ref().map(Arc::as_ptr);
        let is_same = |old: &&Kernel| old.handle == handle && module_of(&old.module) == module_of(&module);
        if let Some(old) = self.known.read().get(&key(handle)).filter(is_same) {
            return old.clone();
        }
        let kernel = Kernel { handle, module, signature: None };
        self.change(|known| _ = known.insert(key(handle), kernel.clone()));
        kernel
    }

    /// Forgets the kernels of no known module, since the driver may now reuse their handles without our
    /// seeing it.
    pub fn forget_unowned(&self) {
        self.change(|known| known.retain(|_, kernel| kernel.module.is_some()));
        self.has_dead.store(true, Ordering::Relaxed);
    }

    fn forget_dead(&self) {
        if self.has_dead.swap(false, Ordering::Relaxed) {
            let is_dead = |kernel: &Kernel| kernel.module.as_ref().is_some_and(|module| module.is_dead());
            self.change(|known| known.retain(|_, kernel| !is_dead(kernel)));
        }
    }
}

pub fn register(table: &mut Table) {
    table.class(&MODULE);
    let loads = [id::cuModuleLoad, id::cuModuleLoadData, id::cuModuleLoadDataEx, id::cuModuleLoadFatBinary];
    loads.into_iter().for_each(|function| table.on_function(function, load_module));
    table.on(unload_module);
    table.on(|cx, _: cuda::cuLibraryUnload| {
        state(cx).kernels.forget_unowned();
        Ok(())
    });
    table.on(|cx, args: cuda::cuModuleGetFunction| {
        hand_out(cx, args.hfunc, Launchable::Function, cx.get(args.hmod, &MODULE)?)
    });
    table.on_functions(HAND_OUT_UNSEEN, |cx| {
        state(cx).kernels.forget_dead();
        Ok(())
    });
    table.on(|cx, args: cuda::cuLibraryGetKernel| hand_out(cx, args.pKernel, Launchable::Kernel, None));
    table.on(|cx, args: cuda::cuKernelGetFunction| hand_out(cx, args.pFunc, Launchable::Function, None));
    table.on(get_global);
    launch::register(table);
}

fn load_module(cx: &Cx) -> Checked {
    if cx.succeeds()
        && let Some(handle) = offtrace_core::query::host::handles(cx.call, 0).read()
    {
        state(cx).kernels.forget_dead();
        let module = New::object(&MODULE, handle).context(contexts::current(cx).as_ref());
        cx.create(module.leak(caller::leak(cx)).data(Globals::default()));
    }
    Ok(())
}

fn unload_module(cx: &Cx, args: cuda::cuModuleUnload) -> Checked {
    let kernels = &state(cx).kernels;
    match cx.release(args.hmod, &MODULE)? {
        Some(module) => {
            let globals = module.data::<Globals>().map(|globals| std::mem::take(&mut *globals.lock()));
            globals.iter().flatten().for_each(|global| cx.destroy(global));
            kernels.has_dead.store(true, Ordering::Relaxed);
        }
        None => kernels.forget_unowned(),
    }
    Ok(())
}

fn hand_out(cx: &Cx, result: Ptr<Handle>, kind: fn(Handle) -> Launchable, module: Option<Obj>) -> Checked {
    if cx.succeeds()
        && let Some(handle) = result.read()
    {
        state(cx).kernels.insert(kind(handle), module);
    }
    Ok(())
}

fn get_global(cx: &Cx, args: cuda::cuModuleGetGlobal_v2) -> Checked {
    let (Some(module), true) = (cx.get(args.hmod, &MODULE)?, cx.succeeds()) else { return Ok(()) };
    if let (Some(address), Some(size), Some(globals)) =
        (args.dptr.read(), args.bytes.read(), module.data::<Globals>())
        && !matches!(cx.pointer(address), Pointer::Live(..))
    {
        let global = cx.allocate(memory::new_allocation(cx, Kind::Global, address, size));
        global.linger();
        globals.lock().push(global);
    }
    Ok(())
}
