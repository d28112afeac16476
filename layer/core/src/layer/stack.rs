//! Runs the layers around a call and forwards it, exactly once.

use super::Layer;
use crate::forward::forward;
use crate::{Call, Outcome, message};
use offtrace_api::{Args, FunctionId, Status, Word};
use rustc_hash::FxHashMap;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

/// A layer, until it panics.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    layer: &'static dyn Layer,
    broken: &'static AtomicBool,
}

impl Slot {
    /// Runs one of the layer's hooks. `None` if the layer is switched off or panics.
    #[inline(always)]
    fn guard<T>(&self, hook: impl FnOnce(&dyn Layer) -> T) -> Option<T> {
        if self.broken.load(Ordering::Relaxed) {
            std::hint::cold_path();
            return None;
        }
        catch_unwind(AssertUnwindSafe(|| hook(self.layer))).map_err(|panic| self.switch_off(panic)).ok()
    }

    #[cold]
    fn switch_off(&self, panic: Box<dyn Any + Send>) {
        if panic.is::<message::ForcedUnwind>() {
            resume_unwind(panic);
        }
        if !self.broken.swap(true, Ordering::Relaxed) {
            let (name, why) = (self.layer.name(), message::panic_text(&*panic));
            message::say(format!(
                "the {name} layer panicked and is switched off; the program goes on: {why}"
            ));
        }
    }
}

/// The rest of a chain of layers.
enum Link {
    Layer(Slot, &'static Link),
    /// The chain's end. All these layers hear of a failure.
    Driver(&'static [Slot]),
}

/// The layers of a process, and for each function two chains of the layers that want it: for its calls
/// beneath another call, and for its outermost calls.
pub(crate) struct Stack {
    slots: &'static [Slot],
    /// Most functions share the same few chains, which so stay in the processor's cache.
    chains: Box<[[&'static Link; 2]; FunctionId::CAPACITY]>,
}

impl Stack {
    pub fn new(layers: Vec<Box<dyn Layer>>) -> Stack {
        let flags = Vec::leak(layers.iter().map(|_| AtomicBool::new(false)).collect());
        let slot = |(layer, broken)| Slot { layer: Box::leak::<'static>(layer), broken };
        let slots: &'static [Slot] = Vec::leak(layers.into_iter().zip(&*flags).map(slot).collect());
        let end: &'static Link = Box::leak(Box::new(Link::Driver(slots)));
        let link = |inner, &at: &usize| &*Box::leak(Box::new(Link::Layer(slots[at], inner)));
        let mut distinct = FxHashMap::<Vec<usize>, &'static Link>::default();
        let mut chains = Box::new([[end; 2]; FunctionId::CAPACITY]);
        for function in FunctionId::all() {
            let wants = |&at: &usize| slots[at].guard(|layer| layer.wants(function)) == Some(true);
            let beneath = Vec::from_iter((0..slots.len()).filter(wants));
            let wants = |&at: &usize| slots[at].guard(|layer| layer.wants_outermost(function)) == Some(true);
            let outermost = beneath.iter().copied().filter(wants).collect();
            chains[function.index()] = [beneath, outermost].map(|chain| {
                *distinct.entry(chain).or_insert_with_key(|chain| chain.iter().rfold(end, link))
            });
        }
        Stack { slots, chains }
    }

    pub fn wants(&self, function: FunctionId) -> bool {
        matches!(self.chains[function.index()][0], Link::Layer(..))
    }

    /// The whole way of `call`, from the outermost layer that wants it.
    #[inline(always)]
    pub fn start<'a>(&self, call: &'a Call<'a>) -> Next<'a> {
        let inner = self.chains[call.function.index()][usize::from(call.parent.is_none())];
        Next { call, inner, words: call.words }
    }

    /// Runs a hook of every layer.
    pub fn broadcast(&self, hook: impl Fn(&dyn Layer)) {
        broadcast(self.slots, hook);
    }
}

/// The innermost layer comes first, so that the outer layers see the events that the inner ones add.
fn broadcast(slots: &[Slot], hook: impl Fn(&dyn Layer)) {
    for slot in slots.iter().rev() {
        slot.guard(&hook);
    }
}

#[cold]
fn tell_of_failure(slots: &[Slot], call: &Call, status: Status) {
    message::guard("failure hook", (), || broadcast(slots, |layer| layer.driver_failed(call, status)));
}

/// The rest of a call's way: the inner layers, then the driver. Running it consumes it, so a call is forwarded at most once.
pub struct Next<'a> {
    call: &'a Call<'a>,
    inner: &'static Link,
    words: &'a [Word],
}

impl Next<'_> {
    /// Goes on with the call.
    #[inline(always)]
    pub fn run(self) -> Outcome {
        let Next { call, inner, words } = self;
        let (slot, inner) = match *inner {
            Link::Layer(ref slot, inner) => (slot, inner),
            Link::Driver(all) => {
                call.errno.restore();
                // SAFETY: the words are the program's own, or those given to `run_with`.
                let outcome = unsafe { forward(call.function, call.info, words, call.driver) };
                call.errno.save();
                call.forwarded.set(Some(outcome));
                if !outcome.is_success() {
                    tell_of_failure(all, call, outcome.status);
                }
                return outcome;
            }
        };
        match slot.guard(
            #[inline(always)]
            |layer| layer.around(call, Next { call, inner, words }),
        ) {
            Some(outcome) => outcome,
            None => Next { call, inner, words }.run_past_broken_layer(),
        }
    }

    #[cold]
    #[inline(never)]
    fn run_past_broken_layer(self) -> Outcome {
        self.call.forwarded.get().unwrap_or_else(|| self.run())
    }

    /// The arguments that the driver is to get: the program's, with the outer layers' changes.
    #[inline]
    pub fn args<A: Args>(&self) -> Option<A> {
        // SAFETY: the words are those of a call of `A` that is in progress.
        (self.call.base() == A::FUNCTION).then(|| unsafe { A::from_words(self.words) })
    }

    /// [`Next::args`] as words.
    #[inline]
    pub fn words(&self) -> &[Word] {
        self.words
    }

    /// Goes on, giving the driver other arguments. Start from [`Next::args`]. Inner layers still see
    /// the program's own, so that no layer's tricks can mislead another.
    ///
    /// # Panics
    /// If `args` are another function's.
    #[inline]
    pub fn run_with<A: Args>(self, args: &A) -> Outcome {
        assert_eq!(self.call.base(), A::FUNCTION, "the arguments of another function");
        // SAFETY: the words are a valid `A`'s.
        unsafe { self.run_with_words(args.words().as_ref()) }
    }

    /// [`Next::run_with`] for code that handles many functions alike.
    ///
    /// # Safety
    /// `words` must be valid arguments for the function.
    #[inline]
    pub unsafe fn run_with_words(self, words: &[Word]) -> Outcome {
        Next { words, ..self }.run()
    }

    /// Goes on with the call, with `word` as the argument at `position`.
    ///
    /// # Safety
    /// `word` must be a valid argument there until the call returns.
    pub unsafe fn run_replacing(self, position: usize, word: Word) -> Outcome {
        let mut words = smallvec::SmallVec::<[Word; 16]>::from_slice(self.words);
        words[position] = word;
        // SAFETY: the caller's promise; the other words are unchanged.
        unsafe { self.run_with_words(&words) }
    }
}
