//! Runs the fuzz targets, from seeds that get them past the first checks of their formats.

use crate::shell::{run, stdout, target};
use crate::tools;
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

const TEXTS: [(&str, &[&str]); 5] = [
    ("opencl-c", &[include_str!("../../fuzz/seeds/macros.cl")]),
    ("ptx", &[include_str!("../../fuzz/seeds/arithmetic.ptx")]),
    ("selectors", &["opencl:*;!cuda:0,1.*", "BackendName:opencl,DeviceName:{{.*}}|DeviceType:gpu"]),
    ("settings", &["trace,validate", "clFinish=CL_OUT_OF_RESOURCES@2", "out-%r-%p", "1.5GiB", "250ms"]),
    ("suppressions", &["version = 1\n\n[[suppress]]\nrule = \"leak\"\nfunction = \"set_up*\"\n"]),
];
/// The kernels of `kernels/tests/spirv/kernels.cl` that are seeds, each named `k` in its turn.
const KERNELS: [&str; 6] = ["product", "gather", "reverse", "leave", "view", "mixed"];

/// With no `random_seed`, each run mutates differently.
pub fn each_target(seconds: u32, random_seed: Option<u32>) -> Result<()> {
    tools::system_packages(&[&["g++"], tools::COMPILER].concat())?;
    let (program, corpus) = (tools::cargo_fuzz()?, target().join("corpus"));
    write_seeds(&corpus)?;
    for name in stdout(Command::new(&program).arg("list"))?.lines() {
        run(Command::new(&program)
            .args(["run", "--sanitizer", "none", "--codegen-units", "16", name])
            .arg(corpus.join(name))
            .args(["--", "-verbosity=0", "-timeout=30", &format!("-max_total_time={seconds}")])
            .args(random_seed.map(|seed| format!("-seed={seed}"))))?;
    }
    Ok(())
}

fn write_seeds(corpus: &Path) -> Result<()> {
    let seed = |name: &str, index: usize| -> Result<_> {
        fs::create_dir_all(corpus.join(name))?;
        Ok(corpus.join(name).join(format!("seed-{index}")))
    };
    for (name, texts) in TEXTS {
        texts
            .iter()
            .enumerate()
            .try_for_each(|(index, text)| anyhow::Ok(fs::write(seed(name, index)?, text)?))?;
    }
    for version in [1, 2] {
        let read = |file| fs::read(format!("tests/fixtures/journal-v{version}/process-42/{file}"));
        fs::write(seed("journal", version)?, [read("journal.jsonl")?, read("journal-0-0.bin")?].concat())?;
    }
    let ptx = fs::read_to_string("kernels/tests/ptx/kernels.ptx")?;
    fs::write(seed("ptx", 1)?, ptx.replace(".entry mixed", ".entry k"))?;
    for (index, kernel) in KERNELS.iter().enumerate() {
        let bitcode = corpus.join("kernels.bc");
        run(Command::new("clang-15")
            .args(["-c", "-cl-std=CL2.0", "-target", "spir64", "-emit-llvm", "-O1", &format!("-D{kernel}=k")])
            .args(["kernels/tests/spirv/kernels.cl", "-o"])
            .arg(&bitcode))?;
        run(Command::new("llvm-spirv-15").arg(bitcode).arg("-o").arg(seed("spirv", index)?))?;
    }
    Ok(())
}
