//! Which rules each API has. This is stated here, apart from the cases, so that a missing case shows.

use offtrace_api::Api;
use offtrace_core::Rule::{self, *};
use offtrace_tests::sources;

/// One API's column of the table.
pub struct Column {
    pub api: Api,
    pub heading: &'static str,
    /// The folder of the API's own checks.
    folder: &'static str,
    /// The rules that the API has besides [`EVERYWHERE`].
    more: &'static [Rule],
}

/// The rules that every API has.
const EVERYWHERE: &[Rule] = &[
    InvalidArgument,
    InvalidLaunch,
    OutOfBounds,
    UseAfterRelease,
    DoubleRelease,
    Leak,
    MemoryGrowth,
    WrongContext,
    UnorderedAccess,
    HostBufferChanged,
    HostAccessInFlight,
    FreedWhileInUse,
    KernelOverrun,
    UninitialisedRead,
    Hang,
    UseAfterFork,
    BuildFailed,
    CallFailed,
    DeviceFault,
    Crash,
    WrongSidePointer,
];

pub const OPENCL: Column = Column {
    api: Api::OpenCl,
    heading: "OpenCL",
    folder: "validators/src/opencl",
    more: &[
        AccessFlags,
        AliasedArguments,
        StillMapped,
        MissingFlush,
        SharedKernel,
        KernelOutOfBounds,
        MisalignedAccess,
        KernelRace,
        DivergentBarrier,
    ],
};

pub const UR: Column = Column {
    api: Api::Ur,
    heading: "SYCL and UR",
    folder: "validators/src/ur",
    more: &[
        AccessFlags,
        AliasedArguments,
        StillMapped,
        UseBeforeAlloc,
        SharedKernel,
        UseAfterTeardown,
        StaleGraphPointer,
        LostNativeError,
        KernelOutOfBounds,
        MisalignedAccess,
        KernelRace,
        DivergentBarrier,
    ],
};

pub const CUDA: Column = Column {
    api: Api::Cuda,
    heading: "CUDA",
    folder: "validators/src/cuda",
    more: &[UseBeforeAlloc, UseAfterTeardown, IllegalInCapture, StaleGraphPointer],
};

pub const LEVEL_ZERO: Column = Column {
    api: Api::LevelZero,
    heading: "Level Zero",
    folder: "validators/src/level_zero",
    more: &[StaleGraphPointer, KernelOutOfBounds, MisalignedAccess, KernelRace, DivergentBarrier],
};

pub const HIP: Column = Column {
    api: Api::Hip,
    heading: "HIP",
    folder: "validators/src/hip",
    more: &[UseBeforeAlloc, IllegalInCapture, StaleGraphPointer],
};

pub const COLUMNS: &[Column] = &[OPENCL, UR, CUDA, LEVEL_ZERO, HIP];

/// The model raises these rules only for an API whose checks make these calls into the model.
const RAISED_THROUGH: [(Rule, &str); 5] = [
    (StillMapped, "cx.map("),
    (UseBeforeAlloc, "cx.allocated_at("),
    (MissingFlush, "cx.flush("),
    (SharedKernel, "cx.set_argument("),
    (UseAfterTeardown, "cx.tear_down("),
];

impl Column {
    pub fn claims(&self, rule: Rule) -> bool {
        EVERYWHERE.contains(&rule) || self.more.contains(&rule)
    }

    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        Rule::ALL.iter().copied().filter(|rule| self.claims(*rule))
    }
}

#[test]
fn every_built_in_api_has_a_column() {
    assert_eq!(Vec::from_iter(COLUMNS.iter().map(|column| column.api)), Api::ALL);
}

#[test]
fn every_rule_is_claimed_for_some_api() {
    for &rule in Rule::ALL {
        assert!(COLUMNS.iter().any(|column| column.claims(rule)), "claims.rs gives `{}` no API", rule.id());
    }
}

#[test]
fn every_rule_that_an_apis_checks_raise_is_claimed() {
    for column in COLUMNS {
        let files = sources::under(column.folder, &["rs"]);
        let named = Rule::ALL.iter().map(|&rule| (rule, format!("Rule::{rule:?}")));
        let signs = named.chain(RAISED_THROUGH.map(|(rule, call)| (rule, call.into())));
        for (rule, sign) in signs.filter(|(rule, _)| !column.claims(*rule)) {
            if let Some(file) = files.iter().find(|file| sources::text(file).contains(&sign)) {
                panic!("{file} has `{sign}`: claim `{}` for {} in claims.rs", rule.id(), column.heading);
            }
        }
    }
}
