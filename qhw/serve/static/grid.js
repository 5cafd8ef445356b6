// The board of both tic-tac-toe games, and their gate buttons.

import { button, html, svg } from "./dom.js";
import { drawControls, drawSquares } from "./squares.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { GridBoard, Group, Link, Square } from "./types.js" */

/** @type {Record<string, {label: string, prompts: string[]}>} with a prompt for each click that the move takes */
const VERBS = {
  measure: { label: "Measure", prompts: ["Choose a square to measure."] },
  h: { label: "H", prompts: ["Choose a square for a Hadamard gate, which swaps |+⟩ and |0⟩."] },
  zh: { label: "ZH", prompts: ["Choose a square for Z and then a Hadamard, which takes |+⟩ to X."] },
  cnot: { label: "CNOT", prompts: ["Choose the control square.", "Now choose the target square."] },
  swap: { label: "Swap", prompts: ["Choose the first square to swap.", "Now choose the other square."] },
  teleport: {
    label: "Teleport",
    prompts: ["Choose the square to send. It will be locked.", "Now choose where it goes."],
  },
};

/** @type {Record<string, string>} */
const MARK_NAMES = { W: "white", B: "black", O: "O", X: "X", "?": "being measured" };
const GROUP_COLOURS = 4;

/**
 * @param {GridBoard} board
 * @param {Chooser} chooser
 */
export function drawGrid(board, chooser) {
  const targets = chooser.targets();
  const squares = board.squares.map((square) => {
    const index = board.groups.findIndex((group) => group.members.includes(square.name));
    return {
      name: square.name,
      label: spoken(square, board.groups[index]),
      flags: {
        target: targets.has(square.name),
        picked: chooser.picked.includes(square.name),
        marked: square.mark,
        winning: square.winning,
        last: square.last,
        [`joined group-${index % GROUP_COLOURS}`]: index >= 0,
      },
      children: [html("span", { class: "name" }, square.name), drawMark(square)],
    };
  });
  const element = drawSquares(squares, { kind: "grid", columns: board.size, click: (name) => chooser.click(name) });
  const links = board.groups.flatMap((group, index) => group.links.map((link) => drawLink(board, link, index)));
  const extent = 100 * board.size;
  element.append(svg("svg", { class: "links", viewBox: `0 0 ${extent} ${extent}`, "aria-hidden": true }, ...links));
  return element;
}

/**
 * @param {Square} square
 * @param {Group | undefined} group
 */
function spoken(square, group) {
  let state = "not measured";
  if (square.mark) state = MARK_NAMES[square.mark];
  else if (square.certain) state = `sure to be ${MARK_NAMES[square.certain]}, but not measured`;
  else if (group) {
    const others = group.members.filter((member) => member !== square.name);
    state = `${group.entangled ? "entangled" : "correlated"} with ${others.join(" and ")}`;
  }
  return `Square ${square.name}, ${state}${square.winning ? ", in a winning line" : ""}`;
}

/** @param {Square} square */
function drawMark({ mark, ket, certain }) {
  const centre = { cx: 50, cy: 50 };
  const letter = (/** @type {string} */ text) => svg("text", { x: 50, y: 50 }, text);
  const shown = mark ?? certain;
  let shapes;
  if (shown === "O") shapes = [svg("circle", { ...centre, r: 23 })];
  else if (shown === "X") shapes = [svg("path", { d: "M30 30 70 70M70 30 30 70" })];
  else if (shown) shapes = [svg("circle", { ...centre, r: 31 }), letter(shown)];
  else shapes = [svg("circle", { ...centre, r: 25 }), ket ? letter(ket) : null];
  const look = shown === "?" ? "awaited" : (shown ?? "unknown");
  return svg("svg", { viewBox: "0 0 100 100", class: `mark mark-${look} ${mark ? "" : "unmeasured"}` }, ...shapes);
}

/**
 * Join two squares by an arc, which bows around any square between them.
 * @param {GridBoard} board
 * @param {Link} link
 * @param {number} groupIndex
 */
function drawLink(board, { ends, relation }, groupIndex) {
  const [from, to] = ends.map((name) => {
    const index = board.squares.findIndex((square) => square.name === name);
    return { x: 100 * (index % board.size) + 50, y: 100 * Math.floor(index / board.size) + 50 };
  });
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  const passesCentre = dx % 200 === 0 && dy % 200 === 0;
  const bow = (passesCentre ? 42 : 8) / length;
  const middle = { x: from.x + dx / 2 - dy * bow, y: from.y + dy / 2 + dx * bow };
  const control = { x: middle.x - dy * bow, y: middle.y + dx * bow };
  return svg(
    "g",
    { class: `link group-${groupIndex % GROUP_COLOURS}` },
    svg("path", { d: `M${from.x} ${from.y}Q${control.x} ${control.y} ${to.x} ${to.y}` }),
    relation && svg("circle", { cx: middle.x, cy: middle.y, r: 9 }),
    relation && svg("text", middle, relation === "alike" ? "=" : "≠"),
  );
}

/**
 * @param {string} rules
 * @param {Chooser} chooser
 */
export function drawGridControls(rules, chooser) {
  // Q3T shows its CNOT from the start, though it needs a coloured square, so that a newcomer knows of it.
  const verbs = Object.keys(VERBS).filter((verb) => chooser.allows(verb) || (rules === "q3t" && verb === "cnot"));
  const buttons = verbs.map((verb) =>
    button(VERBS[verb].label, () => chooser.select(verb), {
      "aria-pressed": verb === chooser.verb,
      "aria-disabled": !chooser.allows(verb),
    }),
  );
  return drawControls(VERBS[chooser.verb].prompts[chooser.picked.length], ...buttons);
}

/** @param {GridBoard} board */
export function drawGridKey(board) {
  const lines = [];
  if (board.groups.length > 0) {
    const joined = board.groups.every((group) => group.entangled) ? "entangled" : "entangled or correlated";
    lines.push(`Joined squares are ${joined}: = will come out alike, and ≠ opposite.`);
  }
  if (board.squares.some((square) => square.certain && !square.mark)) {
    lines.push("A dotted mark is certain, but a gate can change it until it is measured.");
  }
  return lines.length > 0 && html("p", { class: "note key" }, lines.join(" "));
}
