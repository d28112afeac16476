//! Pointers, as a program passes them to an API, and the two ways to follow one.

use crate::{Passed, Readable, Word, loan};
use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroUsize;

/// A pointer among a call's arguments.
///
/// By itself it is only an address. Its safe accessors follow it only while it is an argument of the
/// innermost call in progress on this thread, and only as far as that argument's [`Reach`](crate::Reach).
/// Anywhere else they act as for a null pointer. So rules can be written without `unsafe`, and no
/// mistake in one reads memory that the program didn't offer to the driver.
///
/// Any other pointer, such as one inside a struct, takes [`Ptr::trusted`].
#[repr(transparent)]
pub struct Ptr<T>(usize, PhantomData<fn() -> T>);

// SAFETY: a transparent wrapper of an address, and zero is the null pointer.
unsafe impl<T> bytemuck::Zeroable for Ptr<T> {}
// SAFETY: a transparent wrapper of an address.
unsafe impl<T: 'static> Readable for Ptr<T> {}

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

    /// The pointer, with accessors that check for null and for nothing else.
    ///
    /// # Safety
    /// The pointer must be null, or valid for every read and write that is made through the result.
    #[inline]
    pub unsafe fn trusted(self) -> Trusted<T> {
        Trusted(self)
    }

    /// How many of the first `count` elements the call in progress lends.
    #[inline]
    fn lent(self, count: usize, for_writing: bool) -> usize {
        let Some(address) = NonZeroUsize::new(self.0).filter(|_| count > 0) else { return 0 };
        let size = size_of::<T>().max(1);
        loan::lent(address, count.saturating_mul(size), for_writing) / size
    }
}

impl<T: Readable> Ptr<T> {
    /// The value pointed at, unless null.
    #[inline]
    pub fn read(self) -> Option<T> {
        self.at(0)
    }

    /// The element at `index`, unless null.
    #[inline]
    pub fn at(self, index: usize) -> Option<T> {
        (self.lent(index.saturating_add(1), false) > index).then(|| Trusted(self).at(index))?
    }

    /// The first `count` elements, each read as it is asked for; none if null.
    #[inline]
    pub fn iter(self, count: usize) -> impl Iterator<Item = T> + Clone {
        let rest = 0..self.lent(count, false);
        let call = if rest.is_empty() { 0 } else { loan::serial() };
        Elements { pointer: self, rest, call, thread: PhantomData }
    }

    /// Copies the first elements to `room`, and says how many; none if null.
    #[inline]
    pub fn read_into(self, room: &mut [T]) -> usize {
        let count = self.lent(room.len(), false);
        room.iter_mut().zip(Trusted(self).iter(count)).for_each(|(place, element)| *place = element);
        count
    }

    /// A copy of the first `count` elements; none if null.
    pub fn to_vec(self, count: usize) -> Vec<T> {
        let count = self.lent(count, false);
        let mut values = Vec::<T>::with_capacity(count);
        if count > 0 {
            // SAFETY: the call lends this many elements, the vector has room for them, and any bytes are a `T`.
            unsafe {
                values
                    .as_mut_ptr()
                    .cast::<u8>()
                    .copy_from_nonoverlapping(self.raw().cast(), count * size_of::<T>());
                values.set_len(count);
            }
        }
        values
    }

    /// Stores `value`, unless null.
    #[inline]
    pub fn write(self, value: T) {
        self.write_at(0, value);
    }

    /// Stores `value` at `index`, unless null.
    #[inline]
    pub fn write_at(self, index: usize, value: T) {
        if self.lent(index.saturating_add(1), true) > index {
            Trusted(self).write_at(index, value);
        }
    }
}

impl Ptr<c_char> {
    /// The C string pointed at, unless null. Invalid UTF-8 becomes U+FFFD.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        // A copy, since the result may outlive the call.
        let bytes = self.cast::<u8>().to_vec(usize::MAX);
        Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into_owned().into())
    }
}

/// The elements of a pointer argument, for as long as its call lasts.
#[derive(Clone)]
struct Elements<T> {
    pointer: Ptr<T>,
    rest: std::ops::Range<usize>,
    call: u64,
    /// Each thread numbers its own calls, so the iterator must stay on this one.
    thread: PhantomData<*const ()>,
}

impl<T: Readable> Iterator for Elements<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let index = self.rest.next().filter(|_| loan::serial() == self.call)?;
        Trusted(self.pointer).at(index)
    }
}

/// A pointer that someone has vouched for: see [`Ptr::trusted`].
pub struct Trusted<T>(Ptr<T>);

impl<T: Readable> Trusted<T> {
    /// The value pointed at, unless null.
    #[inline]
    pub fn read(&self) -> Option<T> {
        self.at(0)
    }

    /// The element at `index`, unless null.
    #[inline]
    pub fn at(&self, index: usize) -> Option<T> {
        // SAFETY: the promise that made this value, or the loan that `Ptr` has just checked.
        (!self.0.is_null()).then(|| unsafe { self.0.raw().add(index).read_unaligned() })
    }

    /// The first `count` elements, each read as it is asked for; none if null.
    #[inline]
    pub fn iter(self, count: usize) -> impl Iterator<Item = T> {
        (0..count).map_while(move |index| self.at(index))
    }

    /// Stores `value`, unless null.
    #[inline]
    pub fn write(&self, value: T) {
        self.write_at(0, value);
    }

    /// Stores `value` at `index`, unless null.
    #[inline]
    pub fn write_at(&self, index: usize, value: T) {
        if !self.0.is_null() {
            // SAFETY: as in `at`.
            unsafe { self.0.raw().add(index).write_unaligned(value) }
        }
    }
}

impl Trusted<c_char> {
    /// The C string pointed at, unless null. Invalid UTF-8 becomes U+FFFD.
    pub fn text(&self) -> Option<String> {
        // SAFETY: the promise that made this value.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0.raw()) }.to_string_lossy().into_owned())
    }
}

impl<T> Passed for Ptr<T> {
    #[inline]
    fn word(&self) -> Word {
        self.address() as Word
    }

    #[inline]
    unsafe fn from_word(word: Word) -> Self {
        // SAFETY: the caller promises that the word was a `Ptr<T>`.
        unsafe { Ptr::new(std::ptr::with_exposed_provenance(word as usize)) }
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
