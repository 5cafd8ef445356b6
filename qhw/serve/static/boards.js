// Picks the script that knows a kind of board.

import * as cards from "./cards.js";
import * as cells from "./cells.js";
import * as chess from "./chess.js";
import * as grid from "./grid.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { Child } from "./dom.js" */
/** @import { LegalMove, Position } from "./types.js" */

/**
 * @template Board
 * @typedef {object} Scene
 * @property {string[]} sides
 * @property {boolean} [flipped] whether the second side sits at the bottom
 * @property {Board} [before] the board that this one follows from, so that the change can be animated
 */

/**
 * What a board's script exports. Each function takes the script's own kind of board.
 * @typedef {object} BoardScript
 * @property {(board: any, scene: Scene<any>) => HTMLElement} draw
 * @property {(chooser: Chooser, verbs: string[], board: any) => {prompt: string, buttons: Child[]}} drawControls the
 *   `verbs` are all that have been legal so far, so that buttons need not come and go
 * @property {(position: any) => LegalMove[]} [clickable] the legal moves, where some can be clicked in other ways
 * @property {(chooser: Chooser, square: string, isDouble: boolean) => void} [click]
 * @property {(chooser: Chooser, board: any, square: string) => Record<string, boolean>} [flag] more classes
 * @property {(chooser: Chooser) => Child[]} [drawOffers] buttons that end the game early
 * @property {(board: any) => {move: string, label: string} | null} [partialResignation] offered beside resigning
 * @property {(board: any, side: string) => string} [score]
 * @property {(board: any) => string} [explainSigns]
 * @property {(board: any, scene: Scene<any>) => Child} [drawPanel]
 */

/** @type {Record<string, BoardScript>} */
const SCRIPTS = { cards, cells, chess, grid };

/** @param {Position["board"]} board */
export function scriptOf(board) {
  return SCRIPTS[board.kind];
}
