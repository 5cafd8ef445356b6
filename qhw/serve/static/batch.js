// Running the finished games as one batch, and the list of reports on the host's page.

import { get, post } from "./api.js";
import { askForBudget, canRaise } from "./budget.js";
import { ask, counted, html, note, panel } from "./dom.js";
import { drawReportChip, figure, nameTables, seconds } from "./room.js";

/** @import { Problem, Refresh, Report, Room } from "./room.js" */

/**
 * @typedef {object} Quote
 * @property {string[]} tables
 * @property {Record<string, string>} skipped
 * @property {number} earlier
 * @property {number} qpu_seconds
 * @property {number} shots
 * @property {Problem | null} problem
 */

let isPlanning = false;

/**
 * Show what the batch would cost, and run it if the host agrees.
 * @param {Room} room
 * @param {Refresh} refresh
 */
export async function askForBatch(room, refresh) {
  if (isPlanning) return;
  const quote = await getQuote();
  room = await get("/host"); // a game may have ended since the page was drawn
  const { tables, skipped, problem } = quote;
  const question = drawQuote(quote, room);
  if (problem && canRaise(problem, room)) {
    if ((await ask(question, "Raise the budget")) && (await askForBudget(room, problem)))
      await askForBatch(room, refresh);
  } else if (problem || tables.length === 0) {
    await ask(question);
  } else if (await ask(question, `Run ${counted(tables.length, "game")}`)) {
    await post("/host/batch", { tables: [...tables, ...Object.keys(skipped)], qpu_seconds: quote.qpu_seconds });
  }
  await refresh();
}

/** @returns {Promise<Quote>} */
async function getQuote() {
  const notice = html("p", { class: "notice", role: "status" }, "Working out what the batch would cost…");
  document.body.append(notice);
  isPlanning = true;
  try {
    return await get("/host/batch");
  } finally {
    isPlanning = false;
    notice.remove();
  }
}

/**
 * @param {Quote} quote
 * @param {Room} room
 */
function drawQuote({ tables, skipped, earlier, qpu_seconds: cost, shots, problem }, room) {
  const games = `${counted(tables.length, "new game")}, with ${shots.toLocaleString("en")} shots each, on ${room.backend}.`;
  const price = cost > 0 ? `About ${seconds(cost)} of QPU time` : "No QPU time";
  const left = room.origin === "hardware" ? ` The budget has ${seconds(room.qpu_seconds.left)} left.` : "";
  return html(
    "div",
    { class: "host-dialog" },
    html("h2", {}, "The batch"),
    figure(tables.length > 0 ? price : "Nothing to run"),
    tables.length > 0 && html("p", {}, games + left),
    earlier > 0 &&
      html(
        "p",
        {},
        `${counted(earlier, "game")} ${earlier === 1 ? "has" : "have"} been run already, and will not be again.`,
      ),
    ...drawSkipped(skipped, room),
    problem && html("p", { class: "notice" }, `${problem.message} ${problem.advice}`),
  );
}

/**
 * @param {Record<string, string>} skipped
 * @param {Room} room
 */
function drawSkipped(skipped, room) {
  return Object.entries(skipped).map(([id, reason]) =>
    html("p", { class: "skipped" }, html("b", {}, `Left out: ${nameTables([id], room)}.`), ` ${reason}`),
  );
}

/** @param {Room} room */
export function drawReports(room) {
  const items = room.reports.map((report) => drawReport(report, room)).reverse();
  const none = note("None yet. After a batch, each table links to the report of its own game.");
  return panel("Reports", items.length > 0 ? html("ul", {}, ...items) : none);
}

/**
 * @param {Report} report
 * @param {Room} room
 */
function drawReport({ url, status, message, run, created, backend, origin, is_batch: isBatch, tables, skipped }, room) {
  const title = isBatch ? `Batch of ${counted(tables.length, "game")}` : `The game of ${nameTables(tables, room)}`;
  const time = new Date(created).toLocaleString("en-GB", {
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
  });
  const place = origin === "hardware" ? `on ${backend}` : `simulated on ${backend}`;
  return html(
    "li",
    {},
    status === "ready" ? html("a", { href: url, target: "_blank", "data-key": url }, title) : title,
    status !== "ready" && drawReportChip(status),
    note([time, place, run && `run ${run}`].filter(Boolean).join(", ")),
    status === "failed" && !run && message && note(message),
    ...(run ? drawSkipped(skipped, room) : []),
  );
}
