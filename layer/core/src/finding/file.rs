//! `findings.jsonl`. A finding is appended at once and its count patched in place, so the file is
//! complete whenever the process dies, and many processes can share it.

use super::{FORMAT_VERSION, Finding};
use crate::output::{self, FINDINGS_FILE};
use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Room for any `u64`; spaces fill the rest.
const COUNT_WIDTH: usize = 20;

/// Where one finding's count lies on disk.
pub(super) struct CountField {
    path: PathBuf,
    inode: u64,
    offset: u64,
}

impl CountField {
    pub fn append(folder: &Path, finding: &Finding) -> io::Result<CountField> {
        let json = serde_json::to_string(finding)?;
        let head = json.trim_end_matches(|c: char| c == '}' || c.is_ascii_digit());
        let path = folder.join(FINDINGS_FILE);
        let end = output::append_line(&path, &format!("{head}{:<COUNT_WIDTH$}}}", finding.count))?;
        let offset = end.saturating_sub((COUNT_WIDTH + "}\n".len()) as u64);
        Ok(CountField { inode: path.metadata()?.ino(), path, offset })
    }

    pub fn store(&self, count: u64) -> io::Result<()> {
        let file = OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(&self.path)?;
        let metadata = file.metadata()?;
        if metadata.ino() != self.inode || metadata.len() <= self.offset {
            return Err(io::ErrorKind::NotFound.into());
        }
        file.write_all_at(format!("{count:<COUNT_WIDTH$}").as_bytes(), self.offset)
    }
}

/// What could be read of a folder's findings.
#[derive(Debug, Default)]
pub struct Findings {
    /// The findings, in the order raised.
    pub findings: Vec<Finding>,
    /// A sentence for each kind of thing that could not be read.
    pub problems: Vec<String>,
}

/// Reads the findings of the run in `folder`. Without the file there are none.
pub fn read_findings(folder: &Path) -> Findings {
    let path = folder.join(FINDINGS_FILE);
    let mut read = Findings::default();
    match read_lines(&path, &mut read.findings) {
        Ok(0) => {}
        Ok(bad) => read.problems.push(format!("{}: {bad} line(s) are cut or damaged", path.display())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => read.problems.push(format!("cannot read {}: {error}", path.display())),
    }
    if read.findings.iter().any(|finding| finding.version > FORMAT_VERSION) {
        read.problems
            .push(format!("{}: written by a newer offtrace; details may be missing", path.display()));
    }
    read
}

/// Returns how many lines are not findings.
fn read_lines(path: &Path, findings: &mut Vec<Finding>) -> io::Result<usize> {
    let mut bad = 0;
    for line in BufReader::new(std::fs::File::open(path)?).split(b'\n') {
        let line = line?;
        match serde_json::from_slice(&line) {
            Ok(finding) => findings.push(finding),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) => bad += 1,
        }
    }
    Ok(bad)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_patched_in_its_own_line_only() {
        let folder = tempfile::tempdir().unwrap();
        let finding = |message: &str| Finding { message: message.into(), count: 1, ..Finding::default() };
        let first = CountField::append(folder.path(), &finding("ends in 1}")).unwrap();
        CountField::append(folder.path(), &finding("\"count\":1}\n")).unwrap();
        first.store(u64::MAX).unwrap();

        let read = read_findings(folder.path());
        assert_eq!(
            read.findings,
            [Finding { count: u64::MAX, ..finding("ends in 1}") }, finding("\"count\":1}\n")]
        );
        assert_eq!(read.problems, [""; 0]);
    }

    #[test]
    fn a_cut_line_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        CountField::append(folder.path(), &Finding::default()).unwrap();
        output::append_line(&folder.path().join(FINDINGS_FILE), "{\"rule\":\"le").unwrap();

        let read = read_findings(folder.path());
        assert_eq!((read.findings.len(), read.problems.len()), (1, 1));
    }
}
