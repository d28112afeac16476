//! What a kernel does with its parameters, whichever format its code was read from.

use crate::model::{Mode, Reading};
use rustc_hash::FxHashMap;

/// What a function does through one parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Use {
    pub reads: bool,
    pub writes: bool,
    /// The first work-item's load, if that load runs, is of the very byte that the parameter points at.
    pub reads_start: bool,
    pub writes_start: bool,
    /// The pointer also goes where we don't follow it: into memory, a loop variable or an atomic.
    pub escapes: bool,
    /// What the surest of the function's loads depends on.
    pub reading: Reading,
    /// The size of the element that every work-item reads at its global id; zero if that isn't sure.
    pub read_by_each: u32,
    pub written_by_each: u32,
}

impl Use {
    /// The use of a parameter about which nothing is known.
    pub const UNKNOWN: Use = Use {
        reads: false,
        writes: false,
        reads_start: false,
        writes_start: false,
        escapes: true,
        reading: Reading::Unknown,
        read_by_each: 0,
        written_by_each: 0,
    };

    /// What a kernel does with the memory, and whether its first work-item does that to the very byte pointed at.
    pub fn access(self) -> (Mode, bool) {
        let mode = match self {
            Use { writes: true, .. } => Mode::ReadWrite,
            Use { escapes: true, .. } => Mode::Unknown,
            _ => Mode::Read,
        };
        (mode, self.writes_start || (self.reads_start && mode == Mode::Read))
    }

    pub const READ: Use =
        Use { reads: true, reads_start: true, escapes: false, reading: Reading::Always, ..Use::UNKNOWN };
    pub const WRITE: Use =
        Use { writes: true, writes_start: true, escapes: false, reading: Reading::Never, ..Use::UNKNOWN };
}

/// What is known of one kernel or function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub parameters: Vec<Use>,
    /// For each parameter, the words of its value that may be pointers.
    pub pointer_words: Vec<Words>,
    /// How each parameter is passed, where that is known.
    pub passed: Vec<Option<Passed>>,
    /// Whether the function uses pointers that it finds in memory or makes from numbers.
    pub has_hidden_pointers: bool,
    /// Whether the function has volatile accesses, or atomic loads, stores or fences that the host takes part in.
    pub talks_to_host: bool,
    /// The parameters that end a range of work-items, or a loop.
    pub limits: Parameters,
}

/// The kernels of one module, by name.
#[derive(Default)]
pub struct Kernels(pub FxHashMap<String, Summary>);

/// A set of the first [`Words::MAX`] 64-bit words of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words(pub u128);

impl Words {
    pub const MAX: usize = u128::BITS as usize;
    pub const FIRST: Words = Words(1);

    pub fn of(positions: &[usize]) -> Words {
        Words(positions.iter().filter(|&&word| word < Words::MAX).fold(0, |words, word| words | 1 << word))
    }

    pub fn has(self, word: usize) -> bool {
        word < Words::MAX && self.0 >> word & 1 == 1
    }
}

/// What the host gives for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// An address.
    Pointer,
    /// A size of local memory.
    Local,
    /// This many bytes.
    Value(u32),
}

/// A set of a function's first 64 parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameters(pub u64);

impl Parameters {
    pub fn only(index: usize) -> Parameters {
        Parameters(u32::try_from(index).ok().and_then(|index| 1u64.checked_shl(index)).unwrap_or(0))
    }

    pub fn has(self, index: usize) -> bool {
        self.0 & Parameters::only(index).0 != 0
    }
}
