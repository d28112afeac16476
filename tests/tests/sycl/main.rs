//! The UR door and the UR rules, under real SYCL programs, dpctl, and C programs that link UR.

mod cuda_adapter;
mod door;
mod dpctl;
mod loader;
mod programs;
mod rules;

use offtrace_tests::Run;
use offtrace_tests::sycl::OneApi;
use std::path::PathBuf;

const ADAPTERS: &str = "OFFTRACE_ADAPTERS";
const FEATURES: &str = "tests/programs/sycl/features.cpp";

/// The program that lists the platforms, built for `release`.
fn platforms_program(release: OneApi) -> PathBuf {
    release.c_program("tests/programs/ur/platforms.c").build()
}

/// The same, on that release's own loader.
fn platforms(release: OneApi) -> Run {
    release.run(platforms_program(release))
}

/// The mock adapter, alone in its folder, under a name that loaders look for.
fn mock_adapter(options: &[&str]) -> PathBuf {
    OneApi::V2025
        .c("tests/programs/ur/mock_adapter.c")
        .args(options)
        .library("libur_adapter_native_cpu.so.0")
        .build()
}
