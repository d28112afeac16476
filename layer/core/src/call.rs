//! A call in progress, and how it ended.

use crate::errno::Errno;
use crate::site::Start;
use crate::sync::Stripe;
use crate::thread::{THREAD, Thread};
use crate::{Driver, Site, clock};
use offtrace_api::{Api, Args, Function, FunctionId, Handle, Passed, Ptr, Status, Word};
use std::cell::{Cell, OnceCell};

/// A call's number, unique in its process and never zero. Traces show it as `args.correlation`.
/// A thread's calls mostly have consecutive numbers.
pub type CallId = u64;

/// One call of an API function, with the arguments that the program gave.
pub struct Call<'a> {
    pub(crate) function: FunctionId,
    pub(crate) info: &'static Function,
    pub(crate) words: &'a [Word],
    pub(crate) id: CallId,
    pub(crate) driver: &'static Driver,
    pub(crate) parent: Option<&'a Call<'a>>,
    /// The outermost call above this one, of an API that has adapters.
    pub(crate) runtime_call: Option<&'a Call<'a>>,
    pub(crate) thread: &'a Thread,
    pub(crate) errno: Errno,
    /// Zero until a layer has read the clock.
    pub(crate) start_ns: Cell<u64>,
    pub(crate) forwarded: Cell<Option<Outcome>>,
    pub(crate) start: Start,
    pub(crate) site: Cell<Option<&'static Site>>,
    pub(crate) explained: Cell<bool>,
    pub(crate) message: OnceCell<String>,
}

impl<'a> Call<'a> {
    /// The function called.
    #[inline]
    pub fn function(&self) -> FunctionId {
        self.function
    }

    /// The function's API.
    #[inline]
    pub fn api(&self) -> Api {
        self.info.api
    }

    /// The function's [base](FunctionId::base).
    #[inline]
    pub fn base(&self) -> FunctionId {
        self.info.base
    }

    /// The call's number.
    #[inline]
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The arguments, if this is a call of `A`'s function or of its per-thread-stream variant.
    #[inline]
    pub fn args<A: Args>(&self) -> Option<A> {
        // SAFETY: the words are this call's, and it is a call of `A`.
        (self.base() == A::FUNCTION).then(|| unsafe { A::from_words(self.words) })
    }

    /// The arguments as words, one for each of `function().info().params`.
    #[inline]
    pub fn words(&self) -> &'a [Word] {
        self.words
    }

    /// The argument at `position`, as a pointer to `T`.
    #[inline]
    pub fn pointer<T>(&self, position: usize) -> Ptr<T> {
        // SAFETY: the accessors follow the word only if the function declares it as a pointer.
        unsafe { Ptr::from_word(self.words[position]) }
    }

    /// The driver that the call is on its way to.
    #[inline]
    pub fn driver(&self) -> &'static Driver {
        self.driver
    }

    /// The call, on this thread, beneath which this one is made: for an adapter's native call, the runtime's call.
    #[inline]
    pub fn parent(&self) -> Option<&'a Call<'a>> {
        self.parent
    }

    /// This call, then the calls above it.
    pub fn ancestry(&self) -> impl Iterator<Item = &Call<'a>> {
        std::iter::successors(Some(self), |call| call.parent)
    }

    /// The call that the program made: the outermost one of an API that has adapters, or else this one.
    #[inline]
    pub fn outermost(&self) -> &Call<'a> {
        self.runtime_call.unwrap_or(self)
    }

    /// Whether an adapter makes this call, beneath a call of an API that has adapters.
    #[inline]
    pub fn is_beneath(&self) -> bool {
        self.runtime_call.is_some()
    }

    /// The kernel's id of the calling thread.
    #[inline]
    pub fn thread_id(&self) -> u32 {
        self.thread.id()
    }

    /// The calling thread's stripe.
    #[inline]
    pub fn stripe(&self) -> Stripe {
        self.thread.stripe()
    }

    /// When the call began, on the monotonic clock. Ask before the call is forwarded.
    #[inline]
    pub fn start_ns(&self) -> u64 {
        if self.start_ns.get() == 0 {
            self.start_ns.set(clock::monotonic_ns());
        }
        self.start_ns.get()
    }

    /// Spares the inner layers a reading of the clock.
    #[inline]
    pub fn set_start_ns(&self, start_ns: u64) {
        self.start_ns.set(start_ns);
    }

    /// The stack of the call's caller. The first use unwinds it, at some 15 ns a frame.
    #[inline]
    pub fn site(&self) -> &'static Site {
        let site = self.site.get().unwrap_or_else(|| Site::capture(self.start));
        self.site.set(Some(site));
        site
    }

    /// Whether an error or warning was already raised for this call, for one above it or for one
    /// beneath it. One fault gives one finding, so a failure that follows needs no other.
    pub fn is_explained(&self) -> bool {
        self.ancestry().any(|call| call.explained.get())
    }

    /// The driver's own explanation of this call's failure, where it gave one.
    pub fn message(&self) -> Option<&str> {
        self.message.get().map(String::as_str)
    }

    /// Keeps the driver's explanation of a failure for the layers outside. The first message stands.
    pub fn set_message(&self, message: String) {
        self.message.get_or_init(|| message);
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The status. A function that has none always succeeds.
    pub status: Status,
    /// The handle or pointer returned, for the functions that return one.
    pub value: Word,
}

impl Outcome {
    /// The outcome of a call that returns `status` and no object.
    #[inline]
    pub fn of(status: Status) -> Outcome {
        Outcome { status, value: 0 }
    }

    /// Whether the status is success.
    #[inline]
    pub fn is_success(self) -> bool {
        self.status.is_success()
    }

    /// The object returned.
    #[inline]
    pub fn handle(self) -> Handle {
        Handle(self.value as usize)
    }
}

/// Looks at the innermost call in progress on this thread, if there is one.
#[inline]
pub fn with_current_call<T>(look: impl FnOnce(Option<&Call>) -> T) -> T {
    // SAFETY: `current` is null or a call further up this thread's stack.
    look(unsafe { THREAD.with(|thread| thread.current.get()).cast::<Call>().as_ref() })
}
