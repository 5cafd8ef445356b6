// The chessboard, on which a piece is as faint as it is unlikely, and the separate boards that it is made of.

import { capitalised, classes, html, note, panel, percent, withVariables } from "./dom.js";
import { iconButton } from "./icons.js";
import { drawPiece, pieceName } from "./pieces.js";
import { drawSquares, drawTurning, drawVerb } from "./squares.js";

/** @import { Scene } from "./boards.js" */
/** @import { Chooser } from "./chooser.js" */
/** @import { ChessBoard, Piece, Position, SeparateBoard } from "./types.js" */

const FILES = "abcdefgh";
/** @type {Record<string, string[]>} a prompt for each click that a move takes */
const PROMPTS = {
  move: [
    "Move a piece. Double-click it for a quantum move.",
    "Choose where it goes, or the piece again for a quantum move.",
  ],
  q: [
    "Choose a piece to move and stay at once.",
    "Choose its first step.",
    "Choose a second step, or the same square to stop.",
  ],
};

/**
 * List the squares as they are drawn, from the top left. `index` counts from a1, as the server does.
 * @param {boolean} [flipped]
 */
function layOut(flipped) {
  const squares = Array.from({ length: 64 }, (_, place) => {
    const [file, rank] = [place % 8, 7 - Math.floor(place / 8)];
    return { name: `${FILES[file]}${rank + 1}`, index: 8 * rank + file, dark: (file + rank) % 2 === 0 };
  });
  return flipped ? squares.reverse() : squares;
}

/**
 * @param {ChessBoard} board
 * @param {Scene<ChessBoard>} scene
 */
export function draw(board, scene) {
  const squares = layOut(scene.flipped).map(({ name, dark }, place) => {
    const pieces = piecesOn(board, name);
    const spoken = pieces.map(({ piece, chance }) => `${pieceName(piece)} ${chance < 1 ? percent(chance) : ""}`.trim());
    return {
      name,
      label: [name, ...spoken].join(", "),
      flags: {
        dark,
        occupied: pieces.length > 0,
        contested: pieces.length > 1,
        last: board.paths.flat().includes(name),
      },
      children: [
        place % 8 === 0 && html("span", { class: "rank" }, name[1]),
        place >= 56 && html("span", { class: "file" }, name[0]),
        ...(scene.before ? drawChanges(name, board, scene.before, scene.flipped) : pieces.map(drawOccupant)),
      ],
    };
  });
  return drawSquares(squares, "chess", 8);
}

/**
 * @param {ChessBoard} board
 * @param {string} square
 */
function piecesOn(board, square) {
  return board.pieces.filter((piece) => piece.square === square);
}

/** @param {Piece} occupant */
function drawOccupant({ piece, chance }) {
  const figure = chance < 1 && html("span", { class: "chance" }, percent(chance));
  const look = classes({ "occupant draggable": true, uncertain: chance < 1 });
  return withVariables(html("span", { class: look }, drawPiece(piece), figure), { share: chance });
}

/**
 * Draw a square's pieces on their way from the board before: one slides in, two contend, and those that are gone fade.
 * @param {string} square
 * @param {ChessBoard} board
 * @param {ChessBoard} before
 * @param {boolean} [flipped]
 */
function drawChanges(square, board, before, flipped) {
  const [now, then] = [piecesOn(board, square), piecesOn(before, square)];
  const paths = board.paths.join() === before.paths.join() ? [] : board.paths; // or only its outcome is new
  const path = paths.find((each) => each.at(-1) === square);
  const [mover] = path ? piecesOn(before, path[0]) : [];
  const isMover = (/** @type {Piece} */ { piece }) => mover && pieceName(piece)[0] === pieceName(mover.piece)[0];
  const gone = then.filter((old) => !now.some(({ piece }) => piece === old.piece));

  /** @param {HTMLElement} element */
  function slide(element) {
    element.classList.add("sliding");
    if (!path) return element;
    const [from, via] = [path[0], path[path.length - 2]].map((name) => offset(square, name, flipped));
    const turn = path.length > 2 ? 1 : 0.5;
    return withVariables(element, { x: from.x, y: from.y, "via-x": turn * via.x, "via-y": turn * via.y });
  }

  if (board.collapsed.includes(square) && now.length === 1) {
    const rival = gone[0] ?? mover ?? now[0];
    const contest = drawTurning("collapsing", drawOccupant(now[0]), drawOccupant({ ...rival, chance: 1 }));
    const meeting = [...then.map(drawOccupant), ...(mover ? [slide(drawOccupant(mover))] : [])];
    for (const piece of meeting) piece.classList.replace("draggable", "vanishing");
    return [contest, ...meeting];
  }
  const ghosts = paths.some((each) => each[0] === square) ? [] : gone.map(drawOccupant);
  for (const ghost of ghosts)
    ghost.classList.replace("draggable", board.collapsed.length > 0 ? "dropping-out" : "vanishing");
  const pieces = now.map((piece) => {
    const old = then.find((each) => each.piece === piece.piece);
    const element = withVariables(drawOccupant(piece), { "old-share": (old ?? piece).chance });
    return isMover(piece) ? slide(element) : element;
  });
  return [...ghosts, ...pieces];
}

