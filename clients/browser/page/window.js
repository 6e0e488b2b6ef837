// The controls that choose what the list shows: which view, and for events which window of time.

/** @import { Source, Wanted } from "./source.js" */
import { linkWithAll } from "./address.js";
import { el, patch } from "./dom.js";
import { parseWindow } from "./times.js";

export const VIEWS = new Map([["", "Events"], ["values", "Current values"], ["dead", "Dead letters"]]);
const NO_WINDOW = { from: "", until: "", after: "", before: "" };

/** @param {string} id @param {string} label @param {string} placeholder */
function timeInput(id, label, placeholder) {
  return el("input", { id, placeholder, "aria-label": label, autocomplete: "off", spellcheck: "false" });
}

/** @param {string} id @param {string} text @param {Partial<Wanted> | false} window */
function step(id, text, window) {
  return el("a", { id, href: window && linkWithAll({ ...NO_WINDOW, ...window }) }, text);
}

export class WindowBar {
  #views = el("nav", { class: "switch", "aria-label": "What to list" });
  #from = timeInput("from", "From, in UTC", "From: 03:10 or -5min");
  #until = timeInput("until", "Until, in UTC", "Until");
  #steps = el("nav", { class: "switch", "aria-label": "Window" });
  #form = el("form", {}, this.#from, this.#until, el("span", { class: "quiet" }, "UTC"), el("button", {}, "Go"), this.#steps);
  element = el("div", { class: "window" }, this.#views, this.#form);

  /** @param {(message: string) => void} complain is given an empty one for a good window */
  constructor(complain) {
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      try {
        location.assign(linkWithAll({ ...NO_WINDOW, ...parseWindow(this.#from.value, this.#until.value) }));
        complain("");
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        complain(error.message);
      }
    });
  }

  /** @param {Wanted} wanted */
  fill({ from, until }) {
    [this.#from.value, this.#until.value] = [from, until].map((time) => time.replace("T", " ").replace("Z", ""));
  }

  /** @param {Wanted} wanted @param {Source} source @param {import("./recent.js").Entry[]} entries */
  show({ show, from, until, after, before }, source, entries) {
    patch(this.#views, ...[...VIEWS].map(([name, label]) =>
      el("a", { id: `show-${name || "events"}`, href: linkWithAll({ show: name }), "aria-current": name === show && "true" }, label)));
    this.#form.hidden = Boolean(show);
    const first = entries.find(({ kept }) => !kept)?.position;
    const last = entries.at(-1)?.position;
    // An empty window has no positions to go on from.
    const older = first ? { before: `${first}` } : from !== "" && { until: from };
    const newer = last ? { after: `${last}`, until: source.hasMore ? until : "" } : until !== "" && { from: until };
    patch(this.#steps, step("older", "Older", source.hasOlder && older), step("newer", "Newer", source.state === "past" && newer),
      step("live", "Live", Boolean(from || until || after || before) && {}));
  }
}
