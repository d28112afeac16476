//! Every function that creates memory, frees it or orders work has a rule, by its API's effects.

use offtrace_api::{Api, cuda};
use offtrace_core::apis;
use offtrace_validators::layer::{Register, unmodelled};
use std::sync::Once;

fn names(api: Api, register: Register) -> Vec<&'static str> {
    static START: Once = Once::new();
    START.call_once(|| {
        apis::register(&offtrace_api_opencl::OpenClApi);
        apis::register(&offtrace_api_ur::UrApi);
        apis::register(&offtrace_api_cuda::CudaApi);
        apis::register(&offtrace_api_level_zero::LevelZeroApi);
        apis::register(&offtrace_api_hip::HipApi);
    });
    unmodelled(api, register).into_iter().map(|function| function.name()).collect()
}

#[test]
fn the_opencl_rules_cover_every_such_function() {
    assert_eq!(names(Api::OpenCl, offtrace_validators::opencl::register), [""; 0]);
}

#[test]
fn the_ur_rules_cover_every_such_function() {
    assert_eq!(names(Api::Ur, offtrace_validators::ur::register), [""; 0]);
}

#[test]
fn the_cuda_rules_cover_every_such_function() {
    assert_eq!(names(Api::Cuda, offtrace_validators::cuda::register), [""; 0]);
}

#[test]
fn the_level_zero_rules_cover_every_such_function() {
    assert_eq!(names(Api::LevelZero, offtrace_validators::level_zero::register), [""; 0]);
}

#[test]
fn the_hip_rules_cover_every_such_function() {
    assert_eq!(names(Api::Hip, offtrace_validators::hip::register), [""; 0]);
}

#[test]
fn a_function_without_a_handler_is_named() {
    let missing = names(Api::Cuda, |table| table.on_function(cuda::id::cuMemAlloc_v2, |_| Ok(())));
    for name in ["cuMemFree_v2", "cuMemMap", "cuLaunchKernel", "cuStreamWaitEvent", "cuGraphAddNode"] {
        assert!(missing.contains(&name), "{name}");
    }
    assert!(!missing.contains(&"cuMemAlloc_v2") && !missing.contains(&"cuDeviceGetName"));
}
