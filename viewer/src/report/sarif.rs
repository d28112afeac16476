//! Findings as a SARIF 2.1.0 log, which code scanning services and editors read.

use offtrace_core::finding::Findings;
use offtrace_core::site::Frame;
use offtrace_core::{Finding, Rule};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";

/// The log. Files under `root` are named relative to it, which is how services find them in a checkout.
pub fn log(read: &Findings, root: &Path) -> Value {
    let rules =
        Vec::from_iter(BTreeSet::from_iter(read.findings.iter().map(|finding| finding.rule.as_str())));
    let results = read
        .findings
        .iter()
        .map(|finding| result(finding, rules.partition_point(|rule| *rule < finding.rule.as_str()), root));
    let notifications =
        read.problems.iter().map(|problem| json!({"level": "warning", "message": message(problem)}));
    let root_uri = format!("file://{}/", encoded(root.to_string_lossy().trim_end_matches('/')));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "offtrace",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(rules.iter().map(|id| rule(id))),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": Value::from_iter(notifications),
            }],
            "originalUriBaseIds": {ROOT: {"uri": root_uri}},
            "results": Value::from_iter(results),
        }],
    })
}

fn rule(id: &str) -> Value {
    match Rule::named(id) {
        Some(rule) => json!({
            "id": id,
            "shortDescription": message(rule.summary()),
            "help": message(&format!("`offtrace explain {id}` shows a wrong and a right example.")),
        }),
        None => json!({"id": id}),
    }
}

fn result(finding: &Finding, rule_index: usize, root: &Path) -> Value {
    let native = finding.native.iter().map(|native| {
        format!("{} returned {} ({}) {}", native.call, native.name, native.code, native.message)
    });
    let lines = [format!("{}: {}", finding.call, finding.message)].into_iter().chain(native);
    let text = Vec::from_iter(lines.chain([finding.help.clone()])).join("\n");

    let related = finding.related.iter().enumerate().map(|(id, related)| {
        let mut place = Frame::users(&related.stack).map_or(json!({}), |frame| location(frame, root));
        place["id"] = id.into();
        place["message"] = message(&format!("{}: {}", related.role, related.call));
        place
    });
    let frames = finding.stack.iter().map(|frame| json!({"location": location(frame, root)}));
    json!({
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity.name(),
        "message": message(text.trim_end()),
        "locations": Value::from_iter(finding.place().map(|frame| location(frame, root))),
        "relatedLocations": Value::from_iter(related),
        "stacks": [{"frames": Value::from_iter(frames)}],
        "occurrenceCount": finding.count.max(1),
        "properties": {"api": finding.api, "call": finding.call, "rank": finding.rank, "native": finding.native},
    })
}

fn location(frame: &Frame, root: &Path) -> Value {
    let mut location = json!({});
    if let Some(file) = frame.file.as_deref().or(frame.module.as_deref()) {
        let artifact = match Path::new(file).strip_prefix(root) {
            Ok(relative) => json!({"uri": encoded(&relative.to_string_lossy()), "uriBaseId": ROOT}),
            Err(_) if file.starts_with('/') => json!({"uri": format!("file://{}", encoded(file))}),
            Err(_) => json!({"uri": encoded(file)}),
        };
        location["physicalLocation"] = json!({"artifactLocation": artifact});
        if let Some(line @ 1..) = frame.line {
            location["physicalLocation"]["region"] = json!({"startLine": line});
        }
    }
    if let Some(function) = &frame.function {
        location["logicalLocations"] = json!([{"fullyQualifiedName": function, "kind": "function"}]);
    }
    location
}

/// In a SARIF message, braces mark placeholders and `[text](address)` is a link.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    json!({"text": text.replace("](", "] (")})
}

/// A path as part of a URI.
fn encoded(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_become_uris_and_messages_stay_text() {
        let at = |file: &str| Finding {
            rule: "leak".into(),
            message: "kernel {0} [x](y)".into(),
            stack: vec![Frame { file: Some(file.into()), line: Some(3), ..Frame::default() }],
            ..Finding::default()
        };
        let read = Findings { findings: vec![at("/src/a b#.c"), at("/srcs/é.c")], problems: Vec::new() };
        let results = &log(&read, Path::new("/src"))["runs"][0]["results"];
        let artifact = |index: usize| &results[index]["locations"][0]["physicalLocation"]["artifactLocation"];
        assert_eq!(artifact(0), &json!({"uri": "a%20b%23.c", "uriBaseId": "SRCROOT"}));
        assert_eq!(artifact(1), &json!({"uri": "file:///srcs/%C3%A9.c"}));
        assert_eq!(results[0]["message"]["text"], ": kernel {{0}} [x] (y)");
    }
}
