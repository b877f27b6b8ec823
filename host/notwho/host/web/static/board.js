// The open alarms. A verdict is for good, so no button ever moves by itself: the board is first on
// its page, new rows go at its end, and a row that is answered keeps its place.

import { AlarmRow } from "./alarm-row.js";
import { button, element } from "./dom.js";
import { verdictsOf } from "./verdicts.js";

const LINGER_MS = 60000;

const keyOf = (group) => `${group.site} ${group.first}`;

export function alarmBoard() {
  const rows = new Map();
  const list = element("ul");
  const clear = button("Clear answered", () => remove([...rows].filter(isDone)));
  const root = element("section", "card board",
    element("div", "heading",
      element("p", "quiet", "Was the alarm true? An answer is final."),
      clear),
    list);
  let open = new Set();
  const isDone = ([key, row]) => row.state === "closed" && !open.has(key);

  function remove(entries) {
    for (const [key, row] of entries) {
      row.root.remove();
      rows.delete(key);
    }
    root.hidden = !rows.size;
    clear.disabled = ![...rows].some(isDone);
  }

  async function closeFromElsewhere(row) {
    row.set("closed", "No longer open");
    const { closedAt } = row;
    const text = await verdictsOf(row.group).catch(() => null);
    if (text && row.closedAt === closedAt) row.set("closed", text);
  }

  // `asked` is when the host was asked for these groups.
  function show(groups, asked) {
    open = new Set(groups.map(keyOf));
    for (const group of groups) {
      if (!rows.has(keyOf(group))) {
        rows.set(keyOf(group), new AlarmRow(group));
        list.append(rows.get(keyOf(group)).root);
      }
      const row = rows.get(keyOf(group));
      // An alarm that a full disk and a restart made the host forget comes back.
      if (row.state === "closed" && row.closedAt < asked) row.set("open");
      if (row.state === "open") row.show(group);
    }
    for (const [key, row] of rows) if (row.state === "open" && !open.has(key)) closeFromElsewhere(row);
    // Only rows with none below them can go unasked.
    const entries = [...rows];
    const stays = (entry) => !isDone(entry) || entry[1].isConflict || asked - entry[1].closedAt < LINGER_MS;
    remove(entries.slice(entries.findLastIndex(stays) + 1));
  }

  root.hidden = true;
  return { root, show, reveal: (group) => rows.get(keyOf(group))?.root.scrollIntoView({ block: "center" }) };
}
