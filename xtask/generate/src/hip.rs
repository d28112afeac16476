//! HIP: the runtime's release 7, whose functions have had the same arguments since release 5.

use crate::emit::{self, Catalogue, Facts, Symbol};
use crate::header::{Function, Header, Type};
use crate::reach::{self, Rule::*};
use anyhow::Result;
use std::path::Path;

/// The header, and the exports that it leaves out: those of older releases, of `hip_ext.h`, and of hipcc's own code.
const SOURCE: &str = r#"
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#undef hipGetDeviceProperties
#undef hipChooseDevice
hipError_t hipGetDeviceProperties(void *prop, int deviceId);
hipError_t hipChooseDevice(int *device, const void *prop);
#define LAUNCH hipFunction_t f, uint32_t globalX, uint32_t globalY, uint32_t globalZ, uint32_t blockDimX, \
    uint32_t blockDimY, uint32_t blockDimZ, size_t sharedMemBytes, hipStream_t stream, void **kernelParams, \
    void **extra, hipEvent_t startEvent, hipEvent_t stopEvent
hipError_t hipExtModuleLaunchKernel(LAUNCH, uint32_t flags);
hipError_t hipHccModuleLaunchKernel(LAUNCH);
void *__hipRegisterFatBinary(const void *data);
void __hipUnregisterFatBinary(void *modules);
void __hipRegisterFunction(void *modules, const void *hostFunction, void *deviceFunction, const char *deviceName,
    unsigned threadLimit, void *tid, void *bid, void *blockDim, void *gridDim, void *wSize);
void __hipRegisterVar(void *modules, void *var, void *hostVar, const char *deviceVar, int ext, size_t size,
    int constant, int global);
"#;

const REACHES: reach::Rules = &[
    (&["dsts", "srcs", "sizes", "resources", "paramArray", "mapInfoList", "desc_list"], Counted(&["count"])),
    (&["options", "optionValues"], Counted(&["numOptions"])),
    (&["attributes", "hipDrvPointerGetAttributes.data"], Counted(&["numAttributes", "num_attributes"])),
    (&["dependencies", "pDependencies", "from", "to"], Counted(&["numDependencies"])),
    (&["launchParamsList"], Counted(&["numDevices"])),
    // Their lengths are the kernel's or lie behind another pointer, or their layout differs between releases.
    (
        &[
            "args",
            "params",
            "kernelParams",
            "extra",
            "nodes",
            "pRootNodes",
            "pDependencies",
            "pDependentNodes",
        ],
        Fixed(0),
    ),
    (
        &["from", "to", "name", "pciBusId", "pLogBuffer", "prop", "pCopy", "copyParams", "pAllocateArray"],
        Fixed(0),
    ),
];

const FACTS: Facts = Facts {
    module: "hip",
    constant: "Hip",
    name: "hip",
    title: "HIP",
    status_type: "hipError_t",
    unsupported: "hipErrorNotSupported",
    exhausted: "hipErrorOutOfMemory",
    has_adapters: false,
    queue_noun: "stream",
    category: "hip",
    loaders: &[],
    headers: &["/include/hip/"],
    inline_namespaces: &[],
    reaches: REACHES,
};

/// The few functions that return a number or a struct do no work, and go straight to the runtime.
fn is_watched(function: &Function) -> bool {
    !matches!(&function.returns, Type::Named(name) if name != "hipError_t") && function.name != "__hipGetPCH"
}

pub fn generate(headers: &Path, catalogue: &mut Catalogue) -> Result<String> {
    let mut header = Header::parse(SOURCE, &[headers.join("hip")], "_*hip[A-Z].*")?;
    header.use_as_status("hipError_t");
    header.functions.retain(is_watched);
    catalogue.add_enums(&header);

    let mut text = format!("{}{}", emit::PRELUDE, emit::declarations(&header));
    let mut symbols = Vec::new();
    for function in &header.functions {
        // A per-thread-stream variant shares the argument struct of its plain twin.
        let plain = function.name.trim_end_matches("_spt");
        let is_per_thread = plain != function.name;
        if !is_per_thread {
            text += &emit::view(function, &header, catalogue.next_id() + symbols.len());
        }
        let family = plain.trim_end_matches("_v2").trim_end_matches("R0600");
        symbols.push(Symbol { function, header: &header, view: plain.into(), family, is_per_thread });
    }
    Ok(text + &catalogue.add_functions(FACTS, &symbols))
}
