// Every table on the host's page, with its charge and its report.

import { post, tableLink } from "./api.js";
import { ask, counted, html, note, panel } from "./dom.js";
import { iconButton } from "./icons.js";
import { drawReportChip, hasNamesake, nameTables, seconds, wasSkipped } from "./room.js";
import { describeStage } from "./status.js";

/** @import { ListedTable, Refresh, Room } from "./room.js" */

const MODES = { computer: "against the computer", shared: "on one screen", invite: "by links", replay: "from a file" };

/**
 * @param {Room} room
 * @param {Refresh} refresh
 */
export function drawTables(room, refresh) {
  const { tables } = room;
  const { spent, removed } = room.qpu_seconds;
  if (tables.length === 0 && spent === 0) return panel("Tables", note("None yet."));
  const charges = roundedToAddUp([...tables.map((table) => table.qpu_seconds), removed]);
  const heads = ["No.", "Table", "Now", "Report", "QPU", "Remove"].map((head) =>
    html("th", { scope: "col" }, html("span", {}, head)),
  );
  const sum = (/** @type {string} */ label, /** @type {number} */ amount) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", colspan: 4 }, label),
      html("td", { class: "charge" }, seconds(amount)),
      html("td"),
    );
  const list = html(
    "table",
    { class: spent > 0 || room.origin === "hardware" ? "roster" : "roster free" },
    html("thead", {}, html("tr", {}, ...heads)),
    html("tbody", {}, ...tables.map((table, index) => drawRow(table, charges[index], room, refresh))),
    html("tfoot", {}, removed > 0 && sum("Removed tables", charges[tables.length]), sum("Billed in all", spent)),
  );
  return panel("Tables", list);
}

/**
 * Round to hundredths, so that three tables which shared 2 s are not shown with 2.01 s.
 * @param {number[]} amounts
 */
function roundedToAddUp(amounts) {
  let total = 0;
  return amounts.map((amount) => {
    const before = Math.round(100 * total);
    total += amount;
    return (Math.round(100 * total) - before) / 100;
  });
}

/**
 * @param {ListedTable} table
 * @param {number} charge
 * @param {Room} room
 * @param {Refresh} refresh
 */
function drawRow(table, charge, room, refresh) {
  const { id, status } = table;
  const name = nameTables([id], room);
  const link = html("a", { href: tableLink(id, table.watch_token), target: "_blank", "data-key": id }, table.name);
  // The players find the id in their address bar.
  const tag = hasNamesake(table, room.tables) && html("code", { title: "The id in this table's address" }, id);
  const remove = async () => {
    const question = `Remove ${name}? Its players' links stop working. Any report of its game keeps its link.`;
    if (await ask(question, "Remove")) await post(`/host/tables/${id}/remove`).then(refresh);
  };
  return html(
    "tr",
    { class: status },
    html("td", { class: "number" }, String(table.number)),
    html("th", { scope: "row" }, link, " ", tag, note(`${table.title}, ${MODES[table.mode]}`)),
    html(
      "td",
      { class: "now" },
      status === "stopped" ? "Paused" : describeStage(table),
      note(describeHistory(table, room)),
    ),
    html("td", { class: "result" }, drawReportLink(table, name, room)),
    html("td", { class: "charge" }, seconds(charge)),
    html("td", { class: "remove" }, iconButton("remove", `Remove ${name}`, remove, { "data-key": `remove ${id}` })),
  );
}

/**
 * Count the moves, and any outcomes that came from elsewhere than the room's backend.
 * @param {ListedTable} table
 * @param {Room} room
 */
function describeHistory({ moves, sources }, room) {
  const others = sources
    .filter(({ backend, origin }) => backend !== room.backend || origin !== room.origin)
    .map(
      ({ backend, origin, outcomes }) =>
        `${counted(outcomes, "outcome")} ${origin === "hardware" ? "from" : "simulated on"} ${backend}`,
    );
  return [counted(moves, "move"), ...others].join(", ");
}

/**
 * @param {ListedTable} table
 * @param {string} name
 * @param {Room} room
 */
function drawReportLink(table, name, room) {
  const { id, report, report_status: status } = table;
  if (status === "ready") {
    return html(
      "a",
      { href: report, target: "_blank", "aria-label": `Report of ${name}`, "data-key": `report ${id}` },
      "Report",
    );
  }
  if (status) return drawReportChip(status);
  return wasSkipped(table, room) && html("span", { class: "chip failed" }, "cannot run");
}
