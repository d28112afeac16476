//! The report for a terminal: the verdict, the summary, the findings, the tables, and last what to change.

use super::verdict::{short, write_gaps, write_steps, write_verdict};
use crate::analysis::model::{Advice, Calls, CallsAt, Kernel, Launches, Passes, Process, Report};
use crate::analysis::table::{few_unless_raised, shortened, write_list, write_table};
use crate::analysis::units::{bandwidth, bytes, counted, duration, percent};
use crate::analysis::{Statistics, calling, describe_place, write_findings};
use offtrace_core::Severity;
use offtrace_core::message::printable;
use std::cmp::Reverse;
use std::io::{self, Write};

/// How many kernels or copies are listed under each range.
const WORK_PER_RANGE: usize = 3;

/// How many of the kernels are described beneath their table, and how many sets of sizes of each.
const KERNELS_DESCRIBED: usize = 5;
const SIZES_DESCRIBED: usize = 3;

/// Writes the report, with the findings of the `least` severity or above, and at most `top` rows in a table.
pub fn write(out: &mut impl Write, report: &Report, least: Severity, top: usize) -> io::Result<()> {
    write_verdict(out, report)?;
    write_run(out, report)?;
    write_list(out, "Missing", &report.missing)?;
    write_list(out, "Not checked", &report.unchecked)?;
    write_in_flight(out, report)?;
    if report.run.validated != Some(false) || !report.findings.is_empty() {
        write_findings(out, "Findings", &Vec::from_iter(&report.findings), least, top)?;
    }
    if least > Severity::Note && report.findings.iter().any(|finding| finding.severity == Severity::Note) {
        writeln!(out, "\n--notes lists the notes")?;
    }
    write_time(out, report)?;
    write_steps(out, report)?;
    write_gaps(out, report, top)?;
    write_device_work(out, report, top)?;
    write_operators(out, report, top)?;
    write_ranges(out, report, top)?;
    write_places(out, "Host blocked, by call site", &report.blocked, top)?;
    write_places(out, "Program builds, by call site", &report.builds, top)?;
    write_calls(out, "Calls", &report.calls, top)?;
    write_calls(out, "Calls made beneath those, and part of their time", &report.nested_calls, top)?;
    write_counted(out, report, top)?;
    write_processes(out, report, top)?;
    write_advice(out, report)
}

fn write_run(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let run = &report.run;
    let seen = Vec::from_iter(run.calls_seen.iter().map(|(api, count)| format!("{count} {api}")));
    let window = |window: crate::window::Window| {
        format!("from {} to {}", duration(window.from_ns), window.to_ns.map_or("the end".into(), duration))
    };
    let mut facts = vec![
        ("command", run.command_line.clone()),
        ("window", report.window.map(window).unwrap_or_default()),
        ("calls seen", seen.join(", ")),
        ("recorded by", run.offtrace.clone()),
    ];
    facts.extend(run.components.iter().map(|part| (&*part.kind, format!("{} {}", part.name, part.version))));
    facts.retain(|(_, value)| !value.is_empty());
    writeln!(out, "Run in {}", printable(&shortened(&run.folders.join(", "))))?;
    aligned(&facts).iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))
}

fn write_in_flight(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let lines = report.in_flight.iter().map(|row| {
        let time = row.ns.map(|ns| format!(", for {} so far", duration(ns))).unwrap_or_default();
        let process = &report.processes[row.example.process].name;
        format!(
            "{process}: {}{time}: {}  {}",
            shortened(&row.message),
            row.call,
            describe_place(row.place.as_ref())
        )
    });
    write_list(out, "In flight at the end", &Vec::from_iter(lines))
}

fn aligned(facts: &[(&str, String)]) -> Vec<String> {
    let width = facts.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    facts.iter().map(|(name, value)| format!("{name:width$}  {value}")).collect()
}

fn write_time(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let time = &report.time;
    if time.wall_ns == 0 {
        return Ok(());
    }
    let mut facts = vec![("wall time", duration(time.wall_ns))];
    if !report.devices.is_empty() {
        let share = |ns| format!("{} ({})", duration(ns), percent(ns, time.busy_ns + time.idle_ns));
        let [kernels, copies, fills] = [time.kernel_ns, time.copy_ns, time.fill_ns].map(duration);
        facts.push((
            "device busy",
            format!("{}: kernels {kernels}, copies {copies}, fills {fills}", share(time.busy_ns)),
        ));
        facts.push(("device idle", format!("{} between its first and last command", share(time.idle_ns))));
        facts.push(("overlap", format!("{} with two or more commands running", share(time.overlap_ns))));
    }
    let spread = |of: &Statistics| format!("median {}, p99 {}", duration(of.median_ns), duration(of.p99_ns));
    facts.extend(
        time.launch_latency.iter().map(|of| ("launch latency", format!("{} on an idle device", spread(of)))),
    );
    facts.extend(
        time.queue_delay.iter().map(|of| ("queue delay", format!("{} over all kernels", spread(of)))),
    );
    facts.push(("host in calls", duration(time.call_ns)));
    facts.push(("host blocked", duration(time.blocked_ns)));
    facts.push(("program builds", duration(time.build_ns)));
    let in_use = time.peak_in_use_bytes.map(|in_use| format!(" reserved, {} in use", bytes(in_use)));
    facts.push(("peak memory", bytes(time.peak_memory_bytes) + &in_use.unwrap_or_default()));
    let title = match report.processes.len() {
        1 => "Time".into(),
        count => format!("Time, summed over {count} processes"),
    };
    write_list(out, &title, &aligned(&facts))
}

