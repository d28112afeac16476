// Sortable tables. A column is {title, value, show, text, wraps}: rows sort by `value` and display `show`.

const FIRST_ROWS = 12;

function sortableTable(id, title, subtitle, rows, columns) {
  if (rows.length === 0) return null;
  const body = html("tbody");
  const more = link("", () => update({ limit: state.limit * 10 }));
  const foot = html("div", { class: "card-foot" }, more);
  const state = { column: columns.find((column) => column.title === "Total"), descending: true, limit: FIRST_ROWS, filter: "" };

  const headings = columns.map((column) => {
    const sort = () => update({ column, descending: column === state.column ? !state.descending : !column.text });
    const button = html("button", { type: "button", onclick: sort }, column.title);
    return html("th", { scope: "col", class: column.text ? "text" : null }, column.value ? button : muted(column.title));
  });
  const cell = (row, { text, wraps, value, show }) =>
    html("td", text ? { class: wraps ? "text wraps" : "text", title: value(row).slice(0, 2000) } : {}, (show ?? value)(row));

  function update(change) {
    const { column, descending, limit, filter } = Object.assign(state, change);
    const matches = (row) => columns.some(({ text, value }) => text && value(row).toLowerCase().includes(filter));
    const shown = filter ? rows.filter(matches) : [...rows];
    const ascending = (a, b) => (column.text ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    if (column) shown.sort((a, b) => (descending ? -1 : 1) * ascending(column.value(a), column.value(b)));
    headings.forEach((heading, index) => {
      if (columns[index] === column) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      else heading.removeAttribute("aria-sort");
    });
    refill(body, shown.slice(0, limit).map((row) => html("tr", {}, columns.map((column) => cell(row, column)))));
    more.textContent = `Show more (${number(shown.length - limit)} left)`;
    foot.hidden = shown.length <= limit;
  }
  update({});

  const table = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  const section = card(id, title, subtitle, html("div", { class: "scroll" }, table), foot);
  if (rows.length > FIRST_ROWS) {
    const oninput = (event) => update({ filter: event.target.value.toLowerCase() });
    section.firstChild.append(html("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${title}`, oninput }));
  }
  return section;
}

const textColumn = (title, value) => ({ title, value, text: true });
const numberColumn = (title, field, format) => ({
  title,
  value: (row) => row[field] ?? 0,
  show: (row) => (row[field] == null ? "" : format(row[field])),
});

/** The columns of anything timed: total with its share, count, median, tail and distribution. */
function timeColumns(rows, kind) {
  const total = sum(rows, (row) => row.total_ns);
  const share = (row) => [duration(row.total_ns), meter(row.total_ns / total, kind)];
  return [
    { title: "Total", value: (row) => row.total_ns, show: share },
    numberColumn("Count", "count", number),
    numberColumn("Median", "median_ns", duration),
    numberColumn("95%", "p95_ns", duration),
    numberColumn("99%", "p99_ns", duration),
    numberColumn("Longest", "max_ns", duration),
    { title: "Spread", show: (row) => histogram(row, kind) },
  ];
}

function tableSections(report, timeline) {
  // A row with an example leads to that call; any other to the longest slice of its name.
  const visit = ({ name, longest }) => {
    if (!longest?.calls.length) return timeline.longest(name);
    timeline.visit(longest.process, [{ tone: "text", call: longest.calls[0] }]);
    timeline.zoom(6);
  };
  const name = (title) => ({
    ...textColumn(title, (row) => row.name),
    show: (row) => link(withoutMiddle(row.short_name ?? row.name, isNarrow() ? 40 : 90), () => visit(row)),
    wraps: true,
  });
  const place = textColumn("Place", (row) => placeAndCallee(row.place));
  const timed = (id, title, subtitle, kind, before, after = []) => {
    const columns = [...before, ...timeColumns(report[id], kind)];
    columns.splice(-1, 0, ...after);
    return sortableTable(id, title, subtitle, report[id], columns);
  };
  const failed = numberColumn("Failed", "failed", (count) => (count > 0 ? number(count) : ""));
  const time = (title, field) => numberColumn(title, field, duration);
  const busy = (row) => [percent(row.busy_ns, row.busy_ns + row.idle_ns), meter(row.busy_ns / (row.busy_ns + row.idle_ns), "kernel")];
  const passes = (id, title, subtitle, first) => {
    const [total, count] = timeColumns(report[id], "kernel");
    return sortableTable(id, title, subtitle, report[id], [first, total, count, time("Forward", "forward_ns"), time("Backward", "backward_ns")]);
  };
  return [
    passes("lines", "Lines", "time on the device; backward work stands at its forward line", place),
    passes("operators", "Operators", "time on the device, by innermost operator", name("Operator")),
    timed("kernels", "Kernels", "time on the device; a name leads to its longest run", "kernel", [name("Kernel"), { ...textColumn("Launches", () => ""), show: kernelDetails, wraps: true }]),
    timed("copies", "Copies", "and fills; time on the device", "copy", [name("Kind")], [
      numberColumn("Bytes", "bytes", bytes),
      numberColumn("Bandwidth", "bytes_per_second", bandwidth),
    ]),
    timed("ranges", "Ranges", "time on the host, and the device work submitted inside", "range", [name("Range")], [
      time("Kernels", "kernel_ns"),
      time("Copies", "copy_ns"),
      { ...textColumn("Largest", (row) => row.work[0]?.name ?? ""), show: (row) => shortName(report, row.work[0]?.name ?? "") },
    ]),
    timed("blocked", "Waits", "time that the host was blocked, by call site; a call leads to its longest", "wait", [place, name("Call")]),
    timed("builds", "Builds", "compiling and loading programs, by call site", "build", [place, name("Call")]),
    timed("calls", "Calls", "made by the program", "call", [name("Function")], [failed]),
    timed("nested_calls", "Nested calls", "made beneath the calls above, and part of their time", "call", [name("Function")], [failed]),
    sortableTable("devices", "Devices", "from each one's first command to its last", report.devices, [
      textColumn("Device", (row) => `${report.processes[row.process].name}, ${row.name}`),
      { title: "Use", value: (row) => row.busy_ns / (row.busy_ns + row.idle_ns), show: busy },
      time("Busy", "busy_ns"),
      time("Idle", "idle_ns"),
      time("Overlapped", "overlap_ns"),
      numberColumn("Queues", "queues", number),
    ]),
    report.processes.length > 1 &&
      sortableTable("processes", "Processes", report.straggler?.message ?? "", report.processes, [
        textColumn("Process", (row) => row.name),
        textColumn("Host", (row) => row.host),
        time("Device busy", "busy_ns"),
        time("Blocked", "blocked_ns"),
        time("In calls", "call_ns"),
        time("Last work ends", "work_end_ns"),
        numberColumn("Peak memory", "peak_memory_bytes", bytes),
        textColumn("State", (row) => row.state),
      ]),
  ];
}
