//! The driver's compiler and linker. A failure carries their log.

use crate::driver::{self, Driver, both};
use offtrace_api::cuda::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{Error, NativeError, Result, Status, ur};

const LOG_BYTES: usize = 64 << 10;
const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
/// The spellings of the one option that the driver's compiler shares with NVRTC.
const REGISTER_LIMITS: [&str; 2] = ["--maxrregcount=", "-maxrregcount="];

/// PTX, a cubin or a fat binary, as the driver wants it: aligned, and with a NUL after it.
pub struct Image {
    words: Vec<u64>,
    length: usize,
}

impl Image {
    pub fn new(bytes: &[u8]) -> Image {
        let mut words = vec![0; bytes.len() / 8 + 1];
        // SAFETY: the words have more bytes than are copied.
        unsafe { words.as_mut_ptr().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        Image { words, length: bytes.len() }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the words hold at least `length` bytes.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.length) }
    }

    /// The image's kind, and its size as the linker counts it.
    fn kind(&self) -> (CUjitInputType, usize) {
        match self.bytes().first_chunk() {
            Some(b"\x7fELF") => (CU_JIT_INPUT_CUBIN, self.length),
            Some(&FATBIN_MAGIC) => (CU_JIT_INPUT_FATBINARY, self.length),
            _ => (CU_JIT_INPUT_PTX, self.length + 1),
        }
    }

    /// Whether the image is as long as its header says. The driver takes no length, and would read past a
    /// truncated image.
    pub fn is_whole(&self) -> bool {
        let field = |at: usize, size: usize| {
            Some(
                self.bytes().get(at..at + size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
            )
        };
        let table_end =
            |offset, entry| field(offset, 8)?.checked_add(field(entry, 2)? * field(entry + 2, 2)?);
        let end = || match self.kind().0 {
            // The tables of segments and of sections.
            CU_JIT_INPUT_CUBIN => Some(table_end(32, 54)?.max(table_end(40, 58)?)),
            CU_JIT_INPUT_FATBINARY => field(8, 8)?.checked_add(field(6, 2)?),
            _ => Some(0),
        };
        end().is_some_and(|end| end <= self.length as u64)
    }
}

/// The options of one compilation, with the buffer for its log.
struct Options {
    names: Vec<CUjit_option>,
    values: Vec<usize>,
    log: Vec<u8>,
}

impl Options {
    fn new(options: &str) -> Result<Options> {
        let mut log = vec![0; LOG_BYTES];
        let mut names = vec![CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = vec![log.as_mut_ptr().expose_provenance(), LOG_BYTES];
        let mut limits = options
            .split_whitespace()
            .filter_map(|option| REGISTER_LIMITS.iter().find_map(|name| option.strip_prefix(name)));
        if let Some(limit) = limits.next_back() {
            let wrong = |error| {
                Error::explained(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("maxrregcount={limit}: {error}"))
            };
            names.push(CU_JIT_MAX_REGISTERS);
            values.push(limit.parse().map_err(wrong)?);
        }
        Ok(Options { names, values, log })
    }

    /// The lists as the driver takes them, valid for as long as `self`.
    fn lists(&mut self) -> (u32, Ptr<CUjit_option>, Ptr<Ptr<std::ffi::c_void>>) {
        // SAFETY: both lists have this length.
        unsafe {
            (
                self.names.len() as u32,
                Ptr::new(self.names.as_mut_ptr()),
                Ptr::new(self.values.as_mut_ptr()).cast(),
            )
        }
    }

    /// `error` as a failure to build, with the compiler's log, if there is a log.
    fn explain(&self, error: Error, status: Status) -> Error {
        let log = driver::text(&self.log);
        match error.native() {
            Some(native) if !log.is_empty() => {
                let message = if native.message.contains(&log) {
                    native.message.clone()
                } else {
                    format!("{}\n{log}", native.message)
                };
                Error::from_native(status, NativeError { message, ..native.clone() })
            }
            _ => error,
        }
    }
}

/// Loads `image` into the current context.
pub fn load(driver: &Driver, image: &Image, options: &str) -> Result<Handle> {
    let mut options = Options::new(options)?;
    let (count, names, values) = options.lists();
    // SAFETY: the image is whole, and both the image and the options outlive the call.
    let module = unsafe {
        let image = Ptr::new(image.words.as_ptr()).cast();
        driver.get(|out| cuModuleLoadDataEx {
            module: out,
            image,
            numOptions: count,
            options: names,
            optionValues: values,
        })
    };
    module.map_err(|error| options.explain(error, ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE))
}

/// Links `parts` into a cubin for the current context.
pub fn link(driver: &Driver, parts: &[&Image], options: &str) -> Result<Image> {
    let mut options = Options::new(options)?;
    let (count, names, values) = options.lists();
    // SAFETY: the options outlive the link, and the cubin is copied before the link is destroyed.
    unsafe {
        let state = driver.get(|out| cuLinkCreate_v2 {
            numOptions: count,
            options: names,
            optionValues: values,
            stateOut: out,
        })?;
        let added = parts.iter().try_for_each(|part| {
            let ((type_, size), data) = (part.kind(), Ptr::new(part.words.as_ptr()).cast());
            driver.call(cuLinkAddData_v2 {
                state,
                type_,
                data,
                size,
                name: Ptr::new(c"part".as_ptr()),
                numOptions: 0,
                options: Ptr::NULL,
                optionValues: Ptr::NULL,
            })
        });
        let mut size = 0;
        let cubin = added.and_then(|()| {
            driver.get(|out| cuLinkComplete { state, cubinOut: out, sizeOut: Ptr::new(&raw mut size) })
        });
        let image =
            cubin.map(|cubin| Image::new(&cubin.cast::<u8>().trusted().iter(size).collect::<Vec<u8>>()));
        both(
            image.map_err(|error| options.explain(error, ur::UR_RESULT_ERROR_PROGRAM_LINK_FAILURE)),
            driver.call(cuLinkDestroy { state }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_binary_is_not_whole() {
        let fatbin = [&FATBIN_MAGIC[..], &[1, 0, 16, 0], &8u64.to_le_bytes(), &[0; 8]].concat();
        let images: [&[u8]; 5] = [&fatbin, &fatbin[..23], &fatbin[..5], b"\x7fELF\x02", b".version 7.0"];
        assert_eq!(images.map(|bytes| Image::new(bytes).is_whole()), [true, false, false, false, true]);
    }
}
