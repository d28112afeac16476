//! From an access to an allocation to the blocks that the access touches; and the faults of leaving a block, or using
//! a freed one.

use crate::model::lifetime::dead_fault;
use crate::model::{Access, Command, Cx, Fault, Mode, Obj, Pointer, Region, Span};
use offtrace_api::Handle;
use offtrace_core::framework::PoolKind;
use offtrace_core::{Rule, Severity};
use smallvec::{SmallVec, smallvec};
use std::sync::atomic::Ordering::Relaxed;

/// An access that covers more blocks is followed in the highest ones only.
const MAX_COVERED: usize = 16;

/// What has happened so far to a block that a kernel is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Novelty {
    /// No command can have written the block, so it holds nothing to read.
    Fresh,
    /// The same parameter was given the block when that was fresh, and its kernel may be filling it in parts.
    BeingFilled,
    /// The block may have contents.
    Used,
}

fn kind(block: &Obj) -> Option<PoolKind> {
    block.block().map(|own| own.pool.kind)
}

impl Cx<'_> {
    /// Whether commands' accesses are followed by blocks now.
    #[inline]
    pub fn follows_blocks(&self) -> bool {
        self.model.pools.follows_blocks()
    }

    /// What has happened to the live block at `address`, which is now given to `kernel` as its argument `index`; `None`
    /// if there is no such block.
    #[inline]
    pub fn give_block(&self, address: u64, kernel: Handle, index: usize) -> Option<Novelty> {
        let parameter = kernel.0 ^ index.rotate_right(16);
        let object =
            self.follows_blocks().then(|| self.model.block_at(address))?.filter(|block| !block.is_dead())?;
        let block = object.block().filter(|block| block.pool.kind != PoolKind::Labels)?;
        if block.epoch == self.model.pools.epoch.load(Relaxed) && !block.is_used.load(Relaxed) {
            block.first_parameter.store(parameter, Relaxed);
            return Some(Novelty::Fresh);
        }
        Some(if block.first_parameter.load(Relaxed) == parameter {
            Novelty::BeingFilled
        } else {
            Novelty::Used
        })
    }

    /// What `address` points into, by blocks where a kernel must keep to them.
    pub fn innermost(&self, address: u64) -> Pointer {
        let has_bounds = |block: &Obj| {
            block.block().is_some_and(|own| match own.pool.kind {
                PoolKind::Declared => true,
                PoolKind::Learnt => !block.is_dead() && !own.is_of_graphs(),
                PoolKind::Labels => false,
            })
        };
        match self
            .model
            .block_at(address)
            .filter(has_bounds)
            .map(|block| (address - block.addresses().start, block))
        {
            Some((offset, block)) if block.is_dead() => Pointer::Freed(block, offset),
            Some((offset, block)) => Pointer::Live(block, offset),
            None => self.pointer(address),
        }
    }

    /// The bytes of `region`, counted from `address`, if one live block has them all. A block may lie in two mappings.
    pub fn span_in_block(&self, address: u64, region: Region) -> Option<Span> {
        let block =
            self.follows_blocks().then(|| self.model.block_at(address))?.filter(|block| !block.is_dead())?;
        let region = region.shifted(address - block.addresses().start);
        (Some(region.end()) <= block.size()).then(|| Span::of(&block, region))
    }

    /// The accesses of `command` by blocks; `None` if no blocks are followed. The blocks count as used.
    #[inline]
    pub(in crate::model) fn narrow(&self, command: &Command) -> Option<SmallVec<[Access; 4]>> {
        if !self.follows_blocks() {
            return None;
        }
        let mut narrowed = SmallVec::new();
        for access in &command.accesses {
            let spans = self.narrow_span(&access.span);
            narrowed.extend(spans.into_iter().map(|span| Access { span, ..*access }));
        }
        for object in narrowed.iter().filter_map(|access: &Access| access.span.object.as_ref()) {
            if let Some(block) = object.block() {
                block.is_used.store(true, Relaxed);
                self.note_use(object);
            }
        }
        if command.has_hidden_pointers {
            self.model.pools.epoch.store(self.model.pools.epoch.load(Relaxed) + 1, Relaxed);
        }
        Some(narrowed)
    }

    #[inline]
    fn narrow_span(&self, span: &Span) -> SmallVec<[Span; 1]> {
        let Some(allocation) = span.object.as_ref().filter(|own| own.is_allocation() && !own.is_block())
        else {
            return smallvec![span.clone()];
        };
        let region = span.region.shifted(allocation.addresses().start);
        let is_followed = |block: &&Obj| !block.is_dead() && kind(block) != Some(PoolKind::Labels);
        let pieces = self.model.pools.pieces.lock();
        if let Some(block) = pieces.at(region.start()).filter(is_followed)
            && region.end() <= block.addresses().end
        {
            return smallvec![Span::of(block, region.at(region.start() - block.addresses().start))];
        }
        let part = |block: &Obj| {
            let own = block.addresses();
            let (start, end) = (own.start.max(region.start()), own.end.min(region.end()));
            Span::of(block, Region::linear(start - own.start, end - start))
        };
        let addresses =
            if region.is_linear() && !region.is_vague() { region.start()..region.end() } else { 0..0 };
        let parts = pieces.within(&addresses).take(MAX_COVERED).filter(is_followed).map(part);
        parts.chain([span.clone()]).collect()
    }

    /// The faults of `command` against the blocks that the program has declared. A pool may clear its own memory, so a
    /// command that only writes a constant is left alone unless it starts in a live block.
    #[inline]
    pub(in crate::model) fn check_declared_blocks(&self, command: &Command) {
        if !self.model.pools.has_declared() || self.is_beneath() {
            return;
        }
        let is_fill = command.name.is_none() && command.accesses.iter().all(|it| it.mode == Mode::Write);
        for access in &command.accesses {
            let Some(allocation) =
                access.span.object.as_ref().filter(|own| own.is_allocation() && !own.is_block())
            else {
                continue;
            };
            let region = access.span.region.shifted(allocation.addresses().start);
            let declared =
                |address| self.model.block_at(address).filter(|it| kind(it) == Some(PoolKind::Declared));
            let Some(block) = declared(region.start()).filter(|_| !region.is_vague()) else { continue };
            let own = block.addresses();
            let ends_a_block =
                |end: u64| declared(end - 1).is_some_and(|it| !it.is_dead() && it.addresses().end == end);
            if !block.is_dead() && region.end() > own.end {
                // One copy may move several neighbours, or the whole pool.
                let is_meant = region.start() == own.start
                    && (ends_a_block(region.end())
                        || region.start() == allocation.addresses().start
                            && region.end() == allocation.addresses().end);
                if !is_meant && access.is_certain {
                    let message =
                        format!("{} {} of {block}", access.verb(), region.at(region.start() - own.start));
                    let fault = Fault::warning(Rule::OutOfBounds, message)
                        .help("keep the copy or fill within its block");
                    self.report(fault.related("made", block.origin));
                }
            // A kernel's pointer may stand at the end of the block before.
            } else if block.is_dead()
                && !is_fill
                && region.end() <= own.end
                && (access.is_certain || !ends_a_block(region.start()))
            {
                let mut fault = dead_fault(&block, Rule::UseAfterRelease);
                fault.severity = Severity::Warning;
                self.report(
                    fault.help("give the block back to its pool only after its last command is submitted"),
                );
            }
        }
    }
}
