//! Checks the faulty cases of a program, and their correct twins, against the program's marks.
//!
//! Run with the argument `NAME`, the program must get the rule of that case's marks and no other rule,
//! and each marked line must be shown. Run with `NAME fixed`, it must succeed with no error or warning.

use crate::{Finished, Mark, Run};
use offtrace_core::Rule;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::path::Path;

/// The marks of a source file that name one case.
#[derive(Clone, Debug)]
pub struct Case {
    /// The program's argument.
    pub name: String,
    /// The rule expected; `None` for a correct case.
    pub rule: Option<Rule>,
    /// The marked lines.
    pub marks: Vec<Mark>,
}

impl Case {
    /// The cases of `source`, a path in the repository.
    #[track_caller]
    pub fn all_in(source: impl AsRef<Path>) -> Vec<Case> {
        let mut cases: Vec<Case> = Vec::new();
        for mark in Mark::all_in(&source) {
            let name = mark.case.clone().unwrap_or_else(|| panic!("{mark:?} names no case"));
            match cases.iter_mut().find(|case| case.name == name) {
                Some(case) => {
                    assert_eq!(case.rule, mark.rule, "the marks of `{name}` have different rules");
                    case.marks.push(mark);
                }
                None => cases.push(Case { name, rule: mark.rule, marks: vec![mark] }),
            }
        }
        assert!(!cases.is_empty(), "{} marks no case", source.as_ref().display());
        cases
    }

    /// Checks every case of `source` on `run`, its compiled program, and fails with all the wrong cases.
    #[track_caller]
    pub fn check_all(source: impl AsRef<Path>, run: &Run) {
        Case::check_with(source, |case| case.check(run));
    }

    /// As [`Case::check_all`], with the settings that each case's rule needs.
    #[track_caller]
    pub fn check_each(source: impl AsRef<Path>, run: &Run) {
        Case::check_with(source, |case| match case.rule {
            None | Some(Rule::KernelOverrun | Rule::UninitialisedRead | Rule::HostAccessInFlight) => {
                case.check(&run.clone().option("--layers", "trace,validate,memory"))
            }
            Some(Rule::Hang) => case.check(&run.clone().option("--hang-after", "2s")),
            Some(_) => case.check(run),
        });
    }

    /// Has `check` check every case of `source`, and fails with all the cases at which it panics.
    #[track_caller]
    pub fn check_with(source: impl AsRef<Path>, check: impl Fn(&Case) -> Finished + RefUnwindSafe) {
        let cases = Case::all_in(source);
        let failed = cases.iter().filter(|case| catch_unwind(|| drop(check(case))).is_err());
        assert_eq!(failed.map(|case| &case.name).collect::<Vec<_>>(), [""; 0], "these cases failed");
    }

    /// Checks the case and its twin, and returns the faulty run.
    #[track_caller]
    pub fn check(&self, run: &Run) -> Finished {
        let run = run.clone().arg(&self.name);
        let faulty = run.watched();
        if self.rule.is_none() {
            faulty.assert_clean();
        } else {
            self.assert_found(&faulty);
            run.arg("fixed").watched().assert_clean();
        }
        faulty
    }

    /// Fails the test unless the run's alarms are all of the case's rule, and show the marked lines.
    #[track_caller]
    pub fn assert_found(&self, finished: &Finished) {
        let mut alarms = finished.alarms();
        // A copy into freed memory damages the heap, and so may go on to end the program.
        alarms.pop_if(|last| last.rule == Rule::Crash.id() && self.rule == Some(Rule::HostBufferChanged));
        assert!(
            alarms.iter().all(|finding| self.rule.is_some_and(|rule| finding.rule == rule.id())),
            "{self:?}: another rule fired: {finished}"
        );
        for mark in &self.marks {
            assert!(alarms.iter().any(|finding| mark.is_met_by(finding)), "{mark:?}: not found: {finished}");
        }
    }
}
