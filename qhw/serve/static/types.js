// The shapes of the server's JSON. positions.py makes a Position, and each game's rules its board.

/**
 * @typedef {object} Square
 * @property {string} name
 * @property {string | null} mark W, B, O or X once it shows, and "?" while its outcome is awaited
 * @property {string | null} [certain] the mark that it is sure to show
 * @property {string | null} [ket]
 * @property {number | null} chance of the second mark, in a game whose squares can have uneven odds
 * @property {boolean} [winning]
 * @property {boolean} [last] whether the last move named it
 *
 * @typedef {{ends: string[], relation: "alike" | "opposite" | null}} Link
 * @typedef {{members: string[], entangled: boolean, links: Link[]}} Group
 * @typedef {{side: string, squares: string[]}} Line
 *
 * @typedef {object} GridBoard
 * @property {"grid"} kind
 * @property {number} size
 * @property {string} marks those for 0 and 1
 * @property {boolean} measured whether the last move left anything to chance
 * @property {Square[]} squares
 * @property {Group[]} groups
 * @property {Line[]} lines those that ended the game
 *
 * @typedef {{name: string, holder: string | null, face: string | null, partners: string[]}} Card
 * @typedef {{move: number, cards: string[], basis: string, signs: string[]}} Look
 * @typedef {{move: number, side: string, cards: string[], right: boolean}} Answer
 * @typedef {{kind: "cards", cards: Card[], looks: Look[], answers: Answer[], pairs_left: string | null}} CardBoard
 *
 * @typedef {{square: string, piece: string, chance: number}} Piece
 * @typedef {{placement: string, weight: number, label: string}} SeparateBoard
 *
 * @typedef {object} ChessBoard
 * @property {"chess"} kind
 * @property {Piece[]} pieces
 * @property {string[][]} paths the squares that each piece passed in the last move
 * @property {string[]} collapsed the squares that did so in the last move
 * @property {Record<string, string[][]>} castles for each such move, the paths of the king and the rook
 * @property {boolean} has_ended_boards
 * @property {SeparateBoard[]} boards the heaviest
 * @property {number} board_count
 * @property {number} most_boards
 *
 * @typedef {{name: string, text: string, side: number | null, marked: boolean, ket: string | null}} Cell
 * @typedef {{kind: "cells", rows: Cell[][], groups: string[][], measured: boolean, remarks: string[]}} CellBoard
 */

/**
 * @typedef {{move: string, verb: string, squares: string[]}} LegalMove
 * @typedef {{verdict: string, chance: number, exact: string}} Chance
 *
 * @typedef {object} Position
 * @property {string} rules
 * @property {string[]} sides
 * @property {string | null} to_move
 * @property {string} verdict
 * @property {GridBoard | CardBoard | ChessBoard | CellBoard} board
 * @property {LegalMove[]} legal
 * @property {string[]} moves
 * @property {string[]} movers the side that made each
 * @property {number | null} moves_left
 * @property {string[]} undone
 * @property {string} why what the last move did
 * @property {string | null} ending why the game is over
 * @property {string[]} help
 * @property {Chance[]} lot the chances of the lot that ended the game, if one did
 * @property {Chance[] | null} odds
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
 * @typedef {"undo" | "draw" | "hints" | "rematch"} Proposal
 * @typedef {"agreed" | "refused" | "withdrawn" | "lapsed"} Result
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
 * @property {string[]} computers the sides that the computer plays
 * @property {string} strength how it plays them
 * @property {{kind: Proposal, by: string} | null} proposal
 * @property {string[]} waits_for the sides whose consent it needs
 * @property {{kind: Proposal, asked_by: string, result: Result, by: string | null} | null} answer
 * @property {{id: string, token: string} | null} rematch
 * @property {boolean} hints whether the seats may have them
 * @property {string | null} report its address, once it has been asked for
 * @property {"running" | "ready" | "failed" | null} report_status
 * @property {string | null} report_message why it failed
 * @property {boolean} can_run whether the game is over, and has yet to be run on the server's backend
 * @property {string[]} [addresses] the server's
 * @property {Record<string, string>} [invites]
 * @property {string} [watch_token]
 * @property {Position} position
 *
 * @typedef {{step: number, steps: number, position: Position}} Step
 *
 * @typedef {string | number | boolean | (string | number)[] | null} Value
 *
 * @typedef {object} Key
 * @property {string} name
 * @property {string} title
 * @property {string} help
 * @property {string} type as JSON Schema names it
 * @property {Value} default
 * @property {Value[]} choices all its values, if they are few
 * @property {Value[]} examples
 *
 * @typedef {object} GameOffer
 * @property {string} rules
 * @property {string} title
 * @property {string[]} summary
 * @property {{title: string, settings: Record<string, Value>}[]} variants
 * @property {Key[]} keys
 * @property {string[]} sides
 * @property {{name: string, title: string}[]} strategies
 * @property {string} strategy the usual one
 * @property {Position["board"]} preview
 */

export {};
