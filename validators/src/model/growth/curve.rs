//! How the live objects of one call site have risen with the program's work, and whether that is growth.

/// Fewer new highs are a fixed set of objects.
const MIN_RISES: u64 = 64;
/// The highs before this one may be a steady state that lasted long before the rise.
const FIRST_RISE: usize = 4;
/// Growth matters from this many objects on, or from this many bytes.
const MIN_OBJECTS: u64 = 500;
const MIN_BYTES: u64 = 4 << 20;
/// Events of a batch in flight pile up too, so growth spans some waits of the host's. Events that are waited for
/// in the end are a long batch, unless there is a wait for every `OBJECTS_PER_WAIT` of them.
const MIN_WAITS: u64 = 8;
const OBJECTS_PER_WAIT: u64 = 100;

/// How far the program has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// How many commands have done work.
    pub work: u64,
    /// How often the host has learnt that commands have finished.
    pub waits: u64,
}

/// What one call site has alive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held {
    pub objects: u64,
    pub bytes: u64,
}

/// A new high, and when it was reached.
#[derive(Clone, Copy, Debug, Default)]
pub struct High {
    pub held: Held,
    pub at: Progress,
}

/// What a curve looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Too small, too short or too uneven to be growth.
    Flat,
    /// The objects grew, and have stopped: a warm-up, a cache that is full, or a data set.
    Levelled,
    /// The objects grow, and the program goes back to the old ones.
    Collected,
    /// The objects grow, and lie unused.
    Growing,
}

/// One call site's objects since they last dropped to next to nothing.
#[derive(Default)]
pub struct Curve {
    pub held: Held,
    pub peak: High,
    /// Some of the highs, oldest first. Their distances grow, so their number follows the logarithm of the run.
    highs: Vec<High>,
    rises: u64,
    next_kept: u64,
    made_since_peak: u64,
    /// How many objects were made between the last two highs.
    made_before_peak: u64,
    /// The greatest level of the earlier rounds, each of which ended in a drop.
    earlier_level: u64,
    /// How many objects the program has gone back to.
    pub reused: u64,
    /// How often the host has waited for an old object.
    pub awaited: u64,
}

impl Held {
    /// Memory is measured in bytes, and other objects by their number.
    fn level(self) -> u64 {
        if self.bytes > 0 { self.bytes } else { self.objects }
    }
}

impl Curve {
    /// Adds an object of `bytes`, and returns whether it makes a new high.
    #[inline]
    pub fn add(&mut self, bytes: u64, now: impl FnOnce() -> Progress) -> bool {
        if self.rises > 1 && self.held.level() <= self.peak.held.level() / 4 {
            self.start_round();
        }
        self.held = Held { objects: self.held.objects + 1, bytes: self.held.bytes.saturating_add(bytes) };
        if self.held.level() <= self.peak.held.level() {
            self.made_since_peak += 1;
            return false;
        }
        self.peak = High { held: self.held, at: now() };
        self.made_before_peak = std::mem::take(&mut self.made_since_peak);
        if self.rises >= self.next_kept {
            self.highs.push(self.peak);
            self.next_kept = self.rises + self.rises / 16 + 1;
        }
        self.rises += 1;
        true
    }

    #[inline]
    pub fn remove(&mut self, bytes: u64) {
        self.held = Held {
            objects: self.held.objects.saturating_sub(1),
            bytes: self.held.bytes.saturating_sub(bytes),
        };
    }

    fn start_round(&mut self) {
        self.earlier_level = self.earlier_level.max(self.peak.held.level());
        self.highs.clear();
        (self.peak, self.rises, self.next_kept) = (High::default(), 0, 0);
        (self.reused, self.awaited) = (0, 0);
    }

    /// The high from which this round's rise is measured.
    pub fn first(&self) -> High {
        self.highs.get(FIRST_RISE).copied().unwrap_or_default()
    }

