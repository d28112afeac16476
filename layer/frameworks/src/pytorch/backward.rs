//! Autograd: which forward line made each node, and whether the graph keeps getting deeper.

use offtrace_core::Site;
use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

/// The lines of this many nodes are remembered. An older node's backward work has no forward line.
const REMEMBERED: usize = 1 << 17;

/// A node's number and its line. Only threads whose numbers collide can mix the two up.
#[derive(Default)]
struct Slot {
    node: AtomicU64,
    site: AtomicPtr<Site>,
}

thread_local! {
    /// The line of the last node that the thread ran.
    static LATEST: Cell<Option<&'static Site>> = const { Cell::new(None) };
}

/// What is known about the autograd graphs of a process.
pub struct Graphs {
    slots: Box<[Slot]>,
    deepest: AtomicU64,
}

impl Graphs {
    pub fn new() -> Graphs {
        Graphs { slots: std::iter::repeat_with(Slot::default).take(REMEMBERED).collect(), deepest: 0.into() }
    }

    /// Each thread numbers its nodes from zero.
    #[inline]
    fn slot(&self, thread: u64, sequence: u64) -> (&Slot, u64) {
        let node = sequence.wrapping_add(thread.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        (&self.slots[node as usize % REMEMBERED], node)
    }

    /// An operator at `site` may make this node. The last such operator is the one that does.
    #[inline]
    pub fn note_forward(&self, thread: u64, sequence: u64, site: &'static Site) {
        let (slot, node) = self.slot(thread, sequence);
        slot.site.store(std::ptr::from_ref(site).cast_mut(), Relaxed);
        slot.node.store(node, Relaxed);
    }

    /// The forward line of a node that the calling thread begins to run. A node with no number adds a gradient to a
    /// leaf, straight after the node that has computed the gradient, and gets that node's line.
    pub fn line_of(&self, thread: u64, sequence: Option<u64>) -> Option<&'static Site> {
        if let Some((slot, node)) = sequence.map(|sequence| self.slot(thread, sequence)) {
            // SAFETY: the pointer is null or a site, and sites are never freed.
            LATEST
                .set(unsafe { slot.site.load(Relaxed).as_ref() }.filter(|_| slot.node.load(Relaxed) == node));
        }
        LATEST.get()
    }

    /// Whether no operator so far was given a tensor with so long a history.
    #[inline]
    pub fn is_deepest(&self, depth: u64) -> bool {
        depth > self.deepest.load(Relaxed) && self.deepest.fetch_max(depth, Relaxed) < depth
    }
}
