//! Routine commands: those that follow just their queue, and that no event stands for. Most launches of a loop are such.
//!
//! A routine is a [`Command`] cut down to what a race depends on. It only borrows its objects, so it costs little to make.

use super::{Access, Command, Fence, KernelName, Mode, Obj, Region, Span};

/// A routine's use of one run of bytes.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    /// The buffer, image or allocation.
    pub object: &'a Obj,
    /// The bytes of the object, and their use.
    pub run: Run,
}

/// What a [`Touch`] does in its object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Run {
    /// The first byte.
    pub start: u64,
    /// How many bytes there are.
    pub bytes: u64,
    /// See [`Region::somewhere`].
    pub is_vague: bool,
    /// What the command does with the bytes.
    pub mode: Mode,
    /// See [`Access::is_certain`].
    pub is_certain: bool,
}

/// The touches of one routine.
pub trait Touches<'a>: Iterator<Item = Touch<'a>> + Clone {}

impl<'a, T: Iterator<Item = Touch<'a>> + Clone> Touches<'a> for T {}

/// A command to give to [`super::Cx::submit_routine`]. Its fields are those of a [`Command`].
pub struct Routine<'a, T> {
    /// The command's queue.
    pub queue: &'a Obj,
    /// The command's noun.
    pub what: &'static str,
    /// A kernel's name.
    pub name: Option<KernelName>,
    /// See [`Command::has_hidden_pointers`].
    pub has_hidden_pointers: bool,
    /// The memory that the command uses.
    pub touches: T,
}

impl Touch<'_> {
    /// `access`, if it is to one run of an object's bytes.
    #[inline]
    fn of(access: &Access) -> Option<Touch<'_>> {
        let &Access { span: Span { ref object, region }, mode, is_certain, .. } = access;
        let (start, bytes, is_vague) = (region.start(), region.run_length()?, region.is_vague());
        Some(Touch { object: object.as_ref()?, run: Run { start, bytes, is_vague, mode, is_certain } })
    }

    /// The touch as an access of a command.
    pub fn access(self) -> Access {
        let Run { start, bytes, is_vague, mode, is_certain } = self.run;
        let region = Region::linear(start, bytes);
        let span = Span::of(self.object, if is_vague { region.somewhere() } else { region });
        Access { span, mode, is_certain, is_optional: false, sure_bytes: 0 }
    }
}

impl Command<'_> {
    /// The command as a routine, if it is one.
    #[inline]
    pub(super) fn routine(&self) -> Option<Routine<'_, impl Touches<'_>>> {
        let Command {
            blocking: false,
            fence: Fence::None,
            is_mapping: false,
            runs_host_code: false,
            writes_host_memory: false,
            has_wait_list: false,
            waits_for_unknown: false,
            // Only the `memory` layer asks, and under it no command is a routine.
            talks_to_host: _,
            queue: Some(queue),
            what,
            name,
            has_hidden_pointers,
            ref accesses,
            ref unreachable,
            ref waits,
            ref frees,
            ref read_only,
        } = *self
        else {
            return None;
        };
        let is_plain = unreachable.is_empty() && waits.is_empty() && frees.is_empty() && read_only.is_empty();
        let touches = accesses.iter().filter_map(Touch::of);
        (is_plain && touches.clone().count() == accesses.len()).then_some(Routine {
            queue,
            what,
            name,
            has_hidden_pointers,
            touches,
        })
    }
}

impl<'a, T: Touches<'a>> Routine<'a, T> {
    /// The routine as a command.
    pub fn command(&self) -> Command<'a> {
        Command {
            name: self.name,
            has_hidden_pointers: self.has_hidden_pointers,
            accesses: self.touches.clone().map(Touch::access).collect(),
            ..Command::new(Some(self.queue), self.what)
        }
    }
}
