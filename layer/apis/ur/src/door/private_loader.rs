//! A second instance of the vendor's loader, started as if we weren't there. It is the only way to
//! the adapters that are built into a loader, and it has the adapter ABI itself.

use super::library::{Library, open_opencl_beside};
use offtrace_api::{Api, Args, Handle, ur};
use offtrace_core::{clock, message, output, settings};
use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::path::{Path, PathBuf};

/// Where `offtrace run` and `offtrace env` keep the `UR_ADAPTERS_FORCE_LOAD` that they replaced.
pub const USERS_FORCE_LOAD: &str = "OFFTRACE_INTERNAL_UR_FORCE_LOAD";
/// The loader's list of folders to look in first.
pub const SEARCH_PATH: &str = "UR_ADAPTERS_SEARCH_PATH";
const FILE_NAME: &str = "libur_loader.so.0";

/// Starts the `libur_loader.so.0` that lies beside `module`, the file with the program's loader.
pub fn open(module: &Path) -> Result<Library, String> {
    let path = module.with_file_name(FILE_NAME);
    let is_in_use = Library::open(&path, libc::RTLD_NOLOAD).is_ok();
    let copied = is_in_use.then(|| Copied::of(&path)).transpose()?;
    let library = copied.as_ref().map_or_else(|| Library::open(&path, 0), |copied| copied.open(&path))?;
    let init = library.symbol("urLoaderInit").ok_or_else(|| format!("{} is no loader", path.display()))?;
    // A copy doesn't know the folder that it came from, so that is searched last.
    let mut folders = std::env::var(SEARCH_PATH).map(|list| list + ",").unwrap_or_default();
    folders += &path.parent().unwrap_or(module).to_string_lossy();
    let search = format!("{SEARCH_PATH}={}", folders.trim_start_matches(','));
    let _users_search = Replaced::new(SEARCH_PATH, search.clone());
    let in_our_place = match std::env::var(USERS_FORCE_LOAD) {
        Ok(list) if !list.is_empty() => format!("UR_ADAPTERS_FORCE_LOAD={list}"),
        _ => search,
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
/// The copy must have a name while it starts, since it looks itself up; it is removed when this is dropped.
struct Copied(PathBuf);

impl Copied {
    fn of(path: &Path) -> Result<Copied, String> {
        // Our own folder is private, and known to allow libraries.
        let ours = std::env::var_os(settings::LIBRARY).map(PathBuf::from);
        let folder = ours.as_deref().and_then(Path::parent).map_or_else(std::env::temp_dir, Into::into);
        let name = folder.join(format!("libur_loader-{}-{}.so", std::process::id(), clock::monotonic_ns()));
        let describe = |error| format!("cannot copy {} to {}: {error}", path.display(), folder.display());
        let mut file = output::create_private_file(&name).map_err(describe)?;
        let copied = Copied(name);
        output::quietly(|| std::io::copy(&mut File::open(path)?, &mut file)).map_err(describe)?;
        Ok(copied)
    }

    fn open(&self, original: &Path) -> Result<Library, String> {
        open_opencl_beside(original);
        // Deep binding keeps the copy's calls of its own exports from going to the original.
        let mut library = Library::open(&self.0, libc::RTLD_DEEPBIND)?;
        library.path = original.into();
        Ok(library)
    }
}

impl Drop for Copied {
    fn drop(&mut self) {
        if let Err(error) = std::fs::remove_file(&self.0) {
            message::say(format!("cannot remove {}: {error}", self.0.display()));
        }
    }
}

/// Runs `work` as if no adapter were forced on the loader, unless the user has forced some. Intel's two adapters for
/// Level Zero decide among themselves which one serves the machine, but both stay if any adapter is forced.
pub fn as_if_unforced<T>(work: impl FnOnce() -> T) -> T {
    let is_users = std::env::var_os(USERS_FORCE_LOAD).is_some_and(|list| !list.is_empty());
    let _hidden =
        (!is_users).then(|| Replaced::new("UR_ADAPTERS_FORCE_LOAD", format!("{USERS_FORCE_LOAD}=")));
    work()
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
