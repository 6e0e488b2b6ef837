// Help with filters: making one from a field of the tree, and finding a misspelt field in one.

/** @import { ChannelEvent, Json } from "./reports.js" */
import { pathKeys, valueAt } from "./fields.js";

/** @type {Map<string, string>} The event's own keys, by their names in a filter. */
const FIXED = new Map([["domain_name", "domain"], ["type_name", "type"], ["event_name", "name"]]);
const BUILT_IN = [...FIXED.keys(), "curtime"];
const NAME = /^[A-Za-z]\w*$/;
const STRING = /'(?:[^'\\]|\\.)*'/.source;
const TREE_PATH = new RegExp(`${STRING}|(?<![\\w$.])(?:body|data|header)(?:\\.\\w+|\\[(?:\\d+|"(?:[^"\\\\]|\\\\.)*")\\])+`, "g");
// A name with no $ may be an enum's label, unless it stands before a comparison.
const FIELD = new RegExp(`${STRING}|exist\\s+\\S+|\\$\\.?([A-Za-z][\\w.]*)|(?<![\\w.])([a-z]\\w*)(?=\\s*[=!<>])`, "g");
const LONG_FORMS = ["header", "filterable_data", "remainder_of_body"];
const LONGEST_VALUE = 200;

/** @param {string} text */
function quoted(text) {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

/**
 * The fields of each message in .proto text, by short names.
 * @param {string} schema
 */
function messagesOf(schema) {
  /** @type {Map<string, Map<string, {type: string, key?: string}>>} */
  const messages = new Map();
  /** @type {string[]} */
  const open = [];
  for (const line of schema.split("\n")) {
    const [, kind, name] = /^\s*(\w+) (\S+) \{$/.exec(line) ?? [];
    const [, key, type, field] = /(?:map<(\w+), ?)?([\w.]+)>? (\w+) = \d/.exec(line) ?? [];
    if (kind === "message") messages.set(name, new Map());
    if (kind) open.push(kind === "oneof" ? open[open.length - 1] : name);
    else if (line.trim() === "}") open.pop();
    else if (field) messages.get(open[open.length - 1])?.set(field, { type, key });
  }
  return messages;
}

/**
 * The filter's steps for keys within a body, and the type that they lead to. JSON does not tell a
 * map from a message, nor a 64-bit integer from a string, so this needs the schema.
 * @param {string[]} keys @param {string} root @param {string} schema
 */
function bodySteps(keys, root, schema) {
  const messages = messagesOf(schema);
  /** @type {{type: string, key?: string}} */
  let at = { type: root };
  let steps = "";
  for (const key of keys) {
    if (at.key) {
      steps += `(${at.key === "string" ? quoted(key) : key})`;
      at = { type: at.type };
    } else if (/^\d+$/.test(key)) {
      steps += `[${key}]`;
    } else {
      steps += `.${key}`;
      at = messages.get(at.type.slice(at.type.lastIndexOf(".") + 1))?.get(key) ?? { type: "" };
    }
  }
  return { steps, type: at.type };
}

/**
 * A path of the tree as a filter names it, or empty if no filter can.
 * @param {string} path @param {ChannelEvent | undefined} event @param {string} schema
 */
function variable(path, event, schema) {
  const [place, name, ...rest] = pathKeys(path);
  const fixed = [...FIXED].find(([, key]) => key === path);
  if (fixed) return { text: `$${fixed[0]}`, type: "string" };
  if (name === undefined) return { text: "", type: "" };
  // A short name stands for the first of the header, the data and the body that has it.
  const earlier = ["header", "data"].slice(0, ["header", "data", "body"].indexOf(place));
  const short = NAME.test(name) && ![...BUILT_IN, ...LONG_FORMS].includes(name) &&
    earlier.every((other) => !event || valueAt(event, [other, name]) === undefined);
  if (place === "body") {
    const { steps, type } = bodySteps([name, ...rest], event?.type ?? "", schema);
    return { text: short ? `$${steps.slice(1)}` : `$.remainder_of_body${steps}`, type };
  }
  const long = `$.${place === "data" ? "filterable_data" : "header.variable_header"}(${quoted(name)})`;
  // The tree shows these as text, and a filter sees nanoseconds.
  const timed = place === "header" && /^(Timeout|StartTime|StopTime)$/.test(name);
  return { text: short ? `$${name}` : long, type: timed ? "" : "property" };
}

/**
 * The filter narrowed to events with this one's value at that path, or empty if none can say that.
 * @param {string} filter @param {string} path @param {ChannelEvent} event @param {string} schema
 */
export function narrowed(filter, path, event, schema) {
  const { text, type } = variable(path, event, schema);
  const value = valueAt(event, pathKeys(path));
  if (!type || typeof value === "object" || /^bytes$|google\.protobuf\./.test(type)) return "";
  let literal = String(value);
  if (typeof value === "string") {
    if (/^(float|double)$/.test(type) || value.length > LONGEST_VALUE || /\p{Cc}/u.test(value)) return "";
    const integer = /^(u?int|sint|s?fixed)64$/.test(type) || (type === "property" && /^-?\d{16,}$/.test(value));
    if (!integer) literal = quoted(value);
  }
  const test = `${text} == ${literal}`;
  if (!filter) return test;
  return ` ${filter} `.includes(` ${test} `) ? "" : `${/\bor\b/.test(filter) ? `(${filter})` : filter} and ${test}`;
}

/**
 * Rewrites paths that were typed as the tree and the plot have them, such as body.pos.az.
 * @param {string} filter @param {ChannelEvent | undefined} event @param {string} schema
 */
export function withVariables(filter, event, schema) {
  return filter.replace(TREE_PATH, (found) => found.startsWith("'") ? found : variable(found, event, schema).text);
}

/** How many letters must be added, dropped or changed, in any case. @param {string} one @param {string} other */
function distance(one, other) {
  const [a, b] = [one.toLowerCase(), other.toLowerCase()];
  let row = [...Array(b.length + 1).keys()];
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + Number(a[i] !== b[j])));
    row = next;
  }
  return row[b.length];
}

/** @param {Json | undefined} value @returns {[string, Json][]} */
function fieldsOf(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? Object.entries(value) : [];
}

/**
 * A sentence about the filter's first field that none of these events has, or else empty.
 * @param {string} filter @param {ChannelEvent[]} events
 */
export function unknownField(filter, events) {
  for (const [, path, bare] of events.length > 0 ? filter.matchAll(FIELD) : []) {
    const names = (path ?? bare)?.split(".") ?? [];
    if ([...BUILT_IN, ...LONG_FORMS, "true", "false"].includes(names[0])) continue;
    /** @type {Json[]} */
    let values = events.flatMap(({ header, data, body }) => [header, data, body]);
    for (const name of names) {
      if (!NAME.test(name)) break;
      const fields = values.flatMap(fieldsOf);
      values = fields.filter(([key]) => key === name).map(([, value]) => value);
      if (values.length > 0) continue;
      const known = new Set([...fields.map(([key]) => key), ...name === names[0] ? BUILT_IN : []]);
      const [nearest] = [...known].sort((a, b) => distance(name, a) - distance(name, b));
      return `No listed event has a field "${name}"${nearest ? `; the nearest is "${nearest}"` : ""}.`;
    }
  }
  return "";
}
