//! Faulty programs and their correct twins, as marked in their source.
//!
//! A comment `// <- NAME: RULE` on a line says: run with the argument `NAME`, the program gets that
//! rule and no other, with this line in the finding's stack or a related call's; run with `NAME fixed`,
//! it succeeds with no error or warning. `// <- NAME: none` marks a correct case. Several lines may
//! carry one name, and then each must be shown.

use crate::{Finished, Run, root};
use offtrace_core::Finding;
use std::path::Path;

/// One marked case of a source file.
#[derive(Clone, Debug)]
pub struct Case {
    /// The program's argument.
    pub name: String,
    /// The rule expected, or `none`.
    pub rule: String,
    /// The source's file name.
    pub file: String,
    /// The marked lines.
    pub lines: Vec<u32>,
}

impl Case {
    /// The cases of `source`, a path in the repository.
    #[track_caller]
    pub fn all_in(source: impl AsRef<Path>) -> Vec<Case> {
        let source = root().join(source);
        let file = source.file_name().unwrap().to_string_lossy();
        let mut cases: Vec<Case> = Vec::new();
        for (line, text) in (1..).zip(std::fs::read_to_string(&source).unwrap().lines()) {
            let Some((name, rule)) = text.split_once("// <- ").and_then(|(_, mark)| mark.split_once(": "))
            else {
                continue;
            };
            match cases.iter_mut().find(|case| case.name == name) {
                Some(case) => case.lines.push(line),
                None => cases.push(Case {
                    name: name.into(),
                    rule: rule.trim().into(),
                    file: file.to_string(),
                    lines: vec![line],
                }),
            }
        }
        assert!(!cases.is_empty(), "{} marks no case", source.display());
        cases
    }

    /// Checks every case of `source` on `run`, its compiled program, and fails with all that are wrong.
    #[track_caller]
    pub fn check_all(source: impl AsRef<Path>, run: &Run) {
        let cases = Case::all_in(source);
        let failed = cases.iter().filter(|case| std::panic::catch_unwind(|| drop(case.check(run))).is_err());
        assert_eq!(failed.map(|case| &case.name).collect::<Vec<_>>(), [""; 0], "these cases failed");
    }

    /// Checks the case and its twin, and returns the faulty run.
    #[track_caller]
    pub fn check(&self, run: &Run) -> Finished {
        let run = run.clone().arg(&self.name);
        let faulty = run.watched();
        if self.rule == "none" {
            faulty.assert_clean();
        } else {
            self.assert_found(&faulty);
            run.arg("fixed").watched().assert_clean();
        }
        faulty
    }

    /// Fails the test unless the run's alarms are all of this rule, and show the marked lines.
    #[track_caller]
    pub fn assert_found(&self, finished: &Finished) {
        let alarms = finished.alarms();
        assert!(
            alarms.iter().all(|finding| finding.rule == self.rule),
            "{self:?}: another rule fired: {finished}"
        );
        for &line in &self.lines {
            assert!(
                alarms.iter().any(|finding| shows(finding, &self.file, line)),
                "{self:?}: not found: {finished}"
            );
        }
    }
}

/// Whether a line of `file` is in the finding's stack or in a related call's.
pub fn shows(finding: &Finding, file: &str, line: u32) -> bool {
    let mut frames = finding.stack.iter().chain(finding.related.iter().flat_map(|related| &related.stack));
    frames
        .any(|frame| frame.line == Some(line) && frame.file.as_ref().is_some_and(|path| path.ends_with(file)))
}
