//! Any text as a line of build options, and then OpenCL C with a kernel `k` that has the pointer `a`.
#![no_main]

use offtrace_validators::opencl::source::{Source, Uses};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (options, text) = text.split_once('\n').unwrap_or(("", text));
    let mut is_skipped = false;
    let uses = Source::compiled(&text.into(), options).uses("k", "a", |_| is_skipped = true);
    assert!(!is_skipped || uses == Uses::UNKNOWN);
});
