// Picks the drawing that suits a position's board.

import { drawCardControls, drawCardKey, drawCards, drawLooks } from "./cards.js";
import { drawCellControls, drawCellKey, drawCells } from "./cells.js";
import { drawChessboard, drawChessControls, drawChessEndings, drawSeparateBoards, explainBoardLimit } from "./chess.js";
import { html } from "./dom.js";
import { drawGrid, drawGridControls, drawGridKey } from "./grid.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { Position } from "./types.js" */

/**
 * @param {Position["board"]} board
 * @param {Chooser} chooser
 * @param {boolean} flipped whether Black sits at the bottom of a chessboard
 */
export function drawBoard(board, chooser, flipped = false) {
  if (board.kind === "cells") return drawCells(board, chooser);
  if (board.kind === "grid") return drawGrid(board, chooser);
  return board.kind === "cards" ? drawCards(board, chooser) : drawChessboard(board, chooser, flipped);
}

/**
 * What goes under the board: the buttons of the side to move, and a key to the board's signs.
 * @param {Position} position
 * @param {Chooser} chooser
 */
export function drawUnderBoard({ board, rules }, chooser) {
  const moving = chooser.legal.length > 0;
  if (board.kind === "cells") return [moving && drawCellControls(chooser), drawCellKey(board)];
  if (board.kind === "grid") return [moving && drawGridControls(rules, chooser), drawGridKey(board)];
  if (board.kind === "cards") return [moving && drawCardControls(chooser), drawCardKey(board)];
  const limit = explainBoardLimit(board);
  return moving ? [drawChessControls(chooser), limit && html("p", { class: "notice" }, limit)] : [];
}

/**
 * The buttons that end the game early, if these rules have any.
 * @param {Position["board"]} board
 * @param {Chooser} chooser
 */
export function drawEndings(board, chooser) {
  return board.kind === "chess" && chooser.legal.length > 0 ? drawChessEndings(chooser) : [];
}

/**
 * The panel that only this kind of board has, if any.
 * @param {Position["board"]} board
 * @param {boolean} flipped
 */
export function drawBoardPanel(board, flipped) {
  if (board.kind === "grid" || board.kind === "cells") return null;
  return board.kind === "cards" ? drawLooks(board) : drawSeparateBoards(board, flipped);
}
