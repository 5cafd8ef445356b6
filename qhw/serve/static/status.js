// The words above the board: whose turn it is, what the table waits for, and what the last move did.

import { capitalised, html } from "./dom.js";

/** @import { Backend, Position, Table } from "./types.js" */

/** @param {string} verdict */
export function describeVerdict(verdict) {
  if (verdict === "unfinished") return "The game stops here";
  return verdict === "draw" ? "A draw" : `${capitalised(verdict)} wins`;
}

/** @param {Table["waiting"]} waiting */
export function describeWait(waiting) {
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
  const isServer = (/** @type {Backend} */ source) => source.backend === server.backend && source.origin === server.origin;
  if (status !== "over" && sources.every(isServer)) return [drawBackend(server)];
  const chips = sources.map(({ backend, origin, outcomes }) => {
    const [noun, were] = outcomes === 1 ? ["outcome", "was"] : ["outcomes", "were"];
    const text = origin === "hardware" ? `came from the device ${backend}` : `${were} simulated (${backend})`;
    return html("p", { class: `chip ${origin}` }, `${outcomes} ${noun} ${text}`);
  });
  return status === "over" ? chips : [...chips, drawBackend(server, "New outcomes")];
}

/**
 * @param {Table} table
 * @param {Position} position the table's own, or an earlier one
 * @returns {{mood: string, headline: string, detail: string}}
 */
export function describeStatus(table, position) {
  const { status, seats, mode } = table;
  const detail = position.why;
  if (status === "stopped") {
    const waysOut = seats.length > 0 ? " You can also undo the move, or resign." : "";
    return { mood: "", headline: "The game is paused", detail: `${table.message}${waysOut}` };
  }
  if (status === "waiting") return { mood: "waiting", headline: "Measuring…", detail: describeWait(table.waiting) };
  const isLast = status === "over" && position.moves.length === table.position.moves.length;
  if (isLast && table.resigned.length === table.sides.length - 1) {
    const last = capitalised(table.resigned.at(-1) ?? "");
    return { mood: "over", headline: describeVerdict(position.verdict), detail: `${last} resigned.` };
  }
  if (!position.to_move || isLast) return { mood: "over", headline: describeVerdict(position.verdict), detail };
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
  if (mode === "replay") return "From a game file";
  if (seats.length === 0) return "You are watching";
  return seats.length === 1 ? `You play ${capitalised(seats[0])}` : "All sides play on this screen";
}
