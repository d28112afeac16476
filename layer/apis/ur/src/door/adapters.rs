//! Turns `OFFTRACE_ADAPTERS` into the door's driver.

use super::library::{Library, open_opencl_beside};
use super::release::Release;
use super::{DRIVER, private_loader, route, targets, vendor};
use offtrace_api::{Args, Handle, Ptr, Status, guard, ur};
use offtrace_core::{Driver, Settings, lifecycle, message};
use offtrace_runtime::{Backend, backends};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const VENDOR: &str = "vendor";

/// The `ur_dditable_t` that our own handles start with, for a loader that dispatches by it.
static OUR_TABLE: OnceLock<Vec<usize>> = OnceLock::new();

/// The names of our own adapters, in the order in which a UR program sees their platforms.
fn own_names() -> impl Iterator<Item = &'static str> {
    backends::defaults().map(Backend::name).collect::<Vec<_>>().into_iter().rev()
}

fn nameable() -> impl Iterator<Item = &'static str> {
    own_names().chain(backends::experimental().map(Backend::name))
}

/// Whether `mark`, a handle's first word, is that of our own adapters.
pub fn is_ours(mark: usize) -> bool {
    OUR_TABLE.get().is_some_and(|table| table.as_ptr().addr() == mark)
}

/// Loads the adapters, once, and returns the release that they speak. `release` and `loader` are the
/// program's loader's layout and file; `None` where we are the loader.
pub fn open(release: Option<Release>, loader: Option<&Path>) -> Release {
    static OPENED: OnceLock<Release> = OnceLock::new();
    let opened = *OPENED.get_or_init(|| {
        let mut chosen = Chosen { release, drivers: Vec::new(), paths: Vec::new() };
        chosen.add_all(loader);
        let driver = match chosen.drivers[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(route::over(chosen.drivers)),
        };
        offer_none();
        for function in Release::ALL.into_iter().flat_map(Release::places).flatten() {
            if let Some(address) = driver.and_then(|driver| driver.address(function)) {
                // SAFETY: the address comes from another driver's row for this function.
                unsafe { DRIVER.set(function, address) };
            }
        }
        list_as_if_unforced();
        let release = chosen.release.unwrap_or(Release::V2026);
        let table = release.places().map(|function| function.and_then(super::address).unwrap_or(0));
        offtrace_runtime::ur::set_dispatch_table(OUR_TABLE.get_or_init(|| table.collect()).as_ptr().addr());
        release
    });
    if let Some(other) = release.filter(|&other| other != opened) {
        let (first, second) = (opened.name(), other.name());
        message::say(format!(
            "the process has UR loaders of {first} and {second}; both get the adapters of the first"
        ));
    }
    opened
}

/// Has the adapters start, which they do when they are first listed, in the environment that they would have had.
fn list_as_if_unforced() {
    static LIST: OnceLock<usize> = OnceLock::new();
    unsafe extern "C" fn list(room: u32, adapters: Ptr<Handle>, count: Ptr<u32>) -> Status {
        let args = ur::urAdapterGet { NumEntries: room, phAdapters: adapters, pNumAdapters: count };
        // SAFETY: these are the caller's own arguments, for the function that this one has replaced.
        let call = || unsafe { args.call_at(*LIST.wait()) };
        guard("urAdapterGet", ur::UR_RESULT_ERROR_UNKNOWN, || private_loader::as_if_unforced(call))
    }
    if DRIVER.address(ur::id::urAdapterGet).is_some_and(|address| LIST.set(address).is_ok()) {
        // SAFETY: that is the function's signature.
        unsafe { DRIVER.set(ur::id::urAdapterGet, list as *const () as usize) };
    }
}

