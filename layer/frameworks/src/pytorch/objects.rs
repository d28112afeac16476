//! Reads PyTorch's C++ objects in place. Its own accessors can throw, copy a shared tensor or call back into Python.

use super::release::{Layout, RecordAddress, Release, record, tensor, value};
use offtrace_core::framework::{Element, Shape, Tensor};
use std::ffi::CStr;

/// No tensor has more dimensions.
const MAX_RANK: usize = 64;
/// `c10::DeviceType::CPU`.
pub const HOST: u8 = 0;

const fn element(name: &'static str, bytes: u64) -> Element {
    Element { name, bytes }
}

/// By `c10::ScalarType`, whose numbers are stored in files and so never change. Types that pack their elements have
/// no size here.
#[rustfmt::skip]
static ELEMENTS: [Element; 30] = [
    element("uint8", 1), element("int8", 1), element("int16", 2), element("int32", 4), element("int64", 8),
    element("float16", 2), element("float32", 4), element("float64", 8), element("complex32", 4),
    element("complex64", 8), element("complex128", 16), element("bool", 1), element("qint8", 1),
    element("quint8", 1), element("qint32", 4), element("bfloat16", 2), element("quint4x2", 0),
    element("quint2x4", 0), element("bits1x8", 1), element("bits2x4", 1), element("bits4x2", 1),
    element("bits8", 1), element("bits16", 2), element("float8_e5m2", 1), element("float8_e4m3fn", 1),
    element("float8_e5m2fnuz", 1), element("float8_e4m3fnuz", 1), element("uint16", 2), element("uint32", 4),
    element("uint64", 8),
];

/// # Safety
/// A `T` must be at `address`.
#[inline(always)]
pub unsafe fn read<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance::<T>(address).read() }
}

/// The addresses of the elements, of `bytes` each, of a `std::vector`.
///
/// # Safety
/// Such a vector must be at `address`.
#[inline]
pub unsafe fn elements(address: usize, bytes: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    // SAFETY: a vector starts with the addresses of its first element and of its end.
    let [start, end]: [usize; 2] = unsafe { read(address) };
    (start..end).step_by(bytes)
}

/// A `RecordFunction`, during one of its callbacks.
#[derive(Clone, Copy)]
pub struct Record {
    pub address: RecordAddress,
    pub release: &'static Release,
}

/// An `IValue` of a [`Record`].
#[derive(Clone, Copy)]
pub struct Value(usize);

/// A `TensorImpl` in a [`Value`].
#[derive(Clone, Copy)]
pub struct Given {
    /// The address of the `at::Tensor` that points to the tensor.
    handle: usize,
    address: usize,
}

impl Record {
    /// # Safety
    /// `release` must have given `address` to a callback, and the result and all that comes from it must be used
    /// before that callback returns.
    #[inline]
    pub unsafe fn new(address: RecordAddress, release: &'static Release) -> Record {
        Record { address, release }
    }

    #[inline]
    fn field<T: Copy>(self, offset: usize) -> T {
        // SAFETY: see `new`; each use names a field of this type.
        unsafe { read(self.address + offset) }
    }

    /// The address of the operator's schema; `None` for a scope that has only a name.
    #[inline]
    pub fn schema(self) -> Option<usize> {
        (self.field::<u8>(record::HAS_SCHEMA) == 1).then(|| self.field(record::FUNCTION))
    }

    /// The scope's name.
    pub fn name(&self) -> &CStr {
        // SAFETY: the record keeps its name.
        unsafe { CStr::from_ptr((self.release.name)(self.address)) }
    }

    /// The number of the autograd node that the operator may make, or of the node that is running.
    #[inline]
    pub fn sequence(self) -> Option<u64> {
        self.field::<i64>(record::SEQUENCE).try_into().ok()
    }

    /// The thread that made the autograd node which is running.
    pub fn forward_thread(self) -> u64 {
        self.field(record::FORWARD_THREAD)
    }

    /// Whether the scope may end on another thread.
    #[inline]
    pub fn is_async(self) -> bool {
        self.field::<u8>(record::IS_ASYNC) != 0
    }

    /// The operator's arguments; none unless a callback has asked for them.
    ///
    /// # Safety
    /// Only a start callback may ask.
    #[inline]
    pub unsafe fn inputs(self) -> impl Iterator<Item = Value> {
        let [start, count]: [usize; 2] = self.field(record::INPUTS);
        (0..count).map(move |index| Value(start + index * value::BYTES))
    }

    /// The operator's results; none unless a callback has asked for them.
    #[inline]
    pub fn outputs(self) -> impl Iterator<Item = Value> {
        // SAFETY: see `new`.
        unsafe { elements(self.address + record::OUTPUTS, value::BYTES) }.map(Value)
    }
}

