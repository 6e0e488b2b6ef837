// The tab that lists a channel's events: filter, window, pause and export, around the list, the tree
// and the plot.

/** @import { Entry, Listing } from "./recent.js" */
/** @import { Schema } from "./reports.js" */
/** @import { Wanted } from "./source.js" */
import { linkWith } from "./address.js";
import { channelPath, report } from "./api.js";
import { el, patch } from "./dom.js";
import { FieldTree } from "./fields.js";
import { narrowed, unknownField, withVariables } from "./filters.js";
import * as format from "./format.js";
import { EventList } from "./list.js";
import { FieldPlot } from "./plot.js";
import { Source } from "./source.js";
import { parseWindow } from "./times.js";
import { aside, badge, empty } from "./widgets.js";
import { VIEWS, WindowBar } from "./window.js";

const DRAW_MS = 50;

export class EventsTab {
  #channel;
  #closed = new AbortController();
  /** The part of the address that the source is for. */
  #asked = "";
  /** @type {Wanted} */
  #wanted = { show: "", filter: "", from: "", until: "", after: "", before: "" };
  #plotted = "";
  /** @type {Source | undefined} */
  #source;
  /** @type {Source | undefined} An earlier one stays on the screen until the server takes the filter. */
  #shown;
  /** What is wrong with a typed filter or time. */
  #complaint = "";
  /** The filter with a field in doubt, which is applied if it is entered again. */
  #doubted = "";
  /** @type {Map<string, string>} By type. */
  #schemas = new Map();

  /** @type {Listing} What is on the screen, which stays as it is during a pause. */
  #listed = { entries: [], gaps: new Map() };
  #skipped = 0;
  /** @type {number | undefined} The count of arrivals when the list was last drawn, during a pause. */
  #pausedAt;
  #drawnAt = 0;
  /** @type {Entry | undefined} */
  #chosen;
  /** @type {Entry | undefined} The tree keeps to one type, as it could not be read if it changed with every event. */
  #detailed;
  #timer = 0;

  #input = el("input", {
    id: "filter",
    "aria-label": "Filter",
    "aria-describedby": "filter-error",
    placeholder: "Filter, such as  $antenna == 'DV01' and $pos.el > 30",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  #pause = el("button", { type: "button", id: "pause" });
  #export = el("button", { type: "button", id: "export", title: "Save the listed events as JSON Lines" }, "Export");
  #form = el("form", { class: "toolbar" }, this.#input, el("button", { class: "primary" }, "Apply"), this.#pause, this.#export);
  #window = new WindowBar((message) => this.#complain(message));
  #filterError = el("div", { id: "filter-error", class: "notice bad", role: "alert" });
  #notices = el("div", { id: "notices", class: "view" });
  #listHeading = el("h2");
  #placeholder = el("div");
  #list = new EventList((entry) => this.#choose(entry));
  #treeHeading = el("h2");
  #tree = new FieldTree((path, event) => narrowed(this.#wanted.filter, path, event, this.#schemaOf(event.type)));
  #plot = new FieldPlot();

  element = el("div", { class: "view" }, this.#form, this.#window.element, this.#filterError, this.#notices, this.#plot.element,
    el("div", { class: "panes" },
      el("section", { class: "card", id: "events" }, this.#listHeading, this.#placeholder, this.#list.element),
      el("section", { class: "card", id: "fields" }, this.#treeHeading, this.#tree.element)));

  /** @param {string} channel */
  constructor(channel) {
    this.#channel = channel;
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#applyFilter();
    });
    this.#pause.addEventListener("click", () => this.#togglePause());
    this.#export.addEventListener("click", () => this.#save());
    this.#list.element.addEventListener("keydown", (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      this.#togglePause();
    });
  }

  /** @param {URLSearchParams} query */
  go(query) {
    const [show, filter, from, until, after, before] =
      ["show", "filter", "from", "until", "after", "before"].map((name) => query.get(name) ?? "");
    const wanted = { show: VIEWS.has(show) ? show : "", filter, from, until, after, before };
    this.#plotted = query.get("plot") ?? "";
    if (JSON.stringify(wanted) !== this.#asked) this.#start(wanted);
    this.#draw();
  }

  /** @param {Wanted} wanted */
  #start(wanted) {
    this.#asked = JSON.stringify(wanted);
    this.#complaint = this.#doubted = "";
    try {
      this.#wanted = { ...wanted, ...parseWindow(wanted.from, wanted.until) };
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.#wanted = { ...wanted, from: "", until: "" };
      this.#complaint = error.message;
    }
    this.#input.value = wanted.filter;
    this.#window.fill(this.#wanted);
    this.#source?.close();
    this.#source = new Source(this.#channel, this.#wanted, () => this.#drawSoon());
  }

  #applyFilter() {
    const event = this.#detailed?.event;
    const filter = withVariables(this.#input.value.trim(), event, event ? this.#schemaOf(event.type) : "");
    const events = this.#listed.entries.map((entry) => entry.event);
    const doubt = filter === this.#doubted ? "" : unknownField(filter, events);
    this.#doubted = filter;
    this.#complain(doubt && `${doubt} Apply the filter again to use it as it is.`);
    if (!doubt) location.assign(linkWith("filter", filter));
  }

