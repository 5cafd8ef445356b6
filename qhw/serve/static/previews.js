// The first page's picture of each game, drawn by the same code as its board.

import { drawBoard } from "./boards.js";
import { Chooser } from "./chooser.js";
import { html } from "./dom.js";

/** @import { ChessBoard, GridBoard, Link, Position } from "./types.js" */

/**
 * @param {string} marks
 * @param {Link} link
 * @returns {GridBoard}
 */
function grid(marks, link) {
  const squares = [...marks].map((mark, index) => ({ name: String(index + 1), mark: mark === "." ? null : mark }));
  return { kind: "grid", size: 3, squares, groups: [{ members: link.ends, entangled: true, links: [link] }] };
}

/** @returns {ChessBoard} */
function chess() {
  const certain = Object.entries({
    e1: "K",
    d1: "Q",
    a1: "R",
    b2: "P",
    f2: "P",
    g3: "P",
    g8: "k",
    d8: "r",
    b7: "b",
    f7: "p",
    h6: "p",
  });
  const halves = Object.entries({ c3: "N", e4: "N", c7: "q", a5: "q" });
  const pieces = [
    ...certain.map(([square, piece]) => ({ square, piece, chance: 1 })),
    ...halves.map(([square, piece]) => ({ square, piece, chance: 0.5 })),
  ];
  return { kind: "chess", pieces, last: ["c3", "e4"], boards: [], board_count: 4, most_boards: 4 };
}

/** @type {Record<string, Position["board"]>} */
const BOARDS = {
  q3t: grid("..W...B.W", { ends: ["1", "5"], relation: "alike" }),
  "qic-qac-qoe": grid("XO....O.X", { ends: ["5", "6"], relation: "opposite" }),
  epr: {
    kind: "cards",
    cards: [..."123456"].map((name) => ({ name, taken: false, face: null })),
    looks: [{ move: 1, cards: ["2", "6"], basis: "mark", signs: ["+", "+"] }],
  },
  chess: chess(),
};

/** @param {string} rules */
export function drawPreview(rules) {
  return html("div", { class: "preview", inert: "" }, drawBoard(BOARDS[rules], new Chooser()));
}
