//! The SPIR-V that a module is made of: read from the program's call, and built again by us.

use crate::door::LOADER;
use crate::query;
use offtrace_api::{Handle, Ptr, Status, Zeroable, ze};
use offtrace_core::Call;
use offtrace_core::query::host;
use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

/// One SPIR-V module, with its build flags and its specialisation constants.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Part {
    /// The module.
    pub code: Arc<[u8]>,
    /// The build flags.
    pub flags: CString,
    /// Each constant's id and value. Only the code says how many of the value's bytes count.
    pub constants: Vec<(u32, u64)>,
}

/// What a call of `zeModuleCreate` has succeeded with. There are no parts unless that is SPIR-V.
pub fn parts(call: &Call) -> Vec<Part> {
    let description = call.args::<ze::zeModuleCreate>().and_then(|args| args.desc.read());
    let Some(it) = description.filter(|it| it.format == ze::ZE_MODULE_FORMAT_IL_SPIRV) else {
        return Vec::new();
    };
    // SAFETY: the driver has just followed these pointers, and the call is still in progress.
    unsafe {
        match it.pNext.cast::<ze::ze_base_desc_t>().trusted().read().map(|more| more.stype) {
            None => Vec::from_iter(part(it.pInputModule, it.inputSize, it.pBuildFlags, it.pConstants)),
            Some(ze::ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC) => {
                let Some(all) = it.pNext.cast::<ze::ze_module_program_exp_desc_t>().trusted().read() else {
                    return Vec::new();
                };
                let at = |index| {
                    let flags = all.pBuildFlags.trusted().at(index).unwrap_or(it.pBuildFlags);
                    let constants = all.pConstants.trusted().at(index).unwrap_or_default();
                    part(
                        all.pInputModules.trusted().at(index)?,
                        all.inputSizes.trusted().at(index)?,
                        flags,
                        constants,
                    )
                };
                (0..all.count as usize).map(at).collect::<Option<_>>().unwrap_or_default()
            }
            Some(_) => Vec::new(),
        }
    }
}

/// # Safety
/// `flags` and `constants` must be null or valid.
unsafe fn part(
    code: Ptr<u8>,
    size: usize,
    flags: Ptr<c_char>,
    constants: Ptr<ze::ze_module_constants_t>,
) -> Option<Part> {
    let bytes_at =
        |address: usize, size: usize| host::copy_of(address as u64..address.saturating_add(size) as u64).ok();
    let value = |value: Ptr<c_void>| {
        let mut bytes = [8, 4, 2, 1].into_iter().find_map(|size| bytes_at(value.address(), size))?;
        bytes.resize(size_of::<u64>(), 0);
        bytes.try_into().ok().map(u64::from_ne_bytes)
    };
    // SAFETY: the caller's promise.
    unsafe {
        let all = constants.trusted().read().unwrap_or_else(Zeroable::zeroed);
        let constant =
            |index| all.pConstantIds.trusted().at(index).zip(value(all.pConstantValues.trusted().at(index)?));
        Some(Part {
            code: bytes_at(code.address(), size)?.into(),
            flags: CString::new(flags.trusted().text().unwrap_or_default()).ok()?,
            constants: (0..all.numConstants as usize).map(constant).collect::<Option<_>>()?,
        })
    }
}

/// A module of our own. Drop it before its context is destroyed.
pub struct OwnModule(pub(crate) Handle);

impl OwnModule {
    /// Builds `parts` into one module. An error has the build log.
    pub fn build((context, device): query::Place, parts: &[Part]) -> Result<OwnModule, (Status, String)> {
        let lists = |part: &Part| -> (Vec<u32>, Vec<*const u64>) {
            part.constants.iter().map(|(id, value)| (*id, &raw const *value)).unzip()
        };
        let lists = Vec::from_iter(parts.iter().map(lists));
        let (mut description, mut all) =
            (ze::ze_module_desc_t::zeroed(), ze::ze_module_program_exp_desc_t::zeroed());
        let mut log = Handle::NULL;
        // SAFETY: the context is alive, and all that the descriptions point to outlives the call.
        unsafe {
            let constants = Vec::from_iter(lists.iter().map(|(ids, values)| ze::ze_module_constants_t {
                numConstants: ids.len() as u32,
                pConstantIds: Ptr::new(ids.as_ptr()),
                pConstantValues: Ptr::new(values.as_ptr()).cast(),
            }));
            let constants = Vec::from_iter(constants.iter().map(|own| Ptr::new(own)));
            let sizes = Vec::from_iter(parts.iter().map(|part| part.code.len()));
            let codes = Vec::from_iter(parts.iter().map(|part| Ptr::new(part.code.as_ptr())));
            let flags = Vec::from_iter(parts.iter().map(|part| Ptr::new(part.flags.as_ptr())));
            (all.stype, all.count) = (ze::ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, parts.len() as u32);
            (all.inputSizes, all.pInputModules) = (Ptr::new(sizes.as_ptr()), Ptr::new(codes.as_ptr()));
            (all.pBuildFlags, all.pConstants) = (Ptr::new(flags.as_ptr()), Ptr::new(constants.as_ptr()));
            (description.stype, description.format) =
                (ze::ZE_STRUCTURE_TYPE_MODULE_DESC, ze::ZE_MODULE_FORMAT_IL_SPIRV);
            if let Some(((&code, &flags), &constants)) = codes.iter().zip(&flags).zip(&constants).next() {
                (description.inputSize, description.pInputModule) = (sizes[0], code);
                (description.pBuildFlags, description.pConstants) = (flags, constants);
            }
            if parts.len() > 1 {
                description.pNext = Ptr::new(&all).cast();
            }
            let built = LOADER.get(|out| ze::zeModuleCreate {
                hContext: context,
                hDevice: device,
                desc: Ptr::new(&description),
                phModule: out,
                phBuildLog: Ptr::new(&raw mut log),
            });
            let log = Some(log).filter(|log| !log.is_null());
            let built = built.map_err(|status| (status, log.and_then(query::build_log).unwrap_or_default()));
            // A log that the driver won't destroy costs only its memory.
            log.into_iter()
                .for_each(|log| _ = LOADER.try_call(ze::zeModuleBuildLogDestroy { hModuleBuildLog: log }));
            built.map(OwnModule)
        }
    }
}

impl Drop for OwnModule {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its kernels are gone. A driver that keeps it frees it with the context.
        _ = unsafe { LOADER.try_call(ze::zeModuleDestroy { hModule: self.0 }) };
    }
}