/**
 * How many squares to the right and down one square is drawn from another.
 * @param {string} from
 * @param {string} to
 * @param {boolean} [flipped]
 */
function offset(from, to, flipped) {
  const sign = flipped ? -1 : 1;
  return { x: sign * (FILES.indexOf(to[0]) - FILES.indexOf(from[0])), y: sign * (Number(from[1]) - Number(to[1])) };
}

/**
 * The king castles by going two squares, or onto its rook.
 * @param {Position & {board: ChessBoard}} position
 */
export function clickable({ legal, board }) {
  const castles = legal.flatMap(({ move }) => {
    if (!board.castles[move]) return [];
    const [[king, landing], [rook]] = board.castles[move];
    return [landing, rook].map((square) => ({ move, verb: "move", squares: [king, square] }));
  });
  return [...legal.filter(({ move }) => !board.castles[move]), ...castles];
}

/**
 * A second click on a piece makes its move quantum. That is a double click, and works by touch and keyboard too.
 * @param {Chooser} chooser
 * @param {string} name
 * @param {boolean} isDouble
 */
export function click(chooser, name, isDouble) {
  const [piece, ...path] = chooser.picked;
  if (!piece) {
    if (!isDouble) chooser.click(name); // or the first click has made a move
  } else if (name === piece && path.length === 0) {
    if (chooser.verb === "q" && !isDouble) chooser.select("move");
    else if (chooser.targets([], "q").has(name)) chooser.select("q", [name]);
    else chooser.listener.refuse("q", [name]);
  } else if (!chooser.targets().has(name) && chooser.targets([]).has(name) && name !== path.at(-1)) {
    chooser.select(chooser.verb, [name]);
  } else chooser.click(name);
}

/** @param {Chooser} chooser */
export function drawControls(chooser) {
  const buttons = Object.entries({ move: "Move", q: "Quantum move" }).map(([verb, label]) => {
    const kept = chooser.picked.slice(0, 1).filter((square) => chooser.targets([], verb).has(square));
    const element = drawVerb(chooser, verb, label, () => chooser.select(verb, kept));
    element.ariaPressed = String(verb === chooser.verb);
    return element;
  });
  return { prompt: PROMPTS[chooser.verb]?.[chooser.picked.length] ?? "", buttons };
}

/** @param {Chooser} chooser */
export function drawOffers(chooser) {
  const tie = () => (chooser.legal.length > 0 ? chooser.listener.play("tie") : chooser.listener.refuse("tie", []));
  return [iconButton("equal", "Draw", tie, { class: "quiet", title: "Offer a draw" })];
}

/**
 * To capitulate differs from resigning only once some boards have ended.
 * @param {ChessBoard} board
 */
export function partialResignation(board) {
  return board.has_ended_boards ? { move: "capitulate", label: "Give up only the unfinished boards" } : null;
}

/** @param {ChessBoard} board */
export function explainSigns({ board_count: count, most_boards: most }) {
  if (2 * count <= most) return count > 1 ? "A percentage is the chance that the piece is there." : "";
  return (
    `This game has ${count.toLocaleString("en")} boards, and the limit is ${most.toLocaleString("en")}, so a quantum ` +
    "move that would pass it is refused. A collapse makes room again."
  );
}

/**
 * @param {ChessBoard} board
 * @param {Scene<ChessBoard>} scene
 */
export function drawPanel(board, { flipped }) {
  if (board.board_count === 1) return null;
  const left = board.board_count - board.boards.length;
  const certain = new Set(board.pieces.filter((piece) => piece.chance === 1).map((piece) => piece.square));
  const figures = board.boards.map((each) => drawSeparateBoard(each, certain, flipped));
  return panel(
    `The state: ${board.board_count} separate boards`,
    html("div", { class: "separate", tabindex: 0, "data-key": "separate boards" }, ...figures),
    left > 0 && note(`These are the heaviest, and ${left} more are not shown.`),
  );
}

/**
 * @param {SeparateBoard} board
 * @param {Set<string>} certain the squares whose piece is on every board
 * @param {boolean} [flipped]
 */
function drawSeparateBoard({ placement, label }, certain, flipped) {
  /** @type {string[]} */
  const differences = [];
  const squares = layOut(flipped).map(({ name, index, dark }) => {
    const piece = placement[index] === "." ? null : placement[index];
    const differs = piece && !certain.has(name);
    if (differs) differences.push(`${pieceName(piece)} on ${name}`);
    return html("span", { class: classes({ dark, differs }) }, piece && drawPiece(piece));
  });
  const description = capitalised(differences.join(", ") || "only the certain pieces");
  const picture = html("div", { class: "miniature", role: "img", "aria-label": description }, ...squares);
  return html("figure", {}, picture, html("figcaption", {}, label));
}
