//! Handles, callbacks and pointers, as a program passes them to an API.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::marker::PhantomData;

/// Data for which every bit pattern is a value.
///
/// # Safety
/// The type must have no invalid bit pattern.
pub unsafe trait Plain: Copy + 'static {
    /// The value whose bytes are all zero.
    fn zeroed() -> Self {
        // SAFETY: the implementor promises that any bit pattern is a value.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: a number, or a transparent wrapper of one.
        unsafe impl Plain for $ty {}
    )*};
}
plain!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, Handle, Callback, crate::Status);
// SAFETY: an array has no bytes besides its elements'.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
// SAFETY: a transparent wrapper of an address.
unsafe impl<T: 'static> Plain for Ptr<T> {}

/// An object of any of the APIs. It is only ever compared, never followed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    /// The null handle.
    pub const NULL: Handle = Handle(0);

    /// Whether this is the null handle.
    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The address of a function that the driver calls back; zero for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Callback(pub usize);

impl Callback {
    /// Whether no function was given.
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

/// A pointer among a call's arguments.
///
/// Its accessors check for null and otherwise trust the program exactly as far as the driver does.
/// So use them only during the call, and only for the elements that the API's specification says
/// the pointer has. That one contract is what lets the rules be written without `unsafe`.
#[repr(transparent)]
pub struct Ptr<T>(usize, PhantomData<fn() -> T>);

impl<T> Ptr<T> {
    /// The null pointer.
    pub const NULL: Ptr<T> = Ptr(0, PhantomData);

    /// Wraps a raw pointer.
    ///
    /// # Safety
    /// For as long as the result is used, `raw` must be null or valid for the reads and writes that
    /// the API specifies for the argument that it becomes.
    #[inline]
    pub unsafe fn new(raw: *const T) -> Ptr<T> {
        Ptr(raw.expose_provenance(), PhantomData)
    }

    /// Whether the pointer is null.
    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The address.
    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    /// The raw pointer.
    #[inline]
    pub fn raw(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// The same address as another type, for `void *` arguments.
    #[inline]
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0, PhantomData)
    }
}

impl<T: Plain> Ptr<T> {
    /// The value pointed at, unless null.
    #[inline]
    pub fn read(self) -> Option<T> {
        self.at(0)
    }

    /// The element at `index`, unless null.
    #[inline]
    pub fn at(self, index: usize) -> Option<T> {
        // SAFETY: see the type's contract.
        (!self.is_null()).then(|| unsafe { self.raw().add(index).read_unaligned() })
    }

    /// The first `count` elements; none if null.
    #[inline]
    pub fn iter(self, count: usize) -> impl Iterator<Item = T> + Clone {
        (0..count).map_while(move |index| self.at(index))
    }

    /// Stores `value`, unless null.
    #[inline]
    pub fn write(self, value: T) {
        self.write_at(0, value);
    }

    /// Stores `value` at `index`, unless null.
    #[inline]
    pub fn write_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: see the type's contract.
            unsafe { self.raw().add(index).write_unaligned(value) }
        }
    }
}

impl Ptr<c_char> {
    /// The C string pointed at, unless null. Invalid UTF-8 becomes U+FFFD.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        // SAFETY: see the type's contract.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.raw()) }.to_string_lossy())
    }
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Ptr::NULL
    }
}

impl<T> PartialEq for Ptr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
