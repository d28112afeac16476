//! Packs the sources of the crates that a project of `offtrace new` uses, so that it needs no checkout.

use crate::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use std::fs::File;
use std::path::Path;

/// The plug-ins' crate and the runtime, with those of ours that they depend on.
const CRATES: [&str; 13] = [
    "layer/api",
    "layer/message",
    "layer/plugin",
    "layer/core",
    "layer/settings",
    "adapters/cuda",
    "adapters/hal",
    "adapters/hip",
    "adapters/host",
    "adapters/level-zero",
    "adapters/mock",
    "adapters/opencl",
    "adapters/runtime",
];

pub fn pack(out: &Path) -> Result {
    let mut archive =
        tar::Builder::new(GzEncoder::new(File::create(out.join("crates.tar.gz"))?, Compression::default()));
    archive.mode(tar::HeaderMode::Deterministic);
    let parts = CRATES.iter().flat_map(|folder| ["Cargo.toml", "src"].map(|part| format!("{folder}/{part}")));
    for name in parts.chain(["Cargo.toml", "Cargo.lock", "LICENSE"].map(String::from)) {
        let path = Path::new("..").join(&name);
        println!("cargo::rerun-if-changed={}", path.display());
        if path.is_dir() {
            archive.append_dir_all(name, path)
        } else {
            archive.append_path_with_name(path, name)
        }?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}
