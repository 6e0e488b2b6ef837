// One numeric field of the listed events over time, with a line for each supplier and type.

/** @import { Point } from "./charts.js" */
/** @import { Entry } from "./recent.js" */
import { linkWith } from "./address.js";
import { COLOURS, TimeChart } from "./charts.js";
import { el, patch } from "./dom.js";
import { numberAt, pathKeys } from "./fields.js";
import * as format from "./format.js";
import { aside } from "./widgets.js";

/** @param {Entry[]} entries @param {string} path */
function collect(entries, path) {
  const keys = pathKeys(path);
  /** @type {Map<string, {supplier: string, type: string, points: Point[]}>} */
  const lines = new Map();
  for (const { event } of entries) {
    const y = numberAt(event, keys);
    if (y === undefined) continue;
    const { supplier, type, time } = event;
    const line = lines.get(`${supplier} ${type}`) ?? { supplier, type, points: [] };
    lines.set(`${supplier} ${type}`, line);
    line.points.push({ x: Date.parse(time), y });
  }
  const oneType = new Set([...lines.values()].map(({ type }) => type)).size === 1;
  return [...lines].map(([both, { supplier, points }]) => ({
    label: format.clipped(oneType ? supplier : both, 60),
    // A channel with priorities delivers out of order.
    points: points.sort((a, b) => a.x - b.x),
  })).sort((a, b) => a.label.localeCompare(b.label));
}

export class FieldPlot {
  #caption = el("h2");
  #chart = new TimeChart("The plotted field over time");
  element = el("section", { class: "card", id: "plot", hidden: "" }, this.#caption, this.#chart.element);

  /** @param {Entry[]} entries @param {string} path empty for no plot */
  show(entries, path) {
    this.element.hidden = !path;
    if (!path) return;
    const series = collect(entries, path);
    const drawn = series.slice(0, COLOURS.length);
    const values = drawn.reduce((sum, { points }) => sum + points.length, 0);
    patch(this.#caption, el("code", {}, path),
      aside(values > 0 ? format.counted(values, "value") : "no listed event has a number there",
        series.length > drawn.length && `, in ${drawn.length} of ${series.length} lines; a filter can choose others`),
      el("a", { href: linkWith("plot", "") }, "Close"));
    this.#chart.draw(drawn);
  }

  close() {
    this.#chart.close();
  }
}
