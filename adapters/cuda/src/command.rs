//! One command, put on a stream.

use crate::buffer::{Buffer, Mapping};
use crate::place::address;
use crate::scope::Scope;
use crate::{copy, fill, launch, usm};
use offtrace_api::Handle;
use offtrace_api::cuda::*;
use offtrace_hal::{Command, Error, Result, UsmKind, downcast, ur};

/// The device number that means the host.
const HOST: CUdevice = -1;
/// UR's advice flags, the matching CUDA advice, and whether the advice is about the host. CUDA has no
/// match for UR's other flags.
const ADVICE: [(ur::ur_usm_advice_flags_t, CUmem_advise, bool); 10] = [
    (ur::UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, CU_MEM_ADVISE_SET_READ_MOSTLY, false),
    (
        ur::UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY | ur::UR_USM_ADVICE_FLAG_DEFAULT,
        CU_MEM_ADVISE_UNSET_READ_MOSTLY,
        false,
    ),
    (ur::UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, false),
    (
        ur::UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION | ur::UR_USM_ADVICE_FLAG_DEFAULT,
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
        false,
    ),
    (ur::UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE, CU_MEM_ADVISE_SET_ACCESSED_BY, false),
    (
        ur::UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE | ur::UR_USM_ADVICE_FLAG_DEFAULT,
        CU_MEM_ADVISE_UNSET_ACCESSED_BY,
        false,
    ),
    (ur::UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, true),
    (ur::UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, true),
    (ur::UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST, CU_MEM_ADVISE_SET_ACCESSED_BY, true),
    (ur::UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST, CU_MEM_ADVISE_UNSET_ACCESSED_BY, true),
];

/// Puts `command` on a live stream, with the context current. Its addresses must stay valid until it has run.
pub unsafe fn issue(scope: &Scope, command: &Command, stream: Handle) -> Result<()> {
    let (driver, device) = (scope.driver(), scope.device.handle);
    // SAFETY: the caller's promise; a mapping lies within its buffer.
    unsafe {
        match *command {
            Command::Launch(ref launch) => launch::issue(&scope.device, launch, stream),
            Command::Copy { from, to, extent } => copy::of_box(driver, [from, to], extent, stream),
            Command::Fill { to, extent, pattern } => {
                fill::issue(driver, address(to)?, to, extent, pattern, stream)
            }
            Command::Marker | Command::Barrier => Ok(()),
            Command::Prefetch { address, size, to_host } if migrates(scope, address)? => {
                let destination = if to_host { HOST } else { device };
                driver.call(cuMemPrefetchAsync {
                    devPtr: address as u64,
                    count: size,
                    dstDevice: destination,
                    hStream: stream,
                })
            }
            Command::Advise { address, size, advice } if migrates(scope, address)? => {
                ADVICE.iter().filter(|row| advice & row.0 != 0).try_for_each(|&(_, advice, about_host)| {
                    let device = if about_host { HOST } else { device };
                    driver.call(cuMemAdvise { devPtr: address as u64, count: size, advice, device })
                })
            }
            Command::Prefetch { .. } | Command::Advise { .. } => Ok(()),
            Command::Map { buffer, offset, size, flags, address } => {
                let fetch =
                    |range: Mapping| copy::of_bytes(driver, [range.device, range.host], range.size, stream);
                downcast::<Buffer>(buffer)?.map(offset, size, flags, fetch).map(|host| address.set(host))
            }
            Command::Unmap { buffer, address } => downcast::<Buffer>(buffer)?.unmap(address, |range| {
                copy::of_bytes(driver, [range.host, range.device], range.size, stream)
            }),
            Command::ReadImage { .. } | Command::WriteImage { .. } | Command::CopyImage { .. } => {
                Err(Error::unsupported("images other than bindless ones"))
            }
        }
    }
}

/// Whether `address` is managed memory that migrates on demand. The driver refuses a prefetch or advice
/// for any other memory.
fn migrates(scope: &Scope, address: usize) -> Result<bool> {
    let on_demand =
        scope.device.properties.usm.shared & ur::UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS != 0;
    Ok(on_demand && usm::find(scope, address)?.is_some_and(|found| found.kind == UsmKind::Shared))
}
