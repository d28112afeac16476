//! Guesses a thread's next site. Programs offload in loops, so it is mostly the one that came after the latest site before.

use super::Site;
use super::unwind::{Start, Trail};
use once_cell::race::OnceBox;
use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, Ordering};

thread_local! {
    static LATEST: Cell<Option<&'static Site>> = const { Cell::new(None) };
}

/// What a site knows for the guesses. Nothing here takes a lock.
#[derive(Default)]
pub struct Sequel {
    /// Null, or the site that came after this one last time.
    successor: AtomicPtr<Site>,
    /// Made once a guess of this site has been right.
    trail: OnceBox<Option<Trail>>,
}

impl std::fmt::Debug for Sequel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sequel").finish_non_exhaustive()
    }
}

/// The site of the stack from `start`: the guess if its trail confirms it, and otherwise what `walk` finds.
#[inline(always)]
pub fn or_walk(start: Start, walk: impl FnOnce() -> &'static Site) -> &'static Site {
    let latest = LATEST.get();
    // SAFETY: the pointer is null or a leaked site.
    let guess = latest.and_then(|it| unsafe { it.sequel.successor.load(Ordering::Acquire).as_ref() });
    let is_right =
        |guess: &&Site| matches!(guess.sequel.trail.get(), Some(Some(trail)) if trail.leads_from(start));
    let site = guess.filter(is_right).unwrap_or_else(|| {
        let site = walk();
        if guess.is_some_and(|guess| std::ptr::eq(guess, site)) {
            site.sequel.trail.get_or_init(|| Box::new(Trail::of(start, site.returns.len())));
        } else if let Some(latest) = latest {
            latest.sequel.successor.store(std::ptr::from_ref(site).cast_mut(), Ordering::Release);
        }
        site
    });
    LATEST.set(Some(site));
    site
}
