// The board of both tic-tac-toe games, and their gate buttons.

import { classes, counted, html, percent, svg } from "./dom.js";
import { centreOf, drawLinks, groupClass } from "./links.js";
import { drawSquares, drawTurning, drawVerb } from "./squares.js";

/** @import { Scene } from "./boards.js" */
/** @import { Chooser } from "./chooser.js" */
/** @import { GridBoard, Group, Line, Square } from "./types.js" */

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

/**
 * @param {GridBoard} board
 * @param {Scene<GridBoard>} scene
 */
export function draw(board, { before }) {
  const squares = board.squares.map((square, place) => {
    const index = board.groups.findIndex((group) => group.members.includes(square.name));
    return {
      name: square.name,
      label: spoken(square, board.groups[index], board.marks),
      flags: {
        marked: square.mark && square.mark !== "?",
        winning: square.winning,
        last: square.last,
        [groupClass(index)]: true,
      },
      children: [html("span", { class: "name" }, square.name), drawChange(square, before?.squares[place], board)],
    };
  });
  const element = drawSquares(squares, classes({ grid: true, ended: board.lines.length }), board.size);
  const names = board.squares.map((square) => square.name);
  const rows = Array.from({ length: board.size }, (_, row) => names.slice(row * board.size, (row + 1) * board.size));
  const [links, oldLinks] = [board, before ?? board].map(({ groups }) => groups.map((group) => group.links));
  const frame = { viewBox: `0 0 ${100 * board.size} ${100 * board.size}`, "aria-hidden": true };
  const strikes = board.lines.map((line) => drawStrike(line, rows));
  element.append(
    drawLinks(links, oldLinks, rows, 13),
    svg("svg", { class: classes({ strikes: true, forming: before }), ...frame }, ...strikes),
  );
  return element;
}

/**
 * @param {Square} square
 * @param {Group | undefined} group
 * @param {string} marks
 */
function spoken(square, group, marks) {
  let state = "not measured";
  if (square.mark) state = MARK_NAMES[square.mark];
  else if (square.certain) state = `sure to be ${MARK_NAMES[square.certain]}, but not measured`;
  else if (group) {
    const others = group.members.filter((member) => member !== square.name);
    state = `${group.entangled ? "entangled" : "correlated"} with ${others.join(" and ")}`;
  }
  if (square.chance !== null && !square.certain) state += `, ${percent(square.chance)} for ${marks[1]}`;
  return `Square ${square.name}, ${state}${square.winning ? ", in a winning line" : ""}`;
}

/**
 * A square that chance decides spins between the two marks. One that a gate changes turns over once.
 * @param {Square} square
 * @param {Square | undefined} was
 * @param {GridBoard} board
 */
function drawChange(square, was, { marks, measured }) {
  const mark = drawMark(square, marks);
  if (!was || mark.isEqualNode(drawMark(was, marks))) return mark;
  const isChance = measured && square.mark && marks.includes(square.mark) && square.mark !== was.certain;
  if (!isChance) return drawTurning("flipping", mark, drawMark(was, marks));
  return drawTurning("collapsing", mark, drawMark({ ...square, mark: marks.replace(square.mark ?? "", "") }, marks));
}

/**
 * @param {Square} square
 * @param {string} marks those for 0 and 1
 */
