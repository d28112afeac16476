//! Reaches what a call passes behind a second pointer: a kernel's arguments, a launch's attributes, a
//! conditional node's graphs, and the answers about a pointer.

use crate::query::Layout;
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_core::{Call, Outcome, thread_id};
use std::ffi::c_void;
use std::marker::PhantomData;

/// The arguments that a call in progress gives a kernel.
#[derive(Clone, Copy)]
pub struct KernelArguments<'a> {
    given: Given,
    layout: &'a Layout,
    call: PhantomData<&'a Call<'a>>,
}

#[derive(Clone, Copy)]
enum Given {
    /// A pointer to each argument.
    Listed(Ptr<Ptr<u8>>),
    /// One buffer of this size, with each argument at its offset.
    Packed(Ptr<u8>, usize),
}

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub enum KernelArgument<'a> {
    /// Its value.
    Bytes(&'a [u8]),
    /// The program has given a null pointer in place of the value's address.
    Missing,
}

impl<'a> KernelArguments<'a> {
    /// The arguments of `call`, if it launches the kernel that has `layout` or adds that kernel to a graph.
    #[inline(always)]
    pub fn of(call: &'a Call, layout: &'a Layout) -> Option<KernelArguments<'a>> {
        let (kernel, listed, extra) = launched(call)?;
        if kernel != layout.kernel() {
            return None;
        }
        // SAFETY: `extra` is the argument of that name, of a call in progress.
        let given = if listed.is_null() { unsafe { packed(extra) }? } else { Given::Listed(listed.cast()) };
        Some(KernelArguments { given, layout, call: PhantomData })
    }

    /// The argument at `index`; `None` if the kernel has no such parameter, or a packed buffer is too short.
    #[inline]
    pub fn get(self, index: usize) -> Option<KernelArgument<'a>> {
        self.at(index, *self.layout.parameters().get(index)?)
    }

    /// The arguments, but for those that a packed buffer is too short for.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = KernelArgument<'a>> {
        self.layout.parameters().iter().enumerate().filter_map(move |(index, &place)| self.at(index, place))
    }

    /// The argument at `index`, whose parameter the layout gives this offset and this size.
    #[inline(always)]
    fn at(self, index: usize, (offset, size): (usize, usize)) -> Option<KernelArgument<'a>> {
        let (start, offset) = match self.given {
            // SAFETY: the list has an entry for each of the kernel's parameters.
            Given::Listed(list) => (unsafe { list.trusted() }.at(index)?, 0),
            Given::Packed(buffer, length) => (offset + size <= length).then_some((buffer, offset))?,
        };
        if start.is_null() {
            return Some(KernelArgument::Missing);
        }
        // SAFETY: the driver is about to copy these bytes, and they last until the call returns.
        Some(KernelArgument::Bytes(unsafe { std::slice::from_raw_parts(start.raw().add(offset), size) }))
    }
}

type List = Ptr<Ptr<c_void>>;

/// The `kernelParams` of a launch that we give other arguments.
pub struct ArgumentList<'a>(Vec<*const u8>, PhantomData<&'a [u8]>);

impl<'a> ArgumentList<'a> {
    /// The list of these values.
    pub fn new(values: impl Iterator<Item = &'a [u8]>) -> ArgumentList<'a> {
        ArgumentList(values.map(<[u8]>::as_ptr).collect(), PhantomData)
    }

    /// The list's address, for a call that is made while the list lives.
    pub fn pointer(&self) -> List {
        // SAFETY: each entry is the address of a value that outlives the list.
        unsafe { Ptr::new(self.0.as_ptr()) }.cast()
    }
}

/// The kernel that `call` is about, with its `kernelParams` and its `extra`.
#[inline(always)]
fn launched(call: &Call) -> Option<(Handle, List, List)> {
    match call.base() {
        cuda::id::cuLaunchKernel => {
            call.args().map(|it: cuda::cuLaunchKernel| (it.f, it.kernelParams, it.extra))
        }
        cuda::id::cuLaunchKernelEx => {
            call.args().map(|it: cuda::cuLaunchKernelEx| (it.f, it.kernelParams, it.extra))
        }
        cuda::id::cuLaunchCooperativeKernel => {
            call.args().map(|it: cuda::cuLaunchCooperativeKernel| (it.f, it.kernelParams, Ptr::NULL))
        }
        _ => {
            let node = call.args::<cuda::cuGraphAddKernelNode_v2>()?.nodeParams.read()?;
            Some((if node.func.is_null() { node.kern } else { node.func }, node.kernelParams, node.extra))
        }
    }
}

/// # Safety
/// `extra` must be null, or pairs of a key and a value up to a key that ends the list.
#[inline(never)]
unsafe fn packed(extra: List) -> Option<Given> {
    // SAFETY: the caller's promise.
    let extra = unsafe { extra.trusted() };
    let (mut buffer, mut size) = (None, None);
    for index in (0..).step_by(2) {
        match extra.at(index)?.address() as u32 {
            cuda::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT => buffer = extra.at(index + 1),
            cuda::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT => {
                // SAFETY: this key's value points to the buffer's size.
                size = unsafe { extra.at(index + 1)?.cast().trusted() }.read()
            }
            _ => break,
        }
    }
    Some(Given::Packed(buffer?.cast(), size?))
}

/// The attributes of `call`, if it is a `cuLaunchKernelEx`.
pub fn launch_attributes<'a>(call: &'a Call) -> impl Iterator<Item = cuda::CUlaunchAttribute> + use<'a> {
    let config = call.args::<cuda::cuLaunchKernelEx>().and_then(|args| args.config.read());
    // SAFETY: the configuration has this many attributes, and the result borrows the call.
    config.into_iter().flat_map(|config| unsafe { config.attrs.trusted() }.iter(config.numAttrs as usize))
}

