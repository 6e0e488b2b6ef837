// Fills a list with what an address asks for: a window of the past, which may go on live, or the
// current values, or the dead letters.

/** @import { FeedStatus } from "./reports.js" */
import { Refusal, channelPath, sleep } from "./api.js";
import * as format from "./format.js";
import { MOST_EVENTS, RecentEvents, parseExactly } from "./recent.js";
import { readDeadLetters, readLines } from "./stream.js";

/**
 * @typedef {object} Wanted Each is empty if it is not given.
 * @property {string} show "values", "dead", or else events
 * @property {string} filter
 * @property {string} from in RFC 3339
 * @property {string} until likewise
 * @property {string} after a position
 * @property {string} before likewise
 */

const LIVE_MS = 250;
const REPEAT_MS = 1000;
const OPENING_EVENTS = 200;
const NOT_RETAINED = 409;

/** @param {unknown} error @param {number[]} statuses */
function refusedWith(error, ...statuses) {
  return error instanceof Refusal && statuses.includes(error.status);
}

export class Source {
  recent = new RecentEvents();
  /** @type {"connecting" | "waiting" | "watching" | "reconnecting" | "past" | "current" | "not watching"} */
  state = "connecting";
  /** Whether the server has taken the filter. */
  begun = false;
  /** Why it has not. */
  refusal = "";
  /** Why nothing comes, while that lasts. */
  obstacle = "";
  warning = "";
  /** Whether the window goes on beyond the list's end. */
  hasMore = false;
  #retains = false;
  #hasEarlier = false;
  #pastWarning = "";

  #channel;
  #wanted;
  #stop = new AbortController();
  #cursor = "";
  #windowDue;
  /** @type {bigint | undefined} The position after which the past has yet to be joined to live events. */
  #joinAfter = 0n;

  /** @param {string} channel @param {Wanted} wanted @param {() => void} changed */
  constructor(channel, wanted, changed) {
    this.#channel = channel;
    this.#wanted = wanted;
    this.#windowDue = Boolean(wanted.from || wanted.until || wanted.after || wanted.before);
    this.#run(changed);
  }

  /** Whether the channel may retain events from before the list's first. */
  get hasOlder() {
    return this.#retains && (this.#hasEarlier || this.recent.trimmed);
  }

  close() {
    this.#stop.abort();
  }

