// One alarm, or a node's open alarms together. Its size never changes, so it moves no other row.

import { button, element, link } from "./dom.js";
import { confirmed, judge } from "./verdicts.js";
import { alarmNote, alarmTitle } from "./words.js";

// A row can appear under a finger that was on its way to something else.
const ARMING_MS = 700;

export class AlarmRow {
  state = "open"; // then "sending", and "closed"
  closedAt = 0;
  isConflict = false;
  #title = link("#", "");
  #note = element("p", "quiet");
  #outcome = element("p", "outcome");
  // The first half of a double click may have closed a question that lay over this row.
  #buttons = [true, false].map((verdict) => button("", (click) => click.detail < 2 && this.#choose(verdict)));
  #refusal = "";

  constructor(group) {
    this.#outcome.role = "status";
    this.root = element("li", "", element("div", "what", this.#title, this.#note),
      element("div", "answer", ...this.#buttons, this.#outcome));
    this.#arm();
    this.show(group);
  }

  #arm() {
    const disable = (disabled) => this.#buttons.forEach((each) => Object.assign(each, { disabled }));
    disable(true);
    setTimeout(disable, ARMING_MS, false);
  }

  show(group = this.group) {
    this.group = group;
    const texts = group.count > 1 ? ["All true", "All false"] : ["True", "False"];
    const parts = [this.#title, this.#note, ...this.#buttons];
    [alarmTitle(group), this.#refusal || alarmNote(group), ...texts].forEach((text, at) => {
      if (parts[at].textContent !== text) parts[at].textContent = parts[at].title = text;
    });
    this.#title.href = `#/sites/${group.site}${group.count > 1 ? "/alarms" : ""}`;
    this.#note.classList.toggle("refusal", Boolean(this.#refusal));
    for (const each of this.#buttons) each.hidden = this.state !== "open";
    this.root.className = `alarm-row ${this.state}${this.isConflict ? " conflict" : ""}`;
  }

  set(state, text = "", isConflict = false) {
    Object.assign(this, { state, isConflict, closedAt: performance.now() });
    this.#outcome.textContent = text;
    this.#refusal = "";
    if (state === "open") this.#arm();
    this.show();
  }

  async #choose(verdict) {
    const { group } = this;
    if (group.count > 1 && !(await confirmed(group, verdict))) return;
    this.set("sending", "Saving");
    const { text, isRefused, isConflict } = await judge(group, verdict, (doubt) => this.set("sending", doubt));
    if (isRefused) {
      this.set("open");
      this.#refusal = text;
    } else {
      this.set("closed", text, isConflict);
    }
    this.show(group);
  }
}
