// One channel: its figures, and tabs for its clients, events, types and settings.

/** @import { Address } from "./address.js" */
/** @import { Channel, History, Json, Schema } from "./reports.js" */
import { channelLink } from "./address.js";
import { channelPath, report } from "./api.js";
import { Trends } from "./charts.js";
import { commandCards, consumersCard, groupCards, lostCards, silentCards, suppliersCard, troubleBadges } from "./clients.js";
import { arrange, el, patch } from "./dom.js";
import { EventsTab } from "./events.js";
import * as format from "./format.js";
import { aside, badge, card, empty } from "./widgets.js";

const TABS = new Map([["", "Clients"], ["events", "Events"], ["types", "Types"], ["settings", "Settings"]]);
// The settings that are given in seconds.
const DURATIONS = new Set(["MaxProcessTime", "Timeout", "PacingInterval", "Retention", "ExpectedInterval"]);

/** @param {[string, string][]} pairs */
function definitions(pairs) {
  return pairs.map(([term, value]) => el("div", {}, el("dt", {}, term), el("dd", {}, value)));
}

/**
 * A pair for each value, with nested ones named as in Events.Alarm.MaxProcessTime.
 * @param {Record<string, Json> | Json[]} settings
 * @returns {[string, string][]}
 */
function settingPairs(settings, prefix = "") {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (typeof value === "object") {
      const nested = settingPairs(value ?? {}, `${prefix}${key}.`);
      return nested.length > 0 ? nested : [[prefix + key, "none"]];
    }
    const timed = DURATIONS.has(key) && typeof value === "number";
    return [[prefix + key, timed ? format.exactDuration(value) : String(value)]];
  });
}

/** @param {Schema[]} types */
function typeCards(types) {
  if (types.length === 0) return [card("types", ["Types"], empty("No supplier has offered a type yet."))];
  return types.map(({ type, schema }) => card(`type-${type}`, [type],
    schema ? el("pre", {}, new Text(schema)) : empty("This type has no schema: its bodies are opaque bytes.")));
}

/** @param {Channel} channel */
function alarms({ consumers, groups, suppliers, trouble: own }) {
  /** @type {[number, string, string][]} */
  const counts = [
    [consumers.filter(({ trouble }) => trouble.length > 0).length, "consumer", "in trouble"],
    [groups.filter(({ trouble }) => trouble.length > 0).length, "group", "in trouble"],
    [groups.flatMap(({ workers }) => workers).filter(({ trouble }) => trouble.length > 0).length, "worker", "in trouble"],
    [suppliers.filter(({ waiting }) => waiting).length, "supplier", "held back"],
    [suppliers.filter(({ connected }) => !connected).length, "supplier", "disconnected"],
  ];
  return [
    ...counts.map(([count, noun, state]) => count > 0 && badge(`${format.counted(count, noun)} ${state}`, "bad")),
    ...troubleBadges(own),
  ];
}

export class ChannelView {
  #name;
  #tab = "";
  #heading = el("div", { class: "heading" });
  #figures = el("dl", { class: "figures" });
  #tabs = el("nav", { class: "tabs", "aria-label": "Channel" });
  #trends = new Trends();
  #cards = el("div", { class: "view" });
  /** @type {EventsTab | undefined} It lasts, and goes on watching, while other tabs are shown. */
  #events;
  #eventsQuery = new URLSearchParams();

  element = el("div", { class: "view" });

  /** @param {string} name */
  constructor(name) {
    this.#name = name;
    this.title = name;
    this.#showHeading();
  }

  /** @param {Address} address */
  go({ tab, query }) {
    this.#tab = TABS.has(tab) ? tab : "";
    /** @type {HTMLElement[]} */
    let content = this.#tab === "" ? [this.#trends.element, this.#cards] : [this.#cards];
    if (this.#tab === "events") {
      this.#eventsQuery = query;
      this.#events ??= new EventsTab(this.#name);
      content = [this.#events.element];
    }
    patch(this.#cards);
    patch(this.#tabs, ...[...TABS].map(([name, label]) => el("a", {
      href: channelLink(this.#name, name, name === "events" ? this.#eventsQuery : undefined),
      "aria-current": name === this.#tab && "page",
    }, label)));
    arrange(this.element, [this.#heading, this.#figures, this.#tabs, ...content]);
    if (this.#tab === "events") this.#events?.go(query);
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const path = channelPath(this.#name);
    // First, so that the charts show a gap while the channel's service does not answer.
    if (this.#tab === "") await this.#drawTrends(signal);
    /** @type {Channel} */
    const channel = await report(path, {}, signal);
    this.#showHeading(channel);
    if (this.#tab === "") {
      patch(this.#cards, ...silentCards(channel.silent ?? []), consumersCard(channel.consumers),
        ...groupCards(channel.groups), ...commandCards(channel.responders ?? [], channel.requests),
        suppliersCard(channel.suppliers), ...lostCards(channel.lost));
    } else if (this.#tab === "types") {
      patch(this.#cards, ...typeCards(await report(`${path}/types`, {}, signal)));
    } else if (this.#tab === "settings") {
      patch(this.#cards, card("settings", ["Settings", aside("a limit of 0 means none")],
        el("dl", {}, ...definitions(settingPairs(channel.settings)))));
    }
  }

  /** @param {AbortSignal} signal */
  async #drawTrends(signal) {
    /** @type {History} */
    const history = await report("history", { channel: this.#name }, signal).catch(() => ({ points: [] }));
    signal.throwIfAborted();
    this.#trends.draw(history, "");
  }

  /** @param {Channel} [channel] */
  #showHeading(channel) {
    patch(this.#heading, el("a", { href: "#/", class: "crumb" }, "Overview"), el("h1", {}, this.#name),
      channel?.persistent && badge("persistent", "plain"),
      ...(channel ? alarms(channel) : []));
    patch(this.#figures, ...definitions([
      ["Rate", format.rate(channel?.rate)],
      ["Accepted", format.count(channel?.accepted)],
      ["Backlog", format.count(channel?.pending)],
      ["Discarded", format.count(channel?.discarded)],
      ["Superseded", format.count(channel?.superseded)],
      ["Dead letters", format.count(channel?.dead)],
      ["Memory", format.size(channel?.memory)],
      ["Disk", format.size(channel?.disk)],
      ["Service", channel?.service ?? "–"],
      ["Created", format.moment(channel?.created)],
    ]));
  }

  close() {
    this.#trends.close();
    this.#events?.close();
  }
}
