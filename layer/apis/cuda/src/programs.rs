//! The images that a program loads, and what a trace stores of them and of the kernels' needs.

use crate::query::{Cuda, Launchable};
use offtrace_api::{Handle, cuda};
use offtrace_core::Call;
use offtrace_core::apis::{Code, Resources};
use offtrace_core::query::host::{self, PAGE};
use offtrace_kernels::ptx::image::{self, Format};
use std::ops::Range;

/// The most bytes of an image that are looked at.
const MAX_BYTES: u64 = 1 << 30;

/// The addresses of the fat binary, cubin or PTX text that the driver has accepted at `address`.
pub fn image_at(address: u64) -> Option<Range<u64>> {
    let to_page_end = |start: u64| host::copy_of(start..(start + 1).next_multiple_of(PAGE)).ok();
    let header = host::copy_of(address..address + image::HEADER_BYTES as u64).ok();
    match header.as_deref().map_or(Format::Text, Format::of) {
        Format::Wrapper => {
            let inner = u64::from_ne_bytes(*header?.get(8..)?.first_chunk()?);
            let Format::Binary(length) = Format::of(&to_page_end(inner)?) else { return None };
            Some(inner..inner + length.min(MAX_BYTES))
        }
        Format::Binary(length) => Some(address..address + length.min(MAX_BYTES)),
        Format::Text => {
            let mut end = address;
            loop {
                let page = to_page_end(end)?;
                match page.iter().position(|&byte| byte == 0) {
                    Some(length) => return Some(address..end + length as u64),
                    None => end += page.len() as u64,
                }
            }
        }
    }
}

/// Whether the program promises to keep a library's image where it is.
pub fn is_preserved(args: &cuda::cuLibraryLoadData) -> bool {
    let mut options = args.libraryOptions.iter(args.numLibraryOptions as usize).enumerate();
    let is_set = |index| args.libraryOptionValues.at(index).is_some_and(|value| !value.is_null());
    options.any(|(index, option)| option == cuda::CU_LIBRARY_BINARY_IS_PRESERVED && is_set(index))
}

/// Identifies the image that a call loads from memory. `None` for the linker's calls, whose inputs we don't track, and for
/// a load from a file, since the file may change between two loads.
pub(crate) fn code(call: &Call) -> Option<Code> {
    let address = match call.args::<cuda::cuLibraryLoadData>() {
        // A framework registers gigabytes in this way, which must stay on the disk.
        Some(args) if is_preserved(&args) => return Some(Code::default().with(args.code.address())),
        Some(args) => args.code.address() as u64,
        None => {
            let position = |name| call.function().info().position(name);
            call.words()[position("image").or(position("fatCubin"))?]
        }
    };
    let (image, context) = (image_at(address)?, Cuda(call.driver()).current_context().ok());
    Code::default().with(context).with_image(image.start as usize, (image.end - image.start) as usize)
}

pub(crate) fn resources(call: &Call) -> Option<Resources> {
    let (driver, handle) = (Cuda(call.driver()), Handle(call.subject()? as usize));
    let is_function = driver.kernel_name(Launchable::Function(handle)).is_ok();
    let function = if is_function { handle } else { driver.function_of(handle).ok()? };
    let own =
        |name| driver.kernel_attribute(Launchable::Function(function), name).ok().map(|value| value as u32);
    let devices = |name| driver.device_attribute(name).ok().map(|value| value as u32);
    let (block, compute_units) = (block(call), devices(cuda::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    let occupancy = |(threads, shared_bytes): (u32, u32)| {
        let warp = devices(cuda::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
        let resident = driver.resident_blocks(function, threads, shared_bytes).ok()?;
        let room = devices(cuda::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? * compute_units?;
        let percent =
            (100 * resident * u64::from(threads.checked_next_multiple_of(warp)?)).checked_div(room.into())?;
        Some(percent as u32)
    };
    let dynamic_bytes = block.map_or(0, |(_, shared_bytes)| u64::from(shared_bytes));
    Some(Resources {
        registers: own(cuda::CU_FUNC_ATTRIBUTE_NUM_REGS),
        local_bytes: own(cuda::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
            .map(|bytes| u64::from(bytes) + dynamic_bytes),
        occupancy_percent: block.and_then(occupancy),
        compute_units,
    })
}

/// The threads of one block of the launch, and its dynamic shared memory.
fn block(call: &Call) -> Option<(u32, u32)> {
    let [x, y, z, shared_bytes] = match call.args::<cuda::cuLaunchKernelEx>() {
        Some(args) => {
            args.config.read().map(|it| [it.blockDimX, it.blockDimY, it.blockDimZ, it.sharedMemBytes])?
        }
        None => call.words()[call.function().info().position("blockDimX")?..]
            .first_chunk()?
            .map(|word| word as u32),
    };
    Some((x.checked_mul(y)?.checked_mul(z)?, shared_bytes))
}
