//! Level Zero's core API: the header of Debian's `libze-dev`, and what later releases have added to it.

use crate::emit::{self, Catalogue, Facts, Symbol};
use crate::header::{Header, Type};
use crate::reach::{self, Rule::*};
use anyhow::Result;

/// Of the functions after release 1.4, those that Intel's adapters call, and all that make objects or order work.
/// A description whose layout we don't need is a `void *`.
const SOURCE: &str = r#"
#include <level_zero/ze_api.h>
#define LIST ze_command_list_handle_t hCommandList
#define ORDER ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents
#define LISTS uint32_t numCommandLists, ze_command_list_handle_t *phCommandLists
#define ZE_COMMAND_QUEUE_FLAG_IN_ORDER 2
#define ZE_COMMAND_LIST_FLAG_IN_ORDER 8
#define ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE 16
#define ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP 8
typedef struct _ze_group_size_t { uint32_t groupSizeX, groupSizeY, groupSizeZ; } ze_group_size_t;
typedef struct _ze_ipc_event_counter_based_handle_t { char data[64]; } ze_ipc_event_counter_based_handle_t;
ze_result_t zeInitDrivers(uint32_t *pCount, ze_driver_handle_t *phDrivers, void *desc);
ze_result_t zeDriverGetLastErrorDescription(ze_driver_handle_t hDriver, const char **ppString);
ze_result_t zeDeviceGetRootDevice(ze_device_handle_t hDevice, ze_device_handle_t *phRootDevice);
ze_result_t zeDeviceSynchronize(ze_device_handle_t hDevice);
ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t hCommandList, ze_bool_t *pIsImmediate);
ze_result_t zeImageViewCreateExt(ze_context_handle_t hContext, ze_device_handle_t hDevice,
    const ze_image_desc_t *desc, ze_image_handle_t hImage, ze_image_handle_t *phImageView);
ze_result_t zeEventCounterBasedCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice, const void *desc,
    ze_event_handle_t *phEvent);
ze_result_t zeEventCounterBasedOpenIpcHandle(ze_context_handle_t hContext, ze_ipc_event_counter_based_handle_t hIpc,
    ze_event_handle_t *phEvent);
ze_result_t zeEventCounterBasedCloseIpcHandle(ze_event_handle_t hEvent);
ze_result_t zeEventQueryKernelTimestampsExt(ze_event_handle_t hEvent, ze_device_handle_t hDevice, uint32_t *pCount,
    void *pResults);
ze_result_t zeCommandListHostSynchronize(LIST, uint64_t timeout);
ze_result_t zeCommandListCreateCloneExp(LIST, ze_command_list_handle_t *phClonedCommandList);
ze_result_t zeCommandListImmediateAppendCommandListsExp(LIST, LISTS, ORDER);
ze_result_t zeCommandListImmediateAppendCommandListsWithParameters(LIST, LISTS, const void *pNext, ORDER);
ze_result_t zeCommandListAppendMemoryCopyWithParameters(LIST, void *dstptr, const void *srcptr, size_t size,
    const void *pNext, ORDER);
ze_result_t zeCommandListAppendMemoryFillWithParameters(LIST, void *ptr, const void *pattern, size_t pattern_size,
    size_t size, const void *pNext, ORDER);
ze_result_t zeCommandListAppendLaunchKernelWithParameters(LIST, ze_kernel_handle_t hKernel,
    const ze_group_count_t *pLaunchFuncArgs, const void *pNext, ORDER);
ze_result_t zeCommandListAppendLaunchKernelWithArguments(LIST, ze_kernel_handle_t hKernel,
    ze_group_count_t groupCounts, ze_group_size_t groupSizes, void *pArguments, const void *pNext, ORDER);
ze_result_t zeCommandListAppendSignalExternalSemaphoreExt(LIST, uint32_t numSemaphores, void *phSemaphores,
    void *signalParams, ORDER);
ze_result_t zeCommandListAppendWaitExternalSemaphoreExt(LIST, uint32_t numSemaphores, void *phSemaphores,
    void *waitParams, ORDER);
