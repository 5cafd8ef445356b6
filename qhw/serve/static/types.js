// The shapes of the server's JSON. positions.py makes a Position, and each game's rules its board.

/**
 * @typedef {object} Square
 * @property {string} name
 * @property {string | null} mark W, B, O or X once it shows, and "?" while its outcome is awaited
 * @property {string | null} [certain] the mark that it is sure to show
 * @property {string | null} [ket]
 * @property {boolean} [winning]
 * @property {boolean} [last] whether the last move named it
 *
 * @typedef {{ends: string[], relation: "alike" | "opposite" | null}} Link
 * @typedef {{members: string[], entangled: boolean, links: Link[]}} Group
 * @typedef {{kind: "grid", size: number, squares: Square[], groups: Group[]}} GridBoard
 *
 * @typedef {{name: string, taken: boolean, face: string | null}} Card
 * @typedef {{move: number, cards: string[], basis: string, signs: string[]}} Look
 * @typedef {{kind: "cards", cards: Card[], looks: Look[], pairs_left?: string | null}} CardBoard
 *
 * @typedef {{square: string, piece: string, chance: number}} Piece
 * @typedef {{placement: string, weight: number, label: string}} SeparateBoard
 * @typedef {{kind: "chess", pieces: Piece[], last: string[], boards: SeparateBoard[], board_count: number, most_boards: number}} ChessBoard
 *
 * @typedef {{name: string, text: string, side: number | null, marked: boolean, ket: string | null}} Cell
 * @typedef {{kind: "cells", rows: Cell[][], groups: string[][], remarks: string[]}} CellBoard
 */

/**
 * @typedef {{move: string, verb: string, squares: string[]}} LegalMove
 *
 * @typedef {object} Position
 * @property {string} rules
 * @property {string[]} sides
 * @property {string | null} to_move
 * @property {string} verdict
 * @property {GridBoard | CardBoard | ChessBoard | CellBoard} board
 * @property {LegalMove[]} legal
 * @property {string[]} moves
 * @property {string[]} undone
 * @property {string} why
 * @property {string[]} help
 * @property {{verdict: string, chance: number, exact: string}[] | null} odds
 * @property {string | null} odds_title without one, the game has no odds to show
 * @property {boolean} has_secrets
 * @property {string[]} state
 * @property {{svg: string | null, note: string}} circuit
 */

/**
 * @typedef {{move: number, source: "simulated" | "banked" | "job", sentence: string}} Outcome
 *
 * @typedef {{backend: string, origin: "hardware" | "simulated"}} Backend
 * @typedef {{job: string | null, place: number | null, serves: boolean}} Wait
 *
 * @typedef {object} Table
 * @property {string} id
 * @property {number} version
 * @property {string} name
 * @property {string} rules
 * @property {string} title of the game
 * @property {(Backend & {outcomes: number})[]} sources of its outcomes so far
 * @property {Backend} server the source of those to come
 * @property {string | null} note on how the table was made
 * @property {boolean} can_undo
 * @property {"computer" | "shared" | "invite" | "replay"} mode
 * @property {string[]} sides
 * @property {string[]} seats the sides that this browser's token holds
 * @property {string | null} turn
 * @property {"playing" | "waiting" | "over" | "stopped"} status
 * @property {Wait | null} waiting
 * @property {string | null} message
 * @property {Outcome[]} outcomes
 * @property {string | null} verdict
 * @property {string[]} resigned
 * @property {{kind: "undo" | "draw" | "hints", by: string} | null} proposal
 * @property {boolean} hints whether the seats may have them
 * @property {string | null} report its address, once it has been asked for
 * @property {string[]} [addresses] the server's
 * @property {Record<string, string>} [invites]
 * @property {string} [watch_token]
 * @property {Position} position
 *
 * @typedef {{step: number, steps: number, position: Position}} Step
 *
 * @typedef {object} GameOffer
 * @property {string} rules
 * @property {string} title
 * @property {string[]} summary
 * @property {{title: string, settings: object}[]} variants
 * @property {Position["board"]} preview
 */

export {};
