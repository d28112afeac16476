//! Reading a call's pointer arguments, and writing its answers by UR's protocols.

use offtrace_api::{Handle, Ptr, Readable, ur};
use offtrace_hal::{Error, Info, Ownership, Result};
use std::ffi::{c_char, c_void};

/// `pointer`, unless null.
#[inline]
pub fn required<T>(pointer: Ptr<T>, name: &str) -> Result<Ptr<T>> {
    if pointer.is_null() { Err(null(name)) } else { Ok(pointer) }
}

/// What a pointer that must not be null points at.
#[inline]
pub fn read<T: Readable>(pointer: Ptr<T>, name: &str) -> Result<T> {
    pointer.read().ok_or_else(|| null(name))
}

/// A string that must not be null.
pub fn text(pointer: Ptr<c_char>, name: &str) -> Result<String> {
    Ok(pointer.text().ok_or_else(|| null(name))?.into_owned())
}

/// The bytes at a pointer that must not be null.
///
/// # Safety
/// The API must specify that the pointer has `size` bytes, and the result must not outlive the call.
#[inline]
pub unsafe fn bytes<'a, T>(pointer: Ptr<T>, size: usize, name: &str) -> Result<&'a [u8]> {
    let start = required(pointer, name)?.raw().cast();
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start, size) })
}

#[cold]
fn null(name: &str) -> Error {
    Error::new(ur::UR_RESULT_ERROR_INVALID_NULL_POINTER, format!("{name} is null"))
}

/// Who owns an imported handle. All of UR's `*_native_properties_t` have one layout.
pub fn ownership<T>(properties: Ptr<T>) -> Ownership {
    match properties.cast::<ur::ur_mem_native_properties_t>().read() {
        Some(properties) if properties.isNativeHandleOwned != 0 => Ownership::Owned,
        _ => Ownership::Borrowed,
    }
}

/// Answers a query: the size where it is asked for, and the value where there is room for it.
pub fn answer(info: &Info, room: usize, value: Ptr<c_void>, size: Ptr<usize>) -> Result<()> {
    if value.is_null() {
        required(size, "both pPropValue and pPropSizeRet")?;
    } else if room < info.0.len() {
        let message = format!("the answer has {} bytes, and the buffer only {room}", info.0.len());
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, message));
    } else {
        // SAFETY: the caller's buffer has `room` bytes.
        unsafe { value.raw().cast::<u8>().copy_from_nonoverlapping(info.0.as_ptr(), info.0.len()) };
    }
    size.write(info.0.len());
    Ok(())
}

/// Answers with a list of objects: how many there are, and as many as there is room for.
pub fn list(handles: &[Handle], room: u32, out: Ptr<Handle>, count: Ptr<u32>) -> Result<()> {
    if room == 0 && !out.is_null() && !handles.is_empty() {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, "the list has room for no entry"));
    }
    for (index, &handle) in handles.iter().take(room as usize).enumerate() {
        out.write_at(index, handle);
    }
    count.write(handles.len() as u32);
    Ok(())
}

/// An adapter's answer, or else `fallback`'s if the adapter doesn't support the query.
pub fn or_else(answer: Result<Info>, fallback: impl FnOnce() -> Option<Info>) -> Result<Info> {
    match answer {
        Err(error) if error.is_unsupported() => fallback().ok_or(error),
        answer => answer,
    }
}

/// The struct of this type in a chain of `pNext` links.
pub fn chained<T: Readable>(mut next: Ptr<c_void>, stype: ur::ur_structure_type_t) -> Option<T> {
    // SAFETY: UR requires each link to start with its type and the next link, and to be the struct that it says.
    unsafe {
        loop {
            let link = next.cast::<ur::ur_base_properties_t>().trusted().read()?;
            if link.stype == stype {
                return next.cast::<T>().trusted().read();
            }
            next = link.pNext;
        }
    }
}