ze_result_t zeCommandListAppendHostFunction(LIST, void *pfnHostFunction, void *pUserData, const void *pNext, ORDER);
ze_result_t zeCommandListAppendGraphExt(LIST, void *hGraph, const void *pNext, ORDER);
ze_result_t zeRTASBuilderCommandListAppendCopyExt(LIST, void *dstptr, const void *srcptr, size_t size, ORDER);
ze_result_t zeCommandListBeginGraphCaptureExt(LIST, const void *pNext);
ze_result_t zeCommandListBeginCaptureIntoGraphExt(LIST, void *hGraph, const void *pNext);
ze_result_t zeCommandListUpdateMutableCommandsExp(LIST, const void *desc);
ze_result_t zeCommandListUpdateMutableCommandSignalEventExp(LIST, uint64_t commandId, ze_event_handle_t hEvent);
ze_result_t zeCommandListUpdateMutableCommandWaitEventsExp(LIST, uint64_t commandId, uint32_t numWaitEvents,
    ze_event_handle_t *phWaitEvents);
ze_result_t zeCommandListUpdateMutableCommandKernelsExp(LIST, uint32_t numKernels, uint64_t *pCommandId,
    ze_kernel_handle_t *phKernels);
"#;

/// The lists that a function only reads, although the header lets it write them. Each follows its length.
const INPUTS: [&str; 8] = [
    "phWaitEvents",
    "phEvents",
    "phCommandLists",
    "phModules",
    "phKernels",
    "zeContextCreateEx.phDevices",
    "zeEventPoolCreate.phDevices",
    "pRanges",
];

const REACHES: reach::Rules = &[
    (&["phWaitEvents"], Counted(&["numWaitEvents"])),
    (&["phEvents", "pOffsets"], Counted(&["numEvents"])),
    (&["phCommandLists"], Counted(&["numCommandLists"])),
    (&["phModules"], Counted(&["numModules"])),
    (&["phKernels"], Counted(&["numKernels"])),
    (&["phDevices"], Counted(&["numDevices"])),
    (&["pRanges", "pRangeSizes"], Counted(&["numRanges"])),
    (&["pArgValue"], Counted(&["argSize"])),
    // Their lengths lie behind another pointer, or they are in a device's memory.
    (
        &[
            "phDrivers",
            "phDevices",
            "phSubdevices",
            "phVertices",
            "phSubvertices",
            "phEdges",
            "pExtensionProperties",
            "pCommandQueueGroupProperties",
            "pMemProperties",
            "pCacheProperties",
            "pTimestamps",
            "pBuildLog",
            "pModuleNativeBinary",
            "pNames",
            "pName",
            "pCountBuffer",
            "pLaunchArgumentsBuffer",
            "zeCommandListAppendWriteGlobalTimestamp.dstptr",
        ],
        Fixed(0),
    ),
];

const FACTS: Facts = Facts {
    module: "ze",
    constant: "LevelZero",
    name: "level_zero",
    title: "Level Zero",
    status_type: "ze_result_t",
    unsupported: "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE",
    exhausted: "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY",
    has_adapters: false,
    queue_noun: "queue",
    category: "level_zero",
    loaders: &["libze_loader"],
    headers: &["/include/level_zero/"],
    inline_namespaces: &[],
    reaches: REACHES,
};

pub fn generate(catalogue: &mut Catalogue) -> Result<String> {
    let mut header = Header::parse(SOURCE, &[], "ze[A-Z].*|ZE_.*|ze_.*_(flag|desc|properties)_t")?;
    header.use_as_status("_ze_result_t");
    for function in &mut header.functions {
        for (name, ty) in &mut function.params {
            let is_input =
                [name.clone(), format!("{}.{name}", function.name)].iter().any(|it| INPUTS.contains(&&**it));
            if let (Type::Pointer { mutable, .. }, true) = (ty, is_input) {
                *mutable = false;
            }
        }
    }
    catalogue.add_enums(&header);

    let mut text = format!("{}{}", emit::PRELUDE, emit::declarations(&header));
    let mut symbols = Vec::new();
    for function in &header.functions {
        text += &emit::view(function, &header, catalogue.next_id() + symbols.len());
        symbols.push(Symbol::plain(function, &header, function.name.clone()));
    }
    Ok(text + &catalogue.add_functions(FACTS, &symbols))
}
