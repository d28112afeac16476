//! The program's libraries, and a driver's companions. They are never closed, and a failure leaves `dlerror` clear.

use libloading::os::unix;
use object::{Object, ObjectSection};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An open library.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

// SAFETY: a handle is never closed, and any thread may use it.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// The executable, and every library that shares its symbols with all others.
    pub const GLOBAL: Library = Library(libc::RTLD_DEFAULT);

    /// Loads the library at `path`, or of that name on the library path.
    pub fn open(path: &Path) -> Result<Library, libloading::Error> {
        Library::with_flags(path.as_os_str(), 0)
    }

    /// The library with this name or path, if the process has loaded it.
    pub fn loaded(name: impl AsRef<OsStr>) -> Option<Library> {
        Library::with_flags(name.as_ref(), libc::RTLD_NOLOAD).ok()
    }

    fn with_flags(name: &OsStr, flags: c_int) -> Result<Library, libloading::Error> {
        // SAFETY: these are a vendor's libraries or the program's own, whose constructors are theirs to run.
        unsafe { unix::Library::open(Some(name), libc::RTLD_LAZY | flags) }
            .map(|library| Library(library.into_raw()))
    }

    /// The address of a symbol of the library, or of one that it depends on.
    pub fn address(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is never closed.
        let address = unsafe {
            let address = libc::dlsym(self.0, name.as_ptr());
            libc::dlerror();
            address
        };
        (!address.is_null()).then(|| address.expose_provenance())
    }

    /// The function called `name`.
    ///
    /// # Safety
    /// `F` must be its type.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// The file that holds `address`.
pub fn path_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `dladdr` follows nothing, and fills `info` where it succeeds.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found =
            libc::dladdr(std::ptr::without_provenance(address), &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// [`path_of`], with links followed. The file's own name often has the library's release.
pub fn canonical_path_of(address: usize) -> Option<PathBuf> {
    path_of(address)?.canonicalize().ok()
}

/// The paths of the libraries that the process has loaded, in the order in which it did.
pub fn loaded_paths() -> Vec<PathBuf> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: `paths` is the vector below, and the linker gives a C string.
        unsafe {
            let name = CStr::from_ptr((*info).dlpi_name).to_bytes();
            (*paths.cast::<Vec<PathBuf>>())
                .extend((!name.is_empty()).then(|| OsStr::from_bytes(name).into()));
        }
        0
    }
    let mut paths = Vec::new();
    // SAFETY: the callback matches the data given with it.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}

/// The names of the sections of an executable or a library; none if the file can't be read.
pub fn section_names(path: &Path) -> Vec<String> {
    let read = || {
        // SAFETY: a file of code is replaced, not changed in place.
        let bytes = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        Some(file.sections().filter_map(|section| section.name().ok().map(String::from)).collect())
    };
    read().unwrap_or_default()
}