function drawMark({ mark, ket, certain, chance }, marks) {
  const centre = { cx: 50, cy: 50 };
  const letter = (/** @type {string} */ text) => svg("text", { x: 50, y: 50 }, text);
  const shown = mark ?? certain;
  let shapes;
  if (shown === "O") shapes = [svg("circle", { ...centre, r: 22 })];
  else if (shown === "X") shapes = [svg("path", { d: "M31 31 69 69M69 31 31 69" })];
  else if (shown) shapes = [svg("circle", { ...centre, r: 30 }), letter(shown)];
  else if (chance === null) shapes = [svg("circle", { ...centre, r: 24 }), ket ? letter(ket) : null];
  else {
    const gauge = { ...centre, r: 30, pathLength: 1, transform: "rotate(-90 50 50)" };
    shapes = [
      svg("circle", { ...centre, r: 24 }),
      svg("circle", { ...gauge, class: "gauge" }),
      svg("circle", { ...gauge, class: "gauge second", "stroke-dasharray": `${chance} 1` }),
      svg("text", { x: 50, y: ket ? 45 : 50, class: "small" }, `${percent(chance)} ${marks[1]}`),
      ket ? svg("text", { x: 50, y: 59, class: "small" }, ket) : null,
    ];
  }
  const look = shown === "?" ? "awaited" : (shown ?? "unknown");
  return svg("svg", { viewBox: "0 0 100 100", class: `mark mark-${look} ${mark ? "" : "unmeasured"}` }, ...shapes);
}

/**
 * @param {Line} line
 * @param {string[][]} rows
 */
function drawStrike({ side, squares }, rows) {
  const [from, to] = [squares[0], squares[squares.length - 1]].map((name) => centreOf(rows, name));
  const [dx, dy] = [to.x - from.x, to.y - from.y].map((span) => (38 * span) / Math.hypot(to.x - from.x, to.y - from.y));
  const path = { d: `M${from.x - dx} ${from.y - dy}L${to.x + dx} ${to.y + dy}`, pathLength: 1 };
  return svg("g", { class: "strike", "data-side": side }, svg("path", { ...path, class: "edge" }), svg("path", path));
}

/**
 * @param {Chooser} chooser
 * @param {string[]} verbs
 */
export function drawControls(chooser, verbs) {
  // The CNOT is there from the start, even where it needs a coloured square, so that a newcomer knows of it.
  const shown = Object.keys(VERBS).filter((verb) => verbs.includes(verb) || (verb === "cnot" && verbs.length > 0));
  const others = verbs.filter((verb) => !VERBS[verb]);
  return {
    prompt: VERBS[chooser.verb]?.prompts[chooser.picked.length] ?? promptForGate(chooser),
    buttons: [
      ...shown.map((verb) => drawVerb(chooser, verb, VERBS[verb].label)),
      others.length > 0 && drawGates(chooser, others),
    ],
  };
}

/** @param {Chooser} chooser */
function promptForGate({ legal, verb, picked }) {
  const count = legal.find((move) => move.verb === verb)?.squares.length ?? 1;
  return count === 1
    ? `Choose a square for ${verb}.`
    : `Choose square ${picked.length + 1} of ${count} for ${verb}. Controls come first.`;
}

/**
 * A game may allow dozens of other gates, each with a few angles, so they share one list.
 * @param {Chooser} chooser
 * @param {string[]} gates
 */
function drawGates(chooser, gates) {
  const isChosen = gates.includes(chooser.verb);
  const options = [html("option", { value: "", hidden: "" }, "Gate"), ...gates.map((gate) => html("option", {}, gate))];
  const list = html(
    "select",
    { "aria-label": "Other gates", "data-key": "gates", class: classes({ chosen: isChosen }) },
    ...options,
  );
  list.value = isChosen ? chooser.verb : "";
  list.addEventListener("change", () => chooser.select(list.value));
  return list;
}

/**
 * @param {GridBoard} board
 * @param {string} side
 */
export function score({ lines }, side) {
  return lines.length > 0 ? counted(lines.filter((line) => line.side === side).length, "line") : "";
}

/** @param {GridBoard} board */
export function explainSigns(board) {
  const lines = [];
  if (board.groups.length > 0) {
    const joined = board.groups.every((group) => group.entangled) ? "entangled" : "entangled or correlated";
    lines.push(`Joined squares are ${joined}: = will come out alike, and ≠ opposite.`);
  }
  if (board.squares.some((square) => square.certain && !square.mark)) {
    lines.push("A dotted mark is certain, but a gate can change it until it is measured.");
  }
  return lines.join(" ");
}
