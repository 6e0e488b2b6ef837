// The ends of a window, as an operator types them: 03:10, -5min or 2026-12-25 03:10, all in UTC.

const DAY_MS = 86400000;
/** @type {Record<string, number>} */
const UNIT_MS = { s: 1000, m: 60000, h: 3600000, d: DAY_MS };
const AGO = /^(?:now\s*)?[-−]?\s*(\d+(?:\.\d+)?)\s*(s|sec|second|m|min|minute|h|hr|hour|d|day)s?(?:\s+ago)?$/i;
const MOMENT = /^(\d{4}-\d\d-\d\d)?[T\s]*(?:(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?)?\s*(?:Z|UTC|([+-])(\d\d):?([0-5]\d))?$/i;

/**
 * @param {string} text
 * @returns {{time: number, daily?: boolean} | undefined} A time of day alone is that of 1 January 1970.
 */
function parse(text) {
  if (!text) return undefined;
  if (text.toLowerCase() === "now") return { time: Date.now() };
  const ago = AGO.exec(text);
  const [, date, hour, minute = "00", second = "00", fraction = "", sign, hours = "0", minutes = "0"] =
    MOMENT.exec(text) ?? [];
  const plain = `${date ?? "1970-01-01"}T${(hour ?? "0").padStart(2, "0")}:${minute}:${second}`;
  const time = ago ? Date.now() - Number(ago[1]) * UNIT_MS[ago[2][0].toLowerCase()] : Date.parse(`${plain}${fraction}Z`);
  if (ago && time > 0) return { time: Math.floor(time / 1000) * 1000 };
  // Date.parse would take 31 February for a day in March.
  if (!(date || hour) || !new Date(time).toJSON()?.startsWith(plain)) {
    throw new RangeError(`"${text}" is not a time. Write it like 03:10, -5min, 2026-12-25 or 2026-12-25 03:10:30.`);
  }
  return { time: time - Number(`${sign ?? ""}1`) * (Number(hours) * 60 + Number(minutes)) * 60000, daily: !date };
}

/** The last time up to `limit` with that time of day. @param {number} time @param {number} limit */
function lastBy(time, limit) {
  return time + Math.floor((limit - time) / DAY_MS) * DAY_MS;
}

/**
 * Both ends in RFC 3339, or empty. A time of day takes its date from the other end, or else is the
 * last such time. It throws a RangeError that says what is wrong.
 * @param {string} fromText
 * @param {string} untilText
 */
export function parseWindow(fromText, untilText) {
  const from = parse(fromText.trim());
  const until = parse(untilText.trim());
  if (from?.daily) from.time = lastBy(from.time, Math.min(Date.now(), until && !until.daily ? until.time : Infinity));
  if (until?.daily) until.time = lastBy(until.time, from ? from.time + DAY_MS : Date.now());
  if (from && until && until.time <= from.time) throw new RangeError("The window ends before it begins.");
  const [start, end] = [from, until].map((each) => each ? new Date(each.time).toISOString().replace(".000", "") : "");
  return { from: start, until: end };
}
