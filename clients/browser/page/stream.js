// A channel's live events. It reads them with fetch, as EventSource hides why a filter is refused.

/** @import { StreamStatus } from "./reports.js" */
import { PATIENCE_MS, Refusal, channelPath, request, sleep } from "./api.js";

const RETRY_MS = 1000;

/**
 * @typedef {object} Listener
 * @property {() => void} opened at each connection
 * @property {(line: string) => void} event
 * @property {(status: StreamStatus) => void} status
 * @property {(message: string) => void} warning
 * @property {(reason: string) => void} lost another attempt follows; the reason may be empty
 * @property {(message: string) => void} refused no attempt follows
 */

/**
 * @param {ReadableStream<BufferSource>} body
 * @param {Listener} listener
 * @param {() => void} heard
 */
async function read(body, listener, heard) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let kind = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    heard();
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line === "") kind = "";
      if (line.startsWith("event:")) kind = line.slice("event:".length).trim();
      if (!line.startsWith("data:")) continue;
      const data = line.slice("data:".length).trim();
      if (kind === "") listener.event(data);
      if (kind === "status") listener.status(JSON.parse(data));
      if (kind === "warning") listener.warning(JSON.parse(data).message);
    }
  }
}

/**
 * Follows the channel, through any outage, until `signal` ends it or the filter is refused.
 * @param {string} channel
 * @param {string} filter
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
export async function follow(channel, filter, listener, signal) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    let watchdog = 0;
    let reason = "";
    const heard = () => {
      signal.throwIfAborted();
      clearTimeout(watchdog);
      watchdog = setTimeout(() => attempt.abort(), PATIENCE_MS);
    };
    try {
      heard();
      const { body } = await request(`${channelPath(channel)}/events`, { filter },
        AbortSignal.any([signal, attempt.signal]));
      listener.opened();
      if (body) await read(body, listener, heard);
    } catch (error) {
      // 414 and 431 are for a filter too long to send.
      if (error instanceof Refusal && [400, 414, 431].includes(error.status) && !signal.aborted) {
        listener.refused(error.message);
        return;
      }
      if (error instanceof Refusal) reason = error.message;
    } finally {
      clearTimeout(watchdog);
      attempt.abort();
    }
    if (!signal.aborted) listener.lost(reason);
    await sleep(RETRY_MS);
  }
}
