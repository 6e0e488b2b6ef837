// The list of events, newest first, in which one is chosen by mouse or by keyboard.

/** @import { Entry } from "./recent.js" */
import { arrange, el } from "./dom.js";
import * as format from "./format.js";
import { badge } from "./widgets.js";

const LONGEST_SUMMARY = 300;
/** @type {Record<string, number>} */
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

/** @param {Entry} entry */
function eventRow({ number, event }) {
  const data = Object.entries(event.data).map(([name, value]) => `${name}=${value} `).join("");
  return el("div", { role: "option", id: `event-${number}` },
    el("time", {}, format.clock(Date.parse(event.time), true)),
    el("span", {}, event.supplier),
    el("b", { title: event.type }, event.type.slice(event.type.lastIndexOf(".") + 1)),
    el("code", {}, event.request && badge("request", "plain"), event.request && " ",
      format.clipped(data + JSON.stringify(event.body), LONGEST_SUMMARY)));
}

export class EventList {
  // The list has the focus, and not a row, since rows come and go.
  element = el("div", { class: "list", role: "listbox", tabindex: "0", "aria-label": "Events, newest first" });
  /** @type {Map<Entry, HTMLElement>} newest first */
  #rows = new Map();
  /** @type {Entry | undefined} */
  #chosen;

  /** @param {(entry: Entry) => void} choose */
  constructor(choose) {
    // Not at the click, by when the row may have moved from under the pointer.
    this.element.addEventListener("mousedown", ({ target }) => {
      for (const [entry, row] of this.#rows) {
        if (target instanceof Node && row.contains(target)) choose(entry);
      }
    });
    this.element.addEventListener("keydown", (event) => {
      const entries = [...this.#rows.keys()];
      if (!(event.key in STEPS) || entries.length === 0) return;
      event.preventDefault();
      const wanted = (this.#chosen ? entries.indexOf(this.#chosen) : -1) + STEPS[event.key];
      const entry = entries[Math.max(0, Math.min(wanted, entries.length - 1))];
      choose(entry);
      this.#rows.get(entry)?.scrollIntoView({ block: "nearest" });
    });
  }

  /** @param {Entry[]} entries oldest first @param {Entry | undefined} chosen */
  show(entries, chosen) {
    if (this.#chosen) this.#rows.get(this.#chosen)?.removeAttribute("aria-selected");
    this.#chosen = chosen;
    this.#rows = new Map(entries.toReversed().map((entry) => [entry, this.#rows.get(entry) ?? eventRow(entry)]));
    arrange(this.element, [...this.#rows.values()]);
    const row = chosen && this.#rows.get(chosen);
    row?.setAttribute("aria-selected", "true");
    this.element.setAttribute("aria-activedescendant", row?.id ?? "");
  }
}
