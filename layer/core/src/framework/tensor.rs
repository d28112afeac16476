//! A framework's tensor: where its elements lie, and how messages describe it.

use std::fmt;
use std::ops::Range;

/// The type of a tensor's elements.
#[derive(Debug, PartialEq, Eq)]
pub struct Element {
    /// Its name in the framework, such as `float32`.
    pub name: &'static str,
    /// Its size.
    pub bytes: u64,
}

/// A tensor's type and sizes. It prints as `float32[8, 1024]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The type of the elements.
    pub element: &'static Element,
    /// How many dimensions the tensor has, which may be more than `sizes` has room for.
    pub rank: usize,
    /// The sizes of the first dimensions.
    pub sizes: [u64; Shape::MAX_RANK],
}

impl Shape {
    /// How many dimensions are kept.
    pub const MAX_RANK: usize = 5;
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.sizes.iter().take(self.rank).map(u64::to_string);
        let sizes = Vec::from_iter(sizes.chain((self.rank > Shape::MAX_RANK).then(|| "…".into())));
        write!(f, "{}[{}]", self.element.name, sizes.join(", "))
    }
}

/// A strided view of some storage, with one element or more.
#[derive(Clone, Debug)]
pub struct Tensor {
    /// The tensor's type and sizes.
    pub shape: Shape,
    /// The distance between neighbours in each dimension of `shape`, in elements.
    pub strides: [u64; Shape::MAX_RANK],
    /// The addresses from the first element to the end of the last.
    pub extent: Range<u64>,
    /// Whether every byte of `extent` belongs to an element.
    pub is_dense: bool,
    /// The addresses of the storage, which other tensors may share.
    pub storage: Range<u64>,
    /// Whether the tensor is the host's.
    pub is_on_host: bool,
}

impl Tensor {
    /// The shape that describes the whole storage: the tensor's own, unless the tensor is only a part.
    pub fn shape_of_storage(&self) -> Shape {
        if self.extent == self.storage {
            return self.shape;
        }
        let count = (self.storage.end - self.storage.start) / self.shape.element.bytes;
        Shape { rank: 1, sizes: [count, 0, 0, 0, 0], ..self.shape }
    }
}
