//! Infers a kernel's accesses from the pointers among its arguments.
//!
//! Nothing tells how far a kernel goes from a pointer, so an access is just the byte that the pointer
//! points at. Launches on different parts of one allocation then never race.

use super::pointers::{Given, may_hold_pointers};
use super::{Launch, blocks};
use crate::cuda::memory::Allocation;
use crate::cuda::memory::tables::LOWEST_ADDRESS;
use crate::cuda::state;
use crate::model::{Command, Cx, HostView, Mode, Region, Run, Span, Touch};
use crate::streams::parameters::{Contents, Parameter, Purpose};
use offtrace_api_cuda::arguments::{KernelArgument, KernelArguments};
use std::hash::Hasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Infers the accesses of one launch, pointer by pointer.
pub struct Inference<'a, 'call> {
    cx: &'a Cx<'call>,
    launch: &'a Launch,
    arguments: KernelArguments<'a>,
    /// Made for the first pointer that needs it.
    likeness: Option<Likeness>,
    /// Whether the kernel may find addresses in the memory that it is given.
    pub has_hidden_pointers: bool,
}

/// What tells whether launches share an allocation out between them.
#[derive(Clone, Copy)]
struct Likeness {
    function: u64,
    /// A hash of the scalar arguments, in which anything that may be an address counts as zero.
    scalars: u64,
    threads: u64,
    block_threads: u64,
}

impl<'a, 'call> Inference<'a, 'call> {
    #[inline(always)]
    pub fn new(cx: &'a Cx<'call>, launch: &'a Launch, arguments: KernelArguments<'a>) -> Self {
        Inference { cx, launch, arguments, likeness: None, has_hidden_pointers: false }
    }

    /// What the kernel does through the pointer `given`.
    #[inline(always)]
    pub fn run(&mut self, given: Given) -> Option<Run> {
        let data = self.take(given)?;
        Some(self.run_in(given, data))
    }

    /// Adds the access through `given` to `command`, with what the `memory` layer and the rules of pools need to know.
    pub fn add_access(&mut self, given: Given, command: &mut Command) {
        let Given { index, parameter, allocation: object, offset, .. } = given;
        let Some(data) = self.take(given) else { return };
        let (rest, is_plain) = (object.size().unwrap_or(0) - offset, object.host_view() == HostView::Plain);
        // A struct in memory that the host can read may hold a flag.
        command.talks_to_host |= !is_plain && parameter.contents == Contents::Structs && data.is_on_host();
        match self.cx.give_block(object.handle.0 as u64 + offset, self.launch.function, index) {
            Some(novelty) => {
                blocks::add(command, parameter, novelty, Span::of(object, Region::linear(offset, 1)))
            }
            None => command.accesses.push(Touch { object, run: self.run_in(given, data) }.access()),
        }
        if !is_plain && has_thread_each(self.launch, rest / parameter.element) {
            command.accesses.last_mut().into_iter().for_each(|access| access.sure_bytes = rest);
        }
    }

    /// What the rules keep about the allocation of `given`. Notes whether it may lead the kernel to other memory.
    #[inline(always)]
    fn take<'b>(&mut self, given: Given<'b>) -> Option<&'b Allocation> {
        let data = given.allocation.data()?;
        self.has_hidden_pointers |= may_hold_pointers(given.parameter, Some(data));
        Some(data)
    }

    #[inline(always)]
    fn run_in(&mut self, Given { parameter, allocation, offset, .. }: Given, data: &Allocation) -> Run {
        let size = || allocation.size().unwrap_or(0);
        let is_vague =
            offset == 0 && !data.is_pool && self.likeness().shares_out(data, size() / parameter.element);
        let (bytes, mode) = (if is_vague { size() } else { 1 }, mode(self.cx, parameter, data));
        Run { start: offset, bytes, is_vague, mode, is_certain: false }
    }

    #[inline(always)]
    fn likeness(&mut self) -> &Likeness {
        self.likeness.get_or_insert_with(|| Likeness::of(self.launch, self.arguments))
    }
}

impl Likeness {
    #[inline]
    fn of(launch: &Launch, arguments: KernelArguments) -> Likeness {
        let mut hasher = rustc_hash::FxHasher::default();
        for argument in arguments.iter() {
            let number = match argument {
                KernelArgument::Bytes(&[a, b, c, d]) => u32::from_le_bytes([a, b, c, d]).into(),
                KernelArgument::Bytes(&[a, b, c, d, e, f, g, h]) => {
                    u64::from_le_bytes([a, b, c, d, e, f, g, h])
                }
                KernelArgument::Bytes(bytes) if bytes.len() < 8 => {
                    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
                }
                _ => continue,
            };
            hasher.write_u64(if number < LOWEST_ADDRESS { number } else { 0 });
        }
        let (threads, block_threads) = (launch.shape.threads(), launch.shape.block_threads());
        Likeness { function: launch.function.0 as u64, scalars: hasher.finish(), threads, block_threads }
    }

    /// Whether launches seem to share an allocation of so many `elements` on purpose, although each launch is given
    /// its first address.
    #[inline(always)]
    fn shares_out(&self, data: &Allocation, elements: u64) -> bool {
        // A swap would be a locked instruction, and would make this guess no better.
        let repeats = |last: &AtomicU64, new: u64| {
            let old = last.load(Relaxed);
            last.store(new, Relaxed);
            old == new
        };
        let [function, numbers] = &data.last_launch.0;
        let (is_same_kernel, has_other_numbers) =
            (repeats(function, self.function), !repeats(numbers, self.scalars));
        if self.threads < elements {
            // Each launch is given an index beside the pointer, and works on a slice of the allocation.
            is_same_kernel && has_other_numbers || data.is_sliced.load(Relaxed)
        } else {
            // Many threads add atomically into each element, as in a sum or a histogram.
            is_same_kernel && self.threads.saturating_sub(self.block_threads) >= elements.saturating_mul(2)
        }
    }
}

/// Whether the grid was sized for `elements`, so that the kernel can be taken to use them all.
fn has_thread_each(launch: &Launch, elements: u64) -> bool {
    let (threads, block) = (launch.shape.threads(), launch.shape.block_threads().max(1));
    threads == elements || threads > block && threads == elements.next_multiple_of(block)
}

#[inline(always)]
fn mode(cx: &Cx, parameter: &Parameter, data: &Allocation) -> Mode {
    // Memory that no command has used yet holds nothing to read, so the kernel must be writing it.
    let is_fresh = !data.is_used.load(Relaxed)
        && !data.is_used.swap(true, Relaxed)
        && !state(cx).tables.may_have_written(data);
    let is_table = parameter.contents == Contents::Pointers || data.holds_pointers.load(Relaxed);
    match parameter.purpose {
        Purpose::Input => Mode::Read,
        // A kernel can have its effect through the addresses in a table, and only read the table.
        _ if is_table && data.is_pool => Mode::Read,
        _ if is_table => Mode::Unknown,
        Purpose::OnlyOutput => Mode::ReadWrite,
        _ if data.is_on_host() => Mode::Unknown,
        _ if data.is_pool => Mode::Read,
        Purpose::Output => Mode::ReadWrite,
        Purpose::Pointer if is_fresh => Mode::ReadWrite,
        _ => Mode::Unknown,
    }
}
