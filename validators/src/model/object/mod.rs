//! An object of any API: its handle or address, its context, its references and its part in the order of
//! commands.

mod arguments;
mod block;
mod guard;
mod memory;

pub(super) use arguments::{ArgumentSetting, Arguments, Replaced};
pub(super) use block::Block;
pub use guard::{Guard, PostponedFree};
pub(super) use memory::Memory;
pub use memory::{HostView, Mapping};

use super::class::{Class, Leak, Name};
use super::lease::Leased;
use super::point::Point;
use offtrace_api::Handle;
use offtrace_core::finding::Origin;
use offtrace_core::sync::BriefMutex;
use smallvec::SmallVec;
use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A shared [`Object`]. Keeping an `Obj` does not keep the object from dying: see [`New::holds`].
pub type Obj = Arc<Object>;

/// How a queue orders its commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueOrder {
    /// Each command follows the one before it. A non-blocking stream is such a queue.
    InOrder,
    /// Commands are ordered only by events and barriers.
    OutOfOrder,
    /// In order, and synchronised both ways with the [`QueueOrder::Blocking`] queues of its context.
    Legacy,
    /// In order, and synchronised both ways with the [`QueueOrder::Legacy`] queue of its context.
    Blocking,
}

/// The part that an object plays in the order of commands.
pub(super) enum OrderPart {
    None,
    /// A queue, and the order that the queue was made with.
    Queue(QueueOrder),
    /// An event, and the command that the event stands for.
    Event(BriefMutex<Point>),
}

/// Who keeps an object alive.
#[derive(Default)]
pub(super) struct Life {
    /// References that somebody must release.
    pub references: u64,
    /// How many references adapters took, less those that adapters released.
    pub by_adapters: i64,
    /// How many live objects hold this object.
    pub holders: u64,
    /// The oldest retains that no later release matches.
    pub retains: SmallVec<[Origin; 1]>,
    pub last_retain: Option<Origin>,
    /// Whether the program has released the object at least once.
    pub was_released: bool,
    /// The release that took the last reference.
    released: Option<Origin>,
}

/// A handle or an allocation. It prints as its name, such as `buffer #3` or `tensor #3 (float32[8])`.
pub struct Object {
    /// The object's handle, or an allocation's address.
    pub handle: Handle,
    /// The object's class.
    pub class: &'static Class,
    /// The call that made the object.
    pub origin: Origin,
    /// The context that owns the object, where known.
    pub context: Option<Obj>,
    pub(super) name: Name,
    pub(super) is_internal: bool,
    pub(super) leak: Leak,
    /// See [`New::content`].
    pub(super) content: u32,
    pub(super) holds: SmallVec<[Obj; 2]>,
    pub(super) life: BriefMutex<Life>,
    /// Whether `life` has a release, as a flag that every use of the object can read without a lock.
    has_release: AtomicBool,
    pub(super) dead: AtomicBool,
    pub(super) lingers: AtomicBool,
    pub(super) exposed: AtomicBool,
    pub(super) has_destructor: AtomicBool,
    /// Whether the program has gone back to the object after making many newer ones.
    pub(super) is_reused: AtomicBool,
    /// Whether the object is a user event that is not set yet.
    pub(super) is_gate: AtomicBool,
    /// Whether the object is the context of some other object, live or dead.
    pub(super) is_context: AtomicBool,
    pub(super) memory: Option<Box<Memory>>,
    pub(super) order_part: OrderPart,
    pub(super) leased: Leased,
    pub(super) arguments: BriefMutex<Option<Box<Arguments>>>,
    data: Option<Box<dyn Any + Send + Sync>>,
}

