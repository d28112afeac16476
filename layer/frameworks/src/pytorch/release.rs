//! The releases of PyTorch that we know: where their C++ objects keep what we read, and the functions that we call.
//!
//! `tests/programs/frameworks/layout.cpp` holds these offsets against a release's headers.

use offtrace_core::library::Library;
use std::ffi::{CStr, c_char};
use std::ops::RangeInclusive;

/// The minor numbers of the releases of PyTorch 2 that we know.
const KNOWN: RangeInclusive<u8> = 7..=16;

/// In `at::RecordFunction`.
pub mod record {
    /// A `std::variant` of a name and the address of a schema, then the variant's index.
    pub const FUNCTION: usize = 160;
    pub const HAS_SCHEMA: usize = 192;
    pub const SEQUENCE: usize = 200;
    /// The address and the number of the inputs.
    pub const INPUTS: usize = 208;
    pub const OUTPUTS: usize = 280;
    pub const FORWARD_THREAD: usize = 304;
    pub const IS_ASYNC: usize = 320;
}

/// In `c10::FunctionSchema`, which starts with its name, and in its arguments.
pub mod schema {
    pub const ARGUMENTS: usize = 64;
    pub const RETURNS: usize = 88;
    pub const ARGUMENT_BYTES: usize = 112;
    pub const ARGUMENT_ALIAS: usize = 96;
    pub const ALIAS_IS_WRITE: usize = 136;
}

/// In `c10::IValue`, which starts with its payload, and in its lists.
pub mod value {
    pub const BYTES: usize = 16;
    pub const TAG: usize = 8;
    pub const TENSOR_TAG: u32 = 1;
    pub const LIST_ELEMENTS: usize = 16;
}

/// In `c10::TensorImpl`, and in its storage and autograd data.
pub mod tensor {
    pub const STORAGE: usize = 16;
    pub const AUTOGRAD: usize = 24;
    pub const EXTRA: usize = 32;
    /// From [`super::Layout::dimensions`] on.
    pub const OFFSET_AFTER_DIMENSIONS: usize = 88;
    pub const TYPE_AFTER_DIMENSIONS: usize = 104;
    pub const STORAGE_DATA: usize = 16;
    pub const STORAGE_DEVICE: usize = 40;
    pub const STORAGE_BYTES: usize = 48;
    pub const AUTOGRAD_NODE: usize = 48;
}

/// What has moved between releases.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The tag of a list in an `IValue`.
    pub list_tag: u32,
    /// In a tensor: its rank, then its sizes and strides, or the address of those if there are more than five.
    pub dimensions: usize,
    /// In an autograd node: its sequence number, then its depth.
    pub node_sequence: usize,
}

impl Layout {
    fn of(minor: u8) -> Layout {
        match minor {
            ..=8 => Layout { list_tag: 13, dimensions: 64, node_sequence: 24 },
            9..=12 => Layout { list_tag: 14, dimensions: 64, node_sequence: 24 },
            13.. => Layout { list_tag: 14, dimensions: 56, node_sequence: 16 },
        }
    }
}

/// What a callback gets: the address of a `RecordFunction`.
pub type RecordAddress = usize;

/// `at::RecordFunctionCallback`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callback {
    /// It returns a `std::unique_ptr`, whose place is the first argument.
    pub start: Option<unsafe extern "C" fn(*mut usize, RecordAddress) -> *mut usize>,
    pub end: Option<unsafe extern "C" fn(RecordAddress, usize)>,
    pub probability: f64,
    pub scopes: [bool; 10],
    pub needs_inputs: bool,
    pub needs_outputs: bool,
    pub needs_ids: bool,
}

/// A release of PyTorch that is loaded.
pub struct Release {
    pub layout: Layout,
    pub add_callback: unsafe extern "C" fn(Callback) -> u64,
    pub remove_callback: unsafe extern "C" fn(u64),
    pub name: unsafe extern "C" fn(RecordAddress) -> *const c_char,
    pub input_count: unsafe extern "C" fn(RecordAddress) -> usize,
    /// PyTorch's own number of the calling thread.
    pub thread: unsafe extern "C" fn() -> u64,
    /// Of the stable C interface: it writes the address of a tensor's sizes.
    pub sizes: unsafe extern "C" fn(usize, *mut usize) -> i32,
}

impl Release {
    /// The release that `library` belongs to, or why we can't follow it.
    pub fn find(library: Library) -> Result<Release, String> {
        let known = format!("we know 2.{} to 2.{} on x86-64", KNOWN.start(), KNOWN.end());
        // SAFETY: this function of the stable C interface only returns a number.
        let version = unsafe { function::<extern "C" fn() -> u64>(library, c"aoti_torch_abi_version") };
        let [major, minor, ..] = version.map_err(|why| format!("{why}, and {known}"))?().to_be_bytes();
        if major != 2 || !KNOWN.contains(&minor) || !cfg!(target_arch = "x86_64") {
            return Err(format!("it is release {major}.{minor}, and {known}"));
        }
        if library.address(c"_ZN6caffe215GetBuildOptionsB5cxx11Ev").is_none() {
            return Err("it is not built with libstdc++'s C++11 strings".into());
        }
        // SAFETY: each function gets the type that its mangled name, or its header, declares.
        unsafe {
            Ok(Release {
                layout: Layout::of(minor),
                add_callback: function(library, c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")?,
                remove_callback: function(library, c"_ZN2at14removeCallbackEm")?,
                name: function(library, c"_ZNK2at14RecordFunction4nameEv")?,
                input_count: function(library, c"_ZNK2at14RecordFunction10num_inputsEv")?,
                thread: function(library, c"_ZN2at14RecordFunction15currentThreadIdEv")?,
                sizes: function(library, c"aoti_torch_get_sizes")?,
            })
        }
    }
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(library: Library, name: &CStr) -> Result<F, String> {
    // SAFETY: the caller's promise.
    unsafe { library.function(name) }.ok_or_else(|| format!("it has no {}", name.to_string_lossy()))
}
