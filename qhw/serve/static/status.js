// The words above the board: whose turn it is, what the table waits for, and what the last move did.

import { capitalised } from "./dom.js";

/** @import { Position, Table } from "./types.js" */

/** @param {string} verdict */
export function describeVerdict(verdict) {
  if (verdict === "unfinished") return "The game stops here";
  return verdict === "draw" ? "A draw" : `${capitalised(verdict)} wins`;
}

/** @param {Table["waiting"]} waiting */
export function describeWait(waiting) {
  if (!waiting?.job) return "Waiting for the next shots.";
  if (!waiting.queue) return `Waiting for job ${waiting.job}.`;
  return `Waiting for job ${waiting.job}. The device has ${waiting.queue} in its queue.`;
}

/**
 * @param {Table} table
 * @param {Position} position the table's own, or an earlier one
 * @returns {{mood: string, headline: string, detail: string}}
 */
export function describeStatus(table, position) {
  const { status, seats, mode } = table;
  const detail = position.why;
  if (status === "stopped") return { mood: "", headline: "The game is paused", detail: table.message ?? "" };
  if (status === "waiting") return { mood: "waiting", headline: "Measuring…", detail: describeWait(table.waiting) };
  if (!position.to_move) return { mood: "over", headline: describeVerdict(position.verdict), detail };
  const side = capitalised(position.to_move);
  if (status === "playing" && seats.includes(position.to_move)) {
    return { mood: "yours", headline: seats.length > 1 ? `${side} to move` : `Your move, ${side}`, detail };
  }
  if (status === "playing" && mode === "computer" && position.to_move !== table.sides[0]) {
    return { mood: "waiting", headline: "The computer is thinking…", detail };
  }
  return { mood: "", headline: `${side} to move`, detail };
}

/** @param {Table} table */
export function describeSeat({ seats, mode }) {
  if (mode === "replay") return "A game file";
  if (seats.length === 0) return "You are watching";
  return seats.length === 1 ? `You play ${capitalised(seats[0])}` : "All sides play on this screen";
}
