// The chessboard, with a bar for each uncertain piece, and the separate boards that it is made of.

import { alertUser, button, capitalised, html, panel, percent, withVariable } from "./dom.js";
import { drawPiece, pieceName } from "./pieces.js";
import { drawControls, drawSquares } from "./squares.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { ChessBoard, Piece, SeparateBoard } from "./types.js" */

/**
 * List the squares as they are drawn, from the top left. `index` counts from a1, as the server does.
 * @param {boolean} flipped whether Black sits at the bottom
 */
function layOut(flipped) {
  const squares = Array.from({ length: 64 }, (_, place) => {
    const [file, rank] = [place % 8, 7 - Math.floor(place / 8)];
    return { name: `${"abcdefgh"[file]}${rank + 1}`, index: 8 * rank + file, dark: (file + rank) % 2 === 0 };
  });
  return flipped ? squares.reverse() : squares;
}

/**
 * @param {ChessBoard} board
 * @param {Chooser} chooser
 * @param {boolean} flipped
 */
export function drawChessboard(board, chooser, flipped) {
  const targets = chooser.targets();
  const squares = layOut(flipped).map(({ name, dark }, place) => {
    const pieces = board.pieces.filter((piece) => piece.square === name);
    const spoken = pieces.map(({ piece, chance }) => `${pieceName(piece)} ${chance < 1 ? percent(chance) : ""}`.trim());
    return {
      name,
      label: [name, ...spoken].join(", "),
      flags: {
        dark,
        target: targets.has(name),
        destination: targets.has(name) && chooser.picked.length > 0,
        picked: chooser.picked.includes(name),
        occupied: pieces.length > 0,
        last: board.last.includes(name),
      },
      children: [
        place % 8 === 0 && html("span", { class: "rank" }, name[1]),
        place >= 56 && html("span", { class: "file" }, name[0]),
        ...pieces.map(drawOccupant),
      ],
    };
  });

  /**
   * @param {string} name
   * @param {boolean} isDouble
   */
  function click(name, isDouble) {
    const [piece, ...path] = chooser.picked;
    const isQuantum = chooser.verb === "q" || name === piece;
    if (isQuantum && !chooser.targets([], "q").has(name) && !targets.has(name) && name !== path.at(-1)) alertUser(explainBoardLimit(board));
    // A second click on a piece makes its move quantum. That is a double-click, and works by touch and keyboard too.
    if (name !== piece || path.length > 0) chooser.click(name);
    else if (chooser.verb === "q" && !isDouble) chooser.select("move");
    else if (chooser.targets([], "q").has(name)) chooser.select("q", [name]);
    else chooser.click(name);
  }
  return drawSquares(squares, { kind: chooser.verb === "q" ? "chess quantum" : "chess", columns: 8, click });
}

/** @param {Piece} piece */
function drawOccupant({ piece, chance }) {
  if (chance === 1) return html("span", { class: "occupant" }, drawPiece(piece));
  const bar = html("span", { class: "bar" }, html("span"));
  const figure = html("span", { class: "chance" }, percent(chance));
  return withVariable(html("span", { class: "occupant uncertain" }, drawPiece(piece), bar, figure), "share", chance);
}

/** @param {Chooser} chooser */
export function drawChessControls(chooser) {
  const quantum = chooser.verb === "q";
  const prompts = quantum
    ? [
        "Choose a piece to move and stay at once.",
        "Choose its first step.",
        "Choose a second step, or the same square to stop.",
      ]
    : [
        "Choose a piece. Double-click it for a quantum move.",
        "Choose where it goes, or the piece again for a quantum move.",
      ];

  /**
   * @param {string} label
   * @param {string} verb
   */
  function mode(label, verb) {
    const kept = chooser.picked.slice(0, 1).filter((square) => chooser.targets([], verb).has(square));
    const attributes = { "aria-pressed": verb === chooser.verb, "aria-disabled": !chooser.allows(verb) };
    return button(label, () => chooser.select(verb, kept), attributes);
  }

  const castles = Object.entries({ "castle left": "Castle queenside", "castle right": "Castle kingside" })
    .filter(([verb]) => chooser.allows(verb))
    .map(([verb, label]) => button(label, () => chooser.play(verb, [])));
  return drawControls(
    prompts[chooser.picked.length] ?? "",
    mode("Move", "move"),
    mode("Quantum move", "q"),
    ...castles,
  );
}

/**
 * Say why quantum moves are missing from the legal ones, if any can be.
 * @param {ChessBoard} board
 */
export function explainBoardLimit(board) {
  if (2 * board.board_count <= board.most_boards) return null;
  const [count, most] = [board.board_count, board.most_boards].map((number) => number.toLocaleString("en"));
  return (
    `A quantum move splits each board on which it can be made. This game has ${count} boards, and the limit is ` +
    `${most}, so a quantum move that would pass it is refused. A collapse makes room again.`
  );
}

/** @param {Chooser} chooser */
export function drawChessEndings(chooser) {
  const capitulate = () => confirm("Give up every unfinished board?") && chooser.play("capitulate", []);
  return [button("Offer a draw", () => chooser.listener.play("tie")), button("Capitulate", capitulate)];
}

/**
 * @param {ChessBoard} board
 * @param {boolean} flipped
 */
export function drawSeparateBoards(board, flipped) {
  const left = board.board_count - board.boards.length;
  const certain = new Set(board.pieces.filter((piece) => piece.chance === 1).map((piece) => piece.square));
  const figures = board.boards.map((each) => drawSeparateBoard(each, certain, flipped));
  return panel(
    board.board_count === 1 ? "The state: one board" : `The state: ${board.board_count} separate boards`,
    board.board_count === 1
      ? html("p", { class: "note" }, "A quantum move splits it in two, and both will be shown here.")
      : html("div", { class: "separate", tabindex: 0, "data-key": "separate boards" }, ...figures),
    left > 0 && html("p", { class: "note" }, `These are the heaviest, and ${left} more are not shown.`),
  );
}

/**
 * @param {SeparateBoard} board
 * @param {Set<string>} certain the squares whose piece is on every board
 * @param {boolean} flipped
 */
function drawSeparateBoard({ placement, label }, certain, flipped) {
  /** @type {string[]} */
  const differences = [];
  const squares = layOut(flipped).map(({ name, index, dark }) => {
    const piece = placement[index] === "." ? null : placement[index];
    const differs = piece && !certain.has(name);
    if (differs) differences.push(`${pieceName(piece)} on ${name}`);
    return html("span", { class: `${dark ? "dark" : ""} ${differs ? "differs" : ""}` }, piece && drawPiece(piece));
  });
  const description = capitalised(differences.join(", ") || "only the certain pieces");
  const picture = html("div", { class: "miniature", role: "img", "aria-label": description }, ...squares);
  return html("figure", {}, picture, html("figcaption", {}, label));
}