  /** @param {() => void} changed */
  async #run(changed) {
    while (!this.#stop.signal.aborted) {
      try {
        if (this.#wanted.show === "values") await this.#readValues();
        else if (this.#wanted.show === "dead") await this.#readDeadLetters();
        else if (this.#windowDue) await this.#readWindow();
        else await this.#readLive();
      } catch (error) {
        if (this.#stop.signal.aborted) return;
        this.#fail(error);
      }
      changed();
      if (this.state === "past" || this.state === "not watching") return;
      await sleep(this.state === "current" || this.obstacle ? REPEAT_MS : LIVE_MS);
    }
  }

  /** @param {unknown} error */
  #fail(error) {
    const message = error instanceof Error ? error.message : String(error);
    // 414 and 431 are for a filter too long to send.
    if (refusedWith(error, 400, 414, 431)) {
      this.refusal = message;
      this.state = "not watching";
      return;
    }
    this.begun = true;
    this.obstacle = message;
    // To repeat a long search would hold one of the web browser's few connections for good.
    const tooLong = this.#windowDue && error instanceof Error && error.cause instanceof Error &&
      error.cause.name === "TimeoutError";
    if (tooLong) this.obstacle = "The search took too long, so the list may lack events. Try a shorter window.";
    if (tooLong || refusedWith(error, NOT_RETAINED)) this.state = "not watching";
    else if (this.state !== "connecting") this.state = "reconnecting";
  }

  /**
   * Gives the events of a history query, and notes what that lacks.
   * @param {Record<string, string>} query
   * @param {(time: number) => void} [dated]
   */
  async* #query(query, dated) {
    const whole = { channels: this.#channel, filter: this.#wanted.filter, ...query };
    let last = "";
    for await (const line of readLines("history/events", whole, this.#stop.signal, dated)) {
      this.begun = true;
      if (typeof line === "string") yield last = line;
      else if (line.notice === "end" || line.notice === "status") return;
      else if (line.notice === "failure") throw new Refusal(503, line.message);
      else if (line.notice === "warning") this.warning = this.#pastWarning = line.message;
      else {
        const after = BigInt(last ? parseExactly(last).position : query.after || 0);
        this.recent.addGap({ after, kind: "lost", text: `Not listed: ${line.message}.` });
      }
    }
    throw new Refusal(503, "the answer was cut off");
  }

  async #readWindow() {
    const { from, until, after, before } = this.#wanted;
    const forwards = Boolean(from || after) && !before;
    this.recent = new RecentEvents();
    for await (const line of this.#query({ from, until, after, before, last: forwards ? "" : `${MOST_EVENTS + 1}` })) {
      this.hasMore = forwards && !this.recent.hasRoom(line);
      if (this.hasMore) break;
      this.recent.add(line);
    }
    this.#retains = true;
    this.#hasEarlier = Boolean(from || after);
    this.#windowDue = false;
    this.#joinAfter = this.recent.newest;
    this.obstacle = "";
    if (until || before || this.hasMore || Date.parse(from) > Date.now()) this.state = "past";
  }

  async #readLive() {
    const query = { filter: this.#wanted.filter, cursor: this.#cursor };
    for await (const line of readLines(`${channelPath(this.#channel)}/live`, query, this.#stop.signal)) {
      const after = this.recent.newest;
      if (typeof line === "string") {
        this.recent.add(line);
      } else if (line.notice === "status") {
        await this.#takeStatus(line);
      } else if (line.notice === "large") {
        this.recent.addGap({ after, kind: "lost", text: `Not listed: ${line.message}.` });
      } else if (line.notice === "interrupted") {
        this.#joinAfter ??= after;
        this.recent.addGap({ after, kind: "interrupted", text: "The watch was interrupted here. Events may be missing." });
      }
    }
  }

  /** @param {FeedStatus} status */
  async #takeStatus({ cursor, connected, missing, skipped, obstacle, warning }) {
    this.#cursor = cursor;
    if (skipped > 0) {
      const after = this.recent.newest;
      const count = skipped + (this.recent.gaps.find((gap) => gap.after === after && gap.count)?.count ?? 0);
      this.recent.addGap({ after, kind: "skipped", count, text: `${format.counted(count, "event")} skipped near here.` });
    }
    // Only now, so that the query covers all that came before the watcher was there.
    if (connected && this.#joinAfter !== undefined) await this.#join(this.#joinAfter);
    this.begun = true;
    this.obstacle = missing ? "" : obstacle;
    this.warning = warning || this.#pastWarning;
    if (connected) this.state = "watching";
    else if (missing) this.state = "waiting";
    else if (this.state !== "connecting") this.state = "reconnecting";
  }

  /** Adds what the channel has from after that position, or with 0 the list's opening. @param {bigint} after */
  async #join(after) {
    const { from, after: start } = this.#wanted;
    const opening = !after && !from && !start;
    const last = opening ? OPENING_EVENTS : MOST_EVENTS;
    let count = 0;
    try {
      for await (const line of this.#query({ from, after: after ? `${after}` : start, last: `${last}` })) {
        this.recent.add(line);
        count++;
      }
      this.#retains = true;
      this.#hasEarlier ||= count === last;
      this.recent.gaps = this.recent.gaps.filter((gap) => gap.kind !== "interrupted" || gap.after < after);
    } catch (error) {
      if (refusedWith(error, 503) || this.#stop.signal.aborted) throw error;
      // A position is not found once its channel has been made anew.
      if (after && refusedWith(error, 404)) await this.#joinAnew();
      else if (!refusedWith(error, NOT_RETAINED)) {
        this.recent.addGap({ after, kind: "lost", text: "Earlier events could not be read in time. Try a window." });
      }
    }
    if (opening && count < last) await this.#addKept();
    this.#joinAfter = undefined;
  }

  /** The events of the channel that is gone may be incomplete, so the gaps stay. */
  async #joinAnew() {
    const { gaps } = this.recent;
    await this.#join(0n);
    for (const gap of gaps) this.recent.addGap(gap);
  }

  async #addKept() {
    try {
      for await (const line of this.#query({ kept: "true" })) this.recent.add(line, true);
    } catch (error) {
      if (!refusedWith(error, NOT_RETAINED)) throw error;
    }
  }

  async #readValues() {
    let now = 0;
    const values = [];
    for await (const line of this.#query({ kept: "true" }, (time) => { now = time; })) {
      const event = parseExactly(line);
      const age = Math.floor((now - Date.parse(event.accepted)) / 1000);
      values.push({ line, event, note: age < 1 ? "just now" : `${format.duration(age)} ago` });
    }
    // A list shows its last entry at the top.
    values.sort(({ event: a }, { event: b }) =>
      b.type.localeCompare(a.type) || b.name.localeCompare(a.name, "en", { numeric: true }));
    this.#show(values.slice(-MOST_EVENTS), values.length > MOST_EVENTS);
  }

  async #readDeadLetters() {
    const letters = [];
    for await (const line of readDeadLetters(this.#channel, this.#wanted.filter, this.#stop.signal)) {
      const event = parseExactly(line);
      const tries = event.deliveries === 1 ? "1 try" : `${event.deliveries} tries`;
      const note = `${event.consumer} gave up at ${format.moment(event.died)}, after ${tries}: ${event.reason}`;
      if (letters.push({ line, event, note }) > MOST_EVENTS) break;
    }
    this.#show(letters.slice(0, MOST_EVENTS), letters.length > MOST_EVENTS);
  }

  /** @param {Parameters<RecentEvents["replace"]>[0]} all @param {boolean} hasMore */
  #show(all, hasMore) {
    this.recent.replace(all);
    this.hasMore = hasMore;
    this.begun = true;
    this.obstacle = "";
    this.state = "current";
  }
}
