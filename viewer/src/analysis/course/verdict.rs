//! Words the verdict of a run.

use super::Course;
use super::split::Part;
use crate::analysis::model::{Bound, Verdict};
use crate::analysis::units::{duration, percent};

impl Course {
    /// The verdict of a run that lasts `wall_ns`. The time that lies outside this process counts as the program's own.
    pub fn verdict(&self, wall_ns: u64, has_ranks: bool) -> Verdict {
        let mut split = self.whole.split;
        let outside_ns = wall_ns.saturating_sub(split.total());
        split[Part::Program] += outside_ns;
        let set_apart_ns = (self.set_apart_ns + outside_ns).min(split[Part::Api] + split[Part::Program]);
        let (kind, bound_ns) = split.bound(set_apart_ns);

        // Host and device overlap. Speeding up the one that bounds the run exposes the other's overlapped time
        // (`hidden_ns`), so the gain is less than `bound_ns`.
        let on_device_ns = split[Part::Device] + split[Part::Transfer] + split[Part::Communication];
        let (hidden_ns, side_ns) = match kind {
            Bound::Host => (self.busy_ns.saturating_sub(on_device_ns), bound_ns + split[Part::Build]),
            Bound::Build => (self.busy_ns.saturating_sub(on_device_ns), wall_ns.saturating_sub(on_device_ns)),
            _ => (self.whole.hidden_ns, on_device_ns),
        };
        let gain_ns =
            bound_ns.saturating_sub((hidden_ns as f64 * bound_ns as f64 / side_ns.max(1) as f64) as u64);

        let what = match kind {
            Bound::Host => "the device waits for the host",
            Bound::Device => "the host waits for kernels",
            Bound::Transfer => "the run waits for copies",
            Bound::Build => "the run waits for programs to be built or loaded",
            Bound::Communication => "the run waits for other ranks",
        };
        let mut message =
            format!("{what} for {}, {} of the wall time", duration(bound_ns), percent(bound_ns, wall_ns));
        if set_apart_ns >= wall_ns / 20 {
            message +=
                &format!(", and {} without start-up and exit", percent(bound_ns, wall_ns - set_apart_ns));
        }
        message +=
            &format!("; mending that gains at most {} ({})", duration(gain_ns), percent(gain_ns, wall_ns));
        if let Some(steps) = self.steps.as_ref().filter(|steps| steps.kind != kind) {
            message +=
                &format!("; the steady state, from {} on, is {}", duration(steps.from_ns), steps.kind.name());
        }
        Verdict {
            kind,
            process: self.process,
            wall_ns,
            parts: split.parts(),
            set_apart_ns,
            bound_ns,
            gain_ns,
            message,
            help: self.help(kind, has_ranks),
        }
    }

    fn help(&self, kind: Bound, has_ranks: bool) -> String {
        let split = &self.whole.split;
        let help = match kind {
            Bound::Host if self.busy_ns == 0 => {
                "no command has a time on a device, so there is only the host's time to go by"
            }
            Bound::Host if split[Part::Api].saturating_sub(self.set_apart_ns) > split[Part::Program] => {
                "make fewer and larger calls: fuse kernels, record a graph, and wait less often"
            }
            Bound::Host => {
                "speed up the code in the idle gaps, move it out of the loop, or submit the next work before it runs"
            }
            Bound::Device => "speed up the kernels at the top of their table; nothing on the host will help",
            Bound::Transfer => "keep data on the device, copy only what changed, and copy while kernels run",
            Bound::Build => "build each program once, pass what changes as arguments, and cache the binaries",
            Bound::Communication => {
                "balance the ranks' work, exchange less often, and exchange while kernels run"
            }
        };
        let hint = match (kind, self.is_sampled, has_ranks) {
            (Bound::Host, false, false) => "; `--sample 1ms` shows what the host does between calls",
            (Bound::Host, false, true) => {
                "; `--sample 1ms` tells the program's own code from its waits for other ranks"
            }
            _ => "",
        };
        format!("{help}{hint}")
    }
}
