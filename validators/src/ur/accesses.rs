//! The memory that a kernel may touch, inferred from its arguments and its SPIR-V.

use super::buffers::Buffer;
use super::kernels::{Argument, Kernel};
use super::objects::{IMAGE, is_sycls};
use super::pointers;
use crate::kernel_summary::{Use, Words};
use crate::model::{Checked, Command, Cx, Fault, Mode, Obj, Pointer, Reading, Region, Scalars, Span};
use offtrace_api::ur;
use offtrace_core::Rule;
use offtrace_core::query::host;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The host's addresses that a count is unlikely to look like.
const WIDE_ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 48;

/// One launch, while the accesses of its arguments are added to its command.
pub struct Inference<'a, 'c, 'q> {
    cx: &'a Cx<'c>,
    /// The queue or command buffer.
    user: Option<&'a Obj>,
    kernel: Option<&'a Kernel>,
    /// With a global offset, the first work-item's id isn't zero.
    has_offset: bool,
    /// The work-items in the first dimension.
    pub items: u64,
    command: &'a mut Command<'q>,
    images: SmallVec<[(Obj, Mode); 2]>,
    scalars: Scalars,
    /// The reading of each of the command's accesses.
    readings: SmallVec<[Reading; 8]>,
    /// The bytes of local memory that the arguments ask for.
    pub local_memory: u64,
}

impl<'a, 'c, 'q> Inference<'a, 'c, 'q> {
    pub fn new(
        cx: &'a Cx<'c>,
        user: Option<&'a Obj>,
        kernel: Option<&'a Obj>,
        has_offset: bool,
        command: &'a mut Command<'q>,
    ) -> Self {
        cx.same_context(user, kernel);
        let kernel = kernel.and_then(|kernel| kernel.data::<Kernel>());
        command.name = kernel.map(|kernel| kernel.name);
        command.has_hidden_pointers = kernel.is_none_or(|kernel| match &kernel.summary {
            Some(summary) => summary.has_hidden_pointers,
            None => kernel.is_indirect.load(Ordering::Relaxed),
        });
        command.talks_to_host =
            kernel.and_then(|own| own.summary.as_ref()).is_some_and(|own| own.talks_to_host);
        Inference {
            cx,
            user,
            kernel,
            has_offset,
            items: 0,
            command,
            images: SmallVec::new(),
            scalars: Scalars::default(),
            readings: SmallVec::new(),
            local_memory: 0,
        }
    }

    pub fn add(&mut self, index: usize, argument: &Argument) -> Checked {
        match argument {
            Argument::Unset | Argument::Memory(None, _) | Argument::Sampler(None) => {}
            Argument::Local(bytes) => self.local_memory = self.local_memory.saturating_add(*bytes),
            Argument::Sampler(Some(sampler)) => self.cx.check_alive(sampler)?,
            Argument::Memory(Some(memory), access) => self.add_memory(index, memory, *access)?,
            Argument::Pointer(address) => self.add_pointer(index, *address, self.use_of(index), true),
            Argument::Value { words, is_one_word, number } => {
                let is_limit =
                    self.kernel.and_then(|own| own.summary.as_ref()).is_some_and(|own| own.limits.has(index));
                match *number {
                    // A word that is no limit is more likely an accessor's offset than a flag.
                    Some(number) if is_limit || !is_one_word => self.scalars.add(number, is_limit),
                    _ => {}
                }
                let pointers = self.pointer_words(index, *is_one_word);
                for &(_, word) in words.iter().filter(|(place, _)| pointers.has(*place)) {
                    self.add_pointer(index, word, Use::UNKNOWN, false);
                }
            }
        }
        if self.readings.len() < self.command.accesses.len() {
            let is_value = matches!(argument, Argument::Value { .. });
            let reading = if is_value { Reading::Unknown } else { self.use_of(index).reading };
            self.readings.resize(self.command.accesses.len(), reading);
        }
        Ok(())
    }

    /// Marks the accesses that the launch may skip, now that all its arguments are known.
    pub fn mark_optional_inputs(&mut self) {
        for (access, &reading) in self.command.accesses.iter_mut().zip(&self.readings) {
            access.is_optional = self.scalars.may_skip(reading);
            // A region that isn't vague is the byte that the first work-item uses.
            if access.mode == Mode::Read && !access.is_optional && !access.span.region.is_vague() {
                access.sure_bytes = access.sure_bytes.max(1);
            }
        }
    }

    fn pointer_words(&self, index: usize, is_one_word: bool) -> Words {
        match self.kernel.and_then(|kernel| kernel.summary.as_ref()) {
            // If the kernel turns no part of a value into a pointer, the value's words are plain numbers.
            Some(summary) if !summary.has_hidden_pointers => Words::default(),
            Some(summary) => summary.pointer_words.get(index).copied().unwrap_or_default(),
            None if is_one_word => Words::FIRST,
            // Without the struct's type, its pointers can't be told from its padding.
            None => Words::default(),
        }
    }

    fn use_of(&self, index: usize) -> Use {
        let known = self.kernel.and_then(|kernel| kernel.summary.as_ref()?.parameters.get(index));
        known.copied().unwrap_or(Use::UNKNOWN)
    }

