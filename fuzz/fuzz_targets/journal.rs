//! Any bytes as a journal: a header line, then a segment.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (records, _) = offtrace_journal::read::parse_bytes(bytes);
    assert!(records <= bytes.len());
});
