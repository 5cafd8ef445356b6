// Keeping a page up to date, through a lost connection or a restart of the server.

import { pause, Refusal } from "./api.js";
import { alertUser, html } from "./dom.js";

const RETRY_MILLISECONDS = 1500;
const OUT_OF_REACH = "The server is not answering. Every game is saved, and this page will go on when it is back.";

/**
 * Repeat a step until the page closes, or until the server refuses it for good.
 *
 * A browser opens only six connections to a server, and a long poll holds one. So a tab that is out of sight lets go.
 * @param {(connected: boolean, signal: AbortSignal) => Promise<void>} step is told whether the last one worked
 */
export async function keepPolling(step) {
  const notice = html("p", { class: "notice", role: "status", hidden: "" }, OUT_OF_REACH);
  document.body.append(notice);
  let connected = false;
  let controller = new AbortController();
  document.addEventListener("visibilitychange", () => document.hidden && controller.abort());
  for (;;) {
    controller = new AbortController();
    try {
      await step(connected, controller.signal);
      if (!notice.hidden) alertUser(null); // what failed meanwhile was for want of the server
      connected = true;
    } catch (error) {
      if (!(error instanceof Refusal && error.isPassing)) throw error;
      connected = false;
    }
    notice.hidden = connected || controller.signal.aborted;
    if (!notice.hidden) await pause(RETRY_MILLISECONDS);
    if (document.hidden)
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}
