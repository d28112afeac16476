//! The environment that puts the three doors in a program's way.

pub mod cuda;
pub mod opencl;
pub mod search;
pub mod ur;

use crate::library::{self, Library};
use anyhow::Result;
use offtrace_core::{Settings, settings};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// One change to the environment.
pub struct Variable {
    pub name: &'static str,
    pub value: OsString,
    /// Whether the value goes first in a `:` list, and not in place of the old one.
    pub prepend: bool,
}

/// The changes to the environment, and what they are chosen by.
pub struct Doors<'a> {
    pub library: Library,
    pub settings: &'a Settings,
    /// The program to be run, where it is known.
    pub program: Option<&'a OsStr>,
    pub variables: Vec<Variable>,
}

impl<'a> Doors<'a> {
    /// Unpacks the libraries and chooses the variables.
    pub fn new(settings: &'a Settings, program: Option<&'a OsStr>) -> Result<Doors<'a>> {
        let mut doors = Doors { library: Library::unpack()?, settings, program, variables: Vec::new() };
        doors.set(settings::LIBRARY, doors.library.shim());
        opencl::add(&mut doors)?;
        ur::add(&mut doors)?;
        cuda::add(&mut doors)?;
        Ok(doors)
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push(Variable { name, value: value.into(), prepend: false });
    }

    pub fn prepend(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push(Variable { name, value: value.into(), prepend: true });
    }

    /// Makes the changes for a child. What an earlier `offtrace env` put in a list gives way.
    pub fn apply(&self, command: &mut std::process::Command) {
        for Variable { name, value, prepend } in &self.variables {
            let mut value = value.clone();
            if *prepend {
                let so_far = command.get_envs().find(|(known, _)| known == name).and_then(|(_, value)| value);
                let rest = so_far.map_or_else(|| without_ours(name), Into::into);
                if !rest.is_empty() {
                    value.extend([":".as_ref(), rest.as_os_str()]);
                }
            }
            command.env(name, value);
        }
    }
}

fn without_ours(name: &str) -> OsString {
    let list = std::env::var_os(name).unwrap_or_default();
    let others = std::env::split_paths(&list).filter(|path| !library::is_ours(Path::new(path)));
    std::env::join_paths(others).unwrap_or(list)
}
