// The host's page: the budget, the bank, the queue and every table.

import { download, get, hideToken, isLocal, pause, post, tableLink } from "./api.js";
import { button, html, panel, redraw, sentence, withVariables } from "./dom.js";
import { keepPolling } from "./polling.js";
import { ReportButton } from "./report.js";
import { describeStage, describeWait, drawBackend, drawSources } from "./status.js";

/** @import { Backend, Table, Wait } from "./types.js" */

/**
 * @typedef {Table & {moves: number, watch_token: string, qpu_seconds: number}} ListedTable
 *
 * @typedef {object} Room
 * @property {string[]} addresses
 * @property {Backend["backend"]} backend
 * @property {Backend["origin"]} origin
 * @property {string | null} report
 * @property {ListedTable[]} tables
 * @property {{rules: string, backend: string, hardware: boolean, left: number}[]} bank
 * @property {boolean} uses_bank
 * @property {Wait & {tables: string[]}} queue
 * @property {string | null} problem
 * @property {{spent: number, left: number, budget: number, share: number}} qpu_seconds
 */

const REFRESH_MILLISECONDS = 2000;
const MORE_TIME =
  "If QPU time is short, start qhw serve again with a larger --max-qpu-seconds or --share. Every table will go on.";

/** @param {HTMLElement} main */
export async function showHost(main) {
  hideToken();
  const batch = new ReportButton("/host/batch", "/host/report");
  batch.offer("Run the finished games as one batch");
  const overview = html("div", { class: "stack" });
  const actions = html(
    "div",
    { class: "row" },
    batch.element,
    button("Download all games", () => download("/host/games")),
  );
  document.title = "The room · Quantum games";
  redraw(
    main,
    html("div", { class: "stack" }, html("div", { class: "heading" }, html("h1", {}, "The room"), actions), overview),
  );
  let shown = "";
  await keepPolling(async (connected) => {
    if (connected) await pause(REFRESH_MILLISECONDS);
    /** @type {Room} */
    const room = await get("/host");
    if (JSON.stringify(room) === shown) return;
    shown = JSON.stringify(room);
    batch.follow(room.report);
    const figures = html("div", { class: "figures" }, drawBudget(room), drawBank(room), drawQueue(room));
    redraw(overview, drawProblem(room), drawAddress(room), figures, drawTables(room));
  });
}

/** @param {number} amount */
function seconds(amount) {
  return `${Number(amount.toFixed(1))} s`;
}

/** @param {string} text */
function figure(text) {
  return html("p", { class: "figure" }, text);
}

/** @param {string} text */
function note(text) {
  return html("p", { class: "note" }, text);
}

/** @param {Room} room */
function drawProblem({ problem, tables, origin }) {
  if (!problem && !tables.some((table) => table.status === "stopped")) return null;
  const retry = button("Try again", () => post("/host/retry"));
  return html(
    "div",
    { class: "notice", role: "alert" },
    html("span", {}, sentence(problem ?? "Some tables are paused"), origin === "hardware" && ` ${MORE_TIME}`),
    html("div", { class: "row" }, retry),
  );
}

/** @param {Room} room */
function drawAddress(room) {
  const [first, ...others] = room.addresses;
  let advice = others.length > 0 ? `If that fails, they can try ${others.join(" or ")}.` : "";
  if (isLocal(first)) advice = "Only this computer can reach it. For a class, start qhw serve with --host 0.0.0.0.";
  const link = html("p", { class: "figure" }, html("a", { href: first, target: "_blank" }, first));
  return panel("Players join at", link, drawBackend(room, "New outcomes"), advice && note(advice));
}

/** @param {Room} room */
function drawBudget({ origin, qpu_seconds: { spent, left, budget, share } }) {
  if (origin === "simulated") {
    const used = spent > 0 ? `${seconds(spent)} spent earlier` : "None is used";
    return panel("QPU time", figure(used), note("A simulator costs nothing."));
  }
  return panel(
    "QPU time",
    figure(`${seconds(left)} left`),
    withVariables(html("span", { class: "bar" }, html("span")), { share: budget > 0 ? left / budget : 0 }),
    note(`${seconds(spent)} of ${seconds(budget)} spent. One table may take ${seconds(share)}.`),
  );
}

/** @param {Room} room */
function drawBank({ bank, uses_bank: usesBank }) {
  const left = bank.reduce((sum, deposit) => sum + deposit.left, 0);
  const lines = bank.map(({ rules, backend, hardware, left }) =>
    note(`${left.toLocaleString("en")} for ${rules}, from ${backend}${hardware ? "" : " (simulated)"}`),
  );
  if (!usesBank) lines.push(note("This room does not draw on the bank. To use it, start qhw serve with --bank."));
  return panel("The bank", figure(`${left.toLocaleString("en")} shots`), ...lines);
}

/** @param {Room} room */
function drawQueue({ queue }) {
  const count = queue.tables.length;
  return panel(
    "The queue",
    figure(`${count} waiting`),
    note(count > 0 ? describeWait(queue) : "No job is out."),
  );
}

/** @param {Room} room */
function drawTables(room) {
  const { tables } = room;
  if (tables.length === 0) return panel("Tables", note("None yet."));
  const heads = ["Table", "Game", "Moves", "Now", "Outcomes", "QPU"].map((head) => html("th", { scope: "col" }, head));
  const rows = tables.map((table) => {
    const link = html(
      "a",
      { href: tableLink(table.id, table.watch_token), target: "_blank", "data-key": table.id },
      table.name,
    );
    const sources = html("div", {}, ...drawSources(table, room));
    const cells = [table.title, String(table.moves), describeStage(table), sources, seconds(table.qpu_seconds)];
    return html("tr", {}, html("th", { scope: "row" }, link), ...cells.map((cell) => html("td", {}, cell)));
  });
  const list = html("table", {}, html("thead", {}, html("tr", {}, ...heads)), html("tbody", {}, ...rows));
  return panel("Tables", html("div", { class: "scroll" }, list));
}