  /** @param {string} message */
  #complain(message) {
    this.#complaint = message;
    this.#draw();
  }

  /** Empty until it has been fetched. @param {string} type */
  #schemaOf(type) {
    if (!this.#schemas.has(type)) {
      this.#schemas.set(type, "");
      report(`${channelPath(this.#channel)}/types`, {}, this.#closed.signal).then((/** @type {Schema[]} */ types) => {
        for (const each of types) this.#schemas.set(each.type, each.schema);
        this.#drawSoon();
      }, () => this.#schemas.delete(type));
    }
    return this.#schemas.get(type) ?? "";
  }

  #togglePause() {
    this.#pausedAt = this.#pausedAt === undefined ? this.#drawnAt : undefined;
    this.#chosen = undefined;
    if (this.#pausedAt === undefined) this.#list.element.scrollTop = 0;
    this.#draw();
  }

  /** @param {Entry} entry */
  #choose(entry) {
    this.#pausedAt ??= this.#drawnAt;
    this.#chosen = entry;
    this.#draw();
  }

  #save() {
    const lines = this.#listed.entries.flatMap(({ line }) => [line, "\n"]);
    const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    el("a", { href, download: `${this.#channel}.jsonl` }).click();
    URL.revokeObjectURL(href);
  }

  #drawSoon() {
    this.#timer ||= setTimeout(() => {
      this.#timer = 0;
      if (this.element.isConnected) this.#draw();
    }, DRAW_MS);
  }

  #draw() {
    const source = this.#source;
    if (!source) return;
    if (source.begun && this.#shown !== source) {
      this.#shown = source;
      this.#pausedAt = this.#chosen = undefined;
      this.#list.element.scrollTop = 0;
    }
    if (this.#shown && this.#pausedAt === undefined) {
      const { recent } = this.#shown;
      this.#listed = recent.list();
      this.#drawnAt = recent.arrivals;
      this.#skipped = recent.gaps.reduce((sum, { count = 0 }) => sum + count, 0);
    }
    const { entries } = this.#listed;
    const type = this.#detailed?.event.type;
    this.#detailed = this.#chosen ?? entries.findLast(({ event }) => event.type === type) ?? entries.at(-1);
    const event = this.#detailed?.event;
    patch(this.#treeHeading, "Fields", event && aside(!this.#chosen && !this.#wanted.show && "newest ", event.type));
    this.#tree.show(event, this.#plotted);
    this.#list.show(this.#listed, this.#chosen);
    this.#plot.show(entries, this.#plotted, this.#skipped > 0);
    this.#window.show(this.#wanted, source, entries);
    this.#drawState(source);
  }

  /** Why the list is empty. @param {Source} source */
  #emptiness({ state }) {
    const { show, filter } = this.#wanted;
    if (state === "waiting") return "This channel does not exist yet. Its first events will show here.";
    if (state === "watching") return `Waiting for ${filter ? "an event that matches the filter" : "the next event"}.`;
    if (state !== "past" && state !== "current") return "Nothing is listed.";
    return `No ${VIEWS.get(show)?.toLowerCase()}${show ? "" : " in this window"}${filter && " match the filter"}.`;
  }

  /** @param {Source} source */
  #drawState(source) {
    const { state, refusal } = source;
    const { entries } = this.#listed;
    const { show, filter } = this.#wanted;
    const pausedAt = state === "past" ? undefined : this.#pausedAt;
    const flowing = state === "watching" || state === "current";
    patch(this.#pause, pausedAt === undefined ? "Pause" : "Resume");
    this.#pause.disabled = state === "past";
    this.#export.disabled = entries.length === 0;
    this.#input.setAttribute("aria-invalid", String(Boolean(filter && refusal)));
    patch(this.#filterError, this.#complaint || refusal);
    const [first, last] = [entries[0], entries.at(-1)].map((entry) => format.moment(entry?.event.accepted));
    patch(this.#listHeading, VIEWS.get(show),
      flowing && pausedAt !== undefined ? badge("paused", "warn") : badge(state, flowing ? "good" : state === "past" ? "plain" : "warn"),
      aside(`${format.count(entries.length)} listed`,
        state === "past" && entries.length > 0 && `, from ${first} to ${last}`,
        pausedAt !== undefined && !show &&
          `, ${format.count((this.#shown?.recent.arrivals ?? 0) - pausedAt)} more since the pause`));
    patch(this.#placeholder, entries.length === 0 && empty(this.#emptiness(source)));
    patch(this.#notices, ...[
      this.#skipped > 0 && `This is a sample: ${format.counted(this.#skipped, "event")} skipped in the listed time. ` +
        (filter ? "They matched the filter, or came too fast for it. " : "A filter narrows the stream. ") +
        "Consumers are not affected.",
      source.hasMore && `The list is full. ${show ? "A filter finds the others." : "Newer shows what follows."}`,
      source.obstacle || source.warning,
    ].map((text) => text && el("p", { class: "notice" }, text)));
  }

  close() {
    this.#closed.abort();
    this.#source?.close();
    clearTimeout(this.#timer);
    this.#plot.close();
  }
}