    fn add_memory(&mut self, index: usize, memory: &Obj, access: u32) -> Checked {
        self.cx.check_alive(memory)?;
        self.cx.same_context(self.user, Some(memory));
        let flags = memory.data::<Buffer>().map_or(0, |buffer| buffer.flags);
        let (declared, allowed, used) = (mode_of(access), mode_of(flags), self.use_of(index));
        // SYCL makes a read-only buffer for const data, whatever the buffer's accessors do later.
        if let (Some(declared), Some(allowed), false) = (declared, allowed, is_sycls(self.user))
            && allowed != Mode::ReadWrite
            && declared != allowed
        {
            let only = if allowed == Mode::Read { "read" } else { "write" };
            let message =
                format!("argument {index} asks for more than to {only} {memory}, which is {only}-only");
            let fault = Fault::warning(Rule::AccessFlags, message)
                .help("make the buffer with UR_MEM_FLAG_READ_WRITE");
            self.cx.report(fault.related("made", memory.origin));
        }
        let mode = match declared.or(allowed.filter(|&allowed| allowed != Mode::ReadWrite)) {
            _ if used.reads && !used.writes && !used.escapes && !memory.is(&IMAGE) => Mode::Read,
            Some(mode) => mode,
            None if used.writes => Mode::ReadWrite,
            None => Mode::Unknown,
        };
        let is_read_only = allowed == Some(Mode::Read) && mode == Mode::Read && !is_sycls(self.user);
        if is_read_only && (used.writes || used.escapes) {
            self.command.must_not_write(self.cx, index, memory);
        }
        if memory.is(&IMAGE) {
            self.check_image_alone(index, memory, mode);
        }
        self.command.may(mode, Span::whole(memory));
        Ok(())
    }

    fn check_image_alone(&mut self, index: usize, image: &Obj, mode: Mode) {
        let opposes =
            |other: Mode| matches!((mode, other), (Mode::Read, Mode::Write) | (Mode::Write, Mode::Read));
        if self.images.iter().any(|(known, other)| Arc::ptr_eq(known, image) && opposes(*other)) {
            let message =
                format!("argument {index} and an earlier one are both {image}, to read and to write");
            self.cx.report(Fault::warning(Rule::AliasedArguments, message).help("write to a second image"));
        }
        self.images.push((image.clone(), mode));
    }

    /// Adds the access through `address`. Unless `is_pointer`, the address is just a word of a struct that
    /// may be a pointer.
    fn add_pointer(&mut self, index: usize, address: u64, used: Use, is_pointer: bool) {
        if used == Use::default() {
            return;
        }
        let (allocation, offset) =
            match pointers::confirmed(self.cx, self.user, address, Region::linear(0, 0)) {
                Pointer::Live(allocation, offset) => (allocation, offset),
                Pointer::Freed(allocation, offset) if is_pointer || offset == 0 => {
                    self.command.writes_host_memory |= used.writes || used.escapes;
                    return self.report_freed(index, address, &allocation, used);
                }
                Pointer::Freed(..) | Pointer::Unknown => {
                    self.command.writes_host_memory |= address != 0 && (used.writes || used.escapes);
                    let is_address =
                        if is_pointer { address != 0 } else { WIDE_ADDRESSES.contains(&address) };
                    if is_address && !pointers::takes_host_memory(self.user) {
                        self.command.unreachable.push((index, address));
                    }
                    return;
                }
            };
        if is_pointer {
            self.cx.same_context(self.user, Some(&allocation));
        }
        let bytes = |size| Span::of(&allocation, Region::linear(offset, size));
        let (mode, is_at_start) = used.access();
        if is_at_start && !self.has_offset {
            self.command.may(mode, bytes(1));
            let element = if mode == Mode::Read { used.read_by_each } else { used.written_by_each };
            if let Some(access) = self.command.accesses.last_mut() {
                access.sure_bytes = self.items.saturating_mul(element.into());
            }
        } else {
            self.command.may_somewhere(mode, bytes(allocation.size().unwrap_or(0) - offset));
        }
    }

    #[cold]
    fn report_freed(&self, index: usize, address: u64, allocation: &Obj, used: Use) {
        // The address may be the end of the previous allocation. It may also be heap memory that the
        // program has allocated since, and that the device can use or the kernel only passes along.
        let is_an_end = matches!(self.cx.pointer(address - 1), Pointer::Live(..));
        if is_an_end {
            return;
        }
        let takes_host_memory = pointers::takes_host_memory(self.user);
        let is_passed_along =
            !used.reads && !used.writes && (host::is_heap_block(address) || !host::has_headers());
        if (takes_host_memory || is_passed_along) && !self.cx.is_still_freed(allocation, address) {
            return self.cx.doubt_freed(allocation, address - allocation.handle.0 as u64);
        }
        let message =
            format!("launches a kernel that may use {allocation}, in argument {index}, after it was freed");
        let fault = Fault::warning(Rule::UseAfterRelease, message)
            .help("free the allocation only after its last use");
        self.cx.report(fault.with_life_of(allocation));
    }
}

fn mode_of(flags: ur::ur_mem_flags_t) -> Option<Mode> {
    let modes = [
        (ur::UR_MEM_FLAG_READ_WRITE, Mode::ReadWrite),
        (ur::UR_MEM_FLAG_WRITE_ONLY, Mode::Write),
        (ur::UR_MEM_FLAG_READ_ONLY, Mode::Read),
    ];
    modes.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, mode)| mode)
}
