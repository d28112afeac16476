//! `lost-native-error` on the sample adapter that loses failures in each way.

use offtrace_core::Severity;
use offtrace_tests::{Program, Run, tool};

/// The sample client on the sample adapter. It finds no UR loader, and so runs on ours.
pub fn client() -> Run {
    let include = ["-I".into(), tool("hdr/ur-2026")];
    let adapter =
        Program::opencl("samples/lossy-adapter/adapter.c").args(["-std=gnu2x"]).args(include.clone());
    let client = Program::c("samples/lossy-adapter/client.c").args(["-std=gnu2x"]).args(include);
    let client = client.args([tool("dpctl/lib/libur_loader.so.0")]).args(["-Wl,--allow-shlib-undefined"]);
    Run::new(client.build()).env("OFFTRACE_ADAPTERS", adapter.library("liblossy.so").build())
}

#[test]
fn with_no_failure_nothing_is_lost() {
    assert_eq!(client().option("--layers", "errors").watched().assert_clean().stdout, "read 42\n");
}

#[test]
fn each_kind_of_loss_shows_the_native_failure_and_the_adapters_frames() {
    for (function, beneath, severity, words, frame) in [
        ("clFinish", "urQueueFinish", Severity::Error, "reported success", "queue_finish"),
        ("clFlush", "urQueueFlush", Severity::Warning, "UR_RESULT_ERROR_UNKNOWN", "queue_flush"),
        (
            "clEnqueueWriteBuffer",
            "urEnqueueMemBufferWrite",
            Severity::Warning,
            "different kind",
            "buffer_write",
        ),
        (
            "clEnqueueReadBuffer",
            "urEnqueueMemBufferRead",
            Severity::Warning,
            "no fresh message",
            "buffer_read",
        ),
        (
            "clCreateContext",
            "urContextCreate",
            Severity::Note,
            "UR_RESULT_ERROR_OUT_OF_RESOURCES",
            "context_create",
        ),
        ("clCreateBuffer", "urMemBufferCreate", Severity::Note, "ADAPTER_SPECIFIC", "buffer_create"),
    ] {
        let finished = client().option("--inject", format!("{function}=CL_OUT_OF_RESOURCES")).watched();
        let findings = finished.findings();
        let lost: Vec<_> = findings.iter().filter(|finding| finding.rule == "lost-native-error").collect();
        let [finding] = lost[..] else { panic!("{finished}") };
        assert_eq!((finding.call.as_str(), finding.severity), (beneath, severity), "{finished}");
        assert!(finding.message.contains(words), "{finished}");
        let native = finding.native.as_ref().unwrap();
        assert_eq!((native.call.as_str(), native.code), (function, -5));
        assert_eq!(finding.related[0].stack[0].function.as_deref(), Some(frame));
        assert_eq!(finding.stack[0].function.as_deref(), Some("main"));
    }
}

#[test]
fn a_fallback_that_works_is_no_loss() {
    let run = client()
        .option("--layers", "errors")
        .option("--inject", "clCreateCommandQueueWithProperties=CL_INVALID_OPERATION");
    assert_eq!(run.watched().assert_clean().stdout, "read 42\n");
}
