// Tables of a channel's consumers, suppliers, groups, workers and responders.

/** @import { Backlog, Client, Consumer, Group, Judged, LostConsumer, Requests, Responder, Service, Silence, Subscription, Supplier, Worker } from "./reports.js" */
/** @import { Column, Tone } from "./widgets.js" */
import { channelLink } from "./address.js";
import { el, visible } from "./dom.js";
import * as format from "./format.js";
import { aside, badge, card, errorCount, table } from "./widgets.js";

/** @type {Record<string, [string, Tone, string]>} */
const TROUBLES = {
  failing: ["failing", "bad", "Its program fails to handle events"],
  stalled: ["stalled", "bad", "It has a backlog, and handles nothing"],
  disconnected: ["disconnected", "bad", "It is away, and its place is kept"],
  discarding: ["discarding", "bad", "Events owed to it are being discarded"],
  "dead-letters": ["dead letters", "bad", "Events that it could not handle are kept: see ncs dead"],
  suspended: ["suspended", "warn", "Its events wait until it is resumed"],
  behind: ["behind", "warn", "Its events wait long to be handled"],
  slow: ["slow", "warn", "Its handlers run past MaxProcessTime"],
  filter: ["filter fails", "warn", "One of its filters fails on events"],
};

/** @type {Column<Backlog>[]} */
export const BACKLOG_COLUMNS = [
  {
    title: "Backlog",
    kind: "number",
    cell: ({ pending, retrying = 0 }) =>
      [format.count(pending), retrying > 0 && aside(`${format.count(retrying)} retrying`)],
  },
  {
    title: "Oldest",
    kind: "number",
    cell: (row) => format.duration(row.pending > 0 ? row.backlog_age : null),
  },
  {
    title: "Discarded",
    kind: "number",
    cell: ({ discarded, discards = {} }) => {
      const reasons = Object.entries(discards).filter(([, events]) => events > 0);
      return [errorCount(discarded), ...reasons.map(([reason, events]) =>
        aside(reasons.length > 1 && `${format.count(events)} `, reason))];
    },
  },
  {
    title: "Dead letters",
    kind: "number",
    cell: ({ dead }) => typeof dead === "number" ? errorCount(dead) : format.count(dead),
  },
];

/** @type {Column<{rate?: number | null}>} */
export const RATE_COLUMN = { title: "Rate", kind: "number", cell: ({ rate }) => format.rate(rate) };

/** @type {Column<{slow_handlers: number}>} */
const SLOW_COLUMN = { title: "Slow handlers", kind: "number", cell: (row) => errorCount(row.slow_handlers) };

/** @param {Pick<Client, "name" | "host" | "pid">} client */
function identity({ name, host, pid }) {
  return [el("b", {}, name || "(no name)"), aside(host ? `${host} · pid ${pid}` : "no process")];
}

/** @param {string[]} trouble */
function troubleBadges(trouble) {
  return trouble.map((name) => TROUBLES[name] ? badge(...TROUBLES[name]) : badge(name, "warn"));
}

/** The last failure, for as long as it explains a trouble. @param {Judged} subject */
function failureLine({ trouble, last_failure: last }) {
  if (!last || !trouble.some((name) => name === "failing" || name === "dead-letters")) return null;
  return el("small", { class: "failure", title: `${format.moment(last.time)}: ${visible(last.reason)}` },
    `Try ${format.count(last.deliveries)}: ${format.clipped(last.reason, 160)}`);
}

/** @param {Pick<Consumer, "durable" | "key">} consumer */
function durableBadge({ durable, key }) {
  const holder = key ? `, for the key ${key}` : "";
  return durable !== null && badge("durable", "plain", `It keeps its place as ${durable}${holder}`);
}

/** @param {Consumer} consumer */
function latestState({ latest, max_rate: rate, superseded }) {
  if (!latest) return [];
  return [
    badge(rate ? `latest, at most ${rate}/s` : "latest", "plain", "A newer event replaces a pending one of the same key"),
    aside(`${format.count(superseded)} superseded`),
  ];
}

/** @param {Consumer} consumer */
function consumerState(consumer) {
  const { trouble, ready } = consumer;
  return [
    ...troubleBadges(trouble),
    trouble.length === 0 && (ready ? badge("ok", "good") : badge("starting", "plain")),
    durableBadge(consumer),
    ...latestState(consumer),
    failureLine(consumer),
  ];
}