impl Object {
    /// The value given to [`New::data`], if that is a `T`.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.as_ref()?.downcast_ref()
    }

    /// Whether the object is of exactly this class.
    pub fn is(&self, class: &Class) -> bool {
        std::ptr::eq(self.class, class)
    }

    /// Whether the object's last reference and last holder are gone.
    pub fn is_dead(&self) -> bool {
        self.dead.load(Ordering::Relaxed)
    }

    /// How many references are still to be released.
    pub fn references(&self) -> u64 {
        self.life.lock().references
    }

    /// The call that released the object's last reference.
    #[inline]
    pub fn released(&self) -> Option<Origin> {
        self.has_release().then(|| self.life.lock().released).flatten()
    }

    #[inline]
    pub(super) fn has_release(&self) -> bool {
        self.has_release.load(Ordering::Relaxed)
    }

    /// Sets what [`Object::released`] gives. `life` is the object's own.
    pub(super) fn set_released(&self, life: &mut Life, release: Option<Origin>) {
        life.released = release;
        self.has_release.store(release.is_some(), Ordering::Relaxed);
    }

    /// The size in bytes of a buffer, image or allocation.
    pub fn size(&self) -> Option<u64> {
        self.memory.as_ref().map(|memory| memory.size)
    }

    /// The guard bytes that follow the object's memory, if there are any.
    pub fn guard(&self) -> Option<&Guard> {
        self.memory.as_ref()?.guard.as_deref()
    }

    /// Whether the program knows the object by address.
    pub(super) fn is_allocation(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.address.is_some())
    }

    /// The driver may hand the object to the program after its last release, as it does to a callback.
    /// After its death the handle will be unknown instead of dead.
    pub fn linger(&self) {
        self.lingers.store(true, Ordering::Relaxed);
    }

    /// The program has a callback for the object's destruction, which tells it that the commands that use the
    /// object have finished.
    pub fn note_destructor(&self) {
        self.has_destructor.store(true, Ordering::Relaxed);
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.shape(), self.size().filter(|_| self.is_block())) {
            (Some(shape), _) => write!(f, "{} ({shape})", self.name),
            (None, Some(size)) => write!(f, "{} ({size} bytes)", self.name),
            (None, None) => self.name.fmt(f),
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

/// An object to give to [`super::Cx::create`] or [`super::Cx::allocate`].
#[must_use]
pub struct New {
    class: &'static Class,
    handle: Handle,
    leak: Leak,
    content: u32,
    context: Option<Obj>,
    holds: SmallVec<[Obj; 2]>,
    memory: Option<Box<Memory>>,
    order_part: OrderPart,
    data: Option<Box<dyn Any + Send + Sync>>,
}

impl New {
    /// An object with one reference. An object with a null handle, such as a default stream, can't be
    /// looked up and never leaks.
    #[inline]
    pub fn object(class: &'static Class, handle: Handle) -> New {
        let (holds, leak) = (SmallVec::new(), class.leak);
        New {
            class,
            handle,
            leak,
            content: 0,
            context: None,
            holds,
            memory: None,
            order_part: OrderPart::None,
            data: None,
        }
    }

    /// The `size` bytes at `address`, for [`super::Cx::allocate`].
    pub fn allocation(class: &'static Class, address: u64, size: u64) -> New {
        New::object(class, Handle(address as usize)).memory(size).with_memory(|m| m.address = Some(address))
    }

    /// The object belongs to `context`. That alone does not keep the context alive.
    #[inline]
    pub fn context(mut self, context: Option<&Obj>) -> New {
        self.context = context.cloned();
        self
    }

    /// The object keeps `parent` alive, as a kernel does its program. It takes the parent's context unless
    /// it has one already.
    #[inline]
    pub fn holds(mut self, parent: Option<&Obj>) -> New {
        self.context = self.context.or_else(|| parent?.context.clone());
        parent.into_iter().for_each(|parent| self.holds.push(parent.clone()));
        self
    }

    /// The object's leak is judged by this policy, not by its class's.
    pub fn leak(mut self, leak: Leak) -> New {
        self.leak = leak;
        self
    }

    /// `hash` tells the object from those of its class that are made of something else. Many such objects from
    /// one call site are a cache, and only many with one hash are a leak.
    pub fn content(mut self, hash: u32) -> New {
        self.content = hash;
        self
    }

    /// The object carries the API module's own `data`. Any part of the data that changes needs its own
    /// lock.
    #[inline]
    pub fn data(mut self, data: impl Any + Send + Sync) -> New {
        self.data = Some(Box::new(data));
        self
    }

    /// The object is `size` bytes of memory. An image is best described as its pixels, tightly packed.
    pub fn memory(mut self, size: u64) -> New {
        self.memory = Some(Box::new(Memory::new(size)));
        self
    }

    /// The object is `size` bytes of `parent` from `offset` on, like a sub-buffer, and holds the parent.
    pub fn view(self, parent: Option<&Obj>, offset: u64, size: u64) -> New {
        let whole = parent.map(|parent| Memory::locate(parent, offset));
        let whole = whole.map(|(root, offset)| (root.clone(), offset));
        self.holds(parent).memory(size).with_memory(|memory| memory.whole = whole)
    }

    /// The object's memory is the host's memory at `address`, as pinned memory is. The host may write there
    /// unseen, and a command that writes the object explains a change at those addresses.
    pub fn on_host(self, address: u64) -> New {
        self.with_memory(|memory| memory.host = Some(address))
    }

    /// The host's access to the object's memory rests on `view`.
    pub fn host_view(self, view: HostView) -> New {
        self.with_memory(|memory| memory.view = view)
    }

    /// Nothing has written the object's memory yet, and only commands and mappings can write it.
    pub fn uninitialised(self) -> New {
        self.with_memory(Memory::start_unwritten)
    }

    /// `guard` follows the object's memory, and is filled when the object is noted.
    pub fn guarded(self, guard: Option<Guard>) -> New {
        self.with_memory(|memory| memory.guard = guard.map(Box::new))
    }

    /// The allocation is a block of a pool.
    pub(super) fn block(self, block: Block) -> New {
        self.with_memory(|memory| memory.block = Some(block))
    }

    /// The object is a queue or stream.
    pub fn queue(mut self, order: QueueOrder) -> New {
        self.order_part = OrderPart::Queue(order);
        self
    }

    /// The object is the event of a command. [`Point::default`] is an event that is not recorded yet.
    #[inline]
    pub fn event(mut self, point: Point) -> New {
        self.order_part = OrderPart::Event(BriefMutex::new(point));
        self
    }

    fn with_memory(mut self, change: impl FnOnce(&mut Memory)) -> New {
        self.memory.as_deref_mut().map(change);
        self
    }

    #[inline]
    pub(super) fn build(self, origin: Origin, is_internal: bool) -> Obj {
        let New { class, handle, leak, content, context, holds, memory, order_part, data } = self;
        if let Some(context) = context.as_ref().filter(|context| !context.is_context.load(Ordering::Relaxed))
        {
            context.is_context.store(true, Ordering::Relaxed);
        }
        for parent in &holds {
            parent.life.lock().holders += 1;
        }
        Arc::new(Object {
            name: class.next_name(),
            life: BriefMutex::new(Life { references: 1, ..Life::default() }),
            has_release: AtomicBool::new(false),
            dead: AtomicBool::new(false),
            lingers: AtomicBool::new(false),
            exposed: AtomicBool::new(false),
            has_destructor: AtomicBool::new(false),
            is_reused: AtomicBool::new(false),
            is_gate: AtomicBool::new(false),
            is_context: AtomicBool::new(false),
            arguments: BriefMutex::new(None),
            leased: Leased::default(),
            handle,
            class,
            origin,
            context,
            is_internal,
            leak,
            content,
            holds,
            memory,
            order_part,
            data,
        })
    }
}
