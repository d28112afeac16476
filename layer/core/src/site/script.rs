//! Stacks of a script's frames alone, and frames that a thread borrows.
//!
//! A script stands still while one of its operators runs, so its frames are read once for all the operator's calls.
//! A node of a backward pass borrows the frames of the forward operator that made it.

use super::python::{Interpreter, RawFrame};
use super::{MAX_PYTHON_FRAMES, Site, modules};
use std::cell::Cell;

/// The script's frames that stand for a thread's own, for as long as its innermost frame stays where it is.
#[derive(Clone, Copy)]
pub struct Borrowed(Option<(RawFrame, &'static Site)>);

thread_local! {
    static BORROWED: Cell<Borrowed> = const { Cell::new(Borrowed(None)) };
}

/// The calling thread's innermost frame; a default one if the thread runs no script.
#[inline]
fn top(interpreter: &Interpreter) -> RawFrame {
    let mut frames = [RawFrame::default()];
    interpreter.walk(&mut frames);
    frames[0]
}

/// Room for a thread's own frames, and for as many that it has borrowed.
pub(super) type Frames = [RawFrame; 2 * MAX_PYTHON_FRAMES];

/// The calling thread's own frames. Where they began on a thread that ran no script, as a node's that is written in
/// Python does, the borrowed frames follow them.
#[inline]
pub(super) fn own_frames<'a>(interpreter: &Interpreter, room: &'a mut Frames) -> &'a [RawFrame] {
    let depth = interpreter.walk(&mut room[..MAX_PYTHON_FRAMES]);
    let outer = match BORROWED.get().0 {
        Some((at, lender)) if at == RawFrame::default() => &*lender.python,
        _ => &[],
    };
    let Some(rest) = room.get_mut(depth..depth + outer.len()) else { return &room[..depth] };
    rest.copy_from_slice(outer);
    &room[..depth + outer.len()]
}

/// Runs `work` with the frames that stand for the calling thread: those that it has borrowed, or else its own.
#[inline(always)]
pub(super) fn with_frames<T>(interpreter: &Interpreter, work: impl FnOnce(&[RawFrame]) -> T) -> T {
    let mut own;
    work(match Borrowed::current() {
        Some(lender) => &lender.python,
        None => {
            own = [RawFrame::default(); _];
            own_frames(interpreter, &mut own)
        }
    })
}

impl Borrowed {
    /// The site that has lent the outermost of `frames`, if any has.
    pub(super) fn lender_of(frames: &[RawFrame]) -> Option<&'static Site> {
        BORROWED.get().0.map(|(_, lender)| lender).filter(|lender| frames.ends_with(&lender.python))
    }

    /// Has the calling thread borrow the frames of `script`, and returns what it had borrowed before.
    #[inline]
    pub fn begin(script: &'static Site) -> Borrowed {
        BORROWED.replace(Borrowed(Interpreter::running().map(|interpreter| (top(interpreter), script))))
    }

    /// Puts back what [`Borrowed::begin`] has returned.
    #[inline]
    pub fn restore(self) {
        BORROWED.set(self);
    }

    /// The frames that the calling thread has borrowed, unless its script has moved on.
    #[inline]
    pub fn current() -> Option<&'static Site> {
        let (at, script) = BORROWED.get().0?;
        (top(Interpreter::running()?) == at).then_some(script)
    }
}

impl Site {
    /// The calling thread's place in a script, without any native frame. `None` if it runs no script.
    #[inline]
    pub fn of_script() -> Option<&'static Site> {
        Borrowed::current().or_else(Site::of_own_script)
    }

    /// [`Site::of_script`], for a thread whose script has moved on from what it has borrowed.
    pub fn of_own_script() -> Option<&'static Site> {
        let (interpreter, mut frames) = (Interpreter::running()?, [RawFrame::default(); _]);
        let frames = Some(own_frames(interpreter, &mut frames)).filter(|frames| !frames.is_empty())?;
        Site::find(&[], frames).or_else(|| Some(Site::store(&[], frames, Some(interpreter))))
    }

    /// Looks for an interpreter now. Otherwise that happens when the first stack is captured.
    pub fn seek_interpreter() {
        modules::notice_changes();
        Interpreter::seek();
    }
}
