//! A shared library that has the adapter ABI, and the reading of its tables into a [`Driver`].

use super::release::{FIRST_GETTER, Release};
use libloading::os::unix;
use offtrace_api::{Api, Status, ur};
use offtrace_core::{Driver, message};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

type Getter = unsafe extern "C" fn(u32, *mut usize) -> Status;

/// Far more than any table has, so that a newer library's cannot overrun our copy.
const TABLE_ROOM: usize = 512;

/// A loaded library. It is never unloaded.
pub struct Library {
    pub path: PathBuf,
    library: ManuallyDrop<unix::Library>,
}

impl Library {
    /// Loads the library at `path`, with `dlopen` flags beyond the usual ones.
    pub fn open(path: &Path, flags: libc::c_int) -> Result<Library, String> {
        // SAFETY: the library is one that the program or its user chose to run.
        let library = unsafe { unix::Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_LOCAL | flags) };
        let library = ManuallyDrop::new(library.map_err(|error| error.to_string())?);
        Ok(Library { path: path.into(), library })
    }

    pub fn symbol(&self, name: &str) -> Option<usize> {
        // SAFETY: only the address is taken.
        unsafe { self.library.get::<usize>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }

    pub fn getter(&self, name: &str) -> Option<Getter> {
        // SAFETY: the adapter ABI gives every getter this signature.
        self.symbol(name).map(|address| unsafe { std::mem::transmute::<usize, Getter>(address) })
    }

    /// The table that `getter` fills, up to its last function. `None` if there is no such getter.
    pub fn read_table(&self, getter: &str) -> Result<Option<Vec<usize>>, String> {
        let Some(get) = self.getter(getter) else { return Ok(None) };
        let mut table = vec![0; TABLE_ROOM];
        // SAFETY: the table has room for any release's.
        let status = unsafe { get(ur::UR_API_VERSION_CURRENT, table.as_mut_ptr()) };
        if !status.is_success() {
            return Err(format!("{}: {getter} returned {}", self.path.display(), status.name(Api::Ur)));
        }
        table.truncate(table.iter().rposition(|&address| address != 0).map_or(0, |last| last + 1));
        Ok(Some(table))
    }

    /// The library's functions, unless its tables contradict the layout of `release`.
    pub fn driver(&self, release: Release) -> Result<&'static Driver, String> {
        let path = self.path.display();
        if self.getter(FIRST_GETTER).is_none() {
            return Err(format!("{path} is not a UR adapter of {}: it lacks {FIRST_GETTER}", release.name()));
        }
        let driver = Box::new(Driver::new());
        // The newest release has every table, and one that `release` lacks has room for nothing.
        for getter in Release::V2026.getters() {
            let functions = release.table(getter);
            let table = self.read_table(getter)?.unwrap_or_default();
            if table.len() > functions.len() {
                return Err(format!(
                    "{path} lacks the UR table layout of {}: {getter} fills {} entries, not {}",
                    release.name(),
                    table.len(),
                    functions.len()
                ));
            }
            for (function, address) in functions.into_iter().zip(table) {
                let Some(function) = function else { continue };
                // SAFETY: the library put this function at this place, and stays loaded.
                unsafe { driver.set(function, address) };
            }
        }
        Ok(Box::leak(driver))
    }
}

/// Loads the OpenCL loader that the vendor's adapter would use: that of the library path, or else the one beside
/// `loader`. Whoever then asks for it by name gets that one, and not the system's, which may know other drivers.
pub fn open_opencl_beside(loader: &Path) {
    const OPENCL: &str = "libOpenCL.so.1";
    /// Intel's build of it needs these, in this order, and has no path to them.
    const NEEDED: [&str; 4] = ["libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so"];
    let listed = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let is_listed = std::env::split_paths(&listed).any(|folder| folder.join(OPENCL).exists());
    if is_listed || !loader.with_file_name(OPENCL).exists() {
        return;
    }
    let absent = NEEDED
        .into_iter()
        .chain([OPENCL])
        .filter(|name| Library::open(Path::new(name), libc::RTLD_NOLOAD).is_err());
    for path in absent.map(|name| loader.with_file_name(name)).filter(|path| path.exists()) {
        Library::open(&path, 0).err().into_iter().for_each(message::say);
    }
}
