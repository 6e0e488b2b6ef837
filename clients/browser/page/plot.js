// One numeric field of the listed events over time, and the choice of what gets a line of its own.

/** @import { Entry } from "./recent.js" */
/** @import { Json } from "./reports.js" */
import { currentAddress, linkWith } from "./address.js";
import { TimeChart } from "./charts.js";
import { el, patch } from "./dom.js";
import { childPath, numberAt, pathKeys } from "./fields.js";
import * as format from "./format.js";
import { Palette, collectLines } from "./lines.js";
import { aside } from "./widgets.js";

const SPLITS = new Map([["", "supplier"], ["supplier", "supplier's name"], ["name", "event name"]]);
const MOST_FIELDS = 100;

/**
 * The paths of the single values, outside lists, by which one could split.
 * @param {Json | undefined} value
 * @param {string} path
 * @returns {string[]}
 */
function fieldPaths(value, path) {
  if (value === undefined || value === null || Array.isArray(value)) return [];
  if (typeof value !== "object") return [path];
  return Object.entries(value).slice(0, MOST_FIELDS).flatMap(([key, child]) => fieldPaths(child, childPath(path, key)));
}

export class FieldPlot {
  #caption = el("h2");
  #choice = el("select", { id: "split" });
  #note = el("span", { class: "quiet" });
  #chart = new TimeChart("The plotted field over time");
  #split = "";
  #palette = new Palette();

  element = el("section", { class: "card", id: "plot", hidden: "" }, this.#caption,
    el("div", { class: "choices" }, el("label", {}, "A line for each", this.#choice), this.#note),
    this.#chart.element);

  constructor() {
    this.#choice.addEventListener("change", () => location.assign(linkWith("split", this.#choice.value)));
  }

  /**
   * @param {Entry[]} entries oldest first
   * @param {string} path empty for no plot
   * @param {boolean} sampled whether the entries are only a sample
   */
  show(entries, path, sampled) {
    this.element.hidden = !path;
    if (!path) return;
    const split = currentAddress().query.get("split") ?? "";
    if (split !== this.#split) this.#palette = new Palette();
    this.#split = split;
    this.#offerSplits(entries, path);

    const lines = collectLines(entries, path, split);
    const drawn = this.#palette.paint(lines).sort((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }));
    const values = drawn.flatMap(({ points }) => points).filter(({ y }) => !Number.isNaN(y)).length;
    patch(this.#caption, el("code", {}, path),
      aside(values > 0 ? format.counted(values, "value") : "no listed event has a number there",
        lines.length > drawn.length && `, in ${drawn.length} of ${lines.length} lines; a filter can choose others`),
      el("a", { href: linkWith("plot", "") }, "Close"));
    patch(this.#note, sampled && "This is a sample, so it may miss spikes. A filter on the value finds them.");
    this.#chart.draw(drawn);
  }

  /** @param {Entry[]} entries @param {string} path */
  #offerSplits(entries, path) {
    const keys = pathKeys(path);
    const newest = entries.findLast(({ event }) => numberAt(event, keys) !== undefined)?.event;
    const fields = [...fieldPaths(newest?.body, "body"), ...fieldPaths(newest?.data, "data")]
      .filter((field) => field !== path).slice(0, MOST_FIELDS);
    patch(this.#choice, ...[...new Set([...SPLITS.keys(), ...fields, this.#split])]
      .map((value) => el("option", { value, "data-key": value }, SPLITS.get(value) ?? value)));
    if (this.#choice.value !== this.#split) this.#choice.value = this.#split;
  }

  close() {
    this.#chart.close();
  }
}
