//! The operators that the calling thread is inside. A framework's hooks keep the stack, and the layers look at it.

use super::{Pool, Tensor};
use crate::site::Borrowed;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// The category of an operator's range in a trace.
pub const CATEGORY: &str = "operator";
/// The category of the range of one node of a backward pass.
pub const BACKWARD_CATEGORY: &str = "backward";

/// Deeper operators, and further blocks of one outermost operator, are left out.
const MAX_DEPTH: usize = 256;
const MAX_MADE: usize = 4096;

/// Whether any thread has had an operator. Other processes never touch the thread-local.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The operators in progress on this thread. A destructor frees the stack when the thread ends, so operators that run
    /// later, in an exit handler, are not tracked.
    static STACK: RefCell<Stack> = RefCell::new(Stack::new());
}

/// One of a framework's operators.
#[derive(Debug)]
pub struct Operator {
    /// Its name, such as `aten::add_`.
    pub name: &'static str,
    /// Whether the operator is the framework's own, whose kernels touch just what the operator declares.
    pub is_builtin: bool,
    /// The pool of the framework's tensors.
    pub pool: &'static Pool,
}

/// One call of an operator.
#[derive(Clone, Copy, Debug)]
pub struct Invocation {
    /// The operator.
    pub operator: &'static Operator,
    /// A number that no other call has.
    pub serial: u64,
}

/// A tensor that an operator is given.
#[derive(Clone, Debug)]
pub struct Operand {
    /// The tensor.
    pub tensor: Tensor,
    /// Whether the operator may write the tensor.
    pub is_written: bool,
    /// Whether the operator uses all the elements, as opposed to those that some indices choose.
    pub is_whole: bool,
}

/// The innermost operator of a thread.
#[derive(Clone, Copy)]
pub struct Running<'a> {
    /// Which call of which operator this is.
    pub invocation: Invocation,
    /// The tensors that it was given.
    pub operands: &'a [Operand],
    /// The addresses of the blocks that have been allocated since it began.
    pub made: &'a [Range<u64>],
}

/// An operator, or another stretch that a framework has named, which has begun.
pub struct Scope {
    /// What the framework will know the scope by when it ends.
    pub key: usize,
    /// When the scope began; zero if it isn't timed.
    pub start_ns: u64,
    /// The script's frames that were in force before, if the scope has changed them.
    pub script_before: Option<Borrowed>,
    /// Whether a call in the scope has given a device work, or waited for some.
    pub is_active: bool,
    /// The scope's own operator, if it is one.
    pub invocation: Option<Invocation>,
    operands_from: usize,
    made_from: usize,
}

/// One thread's scopes, outermost first.
pub struct Stack {
    scopes: Vec<Scope>,
    operands: Vec<Operand>,
    made: Vec<Range<u64>>,
    serial: u64,
}

impl Stack {
    fn new() -> Stack {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        IS_IN_USE.store(true, Ordering::Relaxed);
        let serial = THREADS.fetch_add(1, Ordering::Relaxed) << 40;
        Stack { scopes: Vec::new(), operands: Vec::new(), made: Vec::new(), serial }
    }

    /// Begins a scope. Returns it, with the list that its operands are to be added to; `None` if it is too deep.
    #[inline]
    pub fn begin(
        &mut self,
        key: usize,
        operator: Option<&'static Operator>,
    ) -> Option<(&mut Scope, &mut Vec<Operand>)> {
        if self.scopes.len() == MAX_DEPTH {
            return None;
        }
        self.serial += 1;
        self.scopes.push(Scope {
            key,
            start_ns: 0,
            script_before: None,
            is_active: false,
            invocation: operator.map(|operator| Invocation { operator, serial: self.serial }),
            operands_from: self.operands.len(),
            made_from: self.made.len(),
        });
        Some((self.scopes.last_mut()?, &mut self.operands))
    }

    /// Ends the scope `key`, and any inside it. `None` if it has not begun on this thread.
    #[inline]
    pub fn end(&mut self, key: usize) -> Option<Scope> {
        let index = self.scopes.iter().rposition(|scope| scope.key == key)?;
        let scope = self.scopes.drain(index..).next()?;
        self.operands.truncate(scope.operands_from);
        if self.scopes.iter().rev().all(|outer| outer.invocation.is_none()) {
            self.made.clear();
        }
        self.scopes.last_mut().into_iter().for_each(|outer| outer.is_active |= scope.is_active);
        Some(scope)
    }

    /// The innermost scope.
    pub fn innermost(&mut self) -> Option<&mut Scope> {
        self.scopes.last_mut()
    }

    #[inline]
    fn running(&self) -> Option<Running<'_>> {
        let (scope, invocation) = self.scopes.iter().rev().find_map(|it| Some((it, it.invocation?)))?;
        let (operands, made) = (self.operands.get(scope.operands_from..)?, self.made.get(scope.made_from..)?);
        Some(Running { invocation, operands, made })
    }
}

/// Runs `change` on the calling thread's stack, unless that is in use or gone.
#[inline]
pub fn with_stack<T>(change: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    STACK.try_with(|stack| stack.try_borrow_mut().ok().map(|mut stack| change(&mut stack))).ok().flatten()
}

/// Whether a framework tells of its operators in this process.
#[inline]
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Ordering::Relaxed)
}

/// Looks at the calling thread's innermost operator, if it is inside one.
#[inline(always)]
pub fn with_running<T>(look: impl FnOnce(Running) -> T) -> Option<T> {
    if is_in_use() { look_at_running(look) } else { None }
}

#[inline(never)]
fn look_at_running<T>(look: impl FnOnce(Running) -> T) -> Option<T> {
    STACK.try_with(|stack| stack.try_borrow().ok()?.running().map(look)).ok()?
}

/// The calling thread has allocated `addresses`, which may be a result of its operator.
#[inline]
pub fn note_made(addresses: Range<u64>) {
    let add = |stack: &mut Stack| {
        if stack.made.len() < MAX_MADE && stack.running().is_some() {
            stack.made.push(addresses);
        }
    };
    is_in_use().then(|| with_stack(add));
}

/// The calling thread has given a device work, or has waited for some.
#[inline]
pub fn note_activity() {
    is_in_use().then(|| with_stack(|stack| stack.innermost().map(|scope| scope.is_active = true)));
}
