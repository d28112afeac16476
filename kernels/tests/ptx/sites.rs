//! What a copy checks, what it leaves out, and when there is no copy.

use crate::{MODULE, OPTIONS, calls, kernel};
use offtrace_kernels::{Deed::*, Options, Site, Space::*, Unchecked, ptx};

#[test]
fn each_access_and_barrier_has_a_site_with_its_lines() {
    let checked = ptx::rewrite(MODULE, "mixed", OPTIONS).unwrap();
    let row = |site: &Site| {
        (site.deed, site.space, site.bytes, Vec::from_iter(site.lines.iter().map(|at| at.line)))
    };
    let expected = [
        (Reads, Global, 8, vec![10]),
        (Reads, Constant, 4, vec![70, 11]),
        (Writes, Local, 4, vec![12]),
        (Waits, Local, 0, vec![12]),
        (Updates, Global, 4, vec![13]),
        (Waits, Local, 0, vec![14]),
        (Writes, Generic, 4, vec![14]),
        (Reads, Generic, 4, vec![3]),
    ];
    assert_eq!(Vec::from_iter(checked.sites.iter().map(row)), expected);
    assert_eq!(checked.sites[1].lines[0].file, "/source/header.h");
}

#[test]
fn the_programs_variables_stay_its_own() {
    let checked = ptx::rewrite(MODULE, "mixed", OPTIONS).unwrap();
    assert_eq!(checked.borrowed, ["counter"]);
    assert_eq!(Vec::from_iter(checked.mirrored.iter().map(|own| &own.name)), ["weights"]);
    let code = String::from_utf8(checked.code).unwrap();
    assert!(!code.contains("counter") && !code.contains("unused") && code.contains("$str[3]"), "{code}");
}

const EXCHANGE: &str = "st.shared.u32 [tile], %r1; bar.sync 0; ld.shared.u32 %r2, [tile+4]; bar.sync 0;";
const USE: &str = "st.global.u32 [%rd1], %r2;";

#[test]
fn an_order_that_we_do_not_follow_leaves_races_out() {
    let touches =
        |more: &str| calls(&kernel("", &format!("{EXCHANGE} {USE} {more}")).unwrap(), "touch").len();
    assert_eq!(touches(""), 2);
    assert_eq!(touches("bar.warp.sync -1;"), 2);
    for more in [
        "bar.sync 1, 64;",
        "bar.arrive 0, 64;",
        "barrier.cluster.wait;",
        "mbarrier.init.shared.b64 [tile], 32;",
        "cp.async.ca.shared.global [tile], [%rd1], 4;",
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r3}, [tile];",
        "membar.cta;",
        "ld.acquire.cta.shared.u32 %r3, [tile];",
    ] {
        assert_eq!(touches(more), 0, "{more}");
    }
}

#[test]
fn a_load_whose_value_may_be_discarded_is_no_read() {
    let checked = kernel("", &format!("{EXCHANGE} selp.b32 %r3, %r2, 0, %p1; st.global.u32 [%rd1], %r3;"));
    assert_eq!(calls(&checked.unwrap(), "touch").len(), 1);
}

#[test]
fn a_product_is_fused_where_the_assembler_would_have_fused_it() {
    let fusions = |between: &str| {
        let checked = kernel("", &format!("mul.f32 %r4, %r2, %r3; {between} sub.f32 %r5, %r1, %r4;"));
        String::from_utf8(checked.unwrap().code).unwrap().matches("fma.rn.f32 %r5, %ot_negated").count()
    };
    assert_eq!(fusions(USE), 1);
    assert_eq!(fusions(&format!("{USE} @%p1 ret;")), 0);
    assert_eq!(fusions("st.global.u32 [%rd1], %r4;"), 0);
}

#[test]
fn without_races_there_is_no_shadow() {
    let shadow = |races| ptx::rewrite(MODULE, "mixed", Options { races }).unwrap().scratch_per_local_word;
    assert!(shadow(true) > 0 && shadow(false) == 0);
}

#[test]
fn a_kernel_may_wait_if_it_uses_what_it_polls() {
    let may_wait = |body: &str| kernel("", body).unwrap().may_wait;
    assert!(may_wait(&format!("ld.volatile.global.u32 %r2, [%rd1]; {USE}")));
    assert!(may_wait(&format!("atom.global.add.u32 %r2, [%rd1], 1; {USE}")));
    assert!(!may_wait("atom.global.add.u32 %r2, [%rd1], 1;"));
}

#[test]
fn a_kernel_that_a_copy_could_harm_has_none() {
    for (declarations, body, words) in [
        (".extern .func other();", "call other;", "another module"),
        (".func f() { ret; }", "mov.u64 %rd3, f;", "address of a function"),
        (".func f() { call g; ret; } .func g() { call f; ret; }", "call f;", "recursion"),
        ("", "call %rd1, (), prototype;", "through a pointer"),
        (".global .texref picture;", "txq.width.b32 %r2, [picture];", "texture"),
        ("", "setmaxnreg.dec.sync.aligned.u32 40;", "trade registers"),
    ] {
        let reason = kernel(declarations, body).unwrap_err();
        assert!(matches!(&reason, Unchecked::Construct(what) if what.contains(words)), "{reason}");
    }
    assert!(kernel(".func g() { ret; } .func f() { call g; ret; }", "call f; call g; call f;").is_ok());
    assert_eq!(ptx::rewrite(MODULE, "fetch", OPTIONS), Err(Unchecked::Missing));
}

#[test]
fn a_function_may_have_an_attribute() {
    let copy = |attribute| kernel(&format!(".func {attribute} f() {{ ret; }}"), "call f;").unwrap();
    assert_eq!(copy(".attribute(.unified(0xAB, 0xCD))"), copy(""));
}
