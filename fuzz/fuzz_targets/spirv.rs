//! Any bytes as a SPIR-V module with a kernel named `k`.
#![no_main]

use offtrace_kernels::proof::Facts;
use offtrace_kernels::table::Argument;
use offtrace_kernels::{Options, spirv};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    for summary in offtrace_validators::spirv::kernels(words).0.values() {
        assert_eq!(summary.pointer_words.len(), summary.parameters.len());
    }
    let copies =
        [spirv::rewrite, spirv::rewrite_for_spir].map(|copy| copy(bytes, "k", Options { races: true }));
    for checked in copies.into_iter().flatten() {
        let count = checked.parameters.len();
        assert!(checked.shadowed.iter().all(|&index| (index as usize) < count));
        let arguments = &vec![Argument::Global { offset: 0, size: 256, memory: (0, 0) }; count];
        let facts =
            Facts { arguments, values: &vec![8; count], offset: [0; 3], global: [8, 8, 1], local: None };
        checked.proof.map(|proof| proof.holds(&facts));
    }
});
