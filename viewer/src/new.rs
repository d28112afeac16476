//! `offtrace new`: writes a small project for a layer or an adapter, which builds with no checkout of offtrace.

use crate::stdout::print;
use anyhow::{Context, Result, anyhow};
use flate2::read::GzDecoder;
use offtrace_core::message::printable;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A project's files. In their text, `project-name` and `project_name` stand for its name.
type Files = &'static [(&'static str, &'static str)];

const LAYER_IN_C: Files = &[
    ("README.md", include_str!("../templates/layer-c/README.md")),
    ("Makefile", include_str!("../templates/layer-c/Makefile")),
    ("layer.c", include_str!("../templates/layer-c/layer.c")),
    ("offtrace_layer.h", include_str!("../../layer/plugin/include/offtrace_layer.h")),
];
const LAYER_IN_RUST: Files = &[
    ("README.md", include_str!("../templates/layer-rust/README.md")),
    ("Cargo.toml", include_str!("../templates/layer-rust/manifest.toml")),
    ("src/lib.rs", include_str!("../templates/layer-rust/src/lib.rs")),
];
const ADAPTER: Files = &[
    ("README.md", include_str!("../templates/adapter/README.md")),
    ("Cargo.toml", include_str!("../templates/adapter/manifest.toml")),
    ("src/lib.rs", include_str!("../templates/adapter/src/lib.rs")),
    ("src/context.rs", include_str!("../templates/adapter/src/context.rs")),
    ("src/queue.rs", include_str!("../templates/adapter/src/queue.rs")),
    ("src/main.rs", include_str!("../templates/adapter/src/main.rs")),
];
const CRATES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/crates.tar.gz"));

#[derive(clap::Subcommand)]
pub enum Args {
    /// A plug-in, in C
    Layer {
        /// A new or empty folder; the project gets its name
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Write it in Rust
        #[arg(long)]
        rust: bool,
    },
    /// An adapter of the runtime, in Rust, with the conformance suite
    Adapter {
        /// A new or empty folder; the project gets its name
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (folder, files, kind) = match &args {
        Args::Layer { folder, rust } => (folder, if *rust { LAYER_IN_RUST } else { LAYER_IN_C }, "layer"),
        Args::Adapter { folder } => (folder, ADAPTER, "adapter"),
    };
    let cannot = || format!("cannot write to {}", folder.display());
    std::fs::create_dir_all(folder).with_context(cannot)?;
    if std::fs::read_dir(folder).with_context(cannot)?.next().is_some() {
        return Err(anyhow!("{} is not empty; give a new or empty folder", folder.display()));
    }
    write(folder, files, &name(&folder.canonicalize().with_context(cannot)?, kind)).with_context(cannot)?;
    let readme = folder.join("README.md");
    print(|out| {
        writeln!(
            out,
            "wrote the {kind}; {} says how to build and run it",
            printable(&readme.to_string_lossy())
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The folder's name, as a name that cargo, Rust and make all take. It ends in the project's kind, so that it is no
/// keyword and no other crate's name.
fn name(folder: &Path, kind: &str) -> String {
    let given = folder.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = given.split(|character: char| !character.is_ascii_alphanumeric());
    let words = words
        .filter(|word| !word.is_empty() && *word != kind)
        .skip_while(|word| word.starts_with(char::is_numeric));
    let stem = Vec::from_iter(words).join("-");
    format!("{}-{kind}", if stem.is_empty() { "my" } else { &stem })
}

fn write(folder: &Path, files: Files, name: &str) -> std::io::Result<()> {
    for (file, text) in files {
        let path = folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        std::fs::write(
            path,
            text.replace("project-name", name).replace("project_name", &name.replace('-', "_")),
        )?;
    }
    if files.iter().any(|(file, _)| *file == "Cargo.toml") {
        let crates = folder.join("offtrace");
        tar::Archive::new(GzDecoder::new(CRATES)).unpack(&crates)?;
        // The project starts with the versions that offtrace was tested with.
        std::fs::rename(crates.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_usable_name() {
        let names = ["my-layer", "Fast GPU!", "3", "fn", "layer", "größe"]
            .map(|folder| name(folder.as_ref(), "layer"));
        assert_eq!(names, ["my-layer", "fast-gpu-layer", "my-layer", "fn-layer", "my-layer", "gr-e-layer"]);
    }
}
