//! Any bytes as a suppressions file.
#![no_main]

use offtrace_core::Finding;
use offtrace_core::finding::suppressions::Suppressions;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(file) = Suppressions::parse(bytes) {
        file.unknown_rules();
        file.covers(&Finding { rule: "leak".into(), stack: vec![Default::default()], ..Finding::default() });
        assert_eq!(Suppressions::parse(file.to_toml().unwrap().as_bytes()), Ok(file));
    }
});
