// At a finished table: the link to its game's report, or the button that has the game run.

import { post } from "./api.js";
import { ask, button, html, note } from "./dom.js";

/** @import { Table } from "./types.js" */

const COST =
  "This takes a few seconds of the QPU time that all the tables share, and waits in the device's queue. Run it?";

/**
 * @param {Table} table
 * @param {string} path the table's
 */
export function drawReport(table, path) {
  const { server, report, report_status: status, report_message: message } = table;
  const onDevice = server.origin === "hardware";
  const run = async () => {
    if (!onDevice || (await ask(COST, "Run it"))) await post(`${path}/report`);
  };
  const mayRun = table.can_run && (table.seats.length > 0 || Boolean(table.watch_token));
  const focus = { "data-key": "report" };
  return html(
    "div",
    { class: "row", role: "status" },
    status === "ready" && html("a", { href: report, target: "_blank", class: "primary", ...focus }, "Open the report"),
    status === "running" && button("The report is on its way…", () => {}, { "aria-disabled": true, ...focus }),
    mayRun && button(`Run the whole game${onDevice ? ` on ${server.backend}` : ""}`, run, focus),
    message && note(message),
  );
}
