// The list of events, newest first, in which one is chosen by mouse or by keyboard.

/** @import { Entry, Listing } from "./recent.js" */
import { arrange, el, patch, visible } from "./dom.js";
import * as format from "./format.js";
import { badge } from "./widgets.js";

const LONGEST_SUMMARY = 300;
const WIDEST_COLUMN = 32;
/** @type {Record<string, number>} */
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

/** @param {string} type */
function shortName(type) {
  return type.slice(type.lastIndexOf(".") + 1);
}

/** @param {Entry} entry */
function eventRow({ number, event, kept, note }) {
  const data = Object.entries(event.data).map(([name, value]) => `${name}=${value} `).join("");
  const today = event.time.startsWith(new Date().toISOString().slice(0, 10));
  const marks = [event.request && "request", kept && "kept"].flatMap((mark) => mark ? [badge(mark, "plain"), " "] : []);
  return el("div", { role: "option", id: `event-${number}` },
    el("time", {}, !today && `${event.time.slice(0, 10)} `, format.clock(Date.parse(event.time), true)),
    el("span", { class: "supplier" }, event.supplier),
    el("b", { title: event.type }, shortName(event.type)),
    el("span", { class: "name" }, event.name),
    el("code", {}, ...marks, format.clipped(data + JSON.stringify(event.body), LONGEST_SUMMARY)),
    note && el("span", { class: event.died ? "note reason" : "note" }, note));
}

export class EventList {
  // The list has the focus, and not a row, since rows come and go.
  element = el("div", { class: "list", role: "listbox", tabindex: "0", "aria-label": "Events, newest first" });
  /** @type {Map<Entry, HTMLElement>} newest first */
  #rows = new Map();
  /** @type {Map<Entry | undefined, HTMLElement>} */
  #gaps = new Map();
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

  /** Makes each column as wide as its longest text. @param {Entry[]} entries */
  #align(entries) {
    const events = entries.map(({ event }) => ({ ...event, type: shortName(event.type) }));
    for (const column of /** @type {const} */ (["supplier", "type", "name"])) {
      const longest = Math.max(0, ...events.map((event) => visible(event[column]).length));
      this.element.style.setProperty(`--${column}`, `${Math.min(longest, WIDEST_COLUMN)}ch`);
    }
  }

  /** @param {Listing} listing @param {Entry | undefined} chosen */
  show({ entries, gaps }, chosen) {
    if (this.#chosen) this.#rows.get(this.#chosen)?.removeAttribute("aria-selected");
    this.#chosen = chosen;
    this.#rows = new Map(entries.toReversed().map((entry) => [entry, this.#rows.get(entry) ?? eventRow(entry)]));
    this.#gaps = new Map([...gaps].map(([entry, text]) => {
      const row = this.#gaps.get(entry) ?? el("p", { class: "gap" });
      patch(row, text);
      return [entry, row];
    }));
    this.#align(entries);
    arrange(this.element, [this.#gaps.get(undefined), ...[...this.#rows].flatMap(([entry, row]) => [row, this.#gaps.get(entry)])]
      .filter((row) => row !== undefined));
    const row = chosen && this.#rows.get(chosen);
    row?.setAttribute("aria-selected", "true");
    this.element.setAttribute("aria-activedescendant", row?.id ?? "");
  }
}
