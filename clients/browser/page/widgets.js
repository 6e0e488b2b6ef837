// The pieces that every view is made of: cards, tables and badges.

/** @import { Child } from "./dom.js" */
import { el } from "./dom.js";
import * as format from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child | Child[]} cell
 * @property {"number" | "state" | "wide"} [kind] on a phone, a state stands beside the row's name,
 *   and a wide cell has a line to itself
 */

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

const MOST_ROWS = 500;

/** @param {string} text @param {Tone} tone @param {string} [meaning] */
export function badge(text, tone, meaning) {
  return el("span", { class: `badge ${tone}`, title: meaning }, text);
}

/** A second, quieter line. @param {Child[]} children */
export function aside(...children) {
  return el("small", {}, ...children);
}

/** A count that should be zero. @param {number} value @param {string} [meaning] */
export function errorCount(value, meaning) {
  return el("span", { class: value > 0 ? "raised" : "quiet", title: meaning }, format.count(value));
}

/** @param {Child[]} children */
export function empty(...children) {
  return el("p", { class: "empty" }, ...children);
}

/** @param {string} id @param {Child[]} heading @param {Child[]} children */
export function card(id, heading, ...children) {
  return el("section", { class: "card", id, "data-key": id }, el("h2", {}, ...heading), ...children);
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} key what identifies a row from one refresh to the next
 * @param {Child[]} whenEmpty
 */
export function table(columns, rows, key, ...whenEmpty) {
  if (rows.length === 0) return empty(...whenEmpty);
  const heads = columns.map(({ title, kind }) => el("th", { scope: "col", class: kind }, title));
  const lines = rows.slice(0, MOST_ROWS).map((row) => el("tr", { "data-key": key(row) },
    ...columns.map(({ title, kind, cell }) =>
      el("td", { class: kind, "data-title": title }, ...[cell(row)].flat()))));
  return el("div", { class: "table" },
    el("table", {}, el("thead", {}, el("tr", {}, ...heads)), el("tbody", {}, ...lines)),
    rows.length > MOST_ROWS && empty(`The first ${MOST_ROWS} of ${format.count(rows.length)} are shown.`));
}
