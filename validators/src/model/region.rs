//! Linear and pitched sets of bytes, and their exact overlap.

use std::fmt;
use std::ops::Range;

/// The most rows or slices that one search through regions looks at.
const MAX_STEPS: u64 = 1 << 14;

/// A run of bytes, or rows of bytes in slices. Sums that overflow end at `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    start: u64,
    width: u64,
    rows: Steps,
    slices: Steps,
    is_vague: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Steps {
    count: u64,
    pitch: u64,
}

impl Steps {
    const ONE: Steps = Steps { count: 1, pitch: 0 };

    fn new(count: u64, pitch: u64) -> Steps {
        if count == 1 || pitch == 0 { Steps::ONE } else { Steps { count, pitch } }
    }

    /// The distance from the first step's start to the last step's start.
    fn reach(self) -> u64 {
        (self.count - 1).saturating_mul(self.pitch)
    }

    /// The start of the first step that ends after `offset`, where each step is `length` long.
    fn first_past(self, offset: u64, length: u64) -> Option<u64> {
        let index =
            offset.checked_sub(length).map_or(Some(0), |past| Some(past.checked_div(self.pitch)? + 1))?;
        (index < self.count).then(|| index.saturating_mul(self.pitch))
    }
}

impl Region {
    /// `size` bytes from `offset` on.
    pub fn linear(offset: u64, size: u64) -> Region {
        Region { start: offset, width: size, rows: Steps::ONE, slices: Steps::ONE, is_vague: false }
    }

    /// A box of `[bytes, rows, slices]` at `origin`, in the same units. The pitches are in bytes and
    /// taken as given: work out an API's defaults first.
    pub fn pitched(origin: [u64; 3], extent: [u64; 3], row_pitch: u64, slice_pitch: u64) -> Region {
        let start = origin[0]
            .saturating_add(origin[1].saturating_mul(row_pitch))
            .saturating_add(origin[2].saturating_mul(slice_pitch));
        if extent.contains(&0) {
            return Region::linear(start, 0);
        }
        let mut steps = [Steps::new(extent[1], row_pitch), Steps::new(extent[2], slice_pitch)];
        steps.sort_by_key(|steps| (steps.count == 1, steps.pitch));
        let [mut rows, mut slices] = steps;
        let mut width = extent[0];
        // Rows that touch are one run.
        while rows.count > 1 && rows.pitch <= width {
            (width, rows, slices) = (width.saturating_add(rows.reach()), slices, Steps::ONE);
        }
        Region { start, width, rows, slices, is_vague: false }
    }

    /// The same shape, starting at `start`.
    pub fn at(self, start: u64) -> Region {
        Region { start, ..self }
    }

    /// The same shape, `by` bytes later.
    pub fn shifted(self, by: u64) -> Region {
        self.at(self.start.saturating_add(by))
    }

    /// Some of these bytes, with no telling which.
    pub fn somewhere(self) -> Region {
        Region { is_vague: true, ..self }
    }

    /// Whether the region comes from [`Region::somewhere`].
    pub fn is_vague(&self) -> bool {
        self.is_vague
    }

