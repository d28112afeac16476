//! Which of a function's arguments the journal keeps, worked out from its declaration.

use crate::catalogue::{self, Field, Form};
use offtrace_api::{Api, Function, FunctionId, Kind, Names, Param, Returns};

/// Arguments that tell a reader nothing.
const DULL: [&str; 13] = [
    "param_value",
    "param_value_size",
    "pPropValue",
    "propSize",
    "arg_value",
    "pArgValue",
    "user_data",
    "userData",
    "pUserData",
    "pattern",
    "pPattern",
    "work_dim",
    "workDim",
];
/// C strings that are short and certainly end in a zero.
const TEXTS: [&str; 9] =
    ["kernel_name", "pKernelName", "options", "pOptions", "name", "fname", "fileName", "func_name", "symbol"];
/// Sizes that four bytes hold.
const SMALL: [&str; 4] = ["arg_size", "argSize", "pattern_size", "patternSize"];
const WORK_SIZES: [&str; 4] = ["global_work_size", "local_work_size", "pGlobalWorkSize", "pLocalWorkSize"];

/// Where a field's value comes from. The numbers are positions among the call's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Word(usize),
    /// An array of sizes, and the word that has its length, unless that is three.
    Sizes {
        array: usize,
        length: Option<usize>,
    },
    /// Three words in a row.
    Dimensions(usize),
    /// The grid, block and stream in a `CUlaunchConfig`.
    ConfigGrid,
    ConfigBlock,
    ConfigStream,
    /// The name of the kernel with this handle.
    KernelName(usize),
    /// A C string, read once the driver has accepted it.
    Text(usize),
    /// The handle or pointer that the call stored here.
    Written(usize),
    /// The handle or pointer that it returned.
    Returned,
    /// Its call site.
    Site,
}

/// What a function does, as far as a timeline cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Launch,
    /// A copy, fill or mapping.
    Transfer,
    Wait,
    /// It allocates, frees or builds.
    Setup,
    /// One of the CUDA queries that frameworks make by the thousand.
    Bookkeeping,
    Other,
}

/// A function's fields, each with its source.
pub struct Signature {
    pub activity: Activity,
    pub fields: Vec<(Field, Source)>,
}

impl Signature {
    pub fn of(function: FunctionId) -> Signature {
        let (info, activity) = (function.info(), activity(function));
        let mut fields = Vec::new();
        let kernel = ["kernel", "hKernel", "f"].iter().find_map(|name| info.position(name));
        if let (Activity::Launch, Some(kernel)) = (activity, kernel) {
            fields.push(field("kernel_name", Form::Text, 4, Source::KernelName(kernel)));
        }
        if function.name().starts_with("cuLaunchKernelEx") {
            fields.push(field("grid", Form::Sizes, 12, Source::ConfigGrid));
            fields.push(field("block", Form::Sizes, 12, Source::ConfigBlock));
            fields.push(field("hStream", Form::Address, 8, Source::ConfigStream));
        }
        fields.extend(info.params.iter().enumerate().filter_map(|(at, param)| parameter(info, at, param)));
        if matches!(info.returns, Returns::Object | Returns::Pointer) {
            fields.push(field("result", Form::Address, 8, Source::Returned));
        }
        if !matches!(activity, Activity::Bookkeeping | Activity::Other) {
            fields.push(field("site", Form::Site, 4, Source::Site));
        }
        Signature { activity, fields }
    }

    /// The catalogue's line for `function`.
    pub fn describe(&self, function: FunctionId) -> catalogue::Function {
        catalogue::Function {
            number: function.index() as u16,
            name: function.name().into(),
            api: function.api().name().into(),
            submits: matches!(self.activity, Activity::Launch | Activity::Transfer),
            fields: self.fields.iter().map(|(field, _)| field.clone()).collect(),
        }
    }

    /// The size of a record's arguments.
    pub fn bytes(&self) -> usize {
        self.fields.iter().map(|(field, _)| usize::from(field.bytes)).sum()
    }
}

fn field(name: &str, form: Form, bytes: u8, source: Source) -> (Field, Source) {
    (Field { name: name.into(), form, bytes }, source)
}

fn parameter(info: &Function, at: usize, param: &Param) -> Option<(Field, Source)> {
    let (name, ty, word) = (param.name, param.ty, Source::Word(at));
    let is_narrow =
        matches!(ty, "cl_uint" | "cl_int" | "u32" | "i32" | "u16" | "u8") || SMALL.contains(&name);
    let bytes = if is_narrow { 4 } else { 8 };
    let is_named = ty != "cl_uint" && Names::of(ty).is_some();
    let (form, bytes, source) = match param.kind {
        _ if DULL.contains(&name) => return None,
        _ if name == "gridDimX" => return Some(field("grid", Form::Sizes, 12, Source::Dimensions(at))),
        _ if name == "blockDimX" => return Some(field("block", Form::Sizes, 12, Source::Dimensions(at))),
        _ if name.starts_with("gridDim") || name.starts_with("blockDim") => return None,
        Kind::In if WORK_SIZES.contains(&name) => {
            let length = info.position("work_dim").or(info.position("workDim"))?;
            (Form::Sizes, 24, Source::Sizes { array: at, length: Some(length) })
        }
        Kind::In | Kind::Struct if name == "region" => {
            (Form::Sizes, 24, Source::Sizes { array: at, length: None })
        }
        Kind::Bool => (Form::Bool, 4, word),
        _ if ty == "cl_bool" => (Form::Bool, 4, word),
        Kind::Enum if is_named => (Form::Enum(ty.into()), 4, word),
        Kind::Flags if is_named => (Form::Flags(ty.into()), 8, word),
        Kind::Enum | Kind::Flags | Kind::Unsigned => (Form::Unsigned, bytes, word),
        Kind::Signed => (Form::Signed, bytes, word),
        Kind::Handle | Kind::Address => (Form::Address, 8, word),
        Kind::Text if TEXTS.contains(&name) => (Form::Text, 4, Source::Text(at)),
        Kind::HandleOut | Kind::Out if is_one_result(info, param) => (Form::Address, 8, Source::Written(at)),
        _ => return None,
    };
    Some(field(name, form, bytes, source))
}

