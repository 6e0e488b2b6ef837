// The newest events of a stream, within a fixed amount of memory.

/** @import { ChannelEvent } from "./reports.js" */

/**
 * @typedef {object} Entry
 * @property {number} number counts the arrivals, from 1
 * @property {string} line as the server sent it, which is what is exported
 * @property {ChannelEvent} event
 */

const MOST_EVENTS = 1000;
const MOST_CHARACTERS = 16 * 2 ** 20;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * An integer that a JavaScript number would round becomes a string, as those in bodies already are.
 * @param {string} line
 * @returns {ChannelEvent}
 */
function parseExactly(line) {
  return JSON.parse(line.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token));
}

export class RecentEvents {
  /** @type {Entry[]} oldest first */
  entries = [];
  arrivals = 0;
  #characters = 0;

  /** @param {string} line */
  add(line) {
    this.entries.push({ number: ++this.arrivals, line, event: parseExactly(line) });
    this.#characters += line.length;
    while (this.entries.length > MOST_EVENTS || (this.#characters > MOST_CHARACTERS && this.entries.length > 1)) {
      this.#characters -= this.entries.shift()?.line.length ?? 0;
    }
  }

  clear() {
    this.entries = [];
    this.#characters = 0;
  }
}
