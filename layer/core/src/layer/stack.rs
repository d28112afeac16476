//! Runs the layers around a call and forwards it, exactly once.

use super::Layer;
use crate::errno::Errno;
use crate::forward::forward;
use crate::{Call, Outcome, message};
use offtrace_api::{Args, FunctionId, Status, Word};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

/// A layer, until it panics.
pub(crate) struct Slot {
    layer: Box<dyn Layer>,
    broken: AtomicBool,
}

impl Slot {
    /// Runs one of the layer's hooks. `None` if the layer is switched off or panics.
    #[inline(always)]
    fn guard<T>(&self, hook: impl FnOnce(&dyn Layer) -> T) -> Option<T> {
        if self.broken.load(Ordering::Relaxed) {
            return None;
        }
        catch_unwind(AssertUnwindSafe(|| hook(&*self.layer))).map_err(|panic| self.switch_off(panic)).ok()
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

/// The layers of a process, and for each function two chains of the layers that want it: for its calls
/// beneath another call, and for its outermost calls.
pub(crate) struct Stack {
    slots: &'static [Slot],
    chains: Box<[[Box<[&'static Slot]>; 2]; FunctionId::CAPACITY]>,
}

impl Stack {
    pub fn new(layers: Vec<Box<dyn Layer>>) -> Stack {
        let slots = layers.into_iter().map(|layer| Slot { layer, broken: AtomicBool::new(false) });
        let slots: &'static [Slot] = Vec::leak(slots.collect());
        let mut chains = Box::new(std::array::from_fn(|_| Default::default()));
        for function in FunctionId::all() {
            let wants = |slot: &&Slot| slot.guard(|layer| layer.wants(function)) == Some(true);
            let beneath: Box<[&Slot]> = slots.iter().filter(wants).collect();
            let wants = |slot: &&Slot| slot.guard(|layer| layer.wants_outermost(function)) == Some(true);
            let outermost = beneath.iter().copied().filter(wants).collect();
            chains[function.index()] = [beneath, outermost];
        }
        Stack { slots, chains }
    }

    pub fn wants(&self, function: FunctionId) -> bool {
        !self.chains[function.index()][0].is_empty()
    }

    /// The whole way of `call`, from the outermost layer that wants it.
    #[inline(always)]
    pub fn start<'a>(&'a self, call: &'a Call<'a>, errno: &'a Errno) -> Next<'a> {
        let inner = &self.chains[call.function.index()][usize::from(call.parent.is_none())];
        Next { stack: self, call, inner, words: call.words, errno }
    }

    /// Runs a hook of every layer, innermost first, so that the outer layers see the events that the inner ones add.
    pub fn broadcast(&self, hook: impl Fn(&dyn Layer)) {
        for slot in self.slots.iter().rev() {
            slot.guard(&hook);
        }
    }

    #[cold]
    fn tell_of_failure(&self, call: &Call, status: Status) {
        message::guard("failure hook", (), || self.broadcast(|layer| layer.driver_failed(call, status)));
    }
}

/// The rest of a call's way: the inner layers, then the driver. Running it consumes it, so a call is forwarded at most once.
pub struct Next<'a> {
    stack: &'a Stack,
    call: &'a Call<'a>,
    inner: &'a [&'static Slot],
    words: &'a [Word],
    errno: &'a Errno,
}

impl Next<'_> {
    /// Goes on with the call.
    #[inline(always)]
    pub fn run(self) -> Outcome {
        let Next { stack, call, inner, words, errno } = self;
        let Some((slot, inner)) = inner.split_first() else {
            errno.restore();
            // SAFETY: the words are the program's own, or those given to `run_with`.
            let outcome = unsafe { forward(call.function, words, call.driver) };
            errno.save();
            call.forwarded.set(Some(outcome));
            if !outcome.is_success() {
                stack.tell_of_failure(call, outcome.status);
            }
            return outcome;
        };
        match slot.guard(
            #[inline(always)]
            |layer| layer.around(call, Next { stack, call, inner, words, errno }),
        ) {
            Some(outcome) => outcome,
            None => Next { stack, call, inner, words, errno }.run_past_broken_layer(),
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
        (self.call.function.base() == A::FUNCTION).then(|| unsafe { A::from_words(self.words) })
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
        assert_eq!(self.call.function.base(), A::FUNCTION, "the arguments of another function");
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
