// The chess pieces, drawn here because fonts differ on them and some phones turn the pawn into an emoji.

import { svg } from "./dom.js";

const BASE = "M26 84v-4q0-6 7-6h34q7 0 7 6v4z";

/** @type {Record<string, {name: string, outline: string, detail?: string}>} */
const PIECES = {
  p: { name: "pawn", outline: "M35 74q9-10 9-22h-6v-5l6-3a12 12 0 1 1 12 0l6 3v5h-6q0 12 9 22z" },
  r: { name: "rook", outline: "M34 74l3-32-7-6V19h9v7h7v-7h8v7h7v-7h9v17l-7 6 3 32z", detail: "M39 42h22" },
  n: {
    name: "knight",
    outline: "M33 74q1-12 15-22l1-7q-6 5-13 6l-6 6q-8 0-9-9l15-21 2-12 8 7q28 2 24 52z",
    detail: "M39 34v1",
  },
  b: {
    name: "bishop",
    outline: "M36 74l5-13q-9-4-9-14 0-11 15-24a5 5 0 1 1 6 0q15 13 15 24 0 10-9 14l5 13z",
    detail: "M56 36l-7 11M43 61h14",
  },
  q: { name: "queen", outline: "M32 74 18 31l17 19 2-29 9 25 4-31 4 31 9-25 2 29 17-19-14 43z", detail: "M36 64h28" },
  k: {
    name: "king",
    outline: "M34 74 23 51q-4-15 11-16 8 0 13 6V28h-8v-7h8v-8h6v8h8v7h-8v13q5-6 13-6 15 1 11 16L66 74z",
    detail: "M36 64h28M50 46v11",
  },
};

/** @param {string} letter as in FEN, where a capital is White's */
function sideOf(letter) {
  return letter === letter.toUpperCase() ? "white" : "black";
}

/** @param {string} letter */
export function pieceName(letter) {
  return `${sideOf(letter)} ${PIECES[letter.toLowerCase()].name}`;
}

/** @param {string} letter */
export function drawPiece(letter) {
  const { outline, detail } = PIECES[letter.toLowerCase()];
  return svg(
    "svg",
    { viewBox: "5 4 90 90", class: `piece ${sideOf(letter)}`, "aria-hidden": true },
    svg("path", { d: outline + BASE }),
    detail ? svg("path", { d: detail, class: "detail" }) : null,
  );
}