impl Value {
    /// Visits the value if it is a tensor, and its elements if it is a list of tensors, some of which may be absent.
    #[inline]
    pub fn for_each_tensor(self, layout: Layout, mut visit: impl FnMut(Given)) {
        // SAFETY: the value is a record's, and its tag says what its payload is.
        unsafe {
            let tag_of = |handle: usize| read::<u32>(handle + value::TAG);
            if tag_of(self.0) == value::TENSOR_TAG {
                visit(Given { handle: self.0, address: read(self.0) });
            } else if tag_of(self.0) == layout.list_tag {
                let all = elements(read::<usize>(self.0) + value::LIST_ELEMENTS, value::BYTES);
                let candidates = all.take_while(|&handle| tag_of(handle) <= value::TENSOR_TAG);
                let tensors = candidates.filter(|&handle| tag_of(handle) == value::TENSOR_TAG);
                tensors.for_each(|handle| visit(Given { handle, address: read(handle) }));
            }
        }
    }
}

impl Given {
    /// The address of the tensor's storage, if that has bytes. A sparse, fake or wrapping tensor's has none.
    #[inline]
    fn storage(self) -> Option<usize> {
        // SAFETY: the record keeps the tensor alive, and that its storage.
        unsafe {
            Some(read::<usize>(self.address + tensor::STORAGE))
                .filter(|&storage| storage != 0 && read::<usize>(storage + tensor::STORAGE_DATA) != 0)
        }
    }

    /// Whether PyTorch finds the tensor's sizes where `release` says that they are; `None` if it can't be asked.
    pub fn has_layout_of(self, release: &Release) -> Option<bool> {
        self.storage()?;
        let mut sizes = 0;
        // SAFETY: a tensor with bytes and no extra data is a plain one, for which the function only reads.
        unsafe {
            (read::<usize>(self.address + tensor::EXTRA) == 0).then_some(())?;
            ((release.sizes)(self.handle, &mut sizes) == 0).then_some(())?;
        }
        // Many sizes lie outside the tensor, and a subclass's anywhere.
        let offset = Some(sizes.wrapping_sub(self.address)).filter(|&offset| offset < 256)?;
        Some(offset == release.layout.dimensions + size_of::<usize>())
    }

    /// Where the tensor's elements are; `None` if it has none, or they aren't a strided view of its storage.
    #[inline]
    pub fn describe(self, layout: Layout) -> Option<Tensor> {
        let (storage, dimensions) = (self.storage()?, self.address + layout.dimensions);
        // SAFETY: as in `storage`. A tensor has as many sizes and strides as its rank says.
        unsafe {
            let kind = read::<u16>(dimensions + tensor::TYPE_AFTER_DIMENSIONS);
            let element = ELEMENTS.get(usize::from(kind)).filter(|element| element.bytes > 0)?;
            let (rank, inline) = (read::<usize>(dimensions), dimensions + size_of::<usize>());
            let (sizes, count) = match rank {
                0..=Shape::MAX_RANK => (inline, Shape::MAX_RANK),
                _ if rank <= MAX_RANK => (read(inline), rank),
                _ => return None,
            };
            let strides = sizes + count * size_of::<u64>();
            let (mut last, mut distinct) = (0u64, 1u64);
            for offset in (0..rank).map(|index| index * size_of::<u64>()) {
                let (size, stride) = (read::<u64>(sizes + offset), read::<u64>(strides + offset));
                last = last.checked_add(size.checked_sub(1)?.checked_mul(stride)?)?;
                distinct = distinct.checked_mul(if stride == 0 { 1 } else { size })?;
            }
            let data = read::<u64>(storage + tensor::STORAGE_DATA);
            let storage_end = data.checked_add(read(storage + tensor::STORAGE_BYTES))?;
            let offset = read::<u64>(dimensions + tensor::OFFSET_AFTER_DIMENSIONS);
            let start = data.checked_add(offset.checked_mul(element.bytes)?)?;
            let end = start.checked_add(last.checked_add(1)?.checked_mul(element.bytes)?)?;
            (end <= storage_end).then(|| Tensor {
                shape: Shape { element, rank, sizes: read(sizes) },
                strides: read(strides),
                extent: start..end,
                is_dense: distinct == last + 1,
                storage: data..storage_end,
                is_on_host: read::<u8>(storage + tensor::STORAGE_DEVICE) == HOST,
            })
        }
    }

    /// The sequence number and the depth of the autograd node that has made the tensor.
    #[inline]
    pub fn node(self, layout: Layout) -> Option<[u64; 2]> {
        let follow = |address: usize, offset| {
            // SAFETY: the tensor keeps its autograd data alive, and that its node.
            Some(unsafe { read::<usize>(address + offset) }).filter(|&next| next != 0)
        };
        let node = follow(follow(self.address, tensor::AUTOGRAD)?, tensor::AUTOGRAD_NODE)?;
        // SAFETY: as above.
        Some(unsafe { read(node + layout.node_sequence) })
    }
}