    /// The first byte.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// One past the last byte.
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.slices.reach()).saturating_add(self.slice_length())
    }

    /// How many bytes the region has.
    pub fn bytes(&self) -> u64 {
        self.width.saturating_mul(self.rows.count).saturating_mul(self.slices.count)
    }

    /// How many bytes the region has, if they are one run.
    pub(super) fn run_length(&self) -> Option<u64> {
        (self.rows.count == 1 && self.slices.count == 1).then_some(self.width)
    }

    /// Whether the region has no byte.
    pub fn is_empty(&self) -> bool {
        self.width == 0
    }

    /// Whether the region is one run of bytes.
    pub fn is_linear(&self) -> bool {
        self.rows.count == 1
    }

    /// Whether the region is sure to have every byte of `other`.
    pub fn covers(&self, other: &Region) -> bool {
        self == other
            || (self.is_linear() && !self.is_vague && self.start <= other.start && other.end() <= self.end())
    }

    /// Whether a byte is in both regions.
    pub fn overlaps(&self, other: &Region) -> bool {
        self.first_shared(other).is_some()
    }

    /// The first byte that is in both regions. Boxes that interleave for over 16,384 rows count as apart.
    pub fn first_shared(&self, other: &Region) -> Option<u64> {
        let mut byte = self.start.max(other.start);
        if byte >= self.end().min(other.end()) {
            return None;
        }
        for _ in 0..MAX_STEPS {
            let own = self.first_from(byte)?;
            byte = other.first_from(own)?;
            if byte == own {
                return Some(byte);
            }
        }
        None
    }

    /// The region's rows, as ranges of bytes.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let Region { start, width, rows, slices, .. } = *self;
        let step = |from: u64, steps: Steps| {
            (0..steps.count).map(move |index| from.saturating_add(index.saturating_mul(steps.pitch)))
        };
        let starts = step(start, slices).flat_map(move |slice| step(slice, rows));
        starts.map(move |start| start..start.saturating_add(width))
    }

    /// How many rows the region has in all its slices.
    pub fn run_count(&self) -> u64 {
        self.rows.count.saturating_mul(self.slices.count)
    }

    fn slice_length(&self) -> u64 {
        self.rows.reach().saturating_add(self.width)
    }

    /// The region's first byte at or after `byte`.
    fn first_from(&self, byte: u64) -> Option<u64> {
        let offset = byte.saturating_sub(self.start);
        let first = self.slices.first_past(offset, self.slice_length())?;
        // Slices may interleave, so the search goes on until a slice starts at or after `byte`.
        let (mut best, mut slice) = (u64::MAX, first);
        for _ in 0..MAX_STEPS {
            if let Some(row) = self.rows.first_past(offset.saturating_sub(slice), self.width) {
                best = best.min(slice.saturating_add(row).max(offset));
            }
            if slice >= offset || slice >= self.slices.reach() || best == offset {
                break;
            }
            slice = slice.saturating_add(self.slices.pitch);
        }
        self.start.checked_add(best).filter(|_| best != u64::MAX)
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}bytes {}..{}", if self.is_vague { "some of " } else { "" }, self.start, self.end())?;
        match (self.rows, self.slices) {
            (Steps::ONE, _) => Ok(()),
            (rows, Steps::ONE) => write!(f, " ({} rows of {}, {} apart)", rows.count, self.width, rows.pitch),
            (rows, slices) => {
                write!(f, " ({} slices of {} rows of {})", slices.count, rows.count, self.width)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::BTreeSet;

    /// A box, and its bytes counted one by one.
    fn boxes() -> impl Strategy<Value = (Region, BTreeSet<u64>)> {
        (0..40u64, [0..6u64, 1..5, 1..4], 0..14u64, 0..50u64).prop_map(|(start, extent, row, slice)| {
            let rows = (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| start + z * slice + y * row));
            let bytes = rows.flat_map(|first| first..first + extent[0]).collect();
            (Region::pitched([start, 0, 0], extent, row, slice), bytes)
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn overlap_is_exact((a, in_a) in boxes(), (b, in_b) in boxes()) {
            prop_assert_eq!(a.first_shared(&b), in_a.intersection(&in_b).next().copied());
            prop_assert_eq!(&a.runs().flatten().collect::<BTreeSet<_>>(), &in_a);
            prop_assert_eq!(a.end(), in_a.last().map_or(a.start(), |last| last + 1));
            prop_assert!(!a.covers(&b) || in_a.is_superset(&in_b));
        }
    }

    #[test]
    fn sums_that_overflow_end_past_any_buffer() {
        assert_eq!(Region::linear(u64::MAX - 1, 8).end(), u64::MAX);
        let huge = Region::pitched([0, 0, 0], [4, u64::MAX, u64::MAX], 1 << 40, 1 << 50);
        assert_eq!(huge.end(), u64::MAX);
        assert!(huge.overlaps(&Region::linear(1 << 40, 1)));
    }
}