/// Makes the door list no adapter.
pub fn offer_none() {
    unsafe extern "C" fn list_none(_: u32, _: Ptr<Handle>, count: Ptr<u32>) -> Status {
        // SAFETY: the caller gives null or a place for the count.
        unsafe { count.trusted() }.write(0);
        Status::SUCCESS
    }
    // SAFETY: that is the function's signature.
    unsafe { DRIVER.set(ur::id::urAdapterGet, list_none as *const () as usize) };
}

struct Chosen {
    release: Option<Release>,
    drivers: Vec<&'static Driver>,
    /// The files of the libraries among them.
    paths: Vec<PathBuf>,
}

impl Chosen {
    fn add_all(&mut self, loader: Option<&Path>) {
        let (mut wants_vendor, mut ours, mut paths) = (false, Vec::new(), Vec::new());
        for item in &Settings::of_process().adapters.0 {
            match nameable().find(|name| name.eq_ignore_ascii_case(item)) {
                Some(name) => ours.push(name),
                None if item.eq_ignore_ascii_case(VENDOR) => wants_vendor = true,
                None if item.contains('/') || item.contains(".so") => paths.push(Path::new(item)),
                None => {
                    let hint = message::suggestion(item, nameable().chain([VENDOR]));
                    message::say(format!("OFFTRACE_ADAPTERS: unknown adapter `{item}`{hint}"));
                }
            }
        }
        let is_default = !wants_vendor && ours.is_empty() && paths.is_empty();
        if wants_vendor || is_default {
            for library in vendor::libraries(self.release, loader) {
                self.add_library(library);
            }
        }
        if self.drivers.is_empty() && wants_vendor {
            message::say("OFFTRACE_ADAPTERS: the program has no vendor's UR adapter");
        }
        if is_default && lifecycle::process().is_some() {
            ours.extend(targets::adapter_for_nvidia(&self.paths));
        }
        // With the layers off, a program that brings a loader must see what it sees without us.
        if self.drivers.is_empty()
            && ours.is_empty()
            && is_default
            && (loader.is_none() || lifecycle::process().is_some())
        {
            ours.extend(own_names());
        }
        for path in paths {
            let adapter = |library: Library| match library.symbol("urLoaderInit") {
                Some(_) => {
                    Err(format!("{}: it is a loader; name `{VENDOR}` for its adapters", path.display()))
                }
                None => Ok(library),
            };
            self.add_library(Library::open(path, 0).and_then(adapter));
        }
        // For interop, SYCL 2025.3 looks OpenCL's functions up in the vendor's adapter, which it expects to
        // be loaded. Nothing of that adapter runs.
        if ours.contains(&"opencl") && self.release == Some(Release::V2025) {
            vendor::find("opencl", loader);
        }
        if let Some(loader) = loader.filter(|_| ours.contains(&"opencl")) {
            open_opencl_beside(loader);
        }
        if !ours.is_empty() {
            self.add_ours(&ours);
        }
    }

    fn add_library(&mut self, library: Result<Library, String>) {
        let added = library.and_then(|library| {
            // Where we are the loader, the first library decides the release.
            let release =
                self.release.or_else(|| Release::ALL.into_iter().find(|&one| library.driver(one).is_ok()));
            let release = release.unwrap_or(Release::V2026);
            self.drivers.push(library.driver(release)?);
            self.release = Some(release);
            record(&library.path.to_string_lossy(), release.name());
            self.paths.push(library.path);
            Ok(())
        });
        if let Err(why) = added {
            message::say(format!("cannot use a UR adapter library: {why}"));
        }
    }

    fn add_ours(&mut self, names: &[&str]) {
        let backends: Vec<Backend> = names.iter().filter_map(|name| backends::named(name)).collect();
        self.drivers.push(offtrace_runtime::ur::driver(&backends));
        record(&format!("offtrace ({})", names.join(", ")), env!("CARGO_PKG_VERSION"));
    }
}

fn record(name: &str, version: &str) {
    if let Some(process) = lifecycle::process() {
        process.output.record("UR adapter", name, version);
    }
}
