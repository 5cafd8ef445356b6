// The host's page. It follows the room, and puts its problems, its queue, its bank and the other parts together.

import { download, get, hideToken, isLocal, pause, post } from "./api.js";
import { askForBatch, drawReports } from "./batch.js";
import { askForBudget, canRaise, drawBudget } from "./budget.js";
import { button, counted, html, note, panel, redraw } from "./dom.js";
import { keepPolling } from "./polling.js";
import { figure, nameTables, wasSkipped } from "./room.js";
import { drawTables } from "./roster.js";
import { drawBackend } from "./status.js";

/** @import { Job, Problem, Refresh, Room } from "./room.js" */

const REFRESH_MILLISECONDS = 2000;
const PURPOSES = {
  moves: "Moves of",
  bank: "Shots for the bank, for",
  game: "The whole game of",
  batch: "Your batch of",
};

/** @param {HTMLElement} main */
export async function showHost(main) {
  hideToken();
  let shown = "";
  let latest = 0;

  /** @type {Refresh} */
  async function refresh() {
    const request = ++latest;
    /** @type {Room} */
    const room = await get("/host");
    if (request < latest || JSON.stringify(room) === shown) return;
    shown = JSON.stringify(room);
    document.title = `Room ${room.name} · Quantum games`;
    redraw(main, drawRoom(room, refresh));
  }

  await keepPolling(async (connected) => {
    if (connected) await pause(REFRESH_MILLISECONDS);
    await refresh();
  });
}

/**
 * @param {Room} room
 * @param {Refresh} refresh
 */
function drawRoom(room, refresh) {
  const hasNewGames = room.tables.some((table) => table.can_run && table.mode !== "replay" && !wasSkipped(table, room));
  const actions = html(
    "div",
    { class: "row" },
    button("Run the finished games as one batch", () => askForBatch(room, refresh), {
      class: hasNewGames ? "primary" : null,
    }),
    button("Download all games", () => download("/host/games")),
  );
  return html(
    "div",
    { class: "host" },
    html("header", {}, html("h1", {}, `Room ${room.name}`), actions),
    ...room.problems.map((problem) => drawProblem(problem, room, refresh)),
    html("div", { class: "main-column" }, drawAddress(room), drawTables(room, refresh)),
    html(
      "div",
      { class: "side-column" },
      drawBudget(room, refresh),
      drawQueue(room),
      drawReports(room),
      drawBank(room),
    ),
  );
}

/**
 * @param {Problem & {tables: string[]}} problem
 * @param {Room} room
 * @param {Refresh} refresh
 */
function drawProblem(problem, room, refresh) {
  const { cause, message, advice, tables } = problem;
  const retry = () => post("/host/retry").then(refresh);
  return html(
    "div",
    { class: "notice problem", role: "alert" },
    html("div", {}, html("b", {}, `Held up: ${nameTables(tables, room)}`), html("p", {}, `${message} ${advice}`)),
    (cause === "job" || cause === "other") && button("Try again", retry, { class: "primary" }),
    canRaise(problem, room) &&
      button(`Raise the ${cause}`, () => askForBudget(room, problem).then(refresh), { class: "primary" }),
  );
}

/** @param {Room} room */
function drawAddress(room) {
  const [first, ...others] = room.addresses;
  let advice = others.length > 0 ? `If that fails, they can try ${others.join(" or ")}.` : "";
  if (isLocal(first)) advice = "Only this computer can reach it. For a class, start qhw serve with --host 0.0.0.0.";
  const link = figure(html("a", { href: first, target: "_blank", "data-key": "address" }, first));
  return panel("Players join at", link, drawBackend(room, "New outcomes"), advice && note(advice));
}

/** @param {Room} room */
function drawQueue(room) {
  const { jobs, queue } = room;
  const next = queue.tables.filter((id) => !jobs.some((job) => job.tables.includes(id)));
  const items = jobs.map((job) =>
    html(
      "li",
      {},
      `${PURPOSES[job.purpose]} ${nameTables(job.tables, room)}`,
      note(`Job ${job.job} ${describeJob(job)}.`),
    ),
  );
  if (next.length > 0)
    items.push(html("li", {}, `Moves of ${nameTables(next, room)}`, note("These go into the next job.")));
  const headline = jobs.length > 0 ? `${counted(jobs.length, "job")} out` : "No job is out";
  return panel("The queue", figure(headline), html("ul", {}, ...items));
}

/** @param {Job} job */
function describeJob({ status, place, backend }) {
  if (status === "unknown") return "cannot be followed";
  if (status === "running") return `is running on ${backend}`;
  return place ? `is about number ${place} in the queue of ${backend}` : `is in the queue of ${backend}`;
}

/** @param {Room} room */
function drawBank({ bank, uses_bank: usesBank }) {
  if (!usesBank) return bank.length > 0 && panel("The bank", note("To draw on it, start qhw serve with --bank."));
  const left = bank.reduce((sum, deposit) => sum + deposit.left, 0);
  const lines = bank
    .filter((deposit) => deposit.left > 0)
    .map(({ rules, backend, hardware, left }) =>
      note(`${left.toLocaleString("en")} for ${rules}, from ${backend}${hardware ? "" : " (simulated)"}`),
    );
  return panel("The bank", figure(`${left.toLocaleString("en")} shots`), ...lines);
}
