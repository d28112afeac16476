//! Which kernels the `kernels` layer has checked, and why not the others: a line of JSON for each.

use crate::{Process, output};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The file's name, in a process's folder.
pub const FILE: &str = "kernels.jsonl";

/// One line. A kernel has several if only some of its launches were checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The kernel's symbol.
    pub kernel: String,
    /// Why the kernel ran as it is; `None` if it was checked.
    pub unchecked: Option<String>,
}

/// Adds a line to the process's log.
pub fn append(process: &Process, entry: &Entry) {
    process.output.append_json(FILE, entry);
}

/// One process's lines, without any that a kill has cut short.
pub fn read(process_folder: &Path) -> Vec<Entry> {
    output::read_lines(&process_folder.join(FILE))
}
