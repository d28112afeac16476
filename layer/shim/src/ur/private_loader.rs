//! A second instance of the vendor's loader, started as if we weren't there. It is the only way to
//! the adapters that are built into a loader, and it has the adapter ABI itself.

use super::library::Library;
use super::vendor::{SEARCH_PATH, USERS_FORCE_LOAD};
use offtrace_api::{Api, Args, Handle, ur};
use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::Path;

const FILE_NAME: &str = "libur_loader.so.0";

/// Starts the `libur_loader.so.0` that lies beside `module`, the file with the program's loader.
pub fn open(module: &Path) -> Result<Library, String> {
    let path = module.with_file_name(FILE_NAME);
    let library = match Library::open(&path, libc::RTLD_NOLOAD) {
        Ok(_) => open_copy(&path)?,
        Err(_) => Library::open(&path, 0)?,
    };
    let init = library.symbol("urLoaderInit").ok_or_else(|| format!("{} is no loader", path.display()))?;
    let in_our_place = match std::env::var(USERS_FORCE_LOAD) {
        Ok(list) if !list.is_empty() => format!("UR_ADAPTERS_FORCE_LOAD={list}"),
        // A copy doesn't know the folder that it came from.
        _ => format!("{SEARCH_PATH}={}", path.parent().unwrap_or(module).display()),
    };
    let _adapters = Replaced::new("UR_ADAPTERS_FORCE_LOAD", in_our_place);
    // The program's own loader runs the vendor's layers.
    let _layers = Replaced::new("UR_ENABLE_LAYERS", "OFFTRACE_INTERNAL_UR_LAYERS=".into());
    // SAFETY: the address is that function's, and it takes a null configuration.
    let status = unsafe { ur::urLoaderInit { device_flags: 0, hLoaderConfig: Handle::NULL }.call_at(init) };
    if !status.is_success() {
        return Err(format!("{}: urLoaderInit returned {}", path.display(), status.name(Api::Ur)));
    }
    Ok(library)
}

/// The dynamic linker loads a file once, so a loader that the program is using has to be copied.
fn open_copy(path: &Path) -> Result<Library, String> {
    let describe = |error: std::io::Error| format!("cannot copy {}: {error}", path.display());
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"libur_loader".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(describe(std::io::Error::last_os_error()));
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut copy = unsafe { File::from_raw_fd(descriptor) };
    offtrace_core::output::quietly(|| std::io::copy(&mut File::open(path)?, &mut copy)).map_err(describe)?;
    // The original would open the OpenCL loader beside it, where the library path has none.
    if Library::open("libOpenCL.so.1".as_ref(), 0).is_err() {
        Library::open(&path.with_file_name("libOpenCL.so.1"), 0).ok();
    }
    // The descriptor stays open: the linker would take a later file of this name for the same library.
    // Deep binding keeps the copy's calls of its own exports from going to the original.
    let mut library =
        Library::open(format!("/proc/self/fd/{}", copy.into_raw_fd()).as_ref(), libc::RTLD_DEEPBIND)?;
    library.path = path.into();
    Ok(library)
}

/// One entry of the environment, exchanged for another until this is dropped. Unlike `unsetenv` and
/// `setenv` it moves and frees nothing, so other threads may read the environment meanwhile.
struct Replaced {
    original: *mut c_char,
    replacement: *mut c_char,
}

impl Replaced {
    fn new(variable: &str, replacement: String) -> Option<Replaced> {
        let prefix = format!("{variable}=");
        // SAFETY: an entry of the environment is a C string.
        let slot =
            find_entry(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes().starts_with(prefix.as_bytes()))?;
        let replacement = CString::new(replacement).ok()?.into_raw();
        // SAFETY: the slot is in the environment, and the replacement is never freed.
        Some(Replaced { original: unsafe { slot.replace(replacement) }, replacement })
    }
}

impl Drop for Replaced {
    fn drop(&mut self) {
        // Searched for anew, since a driver's start-up may have moved the environment.
        if let Some(slot) = find_entry(|entry| entry == self.replacement) {
            // SAFETY: the slot is in the environment.
            unsafe { slot.write(self.original) };
        }
    }
}

fn find_entry(matches: impl Fn(*mut c_char) -> bool) -> Option<*mut *mut c_char> {
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    // SAFETY: `environ` is null or an array of C strings that ends in a null.
    unsafe {
        let first = Some(environ).filter(|first| !first.is_null())?;
        (0..)
            .map(|index| first.add(index))
            .take_while(|slot| !slot.read().is_null())
            .find(|slot| matches(slot.read()))
    }
}