/// The parameters of the node that `call` adds to a graph or asks about, if they can be of any type.
pub fn any_node(call: &Call) -> Option<cuda::CUgraphNodeParams> {
    match call.function().base() {
        cuda::id::cuGraphAddNode => call.args::<cuda::cuGraphAddNode>()?.nodeParams,
        cuda::id::cuGraphAddNode_v2 => call.args::<cuda::cuGraphAddNode_v2>()?.nodeParams,
        cuda::id::cuGraphAddNode_v3 => call.args::<cuda::cuGraphAddNode_v3>()?.nodeParams,
        _ => call.args::<cuda::cuGraphNodeGetParams>()?.nodeParams,
    }
    .read()
}

/// The body graphs that `call`, which has ended with `outcome`, hands out for a conditional node.
pub fn conditional_bodies(call: &Call, outcome: Outcome) -> Vec<Handle> {
    let is_filled = |node: &cuda::CUgraphNodeParams| {
        outcome.is_success() && node.type_ == cuda::CU_GRAPH_NODE_TYPE_CONDITIONAL
    };
    let Some(node) = any_node(call).filter(is_filled) else { return Vec::new() };
    let conditional = node.__bindgen_anon_1.conditional();
    // SAFETY: the driver has stored its own array of this many graphs, which lasts as long as the node.
    unsafe { conditional.phGraph_out.trusted() }.iter(conditional.size as usize).collect()
}

/// Applies `change` to each `CU_POINTER_ATTRIBUTE_RANGE_SIZE` that `call` has answered with.
pub fn change_range_sizes(call: &Call, change: impl Fn(usize) -> usize) {
    let apply = |attribute: u32, place: Ptr<c_void>| {
        if attribute == cuda::CU_POINTER_ATTRIBUTE_RANGE_SIZE {
            // SAFETY: the call is in progress, and gives a `size_t` for the answer to this attribute.
            let place = unsafe { place.cast::<usize>().trusted() };
            place.read().into_iter().for_each(|size| place.write(change(size)));
        }
    };
    if let Some(args) = call.args::<cuda::cuPointerGetAttribute>() {
        apply(args.attribute, args.data);
    } else if let Some(args) = call.args::<cuda::cuPointerGetAttributes>() {
        let count = args.numAttributes as usize;
        args.attributes.iter(count).zip(args.data.iter(count)).for_each(|(asked, place)| apply(asked, place));
    }
}

/// Fills the start of `words` from `source`, and returns the words that could be read. The system does the
/// reading, since an upload's source may be a device's address and a dead handle may be unmapped.
pub fn words_at(source: u64, words: &mut [u64]) -> &[u64] {
    let local = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
    let remote = libc::iovec { iov_base: std::ptr::without_provenance_mut(source as usize), ..local };
    // SAFETY: `local` describes `words`, and the kernel checks `remote`.
    let bytes = unsafe { libc::process_vm_readv(thread_id() as libc::pid_t, &local, 1, &remote, 1, 0) };
    &words[..bytes.max(0) as usize / size_of::<u64>()]
}

/// Whether `call` is a `cuPointerSetAttribute` that switches `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS` on.
pub fn syncs_memops(call: &Call) -> bool {
    let args = call.args::<cuda::cuPointerSetAttribute>();
    let args = args.filter(|args| args.attribute == cuda::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    // SAFETY: the call is in progress, and this attribute's value is an `unsigned`.
    args.and_then(|args| unsafe { args.value.cast::<u32>().trusted() }.read()).is_some_and(|value| value != 0)
}
