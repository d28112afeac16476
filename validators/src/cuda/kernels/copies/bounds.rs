//! What a launch's table says about the program's memory.

use super::super::Shape;
use crate::cuda::driver;
use crate::cuda::memory::{self, Allocation};
use crate::model::{CheckedLaunch, Cx, Obj, Pointer};
use offtrace_api::cuda;
use offtrace_api_cuda::query::SLOT_WORDS;
use offtrace_core::query::host;
use offtrace_kernels::table::{self, Argument, Filled, allocation};

/// The most scratch memory for one launch. Blocks beyond it get no check of races.
const MAX_SCRATCH: u64 = 128 << 20;
/// No memory lies below this address.
const LOWEST_ADDRESS: u64 = 1 << 20;

/// Whether a kernel that leaves `allocation` has made a mistake; or, if that is freed, one that uses it.
fn has_bounds(cx: &Cx, allocation: &Obj) -> bool {
    allocation.data::<Allocation>().is_some_and(|data| !data.may_continue())
        && (!allocation.is_dead() || memory::is_unknown_to_driver(cx, allocation.handle.0 as u64))
}

/// PTX doesn't say which parameters are pointers. Any eight bytes get the bounds that they would have as one, and
/// the copy uses those only where it follows the value.
fn add(cx: &Cx, launch: &mut CheckedLaunch, value: &[u8]) {
    let Ok(address) = value.try_into().map(u64::from_ne_bytes) else { return launch.add(Argument::Unknown) };
    let lacks_access =
        || driver(cx).device_attribute(cuda::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) == Ok(0);
    let is_on_host =
        || memory::is_unknown_to_driver(cx, address) && lacks_access() && host::is_readable(address);
    if matches!(cx.innermost(address), Pointer::Live(own, _) | Pointer::Freed(own, _) if own.is_block()) {
        return launch.add_pointer(cx, address);
    }
    match memory::locate(cx, address) {
        Pointer::Live(own, _) | Pointer::Freed(own, _) if has_bounds(cx, &own) => {
            launch.add_pointer(cx, address)
        }
        Pointer::Unknown if address == 0 || address >= LOWEST_ADDRESS && is_on_host() => {
            launch.add(Argument::Unreachable);
        }
        _ => launch.add(Argument::Unknown),
    }
}

/// The table of a launch with these argument values. It ends with the addresses of the `borrowed` variables.
pub fn table(
    cx: &Cx,
    launch: &mut CheckedLaunch,
    shape: Shape,
    values: &[&[u8]],
    borrowed: &[u64],
) -> Filled {
    launch.global = std::array::from_fn(|axis| u64::from(shape.grid[axis]) * u64::from(shape.block[axis]));
    launch.local = Some(shape.block.map(u64::from));
    // The driver has confirmed each freed allocation that the table names.
    launch.reaches_unknown = false;
    launch.lists = has_bounds;
    launch.most_listed =
        SLOT_WORDS.saturating_sub(table::allocations(values.len()) + borrowed.len()) / allocation::COUNT;
    values.iter().for_each(|value| add(cx, launch, value));
    let mut filled = launch.table(cx, shape.shared_bytes.into(), shape.block_threads(), MAX_SCRATCH);
    filled.words.extend(borrowed);
    filled
}
