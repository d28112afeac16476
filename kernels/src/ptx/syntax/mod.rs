//! As much of PTX's syntax as a rewrite needs. Whatever is not taken apart is kept as text.

mod instruction;
mod parse;
mod variable;

pub use instruction::{Instruction, integer, is_name, names, rename};
pub use parse::{parse, without_comments};
pub use variable::{Declared, StateSpace, declared};

use std::collections::HashMap;

/// One PTX text.
#[derive(Debug, Default)]
pub struct Module<'a> {
    /// What follows `.version`.
    pub version: &'a str,
    /// What follows `.target`.
    pub target: &'a str,
    /// What follows `.address_size`.
    pub address_size: &'a str,
    /// The source files, by their numbers in `.loc`.
    pub files: HashMap<u32, &'a str>,
    /// The variables of the module's scope.
    pub variables: Vec<Declared<'a>>,
    /// The functions that have a body, by name.
    pub functions: HashMap<&'a str, Function<'a>>,
    /// The declarations of functions, by name.
    pub prototypes: HashMap<&'a str, &'a str>,
}

impl Module<'_> {
    /// Whether the module was compiled without optimisation, as by `nvcc -G`.
    pub fn is_debug(&self) -> bool {
        self.target.contains("debug")
    }

    /// Whether the module defines or declares a function with this name.
    pub fn has_function(&self, name: &str) -> bool {
        self.functions.contains_key(name) || self.prototypes.contains_key(name)
    }
}

/// A kernel or a device function.
#[derive(Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// The list of results, with its parentheses; or nothing.
    pub results: &'a str,
    /// Each parameter's declaration.
    pub parameters: Vec<&'a str>,
    /// What stands between the parameters and the body, such as `.maxntid`.
    pub directives: &'a str,
    /// The text between the outermost braces. [`Function::statements`] takes it apart.
    pub body: &'a str,
}

/// One statement of a function's body.
#[derive(Debug)]
pub enum Statement<'a> {
    /// `{`
    Open,
    /// `}`
    Close,
    /// A label's name.
    Label(&'a str),
    /// What follows `.loc`.
    Location(&'a str),
    /// A declaration or another directive, without its semicolon.
    Directive(&'a str),
    Instruction(Instruction<'a>),
}

impl<'a> Statement<'a> {
    pub fn instruction(&self) -> Option<&Instruction<'a>> {
        if let Statement::Instruction(instruction) = self { Some(instruction) } else { None }
    }
}

/// The parts of `text` between the commas that no bracket encloses.
fn split_list(text: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0i32);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            b',' if depth == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    parts
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$' | '%')
}

/// The size in bytes of a type such as `u32` or `bf16x2`, written without its dot.
pub fn type_bytes(name: &str) -> Option<u32> {
    match name {
        "b8" | "u8" | "s8" => Some(1),
        "b16" | "u16" | "s16" | "f16" | "bf16" => Some(2),
        "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" => Some(4),
        "b64" | "u64" | "s64" | "f64" => Some(8),
        "b128" => Some(16),
        _ => None,
    }
}

/// How many elements a vector modifier such as `v4` stands for.
pub fn vector_length(name: &str) -> Option<u32> {
    [("v2", 2), ("v4", 4), ("v8", 8)].into_iter().find(|(own, _)| *own == name).map(|(_, length)| length)
}