/// Whether a successful call certainly stores one eight-byte handle or pointer through `param`.
fn is_one_result(info: &Function, param: &Param) -> bool {
    let makes = ["Create", "Enqueue", "Alloc", "Load", "Instantiate", "GetFunction", "GetKernel"];
    let is_pointer = matches!(param.name, "ppMem" | "ppRetMap" | "pp") || param.ty == "CUdeviceptr*";
    let is_handle =
        param.kind == Kind::HandleOut && !param.name.ends_with('s') && !param.name.contains("Error");
    (is_pointer || is_handle) && has_any(info.name, &makes)
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

fn activity(function: FunctionId) -> Activity {
    const LAUNCHES: [&str; 11] = [
        "NDRangeKernel",
        "EnqueueTask",
        "EnqueueNativeKernel",
        "EnqueueCommandBuffer",
        "EnqueueKernelLaunch",
        "EnqueueGraph",
        "cuLaunchKernel",
        "cuLaunchCooperative",
        "cuLaunchGrid",
        "cuGraphLaunch",
        "cuGraphUpload",
    ];
    const TRANSFERS: [&str; 8] = ["Read", "Write", "Copy", "Fill", "Memcpy", "Memset", "Map", "Unmap"];
    const SETUP: [&str; 15] = [
        "CreateBuffer",
        "CreateImage",
        "BufferCreate",
        "ImageCreate",
        "cuMemCreate",
        "Alloc",
        "Free",
        "BuildProgram",
        "CompileProgram",
        "LinkProgram",
        "ProgramBuild",
        "ProgramCompile",
        "ProgramLink",
        "Load",
        "cuLinkComplete",
    ];
    const BOOKKEEPING: [&str; 22] = [
        "cuCtxGet",
        "cuCtxSetCurrent",
        "cuCtxPushCurrent",
        "cuCtxPopCurrent",
        "cuDeviceGet",
        "cuDevicePrimaryCtxGetState",
        "cuDriverGetVersion",
        "cuEventQuery",
        "cuFuncGet",
        "cuGetError",
        "cuGetExportTable",
        "cuGetProcAddress",
        "cuKernelGet",
        "cuMemGetAddressRange",
        "cuModuleGetLoadingMode",
        "cuOccupancy",
        "cuPointerGetAttribute",
        "cuStreamGet",
        "cuStreamIsCapturing",
        "cuStreamQuery",
        "cuTensorMapEncode",
        "cuThreadExchangeStreamCaptureMode",
    ];
    let name = function.name();
    if function.api() == Api::Cuda && has_any(name, &BOOKKEEPING) {
        Activity::Bookkeeping
    } else if name.contains("Get") || name.contains("Command") && !name.contains("Enqueue") {
        Activity::Other
    } else if has_any(name, &LAUNCHES) {
        Activity::Launch
    } else if has_any(name, &["Enqueue", "cuMemcpy", "cuMemset"]) && has_any(name, &TRANSFERS) {
        Activity::Transfer
    } else if has_any(name, &["clFinish", "clWaitForEvents", "urQueueFinish", "urEventWait", "Synchronize"]) {
        Activity::Wait
    } else if has_any(name, &SETUP) {
        Activity::Setup
    } else {
        Activity::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::call;

    fn signature(name: &str) -> Signature {
        Signature::of(FunctionId::named(name).unwrap())
    }

    #[test]
    fn a_plain_call_takes_at_most_40_bytes() {
        for name in
            ["clGetMemObjectInfo", "clSetKernelArg", "clReleaseEvent", "urEventGetInfo", "cuEventRecord"]
        {
            assert!(call::ARGUMENTS + signature(name).bytes() <= 40, "{name}");
        }
    }

    #[test]
    fn no_field_takes_a_name_that_exports_use_or_that_another_has() {
        for function in FunctionId::all() {
            let mut names = vec!["status", "correlation", "unfinished"];
            let signature = Signature::of(function);
            for (field, _) in &signature.fields {
                assert!(!names.contains(&field.name.as_str()), "{function:?} {}", field.name);
                names.push(&field.name);
            }
        }
    }

    #[test]
    fn functions_are_classed_by_what_they_do() {
        let expected = [
            ("clEnqueueNDRangeKernel", Activity::Launch),
            ("cuLaunchKernelEx_ptsz", Activity::Launch),
            ("urEnqueueUSMMemcpy", Activity::Transfer),
            ("cuStreamSynchronize", Activity::Wait),
            ("cuMemAlloc_v2", Activity::Setup),
            ("cuCtxGetCurrent", Activity::Bookkeeping),
            ("clCommandNDRangeKernelKHR", Activity::Other),
            ("urUSMGetMemAllocInfo", Activity::Other),
        ];
        for (name, activity) in expected {
            assert_eq!(signature(name).activity, activity, "{name}");
        }
    }
}
