// The players: who holds each side, whose turn it is, and who is connected.

import { pause, post } from "./api.js";
import { scriptOf } from "./boards.js";
import { button, capitalised, classes, counted, html, redraw } from "./dom.js";
import { showInvitations } from "./sharing.js";
import { drawToken } from "./squares.js";

/** @import { Position, Table } from "./types.js" */

const HEARTBEAT_MILLISECONDS = 3000;

export class Players {
  element = html("ul", { class: "players", "aria-label": "Players" });
  watchers = html("span");
  /** @type {string[] | null} null while the server has not said */
  #connected = null;
  #redraw = () => {};

  /**
   * Tell the server that this page is open for as long as it is in sight, and hear who else is.
   * @param {string} tablePath
   */
  async keepInTouch(tablePath) {
    const page = String(Math.random());
    const send = (/** @type {boolean} */ isLeaving) =>
      post(`${tablePath}/presence`, { page, is_leaving: isLeaving }).catch(() => null);
    addEventListener("pagehide", () => send(true));
    for (;;) {
      const present = document.hidden ? null : await send(false);
      this.#connected = present?.connected ?? null;
      this.watchers.textContent = present?.watchers ? ` · ${counted(present.watchers, "watcher")}` : "";
      this.#redraw();
      await pause(HEARTBEAT_MILLISECONDS);
    }
  }

  /**
   * @param {Table} table
   * @param {Position} position the one on the board
   */
  draw(table, position) {
    this.#redraw = () => redraw(this.element, ...table.sides.map((side) => this.#drawPlayer(side, table, position)));
    this.#redraw();
  }

  /**
   * @param {string} side
   * @param {Table} table
   * @param {Position} position
   */
  #drawPlayer(side, table, { to_move: toMove, board, verdict }) {
    const score = scriptOf(board).score?.(board, side);
    const { words, isHere } = this.#describe(side, table);
    return html(
      "li",
      { class: classes({ "to-move": side === toMove, winner: side === verdict }), "aria-current": side === toMove },
      drawToken(side, table.sides),
      html("b", {}, html("span", {}, `${capitalised(side)} `), score && html("span", { class: "score" }, score)),
      html("span", { class: classes({ who: true, here: isHere, away: isHere === false }) }, words),
      isHere === false &&
        Boolean(table.invites?.[side]) &&
        button("Invite", showInvitations, { "data-key": `invite ${side}` }),
    );
  }

  /**
   * @param {string} side
   * @param {Table} table
   * @returns {{words: string, isHere?: boolean}}
   */
  #describe(side, { seats, computers, strength, resigned, mode }) {
    if (computers.includes(side)) return { words: `Computer · ${strength}` };
    if (resigned.includes(side)) return { words: "Resigned" };
    if (seats.includes(side)) return { words: seats.length > 1 ? "Here" : "You", isHere: true };
    if (mode === "replay" || !this.#connected) return { words: "" };
    const isHere = this.#connected.includes(side);
    return { words: isHere ? "Online" : "Offline", isHere };
  }
}
