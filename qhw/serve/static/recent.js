// The tables at which this browser has held a seat. The server keeps no accounts, so only the browser can list them.

import { tableLink } from "./api.js";
import { button, html, panel, redraw } from "./dom.js";
import { describeSeat, describeStage } from "./status.js";
import { load, save } from "./storage.js";

/** @import { Table } from "./types.js" */
/** @typedef {{id: string, token: string, name: string, about: string}} Visit */

const KEY = "qhw tables";
const MOST_TABLES = 8;

/** @returns {Visit[]} the latest first */
function loadVisits() {
  return load(KEY, []);
}

/** @param {Table} table */
export function remember(table) {
  if (table.seats.length === 0) return;
  const token = location.hash.slice(1);
  const about = [table.title, describeSeat(table), describeStage(table)].join(" · ");
  const others = loadVisits().filter((visit) => visit.token !== token);
  save(KEY, [{ id: table.id, token, name: table.name, about }, ...others].slice(0, MOST_TABLES));
}

export function drawRecentTables() {
  const visits = loadVisits();
  if (visits.length === 0) return null;
  const items = visits.map(({ id, token, name, about }) =>
    html("li", {}, html("a", { href: tableLink(id, token) }, name), html("span", { class: "note" }, about)),
  );
  const box = html("div", { class: "recent" });
  const forget = () => {
    save(KEY, []);
    box.remove();
  };
  redraw(box, panel("Your tables", html("ul", {}, ...items), button("Clear this list", forget, { class: "quiet" })));
  return box;
}
