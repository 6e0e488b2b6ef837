// The whole site: who is in trouble, the channels and the services.

/** @import { Address } from "./address.js" */
/** @import { ChannelSummary, History, Overview, Service } from "./reports.js" */
/** @import { Column } from "./widgets.js" */
import { channelLink, linkWith } from "./address.js";
import { report } from "./api.js";
import { Trends } from "./charts.js";
import { BACKLOG_COLUMNS, RATE_COLUMN, siteConsumers, siteGroups, sitePatterns } from "./clients.js";
import { el, patch } from "./dom.js";
import * as format from "./format.js";
import { aside, badge, card, empty, table } from "./widgets.js";

// The list of consumers is filled up to this length with some that are well.
const FEWEST_CONSUMERS = 3;

/** @type {Column<ChannelSummary>[]} */
const CHANNEL_COLUMNS = [
  {
    title: "Channel",
    cell: ({ channel, trouble, troubled, persistent }) => [
      el("a", { href: channelLink(channel), class: "name" }, channel),
      troubled && badge("trouble", "bad"),
      ...trouble.map((word) => badge(word, "bad")),
      persistent && badge("persistent", "plain"),
    ],
  },
  { title: "Service", cell: ({ service }) => service },
  RATE_COLUMN,
  ...BACKLOG_COLUMNS,
  { title: "Suppliers", kind: "number", cell: ({ suppliers }) => format.count(suppliers) },
  {
    title: "Consumers",
    kind: "number",
    cell: ({ consumers, workers }) =>
      [format.count(consumers), workers > 0 && aside(`+${format.counted(workers, "worker")}`)],
  },
  {
    title: "Events",
    kind: "number",
    cell: ({ channel }) =>
      el("a", { href: channelLink(channel, "events"), "aria-label": `Watch ${channel}` }, "Watch"),
  },
];

/** @param {number | undefined} used @param {number | undefined} budget */
function usage(used, budget) {
  return [format.size(used), budget !== undefined && aside(`of ${format.size(budget)}`)];
}

/** @type {Column<Service>[]} */
const SERVICE_COLUMNS = [
  {
    title: "Service",
    cell: ({ service, endpoint }) => [
      el("a", { href: linkWith("service", service), class: "name", title: "Chart this service" }, service),
      aside(endpoint),
    ],
  },
  {
    title: "State",
    kind: "state",
    cell: ({ up, error, started }) => up
      ? [badge("up", "good"), aside(`since ${format.moment(started)}`)]
      : [badge("down", "bad"), aside(error)],
  },
  RATE_COLUMN,
  { title: "Backlog", kind: "number", cell: ({ pending }) => format.count(pending) },
  { title: "Channels", kind: "number", cell: ({ channels }) => format.count(channels) },
  { title: "Connections", kind: "number", cell: ({ connections }) => format.count(connections) },
  { title: "Memory", kind: "number", cell: (service) => usage(service.memory, service.memory_budget) },
  { title: "Disk", kind: "number", cell: (service) => usage(service.disk, service.disk_budget) },
];

/** @param {Overview} site */
function outage({ naming, services }) {
  if (!naming.up) return `Naming at ${naming.endpoint} does not answer: ${naming.error}`;
  if (services.length === 0) return "No service is running.";
  const lost = naming.daemons.filter(({ up }) => !up).map(({ endpoint }) => `Naming at ${endpoint} does not answer.`);
  const refusals = [
    ...services.filter((each) => each.reload_refused).map(({ service }) => `Service "${service}"`),
    ...naming.daemons.filter((each) => each.reload_refused).map(({ endpoint }) => `Naming at ${endpoint}`),
  ].map((daemon) => `${daemon} refused its last reload; "ncs reload" shows why.`);
  return services.filter(({ up }) => !up)
    .map(({ service }) => `Service "${service}" does not answer, so its channels are not listed.`).concat(lost, refusals).join(" ");
}

export class OverviewView {
  title = "Overview";
  #query = new URLSearchParams();
  #heading = el("div", { class: "heading" }, el("h1", {}, "Overview"));
  #trends = new Trends();
  #consumers = el("div");
  #groups = el("div");
  #groupsCard = card("groups", ["Groups in trouble"], this.#groups);
  #patterns = el("div");
  #patternsCard = card("patterns", ["Consumers of patterns"], this.#patterns);
  #search = el("input", { type: "search", placeholder: "Find a channel", "aria-label": "Find a channel", spellcheck: "false" });
  #channels = el("div");
  #services = el("div");

  element = el("div", { class: "view" },
    this.#heading,
    this.#trends.element,
    this.#groupsCard,
    card("consumers", ["Consumers", aside("worst first")], this.#consumers),
    this.#patternsCard,
    card("channels", ["Channels", this.#search], this.#channels),
    card("services", ["Services"], this.#services));

  constructor() {
    this.#groupsCard.hidden = this.#patternsCard.hidden = true;
    this.#search.addEventListener("input", () => location.replace(linkWith("match", this.#search.value)));
  }

  /** @param {Address} address */
  go({ query }) {
    this.#query = query;
    const match = query.get("match") ?? "";
    if (this.#search.value !== match) this.#search.value = match;
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const match = (this.#query.get("match") ?? "").trim();
    const service = this.#query.get("service") ?? "";
    /** @type {[Overview, History]} */
    const [site, history] = await Promise.all([
      report("overview", { match }, signal),
      // A bookmark may name a service that is gone.
      report("history", { service }, signal).catch(() => ({ points: [] })),
    ]);
    signal.throwIfAborted();
    const problem = outage(site);
    const troubled = site.consumers.filter(({ trouble }) => trouble.length > 0).length;
    const well = !problem && troubled + site.groups.length === 0 && !site.channels.some((channel) => channel.troubled);
    patch(this.#heading, el("h1", {}, "Overview"),
      // A search may be hiding a channel in trouble.
      well ? !match && badge("all is well", "good") : badge("needs attention", "bad"),
      service && el("a", { href: linkWith("service", "") }, "Chart every service"));
    this.#trends.draw(history, service && `service ${service}`);
    patch(this.#consumers, siteConsumers(site.consumers.slice(0, Math.max(troubled, FEWEST_CONSUMERS))));
    this.#groupsCard.hidden = site.groups.length === 0;
    patch(this.#groups, siteGroups(site.groups));
    this.#patternsCard.hidden = !site.services.some(({ patterns }) => patterns?.length);
    patch(this.#patterns, sitePatterns(site.services));
    this.#showChannels(site, match, problem);
    patch(this.#services, table(SERVICE_COLUMNS, site.services, (row) => row.service,
      "No service is known. Start one with ", el("code", {}, "ncs up"), "."));
    return problem;
  }

  /** @param {Overview} site @param {string} match @param {string} problem */
  #showChannels({ channels, channel_count }, match, problem) {
    let whenEmpty = "No channels yet. One appears when a supplier or a consumer opens it.";
    if (match) whenEmpty = `No channel has "${match}" in its name.`;
    if (problem) whenEmpty = "No channels can be seen.";
    patch(this.#channels, table(CHANNEL_COLUMNS, channels, ({ channel }) => channel, whenEmpty),
      channel_count > channels.length &&
        empty(`${channels.length} of ${format.count(channel_count)} channels are shown. Search for the others.`));
  }

  close() {
    this.#trends.close();
  }
}
