//! Builds that bring nothing new. At stake is their time.
//!
//! The journal has no program's source. So a build is a repeat if every kernel launched between it and
//! the next build had run before; and if either a kernel did run then, or the program was thrown away.
//! Libraries that build each kernel at its first use, or all of them at the start, are left alone.

use super::{Kind, Seen, Tally};
use crate::analysis::Role;
use crate::analysis::ledger::Step;
use crate::analysis::units::duration;

pub(super) static KIND: Kind = Kind {
    id: "build-in-loop",
    help: "build once and keep the program; pass what changes as a kernel argument",
    is_habit: |seen| seen.count >= 3,
    message: |seen| {
        let each = duration(seen.stake_ns / seen.count);
        format!("{} builds of {each} each bring no kernel that had not already run", seen.count)
    },
};

/// A build, and what followed it.
struct Build {
    step: Step,
    /// The programs and kernels held when it began.
    held: i64,
    saw_release: bool,
    ran_known_kernel: bool,
    ran_new_kernel: bool,
}

#[derive(Default)]
pub(super) struct Watch {
    held: i64,
    latest: Option<Build>,
    tally: Tally,
}

impl Watch {
    pub fn see(&mut self, step: &Step, is_new_kernel: bool) {
        match step.role {
            Role::HoldCode => self.held += 1,
            Role::DropCode => {
                self.held -= 1;
                self.latest.iter_mut().for_each(|build| build.saw_release = true);
            }
            Role::Build => {
                self.judge_latest();
                self.latest = Some(Build {
                    step: *step,
                    held: self.held,
                    saw_release: false,
                    ran_known_kernel: false,
                    ran_new_kernel: false,
                });
            }
            Role::Launch if step.work.is_some() => {
                if let Some(build) = &mut self.latest {
                    build.ran_new_kernel |= is_new_kernel;
                    build.ran_known_kernel |= !is_new_kernel;
                }
            }
            _ => {}
        }
    }

    fn judge_latest(&mut self) {
        if let Some(build) = self.latest.take()
            && !build.ran_new_kernel
            && (build.ran_known_kernel || (build.saw_release && self.held <= build.held))
        {
            let example = [Some(build.step.id), None];
            self.tally.add(
                build.step.at,
                &Seen { count: 1, stake_ns: build.step.ns(), example, ..Seen::default() },
            );
        }
    }

    pub fn finish(mut self) -> Tally {
        self.judge_latest();
        self.tally
    }
}