/// The cells for the count, the median, the 99th percentile and the maximum.
fn spread(time: &Statistics) -> [String; 4] {
    [time.count.to_string(), duration(time.median_ns), duration(time.p99_ns), duration(time.max_ns)]
}

fn write_device_work(out: &mut impl Write, report: &Report, top: usize) -> io::Result<()> {
    let kernels = report.kernels.iter().map(|kernel| {
        let [count, median, tail, max] = spread(&kernel.time);
        let share = percent(kernel.time.total_ns, report.time.kernel_ns);
        [duration(kernel.time.total_ns), share, count, median, tail, max, kernel.short_name.clone()]
    });
    write_table(out, "Kernels", ["total", "share", "count", "median", "p99", "max", "name"], kernels, top)?;
    let described = few_unless_raised(top, KERNELS_DESCRIBED);
    write_list(
        out,
        "The largest kernels",
        &Vec::from_iter(report.kernels.iter().take(described).flat_map(kernel_lines)),
    )?;

    let copies = report.copies.iter().map(|copy| {
        let [count, median, tail, max] = spread(&copy.time);
        let (size, rate) = (bytes(copy.bytes), bandwidth(copy.bytes_per_second));
        [duration(copy.time.total_ns), count, median, tail, max, size, rate, copy.name.clone()]
    });
    let headings = ["total", "count", "median", "p99", "max", "bytes", "bandwidth", "kind"];
    write_table(out, "Copies and fills", headings, copies, top)
}

fn kernel_lines(kernel: &Kernel) -> Vec<String> {
    let mut lines = vec![kernel.short_name.clone()];
    lines.extend((kernel.name != kernel.short_name).then(|| format!("  is {}", kernel.name)));
    lines.extend(kernel.sites.iter().map(|place| format!("  launched at {}", describe_place(Some(place)))));
    lines.extend(kernel.launches.iter().take(SIZES_DESCRIBED).map(launches_line));
    lines
}

fn launches_line(launches: &Launches) -> String {
    let sizes = |sizes: &[u64]| Vec::from_iter(sizes.iter().map(u64::to_string)).join("×");
    let group = if launches.group.is_empty() { "the driver's choice".into() } else { sizes(&launches.group) };
    let needs = &launches.resources;
    let facts = [
        Some(format!(
            "{} of {} work-items in groups of {group}",
            counted(launches.count, "run"),
            sizes(&launches.items)
        )),
        needs.registers.map(|count| counted(count.into(), "register")),
        needs.local_bytes.filter(|&size| size > 0).map(|size| format!("{} of local memory", bytes(size))),
        needs.occupancy_percent.map(|percent| format!("occupancy at most {percent}%")),
    ];
    format!("  {}", Vec::from_iter(facts.into_iter().flatten()).join(", "))
}

fn write_operators(out: &mut impl Write, report: &Report, top: usize) -> io::Result<()> {
    let all_ns = report.time.kernel_ns + report.time.copy_ns + report.time.fill_ns;
    let row = |passes: &Passes, name: String| {
        let [total, forward, backward] =
            [passes.total_ns, passes.forward_ns, passes.backward_ns].map(duration);
        [total, percent(passes.total_ns, all_ns), passes.count.to_string(), forward, backward, name]
    };
    let headings = |last| ["total", "share", "count", "forward", "backward", last];
    let operators = report.operators.iter().map(|operator| row(&operator.passes, operator.name.clone()));
    write_table(out, "Device time by operator", headings("operator"), operators, top)?;
    let lines = report.lines.iter().map(|line| row(&line.passes, describe_place(line.place.as_ref())));
    write_table(
        out,
        "Device time by line, with backward work at its forward line",
        headings("line"),
        lines,
        top,
    )
}

