// Reading the server's answers that list events. Each request is short, as a web browser has only
// six connections to the server for all its tabs.

/** @import { Notice } from "./reports.js" */
import { PATIENCE_MS, Refusal, Silence, channelPath, request } from "./api.js";

const STRING_OR_BRACE = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g;

/**
 * Gives each line of an answer, an event's as text and a notice parsed. Leaving the loop ends the
 * request.
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @param {(time: number) => void} [dated] is told the server's time
 * @returns {AsyncGenerator<string | Notice>}
 */
export async function* readLines(path, query, signal, dated) {
  const left = new AbortController();
  try {
    const { body, headers } =
      await request(path, query, AbortSignal.any([signal, left.signal, AbortSignal.timeout(PATIENCE_MS)]));
    dated?.(Date.parse(headers.get("Date") ?? "") || Date.now());
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk; (chunk = await reader?.read()) && !chunk.done;) {
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) yield line.startsWith('{"notice":') ? JSON.parse(line) : line;
    }
  } catch (cause) {
    throw cause instanceof Refusal ? cause : new Silence("ncs browse does not answer", { cause });
  } finally {
    left.abort();
  }
}

/**
 * Gives each dead letter's JSON. That is cut from its page, as parsing would round large numbers.
 * @param {string} channel
 * @param {string} filter
 * @param {AbortSignal} signal
 */
export async function* readDeadLetters(channel, filter, signal) {
  let cursor = "0";
  do {
    const bounded = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
    const page = await (await request(`${channelPath(channel)}/dead`, { filter, cursor }, bounded)).text();
    cursor = JSON.parse(page).cursor;
    let depth = 0;
    let start = 0;
    for (const { 0: token, index } of page.matchAll(STRING_OR_BRACE)) {
      if (token === "{" && ++depth === 2) start = index;
      if (token === "}" && --depth === 1) yield page.slice(start, index + 1);
    }
  } while (cursor !== "0");
}
