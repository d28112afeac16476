//! The lines of a journal's catalogue: what the numbers in its records stand for.
//!
//! A line is on disk before any record uses it, and no line is ever dropped.

use serde::{Deserialize, Serialize};

/// One line.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Always the first.
    Journal(Origin),
    Function(Function),
    /// A name; number zero is the empty one.
    Text(u32, String),
    /// A call site's frames, as modules' names and offsets; number zero is no site.
    Site(u32, Vec<(u32, u64)>),
    /// Something that the journal lacks.
    Gap(String),
}

/// When and where a journal began.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub version: u32,
    /// One moment on two clocks. The records' times are on the first.
    pub monotonic_ns: u64,
    pub wall_ns: u64,
    /// Processes of one boot share the monotonic clock.
    pub boot: String,
    /// When the kernel says that the process started, to tell it from a later one with its pid.
    pub process_start: u64,
}

/// A function, and what its calls' records hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub number: u16,
    pub name: String,
    pub api: String,
    /// Whether device work can name one of its calls as its cause.
    pub submits: bool,
    pub fields: Vec<Field>,
}

/// One stored argument. A record holds them in order, with no padding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub form: Form,
    pub bytes: u8,
}

/// How to read a field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Unsigned,
    Signed,
    Bool,
    /// A handle or pointer.
    Address,
    /// A value of the C type with this name.
    Enum(String),
    /// A set of values of the C type with this name.
    Flags(String),
    /// The number of a text.
    Text,
    /// Three sizes of a third of the bytes each; unused ones are zero.
    Sizes,
    /// The number of a site.
    Site,
}
