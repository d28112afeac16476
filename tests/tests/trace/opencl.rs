//! Traces of real OpenCL programs.

use crate::{SOUND_FLOWS, having, scenario};
use offtrace_core::site::{Frame, Symbols};
use offtrace_journal::read::{self, Record};
use offtrace_tests::perfetto;
use serde_json::{Value, json};

fn device_work(events: &[Value]) -> Vec<Value> {
    let work = events.iter().filter(|event| event["args"]["stream"].is_u64() && event["cat"] != "kernel");
    work.map(|event| json!([event["cat"], event["name"], event["args"]["bytes"]])).collect()
}

#[test]
fn perfetto_has_every_kernel_after_its_launch_and_before_the_wait_ends() {
    let finished = scenario("work").watched();
    assert_eq!(finished.assert_clean().stdout, "105 100\n");
    let numbers = perfetto::numbers(
        &finished.out().join("trace.json"),
        [
            "select count(*) from slice where category = 'opencl'",
            "select count(*) from slice where category = 'kernel' and name = 'increment' and \
             ts + dur < (select ts + dur from slice where name = 'clEnqueueReadBuffer')",
            SOUND_FLOWS,
            "select count(distinct track_id) from slice where category in ('kernel', 'gpu_memcpy', 'gpu_memset')",
            "select cast(max(value) as int) from counter",
            "select cast(value as int) from counter order by ts desc limit 1",
        ],
    );
    assert_eq!(numbers, [finished.calls()[0] as i64, 100, 104, 1, 8192, 0]);

    let events = finished.trace_events();
    let expected = [
        json!(["gpu_memcpy", "Memcpy HtoD", 4096]),
        json!(["gpu_memset", "Memset", 4096]),
        json!(["gpu_memcpy", "Memcpy DtoD", 2048]),
        json!(["gpu_memcpy", "Memcpy DtoH", 4096]),
    ];
    assert_eq!(device_work(&events), expected);
    let arguments = |name| &having(&events, "name", name)[0]["args"];
    let (launch, create) = (arguments("clEnqueueNDRangeKernel"), arguments("clCreateBuffer"));
    assert_eq!(
        json!([
            launch["kernel_name"],
            launch["global_work_size"],
            launch["local_work_size"],
            launch["status"]
        ]),
        json!(["increment", [1024], [64], "CL_SUCCESS"])
    );
    assert_eq!(json!([create["flags"], create["size"]]), json!(["CL_MEM_COPY_HOST_PTR", 4096]));
    assert_eq!(create["result"], arguments("clEnqueueReadBuffer")["buffer"]);
    assert_eq!(arguments("clEnqueueReadBuffer")["blocking_read"], true);
}

#[test]
fn a_blocking_read_has_its_line_in_the_source() {
    let finished = scenario("work").watched();
    let mut site = None;
    let summary = read::Run::open(&[finished.out()]).unwrap().processes[0].read(|record| match record {
        Record::Call(call) if call.function.name == "clEnqueueReadBuffer" && call.is_blocking() => {
            site = call.site()
        }
        _ => {}
    });
    let frames = Symbols::default().frames(&summary.sites.locations(site.unwrap())[0], true);
    assert!(Frame::users(&frames).unwrap().source_line().unwrap().contains("clEnqueueReadBuffer"));
}

#[test]
fn images_rectangles_and_pointers_have_their_bytes_and_directions() {
    let expected = [("HtoD", 128), ("DtoH", 48), ("HtoD", 100), ("DtoH", 50)];
    let expected =
        expected.map(|(direction, bytes)| json!(["gpu_memcpy", format!("Memcpy {direction}"), bytes]));
    assert_eq!(device_work(&scenario("shapes").watched().assert_success().trace_events()), expected);
}

#[test]
fn the_program_cannot_tell_that_its_queues_are_timed() {
    let (bare, watched) = (scenario("inquire").bare(), scenario("inquire").watched());
    assert_eq!(watched.assert_success().stdout, bare.stdout);
    assert!(
        bare.stdout.contains("profiling -7, untouched 1 1")
            && bare.stdout.contains("profiling 0, untouched 0 0")
    );
    assert_eq!(having(&watched.trace_events(), "cat", "kernel").len(), 5);
}

#[test]
fn device_records_can_be_switched_off() {
    let events = scenario("work").option("--device-records", "off").watched().assert_success().trace_events();
    assert_eq!(
        ["clEnqueueNDRangeKernel", "increment"].map(|name| having(&events, "name", name).len()),
        [100, 0]
    );
}

#[test]
fn the_exit_collects_finished_work_and_waits_for_none() {
    let finished = scenario("abandon").watched();
    assert_eq!(having(&finished.assert_success().trace_events(), "cat", "kernel").len(), 1);
    assert!(finished.stderr.contains("1 command(s) are not on its device tracks"), "{finished}");
}

#[test]
fn after_a_kill_or_a_crash_every_call_is_there_and_the_last_is_unfinished() {
    for (name, signal, last) in
        [("killed", libc::SIGKILL, "clSetUserEventStatus"), ("crashed", libc::SIGSEGV, "clGetDeviceInfo")]
    {
        let finished = scenario(name).watched();
        assert_eq!(finished.status.code(), Some(128 + signal), "{finished}");
        let [calls, kernels, unfinished] = perfetto::query(
            &finished.out().join("trace.json"),
            [
                "select count(*) as n from slice where category = 'opencl'",
                "select count(*) as n from slice where category = 'kernel'",
                "select name from slice where extract_arg(arg_set_id, 'args.unfinished')",
            ],
        );
        assert_eq!(
            json!([calls, kernels, unfinished]),
            json!([[{"n": finished.calls()[0]}], [{"n": 10}], [{"name": last}]])
        );
    }
}

#[test]
fn a_signal_opens_and_closes_the_window() {
    for (name, number) in [("SIGUSR1", libc::SIGUSR1), ("SIGUSR2", libc::SIGUSR2)] {
        let finished =
            scenario("signals").env("SIGNAL", number.to_string()).option("--trigger", name).watched();
        assert_eq!(finished.assert_success().stdout, "the program's own handler ran 2 times\n");
        let events = finished.trace_events();
        let count = |name| having(&events, "name", name).len();
        assert_eq!(
            ["clCreateKernel", "clEnqueueNDRangeKernel", "increment", "clFinish"].map(count),
            [0, 10, 10, 2]
        );
    }
}

#[test]
fn a_delay_and_a_duration_bound_the_window() {
    let counts = |option| {
        let events = scenario("late").option(option, "1s").watched().assert_success().trace_events();
        ["clGetPlatformIDs", "increment"].map(|name| having(&events, "name", name).len())
    };
    assert_eq!([counts("--delay"), counts("--duration")], [[0, 3], [1, 0]]);
}
