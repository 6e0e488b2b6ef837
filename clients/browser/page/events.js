// The tab that watches a channel: filter, pause and export, around the list, the tree and the plot.

/** @import { Entry } from "./recent.js" */
/** @import { StreamStatus } from "./reports.js" */
import { linkWith } from "./address.js";
import { el, patch } from "./dom.js";
import { FieldTree } from "./fields.js";
import * as format from "./format.js";
import { EventList } from "./list.js";
import { FieldPlot } from "./plot.js";
import { RecentEvents } from "./recent.js";
import { follow } from "./stream.js";
import { aside, badge, empty } from "./widgets.js";

const DRAW_MS = 250;

export class EventsTab {
  #channel;
  /** @type {string | undefined} */
  #filter;
  #plotted = "";
  #watch = new AbortController();
  /** @type {"connecting" | "watching" | "reconnecting" | "not watching"} */
  #state = "connecting";
  #refusal = "";
  /** Why the server would not open the stream, while that lasts. */
  #obstacle = "";
  #warning = "";
  #interrupted = false;
  #skipped = 0;

  #recent = new RecentEvents();
  /** @type {Entry[]} What is on the screen, which stays as it is during a pause. */
  #listed = [];
  /** @type {number | undefined} The count of arrivals when the list was last drawn, during a pause. */
  #pausedAt;
  #drawnAt = 0;
  /** @type {Entry | undefined} */
  #chosen;
  /** The tree keeps to one type, as it could not be read if it changed with every event. */
  #treeType = "";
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
  #filterError = el("div", { id: "filter-error", class: "notice bad", role: "alert" });
  #notices = el("div", { id: "notices", class: "view" });
  #listHeading = el("h2");
  #placeholder = el("div");
  #list = new EventList((entry) => this.#choose(entry));
  #treeHeading = el("h2");
  #tree = new FieldTree();
  #plot = new FieldPlot();

  element = el("div", { class: "view" }, this.#form, this.#filterError, this.#notices, this.#plot.element,
    el("div", { class: "panes" },
      el("section", { class: "card", id: "events" }, this.#listHeading, this.#placeholder, this.#list.element),
      el("section", { class: "card", id: "fields" }, this.#treeHeading, this.#tree.element)));

  /** @param {string} channel */
  constructor(channel) {
    this.#channel = channel;
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      location.assign(linkWith("filter", this.#input.value.trim()));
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
    const filter = query.get("filter") ?? "";
    this.#plotted = query.get("plot") ?? "";
    if (filter !== this.#filter) this.#start(filter);
    this.#draw();
  }

  /** @param {string} filter */
  #start(filter) {
    this.#filter = this.#input.value = filter;
    this.#state = "connecting";
    this.#refusal = this.#obstacle = "";
    this.#watch.abort();
    this.#watch = new AbortController();
    let begun = false;
    let skippedBefore = 0;
    follow(this.#channel, filter, {
      opened: () => {
        // Only now, so that a mistyped filter does not cost the events on the screen.
        if (!begun) this.#forget();
        begun = true;
        this.#obstacle = "";
        skippedBefore = this.#skipped;
      },
      event: (line) => {
        this.#recent.add(line);
        this.#drawSoon();
      },
      status: (status) => this.#note({ ...status, skipped: skippedBefore + status.skipped }),
      lost: (reason) => {
        this.#obstacle = reason;
        this.#note({ connected: false, skipped: this.#skipped });
      },
      warning: (message) => {
        this.#warning = `At ${format.clock(Date.now())} UTC: ${message}`;
        this.#drawSoon();
      },
      refused: (message) => {
        this.#state = "not watching";
        this.#refusal = message;
        this.#drawSoon();
      },
    }, this.#watch.signal);
  }

  #forget() {
    this.#recent.clear();
    this.#pausedAt = this.#chosen = undefined;
    this.#warning = "";
    this.#interrupted = false;
    this.#skipped = 0;
  }

  /** @param {Omit<StreamStatus, "shown">} status */
  #note({ connected, skipped }) {
    if (connected) {
      this.#state = "watching";
    } else if (this.#state === "watching") {
      this.#interrupted = true;
      this.#state = "reconnecting";
    }
    this.#skipped = skipped;
    this.#drawSoon();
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
    const lines = this.#listed.flatMap(({ line }) => [line, "\n"]);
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
    if (this.#pausedAt === undefined) {
      this.#listed = [...this.#recent.entries];
      this.#drawnAt = this.#recent.arrivals;
    }
    const detailed = this.#chosen ??
      this.#listed.findLast(({ event }) => event.type === this.#treeType) ?? this.#listed.at(-1);
    this.#treeType = detailed?.event.type ?? "";
    patch(this.#treeHeading, "Fields", detailed && aside(!this.#chosen && "newest ", this.#treeType));
    this.#tree.show(detailed?.event, this.#plotted);
    this.#list.show(this.#listed, this.#chosen);
    this.#plot.show(this.#listed, this.#plotted);
    this.#drawState();
  }

  #drawState() {
    const pausedAt = this.#pausedAt;
    const watching = this.#state === "watching";
    patch(this.#pause, pausedAt === undefined ? "Pause" : "Resume");
    this.#export.disabled = this.#listed.length === 0;
    this.#input.setAttribute("aria-invalid", String(Boolean(this.#filter && this.#refusal)));
    patch(this.#filterError, this.#refusal);
    patch(this.#listHeading, "Events",
      watching && pausedAt !== undefined ? badge("paused", "warn") : badge(this.#state, watching ? "good" : "warn"),
      aside(`${format.count(this.#listed.length)} listed`,
        pausedAt !== undefined && `, ${format.count(this.#recent.arrivals - pausedAt)} more since the pause`));
    const awaited = this.#filter ? "an event that matches the filter" : "the next event";
    patch(this.#placeholder, this.#listed.length === 0 && empty(watching ? `Waiting for ${awaited}.` : "No events."));
    patch(this.#notices, ...[
      this.#skipped > 0 && `This is a sample: ${format.counted(this.#skipped, "event")} skipped so far. ` +
        "A filter narrows the stream. Consumers are not affected.",
      this.#interrupted && "The watch was interrupted. Events of that time are not listed.",
      this.#obstacle || this.#warning,
    ].map((text) => text && el("p", { class: "notice" }, text)));
  }

  close() {
    this.#watch.abort();
    clearTimeout(this.#timer);
    this.#plot.close();
  }
}
