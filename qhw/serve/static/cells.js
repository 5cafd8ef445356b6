// The plain board of a game that has no script of its own: rows of cells, and a button for each kind of move.

import { capitalised, classes, html, withVariables } from "./dom.js";
import { drawLinks, groupClass } from "./links.js";
import { drawSquares, drawTurning, drawVerb } from "./squares.js";

/** @import { Scene } from "./boards.js" */
/** @import { Chooser } from "./chooser.js" */
/** @import { Cell, CellBoard } from "./types.js" */

/**
 * @param {CellBoard} board
 * @param {Scene<CellBoard>} scene
 */
export function draw({ rows, groups, remarks, measured }, { before }) {
  const squares = rows.flatMap((row) =>
    row.map((cell, column) => {
      const group = groups.findIndex((members) => members.includes(cell.name));
      const was = before?.rows.flat().find((old) => old.name === cell.name) ?? cell;
      const how = measured && was.text === "." && cell.text !== "." ? "collapsing" : "flipping";
      return {
        name: cell.name,
        label: `Cell ${cell.name}, ${shown(cell) || "empty"}${group >= 0 ? ", entangled" : ""}`,
        flags: {
          winning: cell.marked,
          "starts-row": column === 0, // a short row must not take cells from the next
          [groupClass(group)]: true,
        },
        children: [
          html("span", { class: "name" }, cell.name),
          shown(was) === shown(cell) ? drawDisc(cell) : drawTurning(how, drawDisc(cell), drawDisc(was)),
        ],
      };
    }),
  );
  const names = rows.map((row) => row.map((cell) => cell.name));
  const [links, oldLinks] = [groups, before?.groups ?? groups].map((each) =>
    each.map((members) => linksOf(members, names)),
  );
  const columns = Math.max(...rows.map((row) => row.length), 1);
  const element = drawSquares(squares, classes({ "grid cells": true, wide: columns >= 2 * rows.length }), columns);
  element.append(
    drawLinks(links, oldLinks, names, rows.length === 1 ? 62 : 13),
    html("div", { class: "caption" }, ...remarks.map((line) => html("p", {}, line))),
  );
  return withVariables(element, { rows: rows.length });
}

/**
 * Join each member of a group to the next. A qubit need not have a cell.
 * @param {string[]} members
 * @param {string[][]} names
 */
function linksOf(members, names) {
  const drawn = members.filter((member) => names.flat().includes(member));
  return drawn.slice(1).map((member, index) => ({ ends: [drawn[index], member], relation: null }));
}

/** @param {Cell} cell */
function shown({ text, ket }) {
  return text === "." ? (ket ?? "") : text;
}

/** @param {Cell} cell */
function drawDisc(cell) {
  const look = classes({ disc: true, unread: cell.text === ".", [`side-${cell.side}`]: cell.side !== null });
  return withVariables(html("span", { class: look }, shown(cell)), { letters: Math.max([...shown(cell)].length, 1) });
}

/**
 * @param {Chooser} chooser
 * @param {string[]} verbs
 */
export function drawControls(chooser, verbs) {
  const buttons = verbs.map((verb) => {
    const needsCells = chooser.targets([], verb).size > 0;
    const isWhole = !needsCells || (verb === chooser.verb && chooser.find());
    const play = () => chooser.play(verb, needsCells ? chooser.picked : []);
    return drawVerb(chooser, verb, capitalised(verb), isWhole ? play : undefined);
  });
  let prompt = chooser.picked.length > 0 ? "Now choose the next cell." : `Choose a cell for "${chooser.verb}".`;
  if (chooser.targets().size === 0) prompt = "Choose a move.";
  else if (chooser.find()) prompt += ` Or press ${capitalised(chooser.verb)} again, to play it as it is.`;
  return { prompt, buttons };
}

/** @param {CellBoard} board */
export function explainSigns({ groups }) {
  return groups.length > 0 ? "Joined cells are entangled." : "";
}
