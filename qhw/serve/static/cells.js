// The plain board of a game that has no script of its own: rows of cells, and a button for each kind of move.

import { button, capitalised, html, withVariable } from "./dom.js";
import { drawControls, drawSquares } from "./squares.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { CellBoard } from "./types.js" */

const GROUP_COLOURS = 4;

/**
 * @param {CellBoard} board
 * @param {Chooser} chooser
 */
export function drawCells({ rows, groups }, chooser) {
  const targets = chooser.targets();
  const squares = rows.flat().map(({ name, text, side, marked, ket }) => {
    const group = groups.findIndex((members) => members.includes(name));
    const shown = text === "." ? (ket ?? "") : text;
    return {
      name,
      label: `Cell ${name}, ${shown || "empty"}${group >= 0 ? ", entangled" : ""}`,
      flags: {
        target: targets.has(name),
        picked: chooser.picked.includes(name),
        winning: marked,
        unread: text === ".",
        [`side-${side}`]: side !== null,
        [`joined group-${group % GROUP_COLOURS}`]: group >= 0,
      },
      children: [
        html("span", { class: "name" }, name),
        withVariable(html("span", { class: "text" }, shown), "letters", Math.max([...shown].length, 1)),
      ],
    };
  });
  const columns = Math.max(...rows.map((row) => row.length), 1);
  const element = drawSquares(squares, { kind: "grid cells", columns, click: (name) => chooser.click(name) });
  // A short row must not take cells from the next.
  let first = 0;
  for (const row of rows) {
    element.children[first]?.classList.add("starts-row");
    first += row.length;
  }
  return element;
}

/** @param {Chooser} chooser */
export function drawCellControls(chooser) {
  const buttons = [...new Set(chooser.legal.map((move) => move.verb))].map((verb) => {
    const needsCells = chooser.targets([], verb).size > 0;
    const plays = !needsCells || (verb === chooser.verb && chooser.find());
    const press = () => (plays ? chooser.play(verb, needsCells ? chooser.picked : []) : chooser.select(verb));
    return button(capitalised(verb), press, needsCells ? { "aria-pressed": verb === chooser.verb } : {});
  });
  let prompt = chooser.picked.length > 0 ? "Now choose the next cell." : `Choose a cell for "${chooser.verb}".`;
  if (chooser.targets().size === 0) prompt = "Choose a move.";
  else if (chooser.find()) prompt += ` Or press ${capitalised(chooser.verb)} again, to play it as it is.`;
  return drawControls(prompt, ...buttons);
}

/** @param {CellBoard} board */
export function drawCellKey({ remarks, groups }) {
  const lines = groups.length > 0 ? [...remarks, "Cells with rings of one colour are entangled."] : remarks;
  return lines.length > 0 && html("div", {}, ...lines.map((line) => html("p", { class: "note key" }, line)));
}
