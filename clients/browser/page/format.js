// Figures as people read them. One that is not known is a dash.

/** @typedef {number | null | undefined} Figure */

const UNKNOWN = "–";
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const ROUNDED = new Intl.NumberFormat("en",
  { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
/** @type {[string, number][]} */
const TIME_UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
/** @type {[string, number][]} */
const SIZE_UNITS = [["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]];

/** @param {Figure} value */
export function count(value) {
  return typeof value === "number" ? WHOLE.format(value) : UNKNOWN;
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function compact(value) {
  return COMPACT.format(value);
}

/** @param {Figure} perSecond */
export function rate(perSecond) {
  if (typeof perSecond !== "number") return UNKNOWN;
  return `${compact(Math.round(perSecond * 10) / 10)}/s`;
}

/** @param {Figure} value @param {[string, number][]} units @param {string} zero */
function scaled(value, units, zero) {
  if (typeof value !== "number") return UNKNOWN;
  const unit = units.find(([, factor]) => value >= factor);
  return unit ? `${ROUNDED.format(value / unit[1])} ${unit[0]}` : zero;
}

/** @param {Figure} seconds */
export function duration(seconds) {
  return scaled(seconds, TIME_UNITS, "0 s");
}

/**
 * A duration in the largest unit that leaves no fraction, as a setting would be written.
 * @param {number} seconds
 */
export function exactDuration(seconds) {
  const nanoseconds = Math.round(seconds * 1e9);
  const [name, factor] =
    TIME_UNITS.find(([, length]) => nanoseconds % Math.round(length * 1e9) === 0) ?? ["ns", 1e-9];
  return nanoseconds === 0 ? "0" : `${Math.round(seconds / factor)} ${name}`;
}

/** @param {Figure} bytes */
export function size(bytes) {
  return scaled(bytes, SIZE_UNITS, "0 B");
}

/**
 * The time of day in UTC, which is also what events carry.
 * @param {number} milliseconds since 1970
 * @param {boolean} [fine] with the milliseconds
 */
export function clock(milliseconds, fine = false) {
  return new Date(milliseconds).toISOString().slice(11, fine ? 23 : 19);
}

/** @param {string | undefined} time in RFC 3339 */
export function moment(time) {
  return time ? `${time.slice(0, 10)} ${time.slice(11, 19)} UTC` : UNKNOWN;
}

/** @param {string} text @param {number} limit */
export function clipped(text, limit) {
  return text.length > limit ? `${text.slice(0, limit)}…` : text;
}
