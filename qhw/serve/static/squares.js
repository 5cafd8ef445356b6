// What all the boards share: squares that are buttons, and arrow keys to move among them.

import { classes, html, withVariable } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} SquareLook
 * @property {string} name
 * @property {string} label what a screen reader says
 * @property {Record<string, unknown>} flags its classes, of which `target` and `picked` are also spoken
 * @property {Child[]} children
 */

/**
 * Lay out the squares as one stop for the Tab key.
 * @param {SquareLook[]} squares
 * @param {{kind: string, columns: number, click: (name: string, isDouble: boolean) => void}} options
 */
export function drawSquares(squares, { kind, columns, click }) {
  const buttons = squares.map(({ name, label, flags, children }) => {
    const attributes = {
      type: "button",
      class: classes({ square: true, ...flags }),
      "data-key": `square ${name}`,
      "aria-label": flags.target ? `${label}, can be chosen` : label,
      "aria-pressed": Boolean(flags.picked),
      tabindex: -1,
    };
    const element = html("button", attributes, ...children);
    element.addEventListener("click", (event) => click(name, event.detail === 2));
    element.addEventListener("focus", () => makeTabStop(element));
    return element;
  });

  /** @param {HTMLButtonElement} stop */
  function makeTabStop(stop) {
    for (const each of buttons) each.tabIndex = each === stop ? 0 : -1;
  }
  makeTabStop(buttons[squares.findIndex(({ flags }) => flags.target)] ?? buttons[0]);

  const label = "The board. Move with the arrow keys, and choose with Enter";
  const board = html("div", { class: `board ${kind}`, role: "group", "aria-label": label }, ...buttons);
  board.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons[buttons.findIndex((each) => each === event.target) + step]?.focus();
  });
  return withVariable(board, "columns", columns);
}

/**
 * The row of buttons under a board, and a line on what to click next.
 * @param {string} prompt
 * @param {Child[]} buttons
 */
export function drawControls(prompt, ...buttons) {
  return html(
    "div",
    { class: "controls" },
    html("div", { class: "row", role: "group", "aria-label": "Kinds of move" }, ...buttons),
    html("p", { class: "prompt" }, prompt),
  );
}
