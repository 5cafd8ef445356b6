// How a table stands, in words: whose turn it is, what it waits for, and where its outcomes come from.

import { capitalised, html } from "./dom.js";

/** @import { Backend, Position, Table } from "./types.js" */

const EARLIER = "This is an earlier position. Go to the last move to play on.";

/** @param {string} verdict */
function describeVerdict(verdict) {
  if (verdict === "unfinished") return "The game stops here";
  return verdict === "draw" ? "A draw" : `${capitalised(verdict)} wins`;
}

/** @param {Table["waiting"]} waiting */
function describeWait(waiting) {
  if (!waiting?.job) return "Waiting for the next shots.";
  const { job, place, serves } = waiting;
  let stage = "has been sent";
  if (place !== null) stage = place > 0 ? `is about number ${place} in the device's queue` : "is running";
  return `Job ${job} ${stage}.${serves ? "" : " This outcome goes into the job after it."}`;
}

/** @param {Pick<Table, "status" | "turn" | "verdict" | "message">} table */
export function describeStage({ status, turn, verdict, message }) {
  if (status === "over") return describeVerdict(verdict ?? "unfinished");
  if (status === "stopped") return `Paused. ${message}`;
  return turn ? `${capitalised(turn)} to move` : "Waiting for an outcome";
}

/**
 * @param {Backend} source
 * @param {string} subject
 */
export function drawBackend({ backend, origin }, subject = "Outcomes") {
  const text = origin === "hardware" ? `come from the device ${backend}` : `are simulated (${backend})`;
  return html("p", { class: `chip ${origin}` }, `${subject} ${text}`);
}

/**
 * Say where a table's outcomes came from, and where the next will if that differs. The server may have been restarted
 * on another backend.
 * @param {Pick<Table, "sources" | "status" | "mode">} table
 * @param {Backend} server
 */
export function drawSources({ sources, status, mode }, server) {
  if (mode === "replay") return [];
  const isServer = (/** @type {Backend} */ source) =>
    source.backend === server.backend && source.origin === server.origin;
  if (status !== "over" && sources.every(isServer)) return [drawBackend(server)];
  const chips = sources.map(({ backend, origin, outcomes }) => {
    const [noun, were] = outcomes === 1 ? ["outcome", "was"] : ["outcomes", "were"];
    const text = origin === "hardware" ? `came from the device ${backend}` : `${were} simulated (${backend})`;
    return html("p", { class: `chip ${origin}` }, `${outcomes} ${noun} ${text}`);
  });
  return status === "over" ? chips : [...chips, drawBackend(server, "New outcomes")];
}

/** @typedef {{mood: string, headline: string, reason?: string | null, detail?: string}} Status */

/** @type {Status} */
export const MEASURING = { mood: "waiting", headline: "Measuring…" };

/**
 * @param {Table} table
 * @param {Position} position the table's own, or an earlier one
 * @returns {Status}
 */
export function describeStatus(table, position) {
  const { status, seats, computers } = table;
  const isLast = position.moves.length === table.position.moves.length;
  if (isLast && status === "stopped") {
    const waysOut = seats.length > 0 ? " You can also undo the move, or resign." : "";
    return { mood: "", headline: "The game is paused", detail: `${table.message}${waysOut}` };
  }
  if (isLast && status === "waiting") return { ...MEASURING, detail: describeWait(table.waiting) };
  if (!position.to_move || (isLast && status === "over")) {
    return { mood: "over", headline: describeVerdict(position.verdict), reason: position.ending };
  }
  const side = capitalised(position.to_move);
  if (!isLast) return { mood: "", headline: `${side} to move`, detail: status === "over" ? "" : EARLIER };
  if (seats.includes(position.to_move)) {
    return { mood: "yours", headline: seats.length > 1 ? `${side} to move` : `Your move, ${side}` };
  }
  if (computers.includes(position.to_move)) return { mood: "waiting", headline: "The computer is thinking…" };
  return { mood: "", headline: `${side} to move` };
}

/**
 * Say why this browser cannot move in a position, or return "" if it can.
 * @param {Table} table
 * @param {Position} position
 */
export function describeObstacle({ status, seats, turn, mode, position: last }, position) {
  if (mode === "replay") return "This game comes from a file, and can only be stepped through.";
  if (status === "over") return "The game is over.";
  if (seats.length === 0) return "You are watching, and cannot move.";
  if (position.moves.length < last.moves.length) return EARLIER;
  if (status === "stopped") return "The game is paused.";
  if (!turn) return "The last move's outcome has yet to be decided.";
  return seats.includes(turn) ? "" : `It is ${capitalised(turn)}'s turn.`;
}

/** @param {Table} table */
export function describeSeat({ seats, mode }) {
  if (mode === "replay") return "From a game file";
  if (seats.length === 0) return "You are watching";
  return seats.length === 1 ? `You play ${capitalised(seats[0])}` : "All sides play on this screen";
}
