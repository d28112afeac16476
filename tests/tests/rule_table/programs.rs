//! The marked programs that can stand for a cell of the table, and how each of them runs.

use offtrace_api::Api;
use offtrace_core::Rule;
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Mark, Program, Run, hip, level_zero, mock_cuda, sources};

/// Programs that run in the same way.
#[derive(Clone, Copy)]
pub struct Programs {
    pub api: Api,
    /// A source file, or a folder of C files.
    pub path: &'static str,
    /// What they run on, as the table says it.
    pub driver: &'static str,
    /// Compiles a source, for its case of a rule.
    pub build: fn(&str, Rule) -> Run,
    /// `OFFTRACE_INJECT` for the faulty run and for the twin, where no driver here fails by itself.
    pub inject: Option<[&'static str; 2]>,
}

/// A cell's case is the first that is marked with the cell's rule, in this order.
pub const ALL: &[Programs] = &[
    Programs::of(Api::OpenCl, "tests/programs/order", "PoCL", on_pocl),
    Programs {
        inject: Some(["clFinish=CL_OUT_OF_RESOURCES@1", ""]),
        ..Programs::of(Api::OpenCl, "tests/programs/opencl/device_fault.c", "PoCL, injected", on_pocl)
    },
    Programs::of(Api::OpenCl, "tests/programs/opencl", "PoCL", on_pocl),
    Programs::of(Api::OpenCl, "tests/programs/watch/faults.c", "PoCL", |source, _| {
        Run::new(Program::opencl(source).build()).option("--layers", "deep")
    }),
    Programs::of(Api::OpenCl, "tests/programs/kernels/faults.c", "PoCL", |source, _| {
        Run::new(Program::opencl(source).build()).option("--layers", "kernels")
    }),
    Programs::of(Api::OpenCl, "tests/programs/crash/kernels.c", "PoCL", on_pocl),
    Programs::of(Api::OpenCl, "tests/programs/crash/host.c", "PoCL, pages closed", on_pocl),
    Programs::of(Api::Ur, "tests/programs/ur/faults.c", "Intel CPU", on_oneapi_2026),
    Programs::of(Api::Ur, "tests/programs/ur/kernels.c", "Intel CPU", on_oneapi_2025),
    Programs::of(Api::Ur, "tests/programs/sycl/faults.cpp", "Intel CPU", |source, rule| {
        with_settings(sycl::program(source), rule)
    }),
    Programs::of(Api::Ur, "tests/programs/watch/sycl.cpp", "Intel CPU", |source, _| {
        sycl::program(source).option("--layers", "deep")
    }),
    Programs::of(Api::Ur, "tests/programs/kernels/sycl.cpp", "Intel CPU", |source, _| {
        sycl::program(source).option("--layers", "deep")
    }),
    Programs::of(Api::Ur, "tests/programs/crash/sycl.cpp", "Intel CPU", |source, rule| {
        with_settings(sycl::program(source), rule)
    }),
    Programs::of(Api::Ur, "tests/programs/ur/teardown.c", "Host device", |source, _| {
        Run::new(OneApi::V2026.c_program(source).build()).env("OFFTRACE_ADAPTERS", "host")
    }),
    Programs::of(Api::Ur, "tests/programs/ur/queued_allocation.c", "Mock only", |source, _| {
        on_adapter(source, "tests/programs/ur/queued_allocation_adapter.c")
    }),
    Programs {
        // The twin has a native failure too, from which the adapter recovers.
        inject: Some([
            "clFinish=CL_OUT_OF_RESOURCES",
            "clCreateCommandQueueWithProperties=CL_OUT_OF_RESOURCES",
        ]),
        ..Programs::of(Api::Ur, "tests/programs/ur/lost_error.c", "PoCL, injected", |source, _| {
            on_adapter(source, "samples/lossy-adapter/adapter.c")
        })
    },
    Programs::of(Api::Cuda, "tests/programs/cuda", "Mock", |source, rule| {
        with_settings(mock_cuda::run(mock_cuda::program(source).build()), rule)
    }),
    Programs::of(Api::LevelZero, "tests/programs/level_zero/faults.c", "Test driver", |source, rule| {
        with_settings(level_zero::program(source), rule)
    }),
    Programs::of(Api::LevelZero, "tests/programs/level_zero/inside_kernels.c", "Test driver", |source, _| {
        level_zero::program(source).option("--layers", "deep")
    }),
    Programs::of(Api::Hip, "tests/programs/hip/faults.c", "Test runtime", |source, rule| {
        with_settings(hip::program(source), rule)
    }),
];

impl Programs {
    pub const fn of(
        api: Api,
        path: &'static str,
        driver: &'static str,
        build: fn(&str, Rule) -> Run,
    ) -> Self {
        Programs { api, path, driver, build, inject: None }
    }

    /// Each mark, with the path of its source.
    pub fn marks(&self) -> Vec<(String, Mark)> {
        let files =
            if self.path.contains('.') { vec![self.path.into()] } else { sources::under(self.path, &["c"]) };
        let of_file = |file: String| Mark::all_in(&file).into_iter().map(move |mark| (file.clone(), mark));
        files.into_iter().flat_map(of_file).collect()
    }
}

pub fn on_pocl(source: &str, rule: Rule) -> Run {
    with_settings(Run::new(Program::opencl(source).build()), rule)
}

fn on_oneapi_2025(source: &str, _: Rule) -> Run {
    OneApi::V2025.run(OneApi::V2025.c_program(source).args(["-lOpenCL"]).build())
}

fn on_oneapi_2026(source: &str, rule: Rule) -> Run {
    // The vendor's adapter blurs some native errors, which `errors` would add as faults of its own.
    let layers = if rule == Rule::BuildFailed { "validate" } else { "params,lifetime,order" };
    OneApi::V2026.run(OneApi::V2026.c_program(source).build()).option("--layers", layers)
}

/// The program finds no vendor's loader, and so runs on ours, with `adapter` behind it.
fn on_adapter(source: &str, adapter: &str) -> Run {
    let adapter = OneApi::V2026.c(adapter).args(["-std=gnu2x", "-lOpenCL"]).library("libadapter.so").build();
    Run::new(OneApi::V2026.c_program(source).build()).env("OFFTRACE_ADAPTERS", adapter)
}

/// Adds the settings without which `rule` doesn't fire.
fn with_settings(run: Run, rule: Rule) -> Run {
    match rule {
        Rule::KernelOverrun | Rule::UninitialisedRead | Rule::HostAccessInFlight | Rule::AccessFlags => {
            run.option("--layers", "validate,memory")
        }
        // A wait that can never end is an error, and only the abort ends its program.
        Rule::Hang => run.option("--hang-after", "3s").option("--on-error", "abort"),
        _ => run,
    }
}
