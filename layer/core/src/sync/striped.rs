//! A value for each thread, as far as a fixed number of values allows. Unlike a thread-local, it needs no destructor,
//! and every thread can reach all the values.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many threads have asked for a stripe.
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN: Cell<Option<Stripe>> = const { Cell::new(None) };
}

/// Which value of a [`Striped`] a thread uses. Threads get the stripes in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stripe(u8);

impl Stripe {
    /// How many stripes there are, which is a bit of a `u64` for each.
    pub const COUNT: usize = u64::BITS as usize;

    /// The calling thread's stripe.
    #[inline]
    pub fn own() -> Stripe {
        OWN.get().unwrap_or_else(Stripe::take)
    }

    /// Gives the calling thread, which has no stripe, the next one.
    #[cold]
    fn take() -> Stripe {
        let stripe = Stripe((THREADS.fetch_add(1, Ordering::SeqCst) % Stripe::COUNT) as u8);
        OWN.set(Some(stripe));
        stripe
    }

    /// The stripes that some thread has.
    #[inline]
    pub fn all() -> impl Iterator<Item = Stripe> {
        (0..THREADS.load(Ordering::SeqCst).min(Stripe::COUNT) as u8).map(Stripe)
    }

    /// A number below [`Stripe::COUNT`].
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0) % Stripe::COUNT
    }
}

/// A value in cache lines of its own. A processor fetches those in pairs.
#[derive(Default)]
#[repr(align(128))]
pub struct Apart<T>(pub T);

/// A value for each [`Stripe`], each in cache lines of its own.
pub struct Striped<T>(Box<[Apart<T>; Stripe::COUNT]>);

impl<T: Default> Default for Striped<T> {
    fn default() -> Striped<T> {
        Striped(Box::new(std::array::from_fn(|_| Apart::default())))
    }
}

impl<T> Striped<T> {
    /// The values that some thread may have used.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        Stripe::all().map(|stripe| &self[stripe])
    }
}

impl<T> std::ops::Index<Stripe> for Striped<T> {
    type Output = T;

    #[inline]
    fn index(&self, stripe: Stripe) -> &T {
        &self.0[stripe.index()].0
    }
}
