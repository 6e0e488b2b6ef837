// Shows the view that the address names, keeps it fresh, and says so when it cannot.

import { currentAddress } from "./address.js";
import { Refusal, Silence, sleep } from "./api.js";
import { ChannelView } from "./channel.js";
import { patch } from "./dom.js";
import * as format from "./format.js";
import { OverviewView } from "./overview.js";

const REFRESH_MS = 1000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const link = /** @type {HTMLElement} */ (document.getElementById("link"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));

/** @type {{channel: string, view: OverviewView | ChannelView, refreshed?: number} | undefined} */
let shown;
let refreshing = new AbortController();

/** @param {"Live" | "Unavailable" | "Disconnected"} state @param {string} text */
function tell(state, text) {
  document.body.dataset.state = state.toLowerCase();
  patch(link, state);
  patch(problem, text);
}

/** @param {NonNullable<typeof shown>} target @param {AbortSignal} signal */
async function refresh(target, signal) {
  try {
    tell("Live", await target.view.refresh(signal));
    target.refreshed = Date.now();
  } catch (error) {
    if (signal.aborted) return;
    const age = target.refreshed ? ` The figures are from ${format.clock(target.refreshed)} UTC.` : "";
    if (error instanceof Refusal) {
      tell("Unavailable", `Not available (${error.message}). The page keeps trying.${age}`);
    } else if (error instanceof Silence) {
      tell("Disconnected", `ncs browse does not answer. The page keeps trying.${age}`);
    } else {
      reportError(error);
      tell("Unavailable", `The page has failed, and may need a reload: ${error}.${age}`);
    }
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
