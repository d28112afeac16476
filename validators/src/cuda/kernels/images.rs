//! Keeps what the program has loaded, as far as it may have PTX.

use crate::cuda::{driver, state};
use crate::layer::Table;
use crate::model::{Checked, Cx, Group, content_key};
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_api_cuda::programs;
use offtrace_api_cuda::query::Launchable;
use offtrace_core::query::host;
use offtrace_kernels::ptx::{image, signalling_kernels};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::ffi::c_char;
use std::sync::Arc;

/// How many results of the linker are remembered. A program loads a result at once.
const MAX_LINKED: usize = 16;

#[derive(Clone)]
enum Image {
    /// The program has promised to keep the image at this address. A framework registers gigabytes in this way, so
    /// they are read only when a kernel is launched.
    At(u64),
    Copied(Arc<[u8]>),
}

/// What an image has for one architecture.
struct Unpacked {
    owner: Handle,
    architecture: u32,
    texts: Arc<[String]>,
}

/// A kernel's owner is its library, or its module if it has no library.
#[derive(Default)]
pub struct Images {
    by_owner: FxHashMap<Handle, Image>,
    /// The library of each module or function that came from one.
    libraries: FxHashMap<Handle, Handle>,
    /// The PTX inputs of each link in progress.
    links: FxHashMap<Handle, Vec<Arc<[u8]>>>,
    /// The PTX of the latest links that had just one text, by the content of their cubins.
    linked: VecDeque<(u128, Arc<[u8]>)>,
    /// The image that was last asked for, since the next kernel is likely to come from it too.
    unpacked: Option<Unpacked>,
    /// For each owner that was asked about, the kernels that may talk to the host.
    signalling: FxHashMap<Handle, FxHashSet<String>>,
}

fn images(cx: &Cx) -> &'static Mutex<Images> {
    &state(cx).images
}

pub fn register(table: &mut Table) {
    if !table.checks(Group::Kernels) && !table.checks(Group::Memory) {
        return;
    }
    table.on(|cx, args: cuda::cuModuleUnload| unload(cx, args.hmod));
    table.on(|cx, args: cuda::cuLibraryUnload| unload(cx, args.library));
    table.on(|cx, args: cuda::cuModuleLoadData| load(cx, args.module, args.image.address(), false));
    table.on(|cx, args: cuda::cuModuleLoadDataEx| load(cx, args.module, args.image.address(), false));
    table.on(|cx, args: cuda::cuModuleLoadFatBinary| load(cx, args.module, args.fatCubin.address(), false));
    table.on(|cx, args: cuda::cuLibraryLoadData| {
        load(cx, args.library, args.code.address(), programs::is_preserved(&args))
    });
    table.on(|cx, args: cuda::cuModuleLoad| load_file(cx, args.module, args.fname));
    table.on(|cx, args: cuda::cuLibraryLoadFromFile| load_file(cx, args.library, args.fileName));
    table.on(|cx, args: cuda::cuLibraryGetModule| derive(cx, args.pMod, || Some(args.library)));
    table.on(|cx, args: cuda::cuKernelGetFunction| {
        derive(cx, args.pFunc, || driver(cx).library_of(args.kernel).ok())
    });
    table.on(add_to_link);
    table.on(complete_link);
    table.on(|cx, args: cuda::cuLinkDestroy| {
        images(cx).lock().links.remove(&args.state);
        Ok(())
    });
}

/// The image at `address`, which the driver has accepted.
fn read(address: u64) -> Option<Vec<u8>> {
    host::copy_of(programs::image_at(address)?).ok()
}

fn load(cx: &Cx, result: Ptr<Handle>, address: usize, is_kept: bool) -> Checked {
    let address = address as u64;
    keep(cx, result, || if is_kept { Some(Image::At(address)) } else { copied(cx, read(address)?) })
}

fn load_file(cx: &Cx, result: Ptr<Handle>, path: Ptr<c_char>) -> Checked {
    keep(cx, result, || copied(cx, std::fs::read(&*path.text()?).ok()?))
}

fn copied(cx: &Cx, bytes: Vec<u8>) -> Option<Image> {
    if image::may_have_ptx(&bytes) {
        return Some(Image::Copied(bytes.into()));
    }
    let key = content_key(&[&bytes]);
    images(cx).lock().linked.iter().find(|(own, _)| *own == key).map(|(_, text)| Image::Copied(text.clone()))
}

