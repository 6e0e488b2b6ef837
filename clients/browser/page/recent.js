// The events that a list holds, within a fixed amount of memory, and the gaps between them.

/** @import { ChannelEvent } from "./reports.js" */

/**
 * @typedef {object} Entry
 * @property {number} number counts the arrivals, from 1
 * @property {string} line as the server sent it, which is what is exported
 * @property {ChannelEvent} event
 * @property {bigint} position
 * @property {boolean} [kept] it is here only as the newest of its type and name
 * @property {string} [note] such as its age
 * @property {boolean} [afterGap] events are missing just before it, other than by sampling
 */

/**
 * @typedef {object} Gap
 * @property {bigint} after the position of the event before it, or 0
 * @property {"interrupted" | "skipped" | "lost"} kind
 * @property {string} text
 * @property {number} [count] of skipped events
 */

/**
 * @typedef {object} Listing
 * @property {Entry[]} entries oldest first
 * @property {Map<Entry | undefined, string>} gaps by the entry that follows, if one does
 */

export const MOST_EVENTS = 1000;
const MOST_CHARACTERS = 16 * 2 ** 20;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * An integer that a JavaScript number would round becomes a string, as those in bodies already are.
 * @param {string} line
 * @returns {ChannelEvent}
 */
export function parseExactly(line) {
  return JSON.parse(line.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token));
}

export class RecentEvents {
  /** @type {Entry[]} oldest first */
  entries = [];
  /** @type {Gap[]} */
  gaps = [];
  arrivals = 0;
  /** Whether the oldest have had to make room. */
  trimmed = false;
  #characters = 0;

  get newest() {
    return this.entries.at(-1)?.position ?? 0n;
  }

  /** Whether that line can be added at no other's cost. @param {string} line */
  hasRoom(line) {
    return this.entries.length === 0 ||
      (this.entries.length < MOST_EVENTS && this.#characters + line.length <= MOST_CHARACTERS);
  }

  /**
   * Puts an event in its place, once, so the past and live events may overlap and come in any order.
   * @param {string} line
   * @returns {bigint} its position
   */
  add(line, kept = false) {
    const event = parseExactly(line);
    const position = BigInt(event.position);
    const before = this.entries.findLastIndex((entry) => entry.position <= position);
    const same = this.entries[before];
    if (same?.position === position) {
      if (same.kept && !kept) this.entries[before] = { ...same, kept };
      return position;
    }
    this.entries.splice(before + 1, 0, { number: ++this.arrivals, line, event, position, kept });
    this.#characters += line.length;
    while (this.entries.length > MOST_EVENTS || (this.#characters > MOST_CHARACTERS && this.entries.length > 1)) {
      this.#characters -= this.entries.shift()?.line.length ?? 0;
      this.gaps = this.gaps.filter(({ after }) => after >= this.entries[0].position);
      this.trimmed = true;
    }
    return position;
  }

  /** Holds just these, in this order. @param {{line: string, event: ChannelEvent, note: string}[]} all */
  replace(all) {
    const known = new Map(this.entries.map((entry) => [entry.note + entry.line, entry]));
    this.entries = all.map((each) => known.get(each.note + each.line) ??
      { ...each, number: ++this.arrivals, position: BigInt(each.event.position) });
  }

  /** It takes the place of one of its kind. @param {Gap} gap */
  addGap(gap) {
    this.gaps = [...this.gaps.filter(({ after, kind }) => after !== gap.after || kind !== gap.kind), gap];
  }

  /** @returns {Listing} */
  list() {
    /** @type {Listing["gaps"]} */
    const gaps = new Map();
    const ahead = this.gaps.toSorted((a, b) => Number(a.after - b.after));
    /** @type {Entry | undefined} */
    let previous;
    for (const entry of [...this.entries, undefined]) {
      const later = entry ? ahead.findIndex(({ after }) => after >= entry.position) : -1;
      const here = ahead.splice(0, later < 0 ? ahead.length : later);
      // Nothing is missing between neighbours. A count of skipped events has no exact place, and stays.
      const adjoins = previous && entry?.position === previous.position + 1n;
      const open = here.filter(({ kind }) => kind === "skipped" || !adjoins);
      const texts = open.map(({ text }) => text);
      if (previous?.kept && entry && !entry.kept && !adjoins) {
        texts.push("Before this, the channel has only the newest event of each type and name.");
      }
      if (texts.length > 0) gaps.set(entry, texts.join(" "));
      if (entry) entry.afterGap = !adjoins && (previous?.kept || open.some(({ kind }) => kind !== "skipped"));
      previous = entry;
    }
    return { entries: [...this.entries], gaps };
  }
}
