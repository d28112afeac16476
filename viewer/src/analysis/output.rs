//! The list of findings, for the commands that print an analysis.

use offtrace_core::finding::render;
use offtrace_core::{Finding, Severity};
use std::io::{self, IsTerminal, Write};

use super::units::counted;

/// Writes how many findings there are, and up to `limit` of those of the `least` severity or above, once for all
/// processes.
pub fn write_findings(
    out: &mut impl Write,
    title: &str,
    findings: &[&Finding],
    least: Severity,
    limit: usize,
) -> io::Result<()> {
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        let count = findings.iter().filter(|finding| finding.severity == severity).count();
        counted(count as u64, severity.name())
    });
    writeln!(out, "\n{title}: {}", counts.join(", "))?;
    let colour =
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let serious = findings.iter().copied().filter(|finding| finding.severity >= least);
    let folded = super::findings::fold(serious);
    for same in folded.iter().take(limit) {
        writeln!(out, "\n{}", render(same[0], colour).trim_end())?;
        if same.len() > 1 {
            writeln!(out, "(at the same place in {})", super::findings::raisers(same))?;
        }
    }
    if folded.len() > limit {
        writeln!(out, "\nand {} more; --top shows them", folded.len() - limit)?;
    }
    Ok(())
}