fn keep(cx: &Cx, result: Ptr<Handle>, image: impl FnOnce() -> Option<Image>) -> Checked {
    if let (true, Some(owner)) = (cx.succeeds(), result.read()) {
        let image = image();
        let mut images = images(cx).lock();
        // A context's end frees its modules' handles without a call for each.
        images.forget_image(owner);
        images.libraries.remove(&owner);
        images.by_owner.extend(image.map(|image| (owner, image)));
    }
    Ok(())
}

/// Forgets `owner` before the call is forwarded, since after that another thread may get the same handles.
fn unload(cx: &Cx, owner: Handle) -> Checked {
    let mut images = images(cx).lock();
    images.forget_image(owner);
    images.libraries.retain(|_, library| *library != owner);
    Ok(())
}

fn derive(cx: &Cx, result: Ptr<Handle>, library: impl FnOnce() -> Option<Handle>) -> Checked {
    if cx.succeeds()
        && let Some((handle, library)) = result.read().zip(library())
    {
        images(cx).lock().libraries.insert(handle, library);
    }
    Ok(())
}

fn add_to_link(cx: &Cx, args: cuda::cuLinkAddData_v2) -> Checked {
    let start = args.data.address() as u64;
    if cx.succeeds()
        && args.type_ == cuda::CU_JIT_INPUT_PTX
        && let Ok(text) = host::copy_of(start..start + args.size as u64)
    {
        images(cx).lock().links.entry(args.state).or_default().push(text.into());
    }
    Ok(())
}

/// Of several texts, the linker may rename variables or choose among functions.
fn complete_link(cx: &Cx, args: cuda::cuLinkComplete) -> Checked {
    let texts = images(cx).lock().links.remove(&args.state).unwrap_or_default();
    if let (true, [text]) = (cx.succeeds(), &texts[..])
        && let Some(cubin) = args.cubinOut.read().and_then(|cubin| read(cubin.address() as u64))
    {
        let linked = &mut images(cx).lock().linked;
        linked.truncate(MAX_LINKED - 1);
        linked.push_front((content_key(&[&cubin]), text.clone()));
    }
    Ok(())
}

impl Images {
    fn forget_image(&mut self, owner: Handle) {
        self.by_owner.remove(&owner);
        self.signalling.remove(&owner);
        self.unpacked.take_if(|unpacked| unpacked.owner == owner);
    }
}

/// The library or module that `kernel` was loaded with.
pub fn owner_of(cx: &Cx, kernel: Launchable) -> Option<Handle> {
    match kernel {
        Launchable::Kernel(kernel) => driver(cx).library_of(kernel).ok(),
        Launchable::Function(function) => {
            let module = driver(cx).module_of(function).ok()?;
            let images = images(cx).lock();
            let own = images.by_owner.contains_key(&module).then_some(&module);
            Some(
                *own.or(images.libraries.get(&module)).or(images.libraries.get(&function)).unwrap_or(&module),
            )
        }
    }
}

/// The texts that a kernel of `owner` may have been built from, if that was for `architecture`.
pub fn texts(cx: &Cx, owner: Handle, architecture: u32) -> Arc<[String]> {
    let known = images(cx).lock();
    if let Some(last) =
        known.unpacked.as_ref().filter(|last| (last.owner, last.architecture) == (owner, architecture))
    {
        return last.texts.clone();
    }
    drop(known);
    let texts = Arc::<[String]>::from(unpack(cx, owner, |bytes| image::ptx(bytes, architecture)));
    images(cx).lock().unpacked = Some(Unpacked { owner, architecture, texts: texts.clone() });
    texts
}

/// Whether the PTX of `kernel`, which is named `symbol`, shows that it may talk to the host while it runs. PTX for any
/// architecture will do.
pub fn may_signal(cx: &Cx, kernel: Launchable, symbol: &str) -> bool {
    let Some(owner) = owner_of(cx, kernel) else { return false };
    if let Some(kernels) = images(cx).lock().signalling.get(&owner) {
        return kernels.contains(symbol);
    }
    let texts = unpack(cx, owner, image::newest_ptx);
    let kernels = texts.iter().flat_map(|text| signalling_kernels(text)).collect();
    images(cx).lock().signalling.entry(owner).or_insert(kernels).contains(symbol)
}

/// The texts that `choose` finds in the image of `owner`.
fn unpack(cx: &Cx, owner: Handle, choose: impl FnOnce(&[u8]) -> Vec<String>) -> Vec<String> {
    let image = images(cx).lock().by_owner.get(&owner).cloned();
    match image {
        Some(Image::At(address)) => read(address).map(|bytes| choose(&bytes)).unwrap_or_default(),
        Some(Image::Copied(bytes)) => choose(&bytes),
        None => Vec::new(),
    }
}
