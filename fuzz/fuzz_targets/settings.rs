//! Any bytes as the value of each setting.
#![no_main]

use offtrace_core::settings::ROWS;
use offtrace_core::{Identity, Settings, output};
use offtrace_faults::inject::Injection;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let value = OsStr::from_bytes(bytes);
    let (settings, problems) = Settings::parse(ROWS.iter().map(|row| (row.variable().into(), value.into())));
    assert!(problems.iter().all(|problem| problem.starts_with("OFFTRACE_")));

    let identity = Identity { name: "app".into(), rank: Some(1), ..Identity::default() };
    settings.selects(&identity);
    output::expand(value.as_ref(), &identity);
    for injection in Injection::all_in(&settings).0 {
        assert_eq!(Injection::parse(&injection.to_string()).map(|again| again.status), Ok(injection.status));
    }
});