    /// Whether the latest high is the one that [`Curve::first`] gives.
    pub fn is_at_first(&self) -> bool {
        self.rises == FIRST_RISE as u64 + 1
    }

    /// Whether the objects are many enough to matter.
    pub fn is_large(&self) -> bool {
        self.rises >= MIN_RISES
            && (self.peak.held.objects >= MIN_OBJECTS || self.peak.held.bytes >= MIN_BYTES)
    }

    /// Whether the curve has enough highs that the use of its old objects is worth counting.
    pub fn is_rising(&self) -> bool {
        self.rises >= MIN_RISES / 2
    }

    /// What the curve looks like once the program has done `work`.
    pub fn shape(&self, work: u64) -> Shape {
        let (first, High { held, at }) = (self.first(), self.peak);
        let span = at.work.saturating_sub(first.at.work);
        let level_at = |quarter: u64| {
            let reached =
                self.highs.partition_point(|high| high.at.work <= first.at.work + span * quarter / 4);
            if quarter == 4 {
                held.level()
            } else {
                self.highs[..reached].last().map_or(0, |high| high.held.level())
            }
        };
        let is_steady = (0..4).all(|quarter| level_at(quarter + 1) - level_at(quarter) >= held.level() / 16);
        let waits = at.waits.saturating_sub(first.at.waits);
        let has_waits = held.bytes > 0
            || waits >= held.objects / OBJECTS_PER_WAIT
            || (waits >= MIN_WAITS && self.awaited <= held.objects / 4);
        let is_growth = self.is_large()
            && span >= MIN_RISES / 2
            && span >= at.work / 4
            && held.level() / 2 >= self.earlier_level
            && is_steady
            && has_waits;
        // A site that releases its objects in batches makes many of them between two highs. So does one that
        // keeps every hundredth, but then as many each time.
        let has_stopped = work.saturating_sub(at.work) > span / 4
            || self.made_since_peak > 16 + held.objects / 8 + 2 * self.made_before_peak;
        match () {
            () if !is_growth => Shape::Flat,
            () if has_stopped => Shape::Levelled,
            () if self.reused > held.objects / 4 => Shape::Collected,
            () => Shape::Growing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shape after `steps` steps, each of which does one command, waits, and leaves `live(step)` objects.
    fn shape(steps: u64, live: impl Fn(u64) -> u64) -> Shape {
        let mut curve = Curve::default();
        for step in 0..steps {
            // Every step makes at least one object.
            (curve.held.objects..=live(step))
                .for_each(|_| _ = curve.add(0, || Progress { work: step, waits: step }));
            curve.add(0, || Progress { work: step, waits: step });
            (live(step)..curve.held.objects).for_each(|_| curve.remove(0));
        }
        curve.shape(steps)
    }

    #[test]
    fn only_a_steady_rise_to_the_end_is_growth() {
        assert_eq!(shape(5000, |step| step), Shape::Growing);
        assert_eq!(shape(5000, |step| step / 8), Shape::Growing);
        assert_eq!(shape(199_990, |step| step / 250), Shape::Growing);
        assert_eq!(shape(5000, |step| step.saturating_sub(2000)), Shape::Growing);
        assert_eq!(shape(5000, |step| step.min(4000)), Shape::Levelled);
        assert_eq!(shape(400, |step| step), Shape::Flat);
        assert_eq!(shape(5000, |step| step % 2500), Shape::Flat);
        assert_eq!(shape(5000, |step| if step < 4999 { 1000 } else { 2000 }), Shape::Flat);
        assert_eq!(shape(5000, |step| step.saturating_sub(4400)), Shape::Flat);
    }

    #[test]
    fn a_long_run_keeps_few_highs() {
        let mut curve = Curve::default();
        (0..1_000_000).for_each(|work| _ = curve.add(8, || Progress { work, waits: 0 }));
        assert!(curve.highs.len() < 256 && curve.shape(1_000_000) == Shape::Growing);
    }
}
