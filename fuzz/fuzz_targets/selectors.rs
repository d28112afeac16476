//! Any text as `ONEAPI_DEVICE_SELECTOR` and as `SYCL_DEVICE_ALLOWLIST`.
#![no_main]

use offtrace_runtime::selection::{Allowlist, Selector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for error in [Selector::parse(text).err(), Allowlist::parse(text).err()].into_iter().flatten() {
        assert!(!error.to_string().is_empty());
    }
});
