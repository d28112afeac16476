//! The C ABI between offtrace and a layer in a shared library. `include/offtrace_layer.h` documents it.
#![allow(missing_docs)]

use std::ffi::{c_char, c_void};

pub const VERSION: u32 = 1;
pub const INIT: &str = "offtrace_layer_init";
pub type Init = unsafe extern "C" fn(host: &'static Host) -> *const Layer;

#[repr(C)]
pub struct Call {
    pub function: *const c_char,
    pub api: *const c_char,
    pub arguments: *const u64,
    pub argument_names: *const *const c_char,
    pub argument_count: u32,
    pub status: i32,
    pub result: u64,
    pub correlation: u64,
    pub scratch: u64,
    pub internal: *const c_void,
}

pub const KERNEL: i32 = 0;
pub const COPY: i32 = 1;
pub const FILL: i32 = 2;
pub type WorkHook = unsafe extern "C" fn(*mut c_void, *const Work);

#[repr(C)]
pub struct Work {
    pub api: *const c_char,
    pub name: *const c_char,
    pub kind: i32,
    pub device: u32,
    pub queue: u64,
    pub correlation: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct Host {
    pub abi: u32,
    pub report: unsafe extern "C" fn(*const Call, *const c_char, i32, *const c_char, *const c_char),
    pub instant: unsafe extern "C" fn(*const c_char, *const c_char),
    pub range: unsafe extern "C" fn(*const c_char, *const c_char, u64, u64),
    pub counter: unsafe extern "C" fn(*const c_char, i64),
    pub now_ns: extern "C" fn() -> u64,
    pub fail: unsafe extern "C" fn(*const c_char),
    pub kernel_name: unsafe extern "C" fn(*const Call) -> *const c_char,
    pub watch_work: extern "C" fn(Option<WorkHook>),
    pub site: unsafe extern "C" fn(*const Call) -> u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Layer {
    pub abi: u32,
    pub name: *const c_char,
    pub state: *mut c_void,
    pub wants: Option<unsafe extern "C" fn(*mut c_void, *const c_char) -> i32>,
    pub enter: Option<unsafe extern "C" fn(*mut c_void, *mut Call) -> i32>,
    pub exit: Option<unsafe extern "C" fn(*mut c_void, *mut Call)>,
    pub finish: Option<unsafe extern "C" fn(*mut c_void)>,
}
