//! The options of `run`, made from the table of settings: each option sets its setting's variable.

use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction, ArgMatches, Command};
use offtrace_core::finding::suppressions::Suppressions;
use offtrace_core::settings::{LayerName, ROWS};
use offtrace_core::{Settings, message};
use offtrace_faults::inject::Injection;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const LAYERS: &str = "OFFTRACE_LAYERS";
const OUTPUT: &str = "OFFTRACE_OUTPUT";
const DEEP: &str = "deep";
const DEFAULT_LAYERS: &str = "trace,validate";

pub type Variables = BTreeMap<OsString, OsString>;

/// The variables that the command line sets.
#[derive(Clone, Default)]
pub struct Options(Variables);

impl Options {
    pub fn with_output(output: Option<PathBuf>) -> Options {
        Options(output.map(|folder| (OUTPUT.into(), folder.into())).into_iter().collect())
    }

    /// Merges the options over the environment. Returns the settings, and the variables that give a child
    /// the same settings, except for the output folder. Prints each problem with the settings once.
    pub fn resolve(self) -> Result<(Settings, Variables)> {
        // A mistake in these two options would let a failing CI job pass, so it stops the run.
        for row in ROWS.iter().filter(|row| ["error-exitcode", "fail-on"].contains(&&*row.option())) {
            if let Some(problem) =
                self.0.get(&OsString::from(row.variable())).and_then(|value| row.problems(value).pop())
            {
                return Err(anyhow!("--{}: {problem}", row.option()));
            }
        }
        let mut variables = self.0;
        if std::env::var_os(LAYERS).is_none_or(|layers| layers.is_empty()) {
            variables.entry(LAYERS.into()).or_insert(DEFAULT_LAYERS.into());
        }
        let all: Variables = std::env::vars_os().chain(variables.clone()).collect();
        let (settings, mut problems) = Settings::parse(all.clone());
        match settings.suppressions.as_deref().map(Suppressions::load) {
            Some(Ok(file)) => problems.extend(file.unknown_rules()),
            Some(Err(error)) => problems.push(format!("{error}; nothing is suppressed")),
            None => {}
        }
        problems.extend(Injection::all_in(&settings).1);
        problems.iter().for_each(message::say);

        variables.remove(&OsString::from(OUTPUT));
        pin_paths(&settings, &all, &mut variables);
        Ok((settings, variables))
    }
}

/// Makes paths absolute, since the program may change its working directory before it loads the shim.
fn pin_paths(settings: &Settings, all: &Variables, variables: &mut Variables) {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
    for name in ROWS.iter().filter(|row| row.placeholder == "PATH").map(|row| row.variable()) {
        if let Some(path) = all.get(&OsString::from(&name)).filter(|path| !path.is_empty() && name != OUTPUT)
        {
            variables.insert(name.into(), absolute(path.as_ref()).into());
        }
    }
    let layers = settings.layers.0.iter().map(|layer| match layer {
        LayerName::Plugin(path) if path.exists() => absolute(path).to_string_lossy().into_owned(),
        other => other.to_string(),
    });
    variables.insert(LAYERS.into(), layers.collect::<Vec<_>>().join(",").into());
}

impl clap::Args for Options {
    fn augment_args(command: Command) -> Command {
        let deep = Arg::new(DEEP).long(DEEP).action(ArgAction::SetTrue);
        command.arg(deep.help("Find all that can be found, at a price: adds `deep` to the layers")).args(
            ROWS.iter().map(|row| {
                let default = if row.default.is_empty() {
                    String::new()
                } else {
                    format!(" [default: {}]", row.default)
                };
                Arg::new(row.variable())
                    .long(row.option())
                    .short((row.variable() == OUTPUT).then_some('o'))
                    .value_name(row.placeholder)
                    .value_parser(clap::value_parser!(OsString))
                    .help(format!("{}{default} [env: {}]", row.help(), row.variable()))
            }),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Options::augment_args(command)
    }
}

impl clap::FromArgMatches for Options {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Options, clap::Error> {
        let given = |name: String| Some((name.clone().into(), matches.get_one::<OsString>(&name)?.clone()));
        let mut variables: Variables = ROWS.iter().map(|row| row.variable()).filter_map(given).collect();
        if matches.get_flag(DEEP) {
            let inherited = || std::env::var_os(LAYERS).unwrap_or_default();
            variables.entry(LAYERS.into()).or_insert_with(inherited).push(format!(",{DEEP}"));
        }
        Ok(Options(variables))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Options::from_arg_matches(matches)?.0);
        Ok(())
    }
}
