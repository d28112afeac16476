//! The layer that looks for frameworks whenever device memory is allocated, and puts their hooks in.

use crate::listener::Listener;
use crate::{cupy, pytorch};
use offtrace_api::FunctionId;
use offtrace_core::apis::{self, Action, Object, Size};
use offtrace_core::framework::{Notice, operators};
use offtrace_core::{Call, Layer, Next, Outcome, Site, library, with_room};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Hooks outlive a fork, so a process and its children put them in once.
static HAS_MET_PYTORCH: AtomicBool = AtomicBool::new(false);
static HAS_MET_CUPY: AtomicBool = AtomicBool::new(false);

pub struct Attach {
    listener: &'static Listener,
    /// How many libraries had been loaded at the last look.
    loads_seen: AtomicU64,
    pytorch: OnceLock<&'static pytorch::Hooks>,
}

impl Attach {
    pub fn new(listener: &'static Listener) -> Attach {
        Attach { listener, loads_seen: AtomicU64::new(0), pytorch: OnceLock::new() }
    }

    #[cold]
    fn look(&self) {
        let is_first = |flag: &AtomicBool| !flag.swap(true, Ordering::Relaxed);
        for path in library::loaded_paths() {
            if pytorch::is_library(&path) && is_first(&HAS_MET_PYTORCH) {
                Site::seek_interpreter();
                pytorch::attach(self.listener, &path).map(|hooks| self.pytorch.get_or_init(|| hooks));
            } else if cupy::is_library(&path) && is_first(&HAS_MET_CUPY) {
                Site::seek_interpreter();
                cupy::attach();
            }
        }
    }
}

impl Layer for Attach {
    fn name(&self) -> &str {
        "frameworks"
    }

    fn wants(&self, function: FunctionId) -> bool {
        use Object::*;
        apis::describe(function).is_ok_and(|effect| {
            effect.action == Action::Allocates
                && matches!(effect.object, DeviceMemory | SharedMemory | PinnedMemory | PhysicalMemory)
        })
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        let loads = offtrace_core::site::loads();
        if self.loads_seen.swap(loads, Ordering::Relaxed) != loads {
            with_room(|| self.look());
        }
        let outcome = next.run();
        // With a stream-ordered allocator beneath it, each of a framework's tensors is an allocation.
        if let (Some(_), Size::Elements(count, 1), Some(address)) =
            (call.effect().queue, call.effect().size, call.made(outcome))
        {
            operators::note_made(address..address.saturating_add(call.words()[count]));
        }
        outcome
    }

    fn notice(&self, notice: &Notice) {
        if let (Notice::NeedsTensors(is_needed), Some(hooks)) = (notice, self.pytorch.get()) {
            hooks.follow_tensors(*is_needed);
        }
    }
}
