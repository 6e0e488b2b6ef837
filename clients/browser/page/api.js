// Requests to the server. Paths are relative, so that a proxy may serve the page under any prefix.

import { queryText } from "./address.js";

/** How long the server may be silent before it counts as gone. */
export const PATIENCE_MS = 15000;

/** The server answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The server gave no answer, or only part of one. */
export class Silence extends Error {}

/** @param {string} channel */
export function channelPath(channel) {
  return `channels/${encodeURIComponent(channel)}`;
}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 */
export async function request(path, query, signal) {
  // Not every server reads "+" as a space.
  const search = queryText(new URLSearchParams(query)).replaceAll("+", "%20");
  const response = await fetch(`api/${path}${search}`, { signal, cache: "no-store" });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => ({}));
  // With these, a proxy says that the server behind it does not answer.
  if ([502, 504].includes(response.status)) throw new Silence(path);
  throw new Refusal(response.status, body.error ?? `HTTP status ${response.status}`);
}

/**
 * @template Report
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @returns {Promise<Report>}
 */
export async function report(path, query, signal) {
  const bounded = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
  try {
    return await (await request(path, query, bounded)).json();
  } catch (cause) {
    throw cause instanceof Refusal ? cause : new Silence(path, { cause });
  }
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
