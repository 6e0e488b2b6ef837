// The whole site: who is in trouble, the channels and the services.

/** @import { Address } from "./address.js" */
/** @import { ChannelSummary, History, Overview, Service } from "./reports.js" */
/** @import { Column } from "./widgets.js" */
import { channelLink, linkWith } from "./address.js";
import { report } from "./api.js";
import { Trends } from "./charts.js";
import {
  BACKLOG_COLUMNS, lostCards, RATE_COLUMN, siteConsumers, siteGroups, sitePatterns, siteTroubleCards, troubleBadges,
} from "./clients.js";
import { el, patch } from "./dom.js";
import * as format from "./format.js";
import { problems } from "./health.js";
import { aside, badge, card, empty, table } from "./widgets.js";

// The list of consumers is filled up to this length with some that are well.
const FEWEST_CONSUMERS = 3;
const USUAL_NAMING = "tcp://127.0.0.1:7300";

/** @type {Column<ChannelSummary>[]} */
const CHANNEL_COLUMNS = [
  {
    title: "Channel",
    cell: ({ channel, trouble, troubled, persistent }) => [
      el("a", { href: channelLink(channel), class: "name" }, channel),
      troubled && trouble.length === 0 && badge("trouble", "bad"),
      ...troubleBadges(trouble),
      persistent && badge("persistent", "plain"),
    ],
  },
  { title: "Service", cell: ({ service }) => service },
  { title: "Accepted", kind: "number", cell: ({ accepted }) => format.count(accepted) },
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
    cell: ({ up, error, started, reload_refused, etcd_history, standbys }) => up
      ? [
        badge("up", "good"),
        reload_refused && badge("reload refused", "bad"),
        etcd_history && badge("etcd's history grows", "bad"),
        standbys?.length === 0 && badge("no standby", "bad"),
        standbys === null && badge("standbys unknown", "warn"),
        ...(standbys ?? []).map((endpoint) => aside(`standby at ${endpoint}`)),
        aside(`since ${format.moment(started)}`),
      ]
      : [badge("down", "bad"), aside(error)],
  },
  RATE_COLUMN,
  { title: "Backlog", kind: "number", cell: ({ pending }) => format.count(pending) },
  { title: "Channels", kind: "number", cell: ({ channels }) => format.count(channels) },
  { title: "Connections", kind: "number", cell: ({ connections }) => format.count(connections) },
  { title: "Memory", kind: "number", cell: (service) => usage(service.memory, service.memory_budget) },
  { title: "Disk", kind: "number", cell: (service) => usage(service.disk, service.disk_budget) },
];

/** What an empty site says. @param {string} naming */
function invitation(naming) {
  const flag = naming === USUAL_NAMING ? "" : ` --naming '${naming}'`;
  return ["No channels yet. To see one here, publish an event: ",
    el("code", { class: "command" }, `ncs pub demo Greeting '{}' --data text=hello${flag}`)];
}

export class OverviewView {
  title = "Overview";
  #query = new URLSearchParams();
  #heading = el("div", { class: "heading" }, el("h1", {}, "Overview"));
  #trends = new Trends();
  #consumers = el("div");
  #groups = el("div");
  #groupsCard = card("groups", ["Groups in trouble"], this.#groups);
  #troubles = el("div", { class: "view" });
  #lost = el("div", { class: "view" });
  #patterns = el("div");
  #patternsCard = card("patterns", ["Consumers of patterns"], this.#patterns);
  #search = el("input", { type: "search", placeholder: "Find a channel", "aria-label": "Find a channel", spellcheck: "false" });
  #channels = el("div");
  #services = el("div");

  element = el("div", { class: "view" },
    this.#heading,
    this.#trends.element,
    this.#groupsCard,
    this.#troubles,
    card("consumers", ["Consumers", aside("worst first")], this.#consumers),
    this.#lost,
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

  /** What the channels' names must hold. */
  get match() {
    return (this.#query.get("match") ?? "").trim();
  }

  /** @param {Overview} site @param {AbortSignal} signal */
  async show(site, signal) {
    const service = this.#query.get("service") ?? "";
    /** @type {History} A bookmark may name a service that is gone. */
    const history = await report("history", { service }, signal).catch(() => ({ points: [] }));
    signal.throwIfAborted();
    const troubled = site.consumers.filter(({ trouble }) => trouble.length > 0).length;
    const whole = site.naming.up && site.services.length > 0 && site.services.every(({ up }) => up);
    const well = !problems(site) && site.troubled_count === 0;
    patch(this.#heading, el("h1", {}, "Overview"),
      well ? badge("all is well", "good") : badge("needs attention", "bad"),
      service && el("a", { href: linkWith("service", "") }, "Chart every service"));
    this.#trends.draw(history, service && `service ${service}`);
    patch(this.#consumers, siteConsumers(site.consumers.slice(0, Math.max(troubled, FEWEST_CONSUMERS)),
      whole ? "No consumers." : "No consumers can be seen."));
    this.#groupsCard.hidden = site.groups.length === 0;
    patch(this.#groups, siteGroups(site.groups));
    patch(this.#troubles, ...siteTroubleCards(site));
    patch(this.#lost, ...lostCards(site.lost, true));
    this.#patternsCard.hidden = !site.services.some(({ patterns }) => patterns?.length);
    patch(this.#patterns, sitePatterns(site.services));
    this.#showChannels(site, whole);
    patch(this.#services, table(SERVICE_COLUMNS, site.services, (row) => row.service,
      "No service is known. Start one with ", el("code", {}, "ncs up"), "."));
  }

  /** @param {Overview} site @param {boolean} whole whether every service could be read */
  #showChannels({ channels, channel_count, naming }, whole) {
    let whenEmpty = invitation(naming.endpoint);
    if (this.match) whenEmpty = [`No channel has "${this.match}" in its name.`];
    if (!whole) whenEmpty = ["No channels can be seen."];
    patch(this.#channels, table(CHANNEL_COLUMNS, channels, ({ channel }) => channel, ...whenEmpty),
      channel_count > channels.length &&
        empty(`${channels.length} of ${format.count(channel_count)} channels are shown. Search for the others.`));
  }

  close() {
    this.#trends.close();
  }
}
