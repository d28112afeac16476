//! One access by the host, and what kind of code has made it.

use crate::Site;
use crate::peek;
use crate::site::Registers;
use std::ffi::{CStr, c_void};
use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

/// An allocator's private functions lie within this distance of `malloc`.
const ALLOCATOR_REACH: u64 = 48 << 10;
/// The entry of `memmove` may be a stub. These distances from it start in the function's body, and end past the body.
const MEMMOVE_BODY: Range<u64> = 256..4096;
/// The sizes of vectors. A longer operand is the processor's saved state.
const VECTOR_BYTES: RangeInclusive<u64> = 9..=64;

unsafe extern "C" {
    /// The start of the function that has `code`, by the unwind tables.
    safe fn _Unwind_FindEnclosingFunction(code: *const c_void) -> *const c_void;
}

/// An access that was caught.
pub struct Access {
    /// The bytes that are touched. A watchpoint tells only that its word was met, so unless a vector is loaded they are that word.
    pub bytes: Range<u64>,
    /// How much of the bytes the program means.
    pub shape: Shape,
    /// Whether the access is known to write.
    pub is_write: bool,
    /// Whether a watchpoint has caught the access.
    pub is_approximate: bool,
    /// Whether a string function of the C library or the dynamic linker makes the access. Those load whole vectors, and
    /// so touch bytes on each side of the data that they are given.
    pub may_be_stray: bool,
    pub(super) registers: Registers,
}

/// How much of an access's bytes the program means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// All of them.
    Plain,
    /// Perhaps only some elements.
    Vector,
    /// These bytes surely, and there may be none. AMD's watchpoints also catch the elements that a mask leaves out.
    Masked(Range<u64>),
}

impl Shape {
    /// The shape of an operand of `size` bytes that has no mask.
    pub(super) fn of_size(size: u64) -> Shape {
        if VECTOR_BYTES.contains(&size) { Shape::Vector } else { Shape::Plain }
    }
}

impl Access {
    /// The stack of the code that makes the access.
    pub fn site(&self) -> &'static Site {
        Site::interrupted(self.registers)
    }
}

struct LibraryCode {
    malloc: u64,
    memmove: Range<u64>,
    /// The C library and the dynamic linker, each of which has string functions.
    modules: [usize; 2],
}

static CODE: OnceLock<LibraryCode> = OnceLock::new();

pub fn find_library_code() {
    // SAFETY: the name is a C string. For `memmove` the answer is the variant for this processor.
    let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.addr() as u64;
    let [malloc, memmove, in_linker] = [c"malloc", c"memmove", c"__tls_get_addr"].map(find);
    CODE.get_or_init(|| LibraryCode {
        malloc,
        memmove: code_of_memmove(memmove),
        modules: [memmove, in_linker].map(module_of),
    });
}

/// A function that strays, such as `memrchr`, may follow `memmove` at once.
fn code_of_memmove(entry: u64) -> Range<u64> {
    let function_at =
        |offset| _Unwind_FindEnclosingFunction(std::ptr::without_provenance((entry + offset) as usize));
    let body = function_at(MEMMOVE_BODY.start);
    let last = MEMMOVE_BODY.step_by(16).take_while(|&offset| function_at(offset) == body).last();
    entry..entry + last.unwrap_or(0) + 16
}

/// Whether the code at `registers` is the allocator, or a leaf such as `memmove` that the allocator has called. The
/// allocator may hold its lock, and it only touches watched bytes that the program has freed.
pub fn is_in_allocator(registers: Registers) -> bool {
    let Some(code) = CODE.get() else { return false };
    let is_near = |address: u64| address.abs_diff(code.malloc) < ALLOCATOR_REACH;
    is_near(registers.ip) || peek::word(registers.sp as usize).is_some_and(|caller| is_near(caller as u64))
}

/// Whether `instruction` is in `memmove`, whose vectors cover only the bytes that it is given.
pub fn is_in_memmove(instruction: u64) -> bool {
    CODE.get().is_some_and(|code| code.memmove.contains(&instruction))
}

/// Whether `instruction` is in the C library or the dynamic linker, but not in `memmove`.
pub fn may_stray(instruction: u64) -> bool {
    !is_in_memmove(instruction)
        && CODE.get().is_some_and(|code| code.modules.contains(&module_of(instruction)))
}

fn module_of(address: u64) -> usize {
    // SAFETY: the call only fills `info`, for which zeros are a value.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(std::ptr::without_provenance(address as usize), &mut info);
        info.dli_fbase.addr()
    }
}
