//! A SYCL launch loop: our adapter beside Intel's, and our layers beside UR's own.

use crate::floor;
use crate::table::{Table, Target, figure, interleaved, least};
use offtrace_tests::{Run, sycl};

const ROUNDS: usize = 7;

struct Variant {
    what: &'static str,
    /// The program runs behind the doors, which are idle unless the run's variables switch layers on.
    run: Run,
    target: Target,
}

pub fn measure(table: &mut Table) {
    let bare = sycl::program("tests/programs/sycl/launches.cpp");
    let variant = |what, variables: &[(&str, &str)], target| {
        let run = variables.iter().fold(bare.clone(), |run, (name, value)| run.env(name, value));
        Some(Variant { what, run, target })
    };
    let (ours, layers, urs) =
        (("OFFTRACE_ADAPTERS", "opencl"), ("OFFTRACE_LAYERS", "trace,validate"), "UR_ENABLE_LAYERS");
    let tracing = [(urs, "UR_LAYER_TRACING"), ("UR_LOG_TRACING", "level:info;output:file,ur.log")];
    let variants = [
        None,
        variant("our OpenCL adapter, layers off", &[ours], Target::AtMost(1.05)),
        Some(Variant { what: floor::TRACER, run: floor::traced(&bare), target: Target::None }),
        Some(Variant {
            what: floor::WITH_SITES,
            run: floor::traced(&bare).env("OFFTRACE_LAYERS", floor::checker(&["-DABOVE_ADAPTER"])),
            target: Target::None,
        }),
        variant("`trace` on Intel's adapter", &[("OFFTRACE_LAYERS", "trace")], Target::None),
        variant("`trace,validate` on Intel's adapter", &[layers], Target::AtMost(1.3)),
        variant("`trace,validate` on our adapter", &[ours, layers], Target::AtMost(1.3)),
        variant("UR's tracing, to a file", &tracing, Target::None),
        variant("UR's address sanitizer", &[(urs, "UR_LAYER_ASAN")], Target::None),
        variant("UR's full validation", &[(urs, "UR_LAYER_FULL_VALIDATION")], Target::None),
    ];
    let samples = interleaved(&variants, ROUNDS, |variant| {
        let finished = variant.as_ref().map_or_else(|| bare.bare(), |variant| variant.run.by_variables());
        figure(&finished.assert_success().stdout, "launch")
    });
    let bare_ns = least(&samples[0]);
    table.row("SYCL launch, bare on Intel's adapter", bare_ns / 1000.0, "µs", Target::None);
    for (Variant { what, target, .. }, samples) in variants.iter().flatten().zip(&samples[1..]) {
        table.row(&format!("SYCL launch, {what}"), least(samples) / bare_ns, "× bare", *target);
    }
}
