//! Printing to standard output, as text or JSON. A closed pipe leaves a command's exit status as it would have been.

use anyhow::Context;
use offtrace_core::message::printable;
use serde::Serialize;
use std::io::{self, BufWriter, StdoutLock, Write};

/// Lets `write` fill standard output. A reader that stops early, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Prints `value` as JSON in which every character that a terminal would obey is an escape.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let is_obeyed =
        |c: char| !matches!(c, '\n' | ' '..='~') && printable(c.encode_utf8(&mut [0; 4])).is_ascii();
    let json = escape_in_json(&serde_json::to_string_pretty(value)?, is_obeyed);
    print(|out| writeln!(out, "{json}"))
}

/// `json` with the `unwanted` characters as `\uXXXX`. Those characters must occur only inside strings.
pub fn escape_in_json(json: &str, unwanted: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if unwanted(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
