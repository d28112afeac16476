// The head of the page, and the record of how the run was made.

function tile(title, value, detail, share, kind) {
  return html("div", { class: "card tile" }, title, html("b", {}, value), kind ? meter(share, kind) : html("span", { class: "meter blank" }), detail);
}

function tiles({ time, run, kernels, copies, builds, processes }) {
  const active = time.busy_ns + time.idle_ns;
  const onDevice = time.kernel_ns + time.copy_ns + time.fill_ns;
  const onHost = sum(processes, (process) => process.end_ns - process.start_ns);
  const count = (rows) => sum(rows, (row) => row.count);
  const inUse = time.peak_in_use_bytes == null ? "allocated at once" : `reserved, ${bytes(time.peak_in_use_bytes)} in use`;
  const latency = time.launch_latency;
  return [
    tile("Wall time", duration(time.wall_ns), counted(run.calls, "call")),
    active > 0 && [
      tile("Device busy", percent(time.busy_ns, active), `${duration(time.idle_ns)} idle`, time.busy_ns / active, "range"),
      tile("Kernels", duration(time.kernel_ns), counted(count(kernels), "run"), time.kernel_ns / onDevice, "kernel"),
      tile("Copies and fills", duration(onDevice - time.kernel_ns), bytes(sum(copies, (row) => row.bytes)), 1 - time.kernel_ns / onDevice, "copy"),
    ],
    latency && tile("Launch latency", duration(latency.median_ns), `99% in ${duration(latency.p99_ns)}`),
    tile("Host blocked", duration(time.blocked_ns), `${percent(time.blocked_ns, onHost)} of the run`, time.blocked_ns / onHost, "wait"),
    tile("Program builds", duration(time.build_ns), counted(count(builds), "call"), time.build_ns / onHost, "build"),
    time.peak_memory_bytes > 0 && tile("Peak memory", bytes(time.peak_memory_bytes), inUse),
  ];
}

function inFlightView(page) {
  const item = (row, index) =>
    html(
      "li",
      {},
      `${row.message}${row.ns == null ? "" : `, for ${duration(row.ns)} so far`} `,
      link("Show on the timeline", () => timeline?.visit(row.example.process, [{ role: "in flight", tone: "error", call: row.example.calls[0] }])),
      sourceView(page, page.in_flight_sources[index], row.call),
    );
  return html("ul", { id: "in-flight", class: "error" }, page.report.in_flight.map(item));
}

function summarySection(page) {
  const { report } = page;
  const chip = (tone, target, text) => html("a", { class: `chip ${tone}`, href: `#${target}` }, text);
  const severities = ["error", "warning", "note"].map((severity) => {
    const count = report.findings.filter((finding) => finding.severity === severity).length;
    return count > 0 && chip(severity, "findings", counted(count, severity));
  });
  const notice = (title, body) => html("div", { class: "notice" }, html("b", {}, title), body);
  const list = (lines) => html("ul", {}, lines.map((line) => html("li", {}, line)));
  // The findings' own section says that a run was not validated.
  const unchecked = report.unchecked.slice(report.run.validated === false ? 1 : 0);
  return [
    html(
      "div",
      { class: "title" },
      html("h1", {}, report.run.name),
      html("code", { title: report.run.command_line }, report.run.command_line),
      report.processes.length > 1 && chip("note", "processes", `${number(report.processes.length)} processes`),
      severities,
      report.run.validated === false && chip("note", "findings", "not validated"),
      report.advice.length > 0 && chip("advice", "advice", `${counted(report.advice.length, "piece")} of advice`),
    ),
    verdictView(report),
    report.missing.length > 0 && notice("Missing from this page", list(report.missing)),
    unchecked.length > 0 && notice("Not checked", list(unchecked)),
    report.in_flight.length > 0 && notice("In flight at the end", inFlightView(page)),
    report.straggler && notice("Straggler: ", report.straggler.message),
    html("div", { class: "tiles" }, tiles(report)),
  ];
}

function runSection({ run, window: stretch }) {
  const seen = Object.entries(run.calls_seen).map(([api, count]) => `${api}: ${number(count)}`);
  const facts = [
    ["Command", html("code", {}, run.command_line)],
    ["Folder", run.folders.join(", ")],
    stretch && ["Window", `from ${duration(stretch.from_ns)} to ${stretch.to_ns == null ? "the end" : duration(stretch.to_ns)}`],
    run.launchers.length > 0 && ["Launched by", run.launchers.join(", ")],
    ["Calls seen", seen.join(", ")],
    ["offtrace", run.offtrace],
    ...run.components.map(({ kind, name, version }) => [kind, `${name} ${version}`]),
  ];
  return card("run", "Run", "", factList(facts));
}
