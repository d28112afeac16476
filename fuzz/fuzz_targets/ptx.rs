//! Any bytes as what a CUDA program loads: PTX, a fat binary or a cubin, with a kernel named `k`.
#![no_main]

use offtrace_kernels::{Options, ptx};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let texts = ptx::image::newest_ptx(bytes);
    assert!(texts.is_empty() || ptx::image::may_have_ptx(bytes));
    for text in texts {
        let uses = ptx::uses::of_kernels(&text);
        let signalling = ptx::signalling_kernels(&text);
        assert!(signalling.iter().all(|name| !name.is_empty()));
        if let Ok(checked) = ptx::rewrite(&text, "k", Options { races: true }) {
            assert!(checked.borrowed.len() + checked.mirrored.len() <= checked.variables.len());
            assert!(
                uses.iter()
                    .any(|(name, own)| name == "k" && own.parameters.len() == checked.parameters.len())
            );
        }
    }
});
