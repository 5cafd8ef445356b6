// The room as the server describes it to its host, and the words that the parts of the host's page share.

import { counted, html, listed } from "./dom.js";

/** @import { Backend, Table } from "./types.js" */

/**
 * @typedef {Table & {number: number, moves: number, watch_token: string, qpu_seconds: number}} ListedTable
 * @typedef {{cause: string, message: string, advice: string, seconds: number | null}} Problem
 * @typedef {() => Promise<void>} Refresh
 *
 * @typedef {object} Job
 * @property {string} job
 * @property {"queued" | "running" | "unknown"} status
 * @property {number | null} place
 * @property {"moves" | "bank" | "game" | "batch"} purpose
 * @property {string} backend
 * @property {string[]} tables
 *
 * @typedef {object} Report
 * @property {string} url
 * @property {"running" | "ready" | "failed"} status
 * @property {string | null} message
 * @property {string | null} run
 * @property {string} created
 * @property {Backend["backend"]} backend
 * @property {Backend["origin"]} origin
 * @property {boolean} is_batch
 * @property {string[]} tables
 * @property {Record<string, string>} skipped
 *
 * @typedef {object} Room
 * @property {string} name
 * @property {string[]} addresses
 * @property {Backend["backend"]} backend
 * @property {Backend["origin"]} origin
 * @property {ListedTable[]} tables
 * @property {{rules: string, backend: string, hardware: boolean, left: number}[]} bank
 * @property {boolean} uses_bank
 * @property {{tables: string[]}} queue
 * @property {Job[]} jobs
 * @property {Report[]} reports
 * @property {(Problem & {tables: string[]})[]} problems
 * @property {Record<"spent" | "held" | "left" | "budget" | "share" | "most" | "removed", number>} qpu_seconds
 */

const MOST_NAMED = 3;

/**
 * Name tables, with their numbers wherever another has the same name. Of many, give only the count.
 * @param {string[]} ids
 * @param {Room} room
 */
export function nameTables(ids, { tables }) {
  if (ids.length > MOST_NAMED) return counted(ids.length, "table");
  const names = ids.map((id) => {
    const table = tables.find((each) => each.id === id);
    if (!table) return "a removed table";
    return hasNamesake(table, tables) ? `${table.name} (no. ${table.number})` : table.name;
  });
  return listed(names) || "an earlier table";
}

/**
 * @param {ListedTable} table
 * @param {ListedTable[]} tables
 */
export function hasNamesake(table, tables) {
  return tables.some((other) => other !== table && other.name.toLowerCase() === table.name.toLowerCase());
}

/**
 * Whether a batch on the room's backend has found that the table's game cannot run.
 * @param {ListedTable} table
 * @param {Room} room
 */
export function wasSkipped({ id }, room) {
  return room.reports.some(({ backend, skipped }) => backend === room.backend && id in skipped);
}

/** @param {number} amount */
export function seconds(amount) {
  return `${Number(amount.toFixed(2))}\u00a0s`;
}

/** @param {Node | string} content */
export function figure(content) {
  return html("p", { class: "figure" }, content);
}

/** @param {"running" | "failed"} status that of a report which is not ready */
export function drawReportChip(status) {
  return html("span", { class: `chip ${status}` }, status === "failed" ? "failed" : "on its way");
}
