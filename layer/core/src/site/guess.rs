//! Guesses a thread's next site. Programs offload in loops, so it is mostly one that has lately come after the latest site.

use super::Site;
use super::python::RawFrame;
use super::unwind::{Reach, Start, Trail};
use once_cell::race::OnceBox;
use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, Ordering};

thread_local! {
    static LATEST: Cell<Option<&'static Site>> = const { Cell::new(None) };
}

/// What a site knows for the guesses. Nothing here takes a lock.
#[derive(Default)]
pub struct Sequel {
    /// Nulls, or the two sites that were last found to come after this one, the newer first.
    successors: [AtomicPtr<Site>; 2],
    /// Made once a guess of this site has been right.
    trail: OnceBox<Option<Trail>>,
}

impl std::fmt::Debug for Sequel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sequel").finish_non_exhaustive()
    }
}

/// The site of the frames `python`, and of the stack from `start` as far as `reach`: the guess if its trail confirms it,
/// and otherwise what `walk` finds.
#[inline(always)]
pub fn or_walk(
    start: Start,
    python: &[RawFrame],
    reach: &Reach,
    walk: impl FnOnce() -> &'static Site,
) -> &'static Site {
    let latest = LATEST.get();
    let successors = latest.map_or(&[][..], |latest| &latest.sequel.successors);
    for successor in successors {
        // SAFETY: the pointer is null or a leaked site.
        if let Some(guess) = unsafe { successor.load(Ordering::Acquire).as_ref() }
            && let Some(Some(trail)) = guess.sequel.trail.get()
            && guess.python.len() == python.len()
            && guess.python.iter().zip(python).all(|(old, new)| old == new)
            && trail.leads_from(start, reach)
        {
            LATEST.set(Some(guess));
            return guess;
        }
    }
    let site = walk();
    learn(successors, site, start, reach);
    LATEST.set(Some(site));
    site
}

/// A walk from `start` has found `site`, after a site that has these `successors`.
#[inline(never)]
fn learn(successors: &[AtomicPtr<Site>], site: &'static Site, start: Start, reach: &Reach) {
    let address = std::ptr::from_ref(site).cast_mut();
    if successors.iter().any(|successor| successor.load(Ordering::Relaxed) == address) {
        site.sequel.trail.get_or_init(|| Box::new(Trail::of(start, reach, &site.returns)));
    } else if let [newer, older] = successors {
        older.store(newer.load(Ordering::Acquire), Ordering::Release);
        newer.store(address, Ordering::Release);
    }
}
