// Shows the view that the address names, keeps it fresh, and says so when it cannot.

/** @import { Overview } from "./reports.js" */
import { currentAddress } from "./address.js";
import { Refusal, report, Silence, sleep } from "./api.js";
import { ChannelView } from "./channel.js";
import { patch } from "./dom.js";
import * as format from "./format.js";
import { outage, problems } from "./health.js";
import { OverviewView } from "./overview.js";

const REFRESH_MS = 1000;
// Figures are stale when a refresh takes longer than the first, or brings a reading older than the second.
const OVERDUE_MS = 1500;
const OLD_READING_SECONDS = 3;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const link = /** @type {HTMLElement} */ (document.getElementById("link"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));

/** @type {{channel: string, view: OverviewView | ChannelView, refreshed?: number} | undefined} */
let shown;
let refreshing = new AbortController();

/**
 * @param {"Live" | "Stale" | "Unavailable" | "Disconnected"} state of the figures that are shown
 * @param {string} down which daemons are, if that is known
 * @param {string} text
 */
function tell(state, down, text) {
  const live = state === "Live";
  document.body.dataset.state = live && down ? "impaired" : state.toLowerCase();
  if (down) patch(link, live ? down[0].toUpperCase() + down.slice(1) : `${state}: ${down}`);
  else patch(link, state);
  patch(problem, text);
}

/** @param {number | undefined} time */
function figuresFrom(time) {
  return time ? ` The figures are from ${format.clock(time)} UTC.` : "";
}

/** @param {NonNullable<typeof shown>} target @param {AbortSignal} signal */
async function refresh(target, signal) {
  const age = figuresFrom(target.refreshed);
  let down = "";
  const overdue = setTimeout(() => {
    const explained = ["unavailable", "disconnected"].includes(document.body.dataset.state ?? "");
    if (!signal.aborted && !explained) tell("Stale", down, `The answer is overdue. The page keeps trying.${age}`);
  }, OVERDUE_MS);
  try {
    const { view } = target;
    /** @type {Overview} */
    const site = await report("overview", view instanceof OverviewView ? { match: view.match } : { limit: "0" }, signal);
    down = outage(site);
    await (view instanceof OverviewView ? view.show(site, signal) : view.refresh(signal));
    target.refreshed = Date.now();
    if (site.age > OLD_READING_SECONDS) {
      tell("Stale", down, `The site is slow to read.${figuresFrom(Date.parse(site.time))} ${problems(site)}`);
    } else {
      tell("Live", down, problems(site));
    }
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refusal) {
      tell("Unavailable", down, `Not available (${error.message}). The page keeps trying.${age}`);
    } else if (error instanceof Silence) {
      tell("Disconnected", "", `ncs browse does not answer. The page keeps trying.${age}`);
    } else {
      reportError(error);
      tell("Unavailable", "", `The page has failed, and may need a reload: ${error}.${age}`);
    }
  } finally {
    clearTimeout(overdue);
  }
}

async function navigate() {
  const address = currentAddress();
  if (shown?.channel !== address.channel) {
    const view = address.channel ? new ChannelView(address.channel) : new OverviewView();
    shown?.view.close();
    main.replaceChildren(view.element);
    // The link that had the focus is gone.
    if (shown) main.focus({ preventScroll: true });
    scrollTo(0, 0);
    document.title = `${view.title} · ncservice`;
    shown = { channel: address.channel, view };
  }
  shown.view.go(address);
  refreshing.abort();
  refreshing = new AbortController();
  const { signal } = refreshing;
  while (!signal.aborted) {
    await refresh(shown, signal);
    await sleep(REFRESH_MS);
  }
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  main.querySelector("input")?.focus();
});
addEventListener("hashchange", navigate);
navigate();
