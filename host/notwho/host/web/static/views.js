// Turns the host's JSON into elements. Names reach the page only as text nodes.

const COLOURS = ["#2a9d8f", "#e9a23b", "#4f7fd9", "#d9667a", "#8a6fd1", "#7aa642", "#3fb0d4",
  "#b9773f", "#c86bc0", "#6b7f8e"];

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const percent = (share) => `${Math.round(100 * share)}%`;

function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

function clock(time) {
  const date = new Date(1000 * time);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit" });
}

function colour(site, state) {
  const index = site.classes.indexOf(state);
  if (index < 0) return "#9aa7a3"; // a class of an earlier model
  return COLOURS[index] ?? `hsl(${(index * 137.5) % 360} 45% 55%)`;
}

function swatch(site, state) {
  const node = element("span", state === "unknown" ? "swatch unknown" : "swatch");
  if (state !== "unknown") node.style.background = colour(site, state);
  return node;
}

export function stateView(site, connected) {
  const state = connected ? site.state : "unknown";
  const note = connected ? `since ${clock(site.since)}` : "the host is not answering";
  return [
    element("h2", "", site.name),
    element("p", "state", element("strong", "", swatch(site, state), state),
      element("span", "quiet", note)),
  ];
}

export function timelineView(site, changes, start, end) {
  const track = element("div", "track");
  const seen = new Set();
  changes.forEach(({ time, state }, index) => {
    const [from, until] = [Math.max(time, start), changes[index + 1]?.time ?? end];
    if (until <= from) return;
    seen.add(state);
    if (state === "unknown") return;
    const stretch = element("span");
    stretch.style.left = `${(100 * (from - start)) / (end - start)}%`;
    stretch.style.width = `${(100 * (until - from)) / (end - start)}%`;
    stretch.style.background = colour(site, state);
    stretch.title = `${state}, ${clock(from)} to ${clock(until)}`;
    track.append(stretch);
  });
  return [
    track,
    element("p", "axis quiet", element("span", "", clock(start)), element("span", "", "now")),
    element("ul", "legend", ...[...seen].sort().map((state) =>
      element("li", "", swatch(site, state), state))),
  ];
}

function pairs(details) {
  return Object.entries(details).flatMap(([name, value]) =>
    (value instanceof Object ? pairs(value) : `${name}: ${value}`));
}

function nodeRow(node) {
  const tone = { online: "good", offline: "bad" }[node.status] ?? "warn";
  const { uptime_s: uptime, ...others } = node.status === "offline" ? {} : node.health;
  const notes = [
    node.link,
    node.status !== "online" && node.last_seen && `last heard ${clock(node.last_seen)}`,
    node.note,
    uptime !== undefined && `up ${duration(uptime)}`,
    ...pairs(Object.fromEntries(Object.entries(others).filter(([, value]) => value))),
  ];
  return element("li", "row",
    element("div", "", element("b", "", node.name),
      element("p", "quiet", notes.filter(Boolean).join(" · "))),
    element("span", `pill ${tone}`, node.status));
}

export function nodesView(site) {
  return [element("h3", "", "Nodes"), element("ul", "", ...site.nodes.map(nodeRow))];
}

function verdictButtons(texts, subject, judge) {
  return [true, false].map((verdict, index) => {
    const node = element("button", "", texts[index]);
    node.title = `Tell the node that ${subject} ${verdict}`;
    // The next alarm moves into this place, so a double click would judge that one too, for good.
    node.onclick = (click) => click.detail < 2 && judge(verdict);
    return node;
  });
}

function groupRow({ node, count, since, until, last }, judge) {
  return element("div", "row open group",
    element("div", "", element("b", "", `${count} open alarms from ${node}`),
      element("p", "quiet", `${clock(since)} to ${clock(until)}`)),
    ...verdictButtons(["All true", "All false"], `these ${count} alarms were`,
      (verdict) => judge(last, "feedback-through", verdict)));
}

function alarmRow(alarm, judge) {
  const open = alarm.verdict === null;
  const notes = [clock(alarm.time), ...pairs(alarm.details), !alarm.stored && "not stored"];
  return element("li", open ? "row open" : "row",
    element("div", "", element("b", "", `Alarm from ${alarm.node}`),
      element("p", "quiet", notes.filter(Boolean).join(" · "))),
    ...(open
      ? verdictButtons(["True", "False"], "this alarm was", (verdict) => judge(alarm.id, "feedback", verdict))
      : [element("span", alarm.verdict ? "pill bad" : "pill", `${alarm.verdict} alarm`)]));
}

export function alarmsView(site, judge) {
  const rows = site.alarms.map((alarm) => alarmRow(alarm, judge));
  return [
    element("h3", "", site.open_alarms ? `Alarms: ${site.open_alarms} open` : "Alarms"),
    ...site.open_by_node.filter(({ count }) => count > 1).map((group) => groupRow(group, judge)),
    rows.length ? element("ul", "", ...rows) : element("p", "quiet", "None received."),
  ];
}

function meter(...bars) {
  return element("div", "meter", ...bars.map(([className, share]) => {
    const bar = element("span", className);
    bar.style.width = `${100 * share}%`;
    return bar;
  }));
}

function privateFact(name, result, audit) {
  const watches = [
    ["one window", result.attack, result.floor],
    [audit.run_seconds ? duration(audit.run_seconds) : "a run of windows", result.run_attack,
      result.run_floor],
    [duration(result.long_seconds), result.long_attack, result.long_floor],
  ].filter(([, attack, floor]) => Number.isFinite(attack) && Number.isFinite(floor));
  return element("div", "fact",
    element("p", "", element("span", "", "Private: ", element("b", "", name))),
    ...watches.flatMap(([watch, attack, floor]) => [
      element("p", "quiet figure", element("span", "", `Watching ${watch}`),
        element("span", "", `${percent(attack)} right, floor ${percent(floor)}`)),
      meter(["leak", attack], ["floor", Math.min(floor, attack)]),
    ]),
    result.verdict && element("p", "quiet", result.verdict));
}

export function auditView(site) {
  const { audit } = site;
  const title = element("h3", "", "What this host can and cannot learn");
  const always = "The host always learns which node sent a frame, and when.";
  if (!audit) {
    return [title, element("div", "fact", element("p", "", site.audit_note),
      element("p", "quiet", `Assume that it can learn private facts. ${always}`))];
  }
  return [
    title,
    Number.isFinite(audit.public) && element("div", "fact",
      element("p", "figure", element("span", "", "Public: ", element("b", "", site.public)),
        element("span", "", `${percent(audit.public)} right`)),
      meter(["", audit.public])),
    ...Object.entries(audit.private).map(([name, result]) => privateFact(name, result, audit)),
    site.audit_note && element("p", "problem", site.audit_note),
    element("p", "quiet", "An attacker's floor (grey) is what the public fact alone gives away; "
      + `the rest (red) is the leak. A longer watch or a better attacker can learn more. `
      + always),
  ].filter(Boolean);
}
