//! The words of the stack that decided one walk. If they are the same again, so is the walk, and comparing them is
//! many times quicker, since no load waits for the one before.

use super::Start;
use super::step::Step;
use crate::room;

/// A word of the stack, by its distance from the walk's first stack pointer.
struct Mark {
    offset: u32,
    /// Whether the word is a frame pointer, whose value is counted from that stack pointer too.
    is_relative: bool,
    value: u64,
}

/// What one walk has depended on.
pub struct Trail {
    ip: u64,
    /// The first frame pointer, counted from the first stack pointer, if the walk has used it.
    bp: Option<u64>,
    /// In the walk's order, so that a mark is read only once those before it have shown it to be in a frame.
    marks: Box<[Mark]>,
}

impl Trail {
    /// The trail of the walk from `start` that has just found `count` return addresses; `None` if it needed the tables.
    #[cold]
    pub fn of(start: Start, count: usize) -> Option<Trail> {
        let (first, mut frame, mut found) = (start.frame, start.frame, 0);
        let (read, mut marks, mut bp, mut bp_offset) = (reader(start)?, Vec::new(), None, None);
        let offset = |address: u64| u32::try_from(address.checked_sub(first.sp)?).ok();
        while found < count {
            let Step::Plain { from_bp, size, saved_bp } = Step::recall(frame.ip)? else { return None };
            if from_bp {
                let value = frame.bp.wrapping_sub(first.sp);
                match bp_offset {
                    Some(offset) => marks.push(Mark { offset, is_relative: true, value }),
                    None => bp = Some(value),
                }
            }
            frame.sp = if from_bp { frame.bp } else { frame.sp }.wrapping_add(u64::from(size) * 8);
            if saved_bp != 0 {
                let at = offset(frame.sp.wrapping_sub(u64::from(saved_bp) * 8))?;
                (frame.bp, bp_offset) = (read(at)?, Some(at));
            }
            let at = offset(frame.sp.wrapping_sub(8))?;
            frame.ip = read(at)?;
            marks.push(Mark { offset: at, is_relative: false, value: frame.ip });
            found += usize::from(frame.sp > start.boundary as u64);
        }
        // A walk that ended for another reason may go further next time.
        let has_ended = count == crate::site::MAX_FRAMES || Step::recall(frame.ip) == Some(Step::Last);
        has_ended.then(|| Trail { ip: first.ip, bp, marks: marks.into() })
    }

    /// Whether a walk from `start` would be this trail's.
    #[inline]
    pub fn leads_from(&self, start: Start) -> bool {
        let (first, Some(read)) = (start.frame, reader(start)) else { return false };
        let is_there = |mark: &Mark| {
            read(mark.offset) == Some(mark.value.wrapping_add(if mark.is_relative { first.sp } else { 0 }))
        };
        self.ip == first.ip
            && self.bp.is_none_or(|bp| first.bp.wrapping_sub(first.sp) == bp)
            && self.marks.iter().all(is_there)
    }
}

/// Reads words by their distance from `start`. `None` on a coroutine's or a signal handler's own stack.
#[inline(always)]
fn reader(start: Start) -> Option<impl Fn(u32) -> Option<u64>> {
    let (sp, stack) = (start.frame.sp as usize, room::own_stack());
    let room = stack.contains(&sp).then(|| stack.end - sp)?;
    Some(move |offset: u32| {
        // SAFETY: the word lies in the live part of this thread's stack.
        let word =
            || unsafe { std::ptr::with_exposed_provenance::<u64>(sp + offset as usize).read_unaligned() };
        (offset as usize + size_of::<u64>() <= room).then(word)
    })
}
