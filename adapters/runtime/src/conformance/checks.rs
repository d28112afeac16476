//! The list of checks, and running one.

use super::suite::{Checked, Failure, Suite};
use super::{bindless, command_buffers, commands, errors, memory, native, pools, programs, queries};
use super::{statuses, virtual_memory};
use offtrace_api::FunctionId;
use offtrace_api::ur::id::*;

const IMAGES: &[FunctionId] = &[
    urMemImageCreate,
    urMemImageCreateWithNativeHandle,
    urMemImageGetInfo,
    urEnqueueMemImageRead,
    urEnqueueMemImageWrite,
    urEnqueueMemImageCopy,
    urSamplerCreate,
    urSamplerCreateWithNativeHandle,
    urSamplerGetInfo,
    urSamplerGetNativeHandle,
    urSamplerRetain,
    urSamplerRelease,
    urKernelSetArgSampler,
];
const LINKING: &[FunctionId] = &[urProgramCompile, urProgramCompileExp, urProgramLink, urProgramLinkExp];
const NATIVE: &[FunctionId] = &[
    urPlatformGetNativeHandle,
    urPlatformCreateWithNativeHandle,
    urDeviceGetNativeHandle,
    urDeviceCreateWithNativeHandle,
    urContextGetNativeHandle,
    urContextCreateWithNativeHandle,
    urQueueGetNativeHandle,
    urQueueCreateWithNativeHandle,
    urEventGetNativeHandle,
    urEventCreateWithNativeHandle,
    urMemGetNativeHandle,
    urMemBufferCreateWithNativeHandle,
    urProgramGetNativeHandle,
    urProgramCreateWithNativeHandle,
    urKernelGetNativeHandle,
    urKernelCreateWithNativeHandle,
];
const VIRTUAL_MEMORY: &[FunctionId] = &[
    urVirtualMemGranularityGetInfo,
    urVirtualMemReserve,
    urVirtualMemFree,
    urVirtualMemMap,
    urVirtualMemUnmap,
    urVirtualMemSetAccess,
    urVirtualMemGetInfo,
    urPhysicalMemCreate,
    urPhysicalMemRetain,
    urPhysicalMemRelease,
    urPhysicalMemGetInfo,
];
const BINDLESS: &[FunctionId] = &[
    urBindlessImagesImageAllocateExp,
    urBindlessImagesImageFreeExp,
    urBindlessImagesImageCopyExp,
    urBindlessImagesImageGetInfoExp,
    urBindlessImagesMipmapGetLevelExp,
    urBindlessImagesMipmapFreeExp,
    urBindlessImagesSampledImageCreateExp,
    urBindlessImagesSampledImageHandleDestroyExp,
    urBindlessImagesUnsampledImageCreateExp,
    urBindlessImagesUnsampledImageHandleDestroyExp,
];
const GROUP_ADVICE: &[FunctionId] = &[
    urKernelGetSuggestedLocalWorkSize,
    urKernelGetSuggestedLocalWorkSizeWithArgs,
    urKernelSuggestMaxCooperativeGroupCount,
];

/// One check of the suite.
pub struct Check {
    /// Its name.
    pub name: &'static str,
    /// Whether it misuses the API on purpose, so that the validators will have findings.
    pub provokes: bool,
    /// For an optional feature, the entry points that an adapter without it lacks.
    pub(super) optional: Option<&'static [FunctionId]>,
    run: fn(&Suite) -> Checked,
}

const fn required(name: &'static str, run: fn(&Suite) -> Checked) -> Check {
    Check { name, provokes: false, optional: None, run }
}

const fn optional(name: &'static str, run: fn(&Suite) -> Checked, functions: &'static [FunctionId]) -> Check {
    Check { optional: Some(functions), ..required(name, run) }
}

const fn provoking(check: Check) -> Check {
    Check { provokes: true, ..check }
}

/// All the checks.
pub static CHECKS: &[Check] = &[
    required("device-queries", queries::device),
    required("object-queries", queries::objects),
    required("atomic-capabilities", queries::atomics),
    optional("timestamps", queries::timestamps, &[urDeviceGetGlobalTimestamps]),
    optional("sub-devices", queries::sub_devices, &[urDevicePartition]),
    required("linear-copies", memory::linear),
    required("pitched-copies", memory::pitched_copies),
    required("pitched-fills", memory::pitched_fills),
    required("odd-patterns", memory::odd_patterns),
    required("empty-extents", memory::empty_extents),
    required("pointer-queries", memory::pointer_queries),
    required("host-access", memory::host_access),
    optional("maps", memory::maps, &[urEnqueueMemBufferMap, urEnqueueMemUnmap]),
    optional("sub-buffers", memory::sub_buffers, &[urMemBufferPartition]),
    optional("images", memory::images, IMAGES),
    optional("bindless-images", bindless::images, BINDLESS),
    optional("virtual-memory", virtual_memory::mapping, VIRTUAL_MEMORY),
    required("pools", pools::reuse),
    required("allocation-in-order", pools::in_order),
    required("launches", commands::launches),
    required("grids-and-offsets", commands::grids),
    required("local-memory", commands::local_memory),
    required("arguments-set-ahead", commands::arguments_set_ahead),
    required("order", commands::order),
    required("profiling", commands::profiling),
    optional("timestamp-commands", commands::timestamps, &[urEnqueueTimestampRecordingExp]),
    optional("native-commands", commands::native, &[urEnqueueNativeCommandExp]),
    optional("group-advice", commands::group_advice, GROUP_ADVICE),
    required("command-buffers", command_buffers::replays),
    required("command-buffer-updates", command_buffers::updates),
    required("callbacks", commands::callbacks),
    required("threads", commands::threads),
    required("printf", commands::printf),
    optional("binaries", programs::binaries, &[]),
    optional("linking", programs::linking, LINKING),
    optional("native-handles", native::round_trips, NATIVE),
    provoking(required("bad-handles", errors::handles)),
    provoking(required("bad-sizes", errors::sizes)),
    provoking(required("bad-sub-buffers", statuses::sub_buffers)),
    provoking(optional("bad-images", statuses::images, &[])),
    provoking(required("no-profile", statuses::profile)),
    provoking(required("last-error", statuses::last_error)),
    provoking(required("bad-command-buffers", command_buffers::mistakes)),
    provoking(optional("bad-source", errors::source, &[urProgramCreateWithIL])),
    provoking(optional("register-limit", errors::registers, &[])),
];

/// How a check ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// All was as it should be.
    Passed,
    /// The adapter said that it lacks an optional feature.
    Unsupported(String),
    /// A call failed, or gave a wrong result.
    Failed(String),
}

impl Suite<'_> {
    /// Runs one check.
    pub fn run(&self, check: &Check) -> Outcome {
        match (check.run)(self) {
            Ok(()) => Outcome::Passed,
            Err(Failure::Call(error)) if error.is_unsupported() && check.optional.is_some() => {
                Outcome::Unsupported(error.to_string())
            }
            Err(Failure::Call(error)) => Outcome::Failed(error.to_string()),
            Err(Failure::Wrong(what)) => Outcome::Failed(what),
        }
    }
}
