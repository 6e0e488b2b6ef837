// An event's fields as a tree, and the paths that name them: body.track[0].az, data["dish id"].

/** @import { ChannelEvent, Json } from "./reports.js" */
import { linkWith } from "./address.js";
import { el, patch } from "./dom.js";
import * as format from "./format.js";
import { empty } from "./widgets.js";

const PAGE = 100;
const OPEN_CHILDREN = 12;
const OPEN_DEPTH = 3;
const LONGEST_TEXT = 4000;
const FIRST_KEYS = ["body", "data", "header"];

/** @param {string} parent @param {string} key */
export function childPath(parent, key) {
  if (/^[A-Za-z_]\w*$/.test(key)) return parent ? `${parent}.${key}` : key;
  return `${parent}[${/^\d+$/.test(key) ? key : `"${key.replace(/["\\]/g, "\\$&")}"`}]`;
}

/** @param {string} path */
export function pathKeys(path) {
  return [...path.matchAll(/"((?:[^"\\]|\\.)*)"|\w+/gs)]
    .map(([word, quoted]) => quoted?.replace(/\\(.)/gs, "$1") ?? word);
}

/**
 * 64-bit integers, and floating values that are not finite, come as strings.
 * @param {Json | undefined} value
 */
function toNumber(value) {
  if (typeof value === "number") return value;
  if (typeof value !== "string") return undefined;
  if (/^(NaN|-?Infinity)$/.test(value)) return NaN;
  return /^(0|-?[1-9]\d{0,19})$/.test(value) ? Number(value) : undefined;
}

/** @param {ChannelEvent} event @param {string[]} keys */
export function valueAt(event, keys) {
  /** @type {Json | undefined} */
  let value = event;
  for (const key of keys) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = /** @type {Record<string, Json>} */ (value)[key];
  }
  return value;
}

/** @param {ChannelEvent} event @param {string[]} keys */
export function numberAt(event, keys) {
  return toNumber(valueAt(event, keys));
}

export class FieldTree {
  element = el("div", { class: "tree" });
  /** @type {Map<string, number>} How many children to show, for the branches that the user has changed. */
  #shown = new Map();
  /** @type {ChannelEvent | undefined} */
  #event;
  #plotted = "";
  #narrow;

  /** @param {(path: string, event: ChannelEvent) => string} narrow gives the filter for a field's value, if any */
  constructor(narrow) {
    this.#narrow = narrow;
    this.element.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      this.#shown.set(target.dataset.path ?? "", Number(target.value));
      this.show(this.#event, this.#plotted);
    });
  }

  /** @param {ChannelEvent | undefined} event @param {string} plotted */
  show(event, plotted) {
    this.#event = event;
    this.#plotted = plotted;
    if (!event) {
      patch(this.element, empty("An event's fields appear here."));
      return;
    }
    const fields = Object.entries(event);
    const first = FIRST_KEYS.flatMap((key) => fields.filter(([name]) => name === key));
    patch(this.element, el("ul", {}, ...[...new Set([...first, ...fields])]
      .map(([key, value]) => this.#field(key, value, key, 1))));
  }

  /**
   * @param {string} key @param {Json} value @param {string} path @param {number} depth
   * @returns {HTMLElement}
   */
  #field(key, value, path, depth) {
    const children = typeof value === "object" && value !== null ? Object.keys(value) : [];
    if (children.length === 0) return this.#leaf(key, value, path);
    const opens = depth === 1 || (depth <= OPEN_DEPTH && children.length <= OPEN_CHILDREN);
    const shown = this.#shown.get(path) ?? (opens ? PAGE : 0);
    const values = /** @type {Record<string, Json>} */ (value);
    return el("li", { "data-key": path },
      el("button", { "data-path": path, value: String(shown ? 0 : PAGE), "aria-expanded": String(shown > 0) }, key),
      el("span", { class: "quiet" }, format.counted(children.length, Array.isArray(value) ? "item" : "field")),
      shown > 0 && el("ul", {},
        ...children.slice(0, shown).map((child) => this.#field(child, values[child], childPath(path, child), depth + 1)),
        children.length > shown && el("li", {},
          el("button", { "data-path": path, value: String(shown * 2) }, "Show more"))));
  }

  /** @param {string} key @param {Json} value @param {string} path */
  #leaf(key, value, path) {
    const numeric = toNumber(value) !== undefined;
    const plotted = path === this.#plotted;
    const filter = this.#event && this.#narrow(path, this.#event);
    return el("li", { "data-key": path, class: "leaf" },
      el("span", { class: "key" }, key),
      el("span", { class: numeric ? "value numeric" : "value" },
        typeof value === "string" && value ? format.clipped(value, LONGEST_TEXT) : JSON.stringify(value)),
      filter && el("a", { "data-key": "filter", href: linkWith("filter", filter), title: filter, "aria-label": `Filter on ${path}` }, "Filter"),
      numeric && el("a", {
        href: linkWith("plot", plotted ? "" : path),
        "aria-label": `Plot ${path}`,
        "aria-current": plotted && "true",
      }, "Plot"));
  }
}
