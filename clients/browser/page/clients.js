// Tables of a channel's consumers, suppliers, groups, workers and responders.

/** @import { Backlog, Client, Consumer, Group, Judged, LostClient, Overview, Requests, Responder, Service, Silence, Subscription, Supplier, Worker } from "./reports.js" */
/** @import { Column, Tone } from "./widgets.js" */
import { channelLink } from "./address.js";
import { el, visible } from "./dom.js";
import * as format from "./format.js";
import { aside, badge, card, errorCount, table } from "./widgets.js";

/** @type {Record<string, [string, Tone, string]>} */
const TROUBLES = {
  failing: ["failing", "bad", "Its program fails to handle events"],
  stalled: ["stalled", "bad", "It has a backlog, and handles nothing"],
  "held-back": ["held back", "warn", "The service takes no more of its events for now"],
  disconnected: ["disconnected", "bad", "It is away, and its place is kept"],
  discarding: ["discarding", "bad", "Events owed to it are being discarded"],
  "dead-letters": ["dead letters", "bad", "Events that it could not handle are kept: see ncs dead"],
  suspended: ["suspended", "warn", "Its events wait until it is resumed"],
  stopped: ["stopped", "warn", "It dismisses its events until it is started"],
  behind: ["behind", "warn", "Its events wait long to be handled"],
  slow: ["slow", "warn", "Its handlers run past MaxProcessTime"],
  filter: ["filter fails", "warn", "One of its filters fails on events"],
  silent: ["silent", "bad", "An ExpectedInterval is missed"],
  filling: ["filling", "bad", "It is near its limit on disk"],
  "lost-client": ["lost a client", "bad", "A client was lost in the last five minutes"],
  unanswered: ["unanswered", "bad", "A request got no reply in the last 30 s"],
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
export function troubleBadges(trouble) {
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
  const { trouble, connected } = consumer;
  return [
    ...troubleBadges(trouble),
    (trouble.length === 0 || (!connected && !trouble.includes("disconnected"))) && readiness(consumer),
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

/** @type {Column<{pending: number, capacity: number}>} */
const HOLDS_COLUMN = { title: "Holds", kind: "number", cell: ({ pending, capacity }) => `${pending} of ${capacity}` };

/** @type {Column<{id: number}>} */
const ID_COLUMN = { title: "ID", kind: "number", cell: ({ id }) => String(id) };

/** @param {Consumer[]} consumers of any channels, worst first @param {string} whenEmpty */
export function siteConsumers(consumers, whenEmpty) {
  return table([
    { title: "Consumer", cell: identity },
    CONSUMER_STATE,
    CHANNEL_COLUMN,
    ...CONSUMER_FIGURES,
    ID_COLUMN,
  ], consumers, ({ channel, id }) => `${channel} ${id}`, whenEmpty);
}

/** @param {Consumer[]} consumers worst first */
export function consumersCard(consumers) {
  return card("consumers", ["Consumers", aside("worst first")], table([
    { title: "Consumer", cell: identity },
    CONSUMER_STATE,
    ...CONSUMER_FIGURES,
    ID_COLUMN,
    SUBSCRIPTIONS_COLUMN,
  ], consumers, ({ id }) => String(id), "No consumers."));
}

/** @param {{connected: boolean, ready: boolean, suspended?: boolean, durable?: string | null}} client */
function readiness({ connected, ready, suspended, durable }) {
  if (!connected && durable) return badge("away", "plain", "Its place is kept");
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
      { title: "State", kind: "state", cell: (row) => row.trouble.length > 0 ? troubleBadges(row.trouble) : readiness(row) },
      HOLDS_COLUMN,
      { title: "Answered", kind: "number", cell: ({ answered }) => format.count(answered) },
      ID_COLUMN,
      SUBSCRIPTIONS_COLUMN,
    ], responders, ({ id }) => String(id), "No responders.")),
  ];
}

/** @param {LostClient[]} lost newest first @param {boolean} [withChannels] */
export function lostCards(lost, withChannels) {
  if (lost.length === 0) return [];
  return [card("lost", ["Lately lost", aside("newest first")], table([
    { title: "Client", cell: (row) => row.role === "group" ? el("b", {}, row.name) : identity(row) },
    { title: "Role", cell: ({ role }) => role },
    ...(withChannels ? [CHANNEL_COLUMN] : []),
    { title: "When", cell: ({ time, age }) => [`${format.duration(Math.round(age))} ago`, aside(format.moment(time))] },
    { title: "Why", cell: ({ reason }) => reason },
    { title: "Events lost", kind: "number", cell: ({ events }) => events === null ? "unknown" : errorCount(events) },
  ], lost, ({ channel, role, id, time }) => `${channel} ${role} ${id} ${time}`))];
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
  return waiting ? [badge(...TROUBLES["held-back"]), aside(waiting)] : badge("ok", "good");
}

/** @type {Column<Supplier>[]} */
const SUPPLIER_COLUMNS = [
  { title: "Supplier", cell: identity },
  { title: "State", kind: "state", cell: supplierState },
  { title: "Published", kind: "number", cell: ({ published }) => format.count(published) },
  RATE_COLUMN,
];

/** @param {Supplier[]} suppliers */
export function suppliersCard(suppliers) {
  return card("suppliers", ["Suppliers"], table(SUPPLIER_COLUMNS, suppliers, ({ id }) => String(id), "No suppliers."));
}

/** @param {Group} group */
function groupState(group) {
  const { trouble, lax, workers, absent = [] } = group;
  return [
    ...troubleBadges(trouble),
    trouble.length === 0 && badge("running", "good"),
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
function workerState({ trouble, suspended, paused }) {
  return [
    ...troubleBadges(trouble),
    suspended && badge(...TROUBLES.suspended),
    paused && badge("paused", "warn", "It failed several jobs in a row, and gets none for a while"),
    trouble.length === 0 && !suspended && !paused && badge("ok", "good"),
  ];
}

/** @type {Column<Worker>[]} */
const WORKER_COLUMNS = [
  { title: "Worker", cell: identity },
  { title: "State", kind: "state", cell: workerState },
  { title: "Group", cell: ({ group }) => group },
];

/** The workers and the suppliers that are in trouble. @param {Overview} site */
export function siteTroubleCards({ workers, suppliers }) {
  /** @param {Worker | Supplier} client */
  const key = ({ channel, id }) => `${channel} ${id}`;
  return [
    workers.length > 0 && card("workers", ["Workers in trouble", aside("ncs kick CHANNEL ID gives a worker's jobs to the others")],
      table([...WORKER_COLUMNS, CHANNEL_COLUMN, HOLDS_COLUMN, SLOW_COLUMN, ID_COLUMN], workers, key)),
    suppliers.length > 0 && card("suppliers", ["Suppliers in trouble"],
      table([...SUPPLIER_COLUMNS, CHANNEL_COLUMN], suppliers, key)),
  ];
}

/** @param {Group[]} groups */
export function groupCards(groups) {
  if (groups.length === 0) return [];
  const workers = groups.flatMap((group) => group.workers);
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
      ...WORKER_COLUMNS,
      HOLDS_COLUMN,
      RATE_COLUMN,
      handled,
      SLOW_COLUMN,
      ID_COLUMN,
    ], workers, ({ id }) => String(id), "No workers.")),
  ];
}
