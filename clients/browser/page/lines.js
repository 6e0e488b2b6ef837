// The lines of a plot: which events each one joins, where it breaks, and which colour it keeps.

/** @import { Point } from "./charts.js" */
/** @import { Entry } from "./recent.js" */
/** @import { ChannelEvent } from "./reports.js" */
import { COLOURS } from "./charts.js";
import { numberAt, pathKeys, valueAt } from "./fields.js";
import * as format from "./format.js";

/** @typedef {{key: string, label: string, points: Point[]}} Line it has at least one point */
/** @typedef {{name: string, id: string}} Origin the id tells namesakes apart, and may be empty */

/** A line breaks at a silence of this many of its usual intervals, if that is long enough to notice. */
const SILENT_INTERVALS = 10;
const LEAST_SILENCE_MS = 2000;
const LONGEST_NAME = 40;
const ID_DIGITS = 6;

/**
 * A script that runs `ncs pub` for each value makes a supplier of each, so those share a line.
 * @param {ChannelEvent[]} events
 * @returns {(event: ChannelEvent) => Origin}
 */
function bySupplier(events) {
  const suppliers = Map.groupBy(events, (event) => event.supplier_id);
  const single = Map.groupBy([...suppliers.values()].filter((own) => own.length === 1).flat(), (event) => event.supplier);
  return ({ supplier: name, supplier_id: id }) =>
    ({ name, id: suppliers.get(id)?.length === 1 && (single.get(name)?.length ?? 0) > COLOURS.length ? "" : id });
}

/**
 * @param {string} path
 * @returns {(event: ChannelEvent) => Origin}
 */
function byField(path) {
  const keys = pathKeys(path);
  return (event) => {
    const value = valueAt(event, keys) ?? "";
    return { name: (typeof value === "string" ? value : JSON.stringify(value)) || "(none)", id: "" };
  };
}

/** @param {Point[]} points in order of time */
function breakAtSilences(points) {
  const intervals = points.slice(1).map(({ x }, index) => x - points[index].x);
  const usual = intervals.toSorted((a, b) => a - b)[Math.floor((intervals.length - 1) / 2)];
  const longest = Math.max(LEAST_SILENCE_MS, SILENT_INTERVALS * usual);
  return points.flatMap((point, index) => intervals[index - 1] > longest ? [{ x: point.x, y: NaN }, point] : [point]);
}

/**
 * The lines, in the order of their first events.
 * @param {Entry[]} entries oldest first
 * @param {string} path of the plotted field
 * @param {string} split the path of the field whose values get a line each, or empty for suppliers
 * @returns {Line[]}
 */
export function collectLines(entries, path, split) {
  const keys = pathKeys(path);
  let gaps = 0;
  const values = entries.flatMap(({ event, afterGap }) => {
    if (afterGap) gaps++;
    const y = numberAt(event, keys);
    return y === undefined ? [] : [{ event, gaps, point: { x: Date.parse(event.time), y } }];
  });
  const originOf = split ? byField(split) : bySupplier(values.map(({ event }) => event));
  const lines = [...Map.groupBy(values, ({ event }) => JSON.stringify([originOf(event), event.type]))]
    .map(([key, own]) => ({ key, own, type: own[0].event.type, ...originOf(own[0].event) }));
  const oneType = lines.every(({ type }) => type === lines[0].type);
  const namesakes = Map.groupBy(lines, ({ name, type }) => `${type} ${name}`);
  return lines.map(({ key, own, type, name, id }) => ({
    key,
    label: [
      format.clipped(name, LONGEST_NAME),
      id && namesakes.get(`${type} ${name}`)?.length !== 1 && `(${id.slice(0, ID_DIGITS)})`,
      !oneType && format.clipped(type, LONGEST_NAME),
    ].filter(Boolean).join(" "),
    points: breakAtSilences(own
      .flatMap(({ point, gaps: before }, index) =>
        index > 0 && before !== own[index - 1].gaps ? [{ x: point.x, y: NaN }, point] : [point])
      // A channel with priorities delivers out of order.
      .sort((a, b) => a.x - b.x)),
  }));
}

/** Gives each line a colour, which it keeps as other lines come and go. */
export class Palette {
  /** @type {string[]} The key of the line that last had each colour. */
  #holders = [];

  /**
   * When the colours run out, a new line takes that of one which ended before it began, or is left out.
   * @param {Line[]} lines
   */
  paint(lines) {
    const ends = new Map(lines.map(({ key, points }) => [key, points[points.length - 1].x]));
    for (const { key, points } of lines) {
      if (this.#holders.includes(key)) continue;
      const ended = COLOURS.map((_, index) => ends.get(this.#holders[index]) ?? -Infinity);
      const first = Math.min(...ended);
      if (this.#holders.length < COLOURS.length) this.#holders.push(key);
      else if (first < points[0].x) this.#holders[ended.indexOf(first)] = key;
    }
    return lines.filter(({ key }) => this.#holders.includes(key))
      .map((line) => ({ ...line, colour: COLOURS[this.#holders.indexOf(line.key)] }));
  }
}
