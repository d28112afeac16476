//! `offtrace explain`: the rules, from the manual's own page.

use anyhow::{Result, anyhow};
use offtrace_core::{Rule, message};
use std::io::Write;
use std::process::ExitCode;

const PAGE: &str = include_str!("../../docs/rules.md");

#[derive(clap::Args)]
pub struct Args {
    /// The rule's id, as in a finding; without it, all are listed
    rule: Option<String>,
}

pub fn run(Args { rule }: Args) -> Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    match rule {
        None => Rule::ALL.iter().try_for_each(|rule| writeln!(out, "{:21} {}", rule.id(), rule.summary()))?,
        Some(id) => {
            let hint = || message::suggestion(&id, Rule::ALL.iter().map(|rule| rule.id()));
            let rule = Rule::named(id.trim()).ok_or_else(|| anyhow!("no rule is called `{id}`{}", hint()))?;
            writeln!(out, "{}: {}\n\n{}", rule.id(), rule.summary(), explanation(rule))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The rule's section, with its examples indented in place of their fences.
fn explanation(rule: Rule) -> String {
    let section = PAGE.split("\n## ").find_map(|section| section.strip_prefix(rule.id())?.strip_prefix('\n'));
    let mut in_example = false;
    let mut lines = Vec::new();
    for line in section.unwrap_or_default().trim().lines() {
        match line.starts_with("```") {
            true => in_example = !in_example,
            false if in_example => lines.push(format!("    {line}")),
            false => lines.push(line.into()),
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_a_wrong_and_a_right_example() {
        for &rule in Rule::ALL {
            let text = explanation(rule);
            assert!(
                text.contains("Wrong:\n\n    ") && text.contains("Right:\n\n    "),
                "{}: {text}",
                rule.id()
            );
        }
        assert_eq!(PAGE.matches("\n## ").count(), Rule::ALL.len());
    }
}
