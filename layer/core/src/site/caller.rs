//! The caller of a hook, whose stack is captured only if a layer asks for it.

use super::{Site, Start};

/// Whoever has called the hook that is running.
pub struct Caller {
    start: Start,
    /// Whether the native frames are a framework's, which say nothing beside a script's.
    is_framework: bool,
}

impl Caller {
    /// Runs `work` with the caller of the function that this is inlined into.
    #[inline(always)]
    pub fn with<T>(work: impl FnOnce(&Caller) -> T) -> T {
        Caller::lend(false, work)
    }

    /// [`Caller::with`], where a framework calls the hook.
    #[inline(always)]
    pub fn with_framework<T>(work: impl FnOnce(&Caller) -> T) -> T {
        Caller::lend(true, work)
    }

    #[inline(always)]
    fn lend<T>(is_framework: bool, work: impl FnOnce(&Caller) -> T) -> T {
        let local = std::hint::black_box([0u64]);
        let result = work(&Caller { start: Start::above(local.as_ptr().addr()), is_framework });
        // The frame must outlive `work`, so that can't be a tail call.
        std::hint::black_box(&local);
        result
    }

    /// The caller's stack.
    pub fn site(&self) -> &'static Site {
        self.is_framework.then(Site::of_script).flatten().unwrap_or_else(|| Site::capture(self.start))
    }
}