/** @param {Subscription} subscription */
function subscriptionLines({ domain, type, filters }) {
  return el("div", { class: "subscription" },
    domain !== "*" && `${domain}/`, type === "*" ? "every type" : type,
    ...filters.map(({ expression, errors, last_error }) => el("div", {},
      el("code", {}, format.clipped(expression, 500)),
      errors > 0 && aside(el("span", { class: "raised" }, format.counted(errors, "failure")), `: ${last_error}`))));
}

/** @type {Column<{subscriptions: Subscription[]}>} */
const SUBSCRIPTIONS_COLUMN = {
  title: "Subscriptions",
  kind: "wide",
  cell: ({ subscriptions }) => subscriptions.map(subscriptionLines),
};

/** @type {Column<Consumer>[]} */
const CONSUMER_FIGURES = [...BACKLOG_COLUMNS, RATE_COLUMN, SLOW_COLUMN];

/** @type {Column<Consumer>} */
const CONSUMER_STATE = { title: "State", kind: "state", cell: consumerState };

/** @type {Column<{channel?: string}>} */
const CHANNEL_COLUMN = { title: "Channel", cell: ({ channel = "" }) => el("a", { href: channelLink(channel) }, channel) };

/** @param {Consumer[]} consumers of any channels, worst first */
export function siteConsumers(consumers) {
  return table([
    { title: "Consumer", cell: identity },
    CONSUMER_STATE,
    CHANNEL_COLUMN,
    ...CONSUMER_FIGURES,
  ], consumers, ({ channel, id }) => `${channel} ${id}`, "No consumers.");
}

/** @param {Consumer[]} consumers worst first */
export function consumersCard(consumers) {
  return card("consumers", ["Consumers", aside("worst first")], table([
    { title: "Consumer", cell: identity },
    CONSUMER_STATE,
    ...CONSUMER_FIGURES,
    { title: "ID", kind: "number", cell: ({ id }) => String(id) },
    SUBSCRIPTIONS_COLUMN,
  ], consumers, ({ id }) => String(id), "No consumers."));
}

/** @param {{connected: boolean, ready: boolean, suspended?: boolean}} client */
function readiness({ connected, ready, suspended }) {
  if (!connected) return badge(...TROUBLES.disconnected);
  if (suspended) return badge(...TROUBLES.suspended);
  return ready ? badge("ok", "good") : badge("starting", "plain");
}

/** A row for each consumer on each service, those that are away first. @param {Service[]} services */
export function sitePatterns(services) {
  const rows = services.flatMap(({ service, patterns = [] }) =>
    patterns.map((pattern, index) => ({ ...pattern, service, index })));
  return table([
    { title: "Consumer", cell: identity },
    { title: "State", kind: "state", cell: (row) => [readiness(row), durableBadge(row)] },
    { title: "Channels", cell: ({ channels }) => el("code", {}, format.clipped(channels, 500)) },
    { title: "Service", cell: ({ service }) => service },
  ], rows.sort((a, b) => Number(a.connected) - Number(b.connected)), ({ service, index }) => `${service} ${index}`);
}

/** @param {Responder[]} responders @param {Requests | undefined} requests */
export function commandCards(responders, requests) {
  if (!requests || (responders.length === 0 && !Object.values(requests).some(Boolean))) return [];
  return [
    card("requests", ["Requests", aside("since the service started")], table([
      { title: "Waiting", kind: "number", cell: ({ waiting }) => format.count(waiting) },
      { title: "Replied", kind: "number", cell: ({ replied }) => format.count(replied) },
      { title: "Failed", kind: "number", cell: ({ failed }) => errorCount(failed) },
      { title: "Not begun", kind: "number", cell: (row) => errorCount(row.not_begun) },
      { title: "Maybe begun", kind: "number", cell: (row) => errorCount(row.maybe_begun) },
    ], [requests], () => "requests")),
    card("responders", ["Responders"], table([
      { title: "Responder", cell: identity },
      { title: "State", kind: "state", cell: readiness },
      { title: "Holds", kind: "number", cell: ({ pending, capacity }) => `${pending} of ${capacity}` },
      { title: "Answered", kind: "number", cell: ({ answered }) => format.count(answered) },
      { title: "ID", kind: "number", cell: ({ id }) => String(id) },
      SUBSCRIPTIONS_COLUMN,
    ], responders, ({ id }) => String(id), "No responders.")),
  ];
}

