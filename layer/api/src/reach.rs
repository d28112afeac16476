//! How much memory a pointer argument reaches, by its API's specification.

use crate::Word;

/// How much memory a pointer argument reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    /// How many elements it reaches.
    pub extent: Extent,
    /// The bytes of one element.
    pub element: u16,
    /// Whether the function may write there.
    pub is_writable: bool,
}

/// How many elements a pointer argument reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// This many. Zero for an argument that is no pointer, or that may not be followed.
    Fixed(u8),
    /// As many as the argument at this position says.
    Counted(u8),
    /// Up to and with the first byte that is zero.
    Text,
    /// Pairs of a key and a value, eight bytes each, up to and with the first key that is zero.
    Pairs,
}

impl Reach {
    /// The reach of an argument that may not be followed.
    pub const NOTHING: Reach = Reach::reading::<u8>(Extent::Fixed(0));

    /// Elements of `T` that the function reads.
    pub const fn reading<T>(extent: Extent) -> Reach {
        Reach { extent, element: size_of::<T>() as u16, is_writable: false }
    }

    /// Elements of `T` that the function may write.
    pub const fn writing<T>(extent: Extent) -> Reach {
        Reach { is_writable: true, ..Reach::reading::<T>(extent) }
    }

    /// The reach of a write, or else of a read.
    #[inline]
    pub(crate) fn for_use(self, is_write: bool) -> Reach {
        if is_write && !self.is_writable { Reach::NOTHING } else { self }
    }

    /// The bytes of an argument among `words`, unless only its contents tell.
    #[inline]
    pub(crate) fn stated_bytes(self, words: &[Word]) -> Option<usize> {
        let count = match self.extent {
            Extent::Fixed(count) => count.into(),
            Extent::Counted(at) => words.get(usize::from(at)).map_or(0, |&count| count as usize),
            Extent::Text | Extent::Pairs => return None,
        };
        Some(count.saturating_mul(self.element.into()))
    }

    /// The bytes that `address` reaches. A terminated list is followed no further than `wanted` bytes.
    ///
    /// # Safety
    /// `address` must not be null, and must be the argument with this reach among `words`, of a call in progress.
    #[inline]
    pub(crate) unsafe fn bytes(self, address: usize, words: &[Word], wanted: usize) -> usize {
        match self.extent {
            Extent::Fixed(_) | Extent::Counted(_) => self.stated_bytes(words).unwrap_or(0),
            // SAFETY: the caller's promise.
            Extent::Text => unsafe { terminated::<u8>(address, 1, wanted) },
            // SAFETY: the caller's promise.
            Extent::Pairs => unsafe { terminated::<u64>(address, 2, wanted) },
        }
    }
}

/// The bytes of a list that ends at the first zero among every `stride`th element, or at least `wanted`.
///
/// # Safety
/// There must be such a list at `address`.
#[inline(never)]
unsafe fn terminated<T: Default + PartialEq>(address: usize, stride: usize, wanted: usize) -> usize {
    let mut offset = 0;
    while offset < wanted {
        // SAFETY: no earlier key was zero, so the list goes on here.
        if unsafe { std::ptr::with_exposed_provenance::<T>(address + offset).read_unaligned() }
            == T::default()
        {
            return offset + size_of::<T>();
        }
        offset += stride * size_of::<T>();
    }
    offset
}
