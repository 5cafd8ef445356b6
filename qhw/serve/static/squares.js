// What the boards' scripts share: squares that are buttons, things that turn over, and the buttons for kinds of move.

import { button, classes, html, withVariables } from "./dom.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} SquareLook
 * @property {string} name
 * @property {string} label what a screen reader says
 * @property {Record<string, unknown>} flags its classes
 * @property {Child[]} children
 */

/**
 * @param {SquareLook[]} squares
 * @param {string} kind the board's classes
 * @param {number} columns
 */
export function drawSquares(squares, kind, columns) {
  const buttons = squares.map(({ name, label, flags, children }) => {
    const attributes = { type: "button", class: classes({ square: true, ...flags }), tabindex: -1 };
    return html("button", { ...attributes, "data-square": name, "aria-label": label }, ...children);
  });
  const label = "The board. Move with the arrow keys, and choose with Enter";
  const board = html("div", { class: `board ${kind}`, role: "group", "aria-label": label }, ...buttons);
  return withVariables(board, { columns });
}

/**
 * Something with two faces, which comes to rest on its `front`. The page's words wait for one that is `collapsing`.
 * @param {"collapsing" | "flipping"} how
 * @param {Element} front
 * @param {Element} back
 */
export function drawTurning(how, front, back) {
  return html("span", { class: `turning ${how}` }, front, back);
}

/**
 * The button for a kind of move. One that is not legal looks so, but takes the click, to say why.
 * @param {Chooser} chooser
 * @param {string} verb
 * @param {string} label
 * @param {() => void} [press] by default it selects the verb
 */
export function drawVerb(chooser, verb, label, press) {
  return button(label, press ?? (() => chooser.select(verb)), {
    class: chooser.allows(verb) ? null : "unavailable",
    "aria-pressed": press ? null : verb === chooser.verb,
    "data-verb": verb,
  });
}

/**
 * The disc that stands for a side: W for "white", and 2 for "player 2".
 * @param {string} side
 * @param {string[]} sides
 */
export function drawToken(side, sides) {
  const letter = side.split(" ").at(-1)?.charAt(0).toUpperCase();
  return html(
    "span",
    { class: `token side-${sides.indexOf(side) % 4}`, "data-side": side, "aria-hidden": true },
    letter,
  );
}