/** @param {LostConsumer[]} lost oldest first */
export function lostCards(lost) {
  if (lost.length === 0) return [];
  return [card("lost", ["Lately lost", aside("newest first")], table([
    { title: "Consumer", cell: (row) => row.group ? [el("b", {}, row.name), aside("group")] : identity(row) },
    { title: "When", cell: ({ time }) => format.moment(time) },
    { title: "Why", cell: ({ reason }) => reason },
    { title: "Events lost", kind: "number", cell: ({ events }) => events === null ? "unknown" : errorCount(events) },
  ], [...lost].reverse(), ({ id, time }) => `${id} ${time}`))];
}

/** @param {Silence[]} silent */
export function silentCards(silent) {
  if (silent.length === 0) return [];
  return [card("silent", ["Silent"], table([
    { title: "Supplier", cell: ({ supplier, host, pid }) =>
      supplier === null ? "none is left" : [el("b", {}, supplier), aside(`${host}, pid ${pid}`)] },
    { title: "Type", cell: ({ type }) => type ?? "any" },
    { title: "Since", cell: ({ since }) => format.moment(since) },
    { title: "Expected every", kind: "number", cell: ({ interval }) => format.exactDuration(interval) },
  ], silent, ({ id, type }) => `${id} ${type}`))];
}

/** @param {Supplier} supplier */
function supplierState({ connected, waiting }) {
  if (!connected) return badge(...TROUBLES.disconnected);
  return waiting ? [badge("held back", "warn"), aside(waiting)] : badge("ok", "good");
}

/** @param {Supplier[]} suppliers */
export function suppliersCard(suppliers) {
  return card("suppliers", ["Suppliers"], table([
    { title: "Supplier", cell: identity },
    { title: "State", kind: "state", cell: supplierState },
    { title: "Published", kind: "number", cell: ({ published }) => format.count(published) },
    RATE_COLUMN,
  ], suppliers, ({ id }) => String(id), "No suppliers."));
}

/** @param {Group} group */
function groupState(group) {
  const { trouble, stopped, lax, workers, absent = [] } = group;
  return [
    ...troubleBadges(trouble),
    stopped ? badge("stopped", "warn") : trouble.length === 0 && badge("running", "good"),
    lax && badge("lax", "plain", "It dismisses the events that find no worker ready"),
    ...(workers.length > 0 ? absent : []).map(({ id, subscriptions }) =>
      badge(`no worker for id ${id}`, "warn", `Jobs wait for a worker of ${subscriptions.map(({ type }) => type).join(", ")}`)),
    failureLine(group),
  ];
}

/** @type {Column<Group>[]} */
const GROUP_COLUMNS = [
  { title: "Group", cell: (group) => [el("b", {}, group.name), aside(format.counted(group.workers.length, "worker"))] },
  { title: "State", kind: "state", cell: groupState },
];

/** @param {Group[]} groups of any channels, worst first */
export function siteGroups(groups) {
  return table([...GROUP_COLUMNS, CHANNEL_COLUMN, ...BACKLOG_COLUMNS, RATE_COLUMN],
    groups, ({ channel, name }) => `${channel} ${name}`);
}

/** @param {Worker} worker */
function workerState({ connected, suspended, paused }) {
  if (!connected) return badge(...TROUBLES.disconnected);
  if (suspended) return badge(...TROUBLES.suspended);
  return paused ? badge("paused", "warn", "It failed several jobs in a row, and gets none for a while") : badge("ok", "good");
}

/** @param {Group[]} groups */
export function groupCards(groups) {
  if (groups.length === 0) return [];
  const workers = groups.flatMap(({ name, workers }) => workers.map((worker) => ({ ...worker, group: name })));
  /** @type {Column<{events: number}>} */
  const handled = { title: "Handled", kind: "number", cell: ({ events }) => format.count(events) };
  return [
    card("groups", ["Groups"], table([
      ...GROUP_COLUMNS,
      ...BACKLOG_COLUMNS,
      RATE_COLUMN,
      handled,
      SUBSCRIPTIONS_COLUMN,
    ], groups, ({ name }) => name)),
    card("workers", ["Workers"], table([
      { title: "Worker", cell: identity },
      { title: "State", kind: "state", cell: workerState },
      { title: "Group", cell: ({ group }) => group },
      { title: "Holds", kind: "number", cell: ({ pending, capacity }) => `${pending} of ${capacity}` },
      RATE_COLUMN,
      handled,
      SLOW_COLUMN,
    ], workers, ({ id }) => String(id), "No workers.")),
  ];
}
