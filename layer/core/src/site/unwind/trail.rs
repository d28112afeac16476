//! The words of the stack that decided one walk. If they are the same again, so is the walk, and comparing them is
//! many times quicker, since no load waits for the one before.

use super::step::Step;
use super::{Reach, Start};
use crate::room;

/// A word of the stack, by its distance from the walk's first stack pointer.
struct Mark {
    offset: u32,
    /// All ones if the word is a frame pointer, whose value is counted from that stack pointer too; otherwise zero.
    relative: i32,
    value: u64,
}

/// What one walk has depended on.
pub struct Trail {
    ip: u64,
    /// The walk's [`Reach::most`]. A stack's script decides on it, and on where the walk stops.
    most: usize,
    /// The first frame pointer, counted from the first stack pointer, if the walk has used it.
    bp: Option<u64>,
    /// In the walk's order, so that a mark is read only once those before it have shown it to be in a frame.
    marks: Box<[Mark]>,
    /// How many bytes from the first stack pointer on hold all the marks.
    extent: usize,
}

impl Trail {
    /// The trail of the walk from `start` as far as `reach`. `None` if it needs the tables, or doesn't find `returns`.
    #[cold]
    pub fn of(start: Start, reach: &Reach, returns: &[usize]) -> Option<Trail> {
        let (first, mut frame, mut found) = (start.frame, start.frame, Vec::new());
        let (room, mut marks, mut bp, mut bp_offset) = (room_above(start), Vec::new(), None, None);
        // SAFETY: the word lies within the room.
        let read = |at: u32| (at as usize + size_of::<u64>() <= room).then(|| unsafe { word(start, at) });
        let offset = |address: u64| u32::try_from(address.checked_sub(first.sp)?).ok();
        while found.len() < reach.most {
            let (from_bp, size, saved_bp) = match Step::recall(frame.ip)? {
                Step::Plain { from_bp, size, saved_bp } => (from_bp, size, saved_bp),
                Step::Last => break,
                Step::Other => return None,
            };
            if from_bp {
                let value = frame.bp.wrapping_sub(first.sp);
                match bp_offset {
                    Some(offset) => marks.push(Mark { offset, relative: -1, value }),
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
            marks.push(Mark { offset: at, relative: 0, value: frame.ip });
            match frame.sp > start.boundary as u64 {
                true if reach.stop.contains(&(frame.ip as usize)) => break,
                true => found.push(frame.ip as usize),
                false => {}
            }
        }
        let extent = marks.iter().map(|mark| mark.offset as usize + size_of::<u64>()).max()?;
        (found == returns).then(|| Trail { ip: first.ip, most: reach.most, bp, marks: marks.into(), extent })
    }

    /// Whether a walk from `start` as far as `reach` would be this trail's.
    #[inline(always)]
    pub fn leads_from(&self, start: Start, reach: &Reach) -> bool {
        let first = start.frame;
        // SAFETY: the marks are read only once the room is known to hold them all.
        let is_there = |mark: &Mark| unsafe {
            word(start, mark.offset) == mark.value.wrapping_add(first.sp & i64::from(mark.relative) as u64)
        };
        (self.ip, self.most) == (first.ip, reach.most)
            && self.bp.is_none_or(|bp| first.bp.wrapping_sub(first.sp) == bp)
            && self.extent <= room_above(start)
            && self.marks.iter().all(is_there)
    }
}

/// The bytes of the thread's stack from `start` on. None on a coroutine's or a signal handler's own stack.
#[inline(always)]
fn room_above(start: Start) -> usize {
    let (sp, stack) = (start.frame.sp as usize, room::own_stack());
    if stack.contains(&sp) { stack.end - sp } else { 0 }
}

/// The word at a distance of `offset` from `start`.
///
/// # Safety
/// The word must lie within [`room_above`].
#[inline(always)]
unsafe fn word(start: Start, offset: u32) -> u64 {
    let address = start.frame.sp as usize + offset as usize;
    // SAFETY: the word lies in the live part of this thread's stack.
    unsafe { std::ptr::with_exposed_provenance::<u64>(address).read_unaligned() }
}