fn write_ranges(out: &mut impl Write, report: &Report, top: usize) -> io::Result<()> {
    let ranges = &report.ranges;
    let rows = ranges.iter().map(|range| {
        let [count, median, tail, _] = spread(&range.time);
        let [total, kernels, copies, blocked] =
            [range.time.total_ns, range.kernel_ns, range.copy_ns, range.blocked_ns].map(duration);
        [total, count, median, tail, kernels, copies, blocked, range.name.clone()]
    });
    let headings = ["total", "count", "median", "p99", "kernels", "copies", "blocked", "name"];
    write_table(out, "Ranges, with the device work submitted inside them", headings, rows, top)?;

    let mut rows = Vec::new();
    for range in ranges.iter().take(top) {
        rows.extend(range.work.iter().take(WORK_PER_RANGE).map(|work| {
            let share = percent(work.total_ns, range.kernel_ns + range.copy_ns);
            [
                duration(work.total_ns),
                share,
                work.count.to_string(),
                format!("{} / {}", range.name, short(report, &work.name)),
            ]
        }));
    }
    let headings = ["total", "share", "count", "range / work"];
    write_table(out, "The largest work of each range", headings, rows.into_iter(), usize::MAX)
}

fn write_places(out: &mut impl Write, title: &str, places: &[CallsAt], top: usize) -> io::Result<()> {
    let rows = places.iter().map(|calls| {
        let [count, median, tail, max] = spread(&calls.time);
        let name = format!("{}  {}", calls.name, describe_place(calls.place.as_ref()));
        [duration(calls.time.total_ns), count, median, tail, max, name]
    });
    write_table(out, title, ["total", "count", "median", "p99", "max", "call and place"], rows, top)
}

fn write_calls(out: &mut impl Write, title: &str, calls: &[Calls], top: usize) -> io::Result<()> {
    let rows = calls.iter().map(|calls| {
        let [count, median, tail, max] = spread(&calls.time);
        [
            duration(calls.time.total_ns),
            count,
            median,
            tail,
            max,
            calls.failed.to_string(),
            calls.name.clone(),
        ]
    });
    write_table(out, title, ["total", "count", "median", "p99", "max", "failed", "function"], rows, top)
}

fn write_counted(out: &mut impl Write, report: &Report, top: usize) -> io::Result<()> {
    let mut functions = Vec::from_iter(&report.counted_calls);
    functions.sort_by_key(|(_, count)| Reverse(*count));
    let rows = functions.into_iter().map(|(name, count)| [count.to_string(), name.clone()]);
    write_table(out, "Calls counted and not timed", ["count", "function"], rows, top)
}

fn write_processes(out: &mut impl Write, report: &Report, top: usize) -> io::Result<()> {
    if report.devices.windows(2).any(|pair| pair[0].process == pair[1].process) {
        let rows = report.devices.iter().map(|device| {
            let [busy, idle, overlap] = [device.busy_ns, device.idle_ns, device.overlap_ns].map(duration);
            let name = format!("{}, {}", report.processes[device.process].name, device.name);
            [busy, idle, overlap, device.queues.to_string(), name]
        });
        write_table(out, "Devices", ["busy", "idle", "overlap", "queues", "device"], rows, top)?;
    }
    if report.processes.len() > 1 {
        let mut processes: Vec<&Process> = report.processes.iter().collect();
        processes.sort_by_key(|process| Reverse(process.busy_ns));
        let rows = processes.iter().map(|process| {
            let [busy, blocked, calls] = [process.busy_ns, process.blocked_ns, process.call_ns].map(duration);
            let end = process.work_end_ns.map_or("-".into(), duration);
            let name = format!("{} on {}", process.name, process.host);
            [busy, blocked, calls, end, bytes(process.peak_memory_bytes), process.state.into(), name]
        });
        let headings = ["device busy", "blocked", "in calls", "work ends", "memory", "state", "process"];
        write_table(out, "Processes, the busiest first", headings, rows, top)?;
    }
    write_list(out, "Straggler", &Vec::from_iter(report.straggler.iter().map(|rank| rank.message.clone())))
}

fn write_advice(out: &mut impl Write, report: &Report) -> io::Result<()> {
    if report.run.calls == 0 {
        return Ok(());
    }
    let mut lines = Vec::from_iter(report.advice.iter().flat_map(|advice| advice_lines(report, advice)));
    lines.pop();
    let title = format!("Advice: {}", counted(report.advice.len() as u64, "item"));
    match report.advice.len() {
        0 => writeln!(out, "\nAdvice: none beyond the verdict's"),
        _ => write_list(out, &title, &lines),
    }
}

fn advice_lines(report: &Report, advice: &Advice) -> Vec<String> {
    let at = advice.place.as_ref().map(|place| &place.frame);
    let mut lines = vec![
        format!("{}: {} at stake", advice.kind, duration(advice.at_stake_ns)),
        format!("  {}", advice.message),
        format!(
            "  --> {}  {}{}",
            advice.call,
            at.map_or_else(|| describe_place(None), |frame| shortened(&frame.to_string())),
            calling(advice.place.as_ref())
        ),
    ];
    let at =
        at.filter(|frame| frame.file.as_ref().is_some_and(|file| !report.changed_sources.contains(file)));
    lines.extend(at.and_then(|frame| frame.source_line()).map(|line| format!("   |  {}", line.trim())));
    lines.extend([format!("  help: {}", advice.help), String::new()]);
    lines
}
