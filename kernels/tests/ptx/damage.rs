//! Damaged and oversized input is refused or rewritten, and never makes the rewriter panic.

use crate::images::{CUBIN, PTX, fat_binary};
use crate::{MODULE, OPTIONS, kernel};
use offtrace_kernels::{Unchecked, ptx};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

/// One of the module's own words, or one at the edge of what is legal.
fn word() -> impl Strategy<Value = &'static str> {
    let odd = [
        "",
        "{",
        "}",
        "[",
        "]",
        "(",
        ")",
        ";",
        ",",
        "@",
        "\"",
        "/*",
        "é",
        "=",
        "[tile+2147483647]",
        "-9223372036854775808",
    ];
    prop_oneof![3 => select(Vec::from_iter(MODULE.split(' '))), 1 => select(odd.to_vec())]
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_text_gives_a_copy_or_a_reason(changes in prop::collection::vec((any::<Index>(), word()), 1..12)) {
        let mut words = Vec::from_iter(MODULE.split(' '));
        changes.into_iter().for_each(|(at, word)| *at.get_mut(&mut words) = word);
        if let Ok(checked) = ptx::rewrite(&words.join(" "), "mixed", OPTIONS) {
            prop_assert!(String::from_utf8(checked.code).unwrap().contains(".param .u64 __offtrace_scratch"));
        }
    }

    #[test]
    fn text_that_is_cut_short_gives_no_other_copy(end in 0..MODULE.len()) {
        if let Ok(checked) = ptx::rewrite(&MODULE[..end], "mixed", OPTIONS) {
            prop_assert_eq!(checked.code, ptx::rewrite(MODULE, "mixed", OPTIONS).unwrap().code);
        }
    }

    #[test]
    fn a_damaged_fat_binary_gives_no_more_texts_than_it_has(
        changes in prop::collection::vec((any::<Index>(), any::<u8>()), 1..8),
    ) {
        let mut binary = fat_binary(&[(CUBIN, 90, 0, b"\x7fELF\x02\x01\x01"), (PTX, 90, 0x2000, b"\x30abc")]);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut binary) = byte);
        prop_assert!(ptx::image::ptx(&binary, 90).len() <= 2);
    }
}

#[test]
fn a_kernel_past_the_limit_is_too_large() {
    assert_eq!(kernel("", &"ret;".repeat(400_000)), Err(Unchecked::TooLarge));
}

#[test]
fn a_long_chain_of_pointers_needs_no_deep_stack() {
    let steps = (0..20_000).rev().map(|step| format!("add.s64 %x{}, %x{step}, 4;", step + 1));
    let checked =
        kernel("", &format!("st.u8 [%x20000], 0; {} ld.u64 %x0, [%rd1];", String::from_iter(steps)));
    assert!(String::from_utf8(checked.unwrap().code).unwrap().contains("%ot_own_root20000"));
}

#[test]
fn a_call_without_a_name_is_no_call_of_a_function_without_one() {
    for call in ["call;", "call (%r2);", "call (%r2), , (%r1);"] {
        let refusal = Err(Unchecked::Construct("a call through a pointer".into()));
        assert_eq!(kernel(".func () { ret; }", call), refusal, "{call}");
    }
}
