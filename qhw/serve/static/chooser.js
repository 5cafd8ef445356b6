// Turns clicks into one of the legal moves that the server listed. It knows no rules.

/** @import { LegalMove } from "./types.js" */

/**
 * @typedef {object} Listener
 * @property {(move: string) => void} play
 * @property {(verb: string, squares: string[]) => void} refuse no legal move begins with these clicks
 * @property {() => void} changed
 */

export class Chooser {
  /** @type {string[]} the squares or cards clicked so far */
  picked = [];

  /**
   * @param {LegalMove[]} legal empty if this browser may not move
   * @param {Listener} listener
   */
  constructor(legal, listener) {
    this.legal = legal;
    this.listener = listener;
    /** The kind of move being made. */
    this.verb = legal.find((move) => move.squares.length > 0)?.verb ?? "";
  }

  /** @param {string} verb */
  allows(verb) {
    return this.legal.some((move) => move.verb === verb);
  }

  /**
   * @param {string} verb
   * @param {string[]} picked
   */
  select(verb, picked = []) {
    if (!this.allows(verb)) return this.listener.refuse(verb, picked);
    this.verb = verb;
    this.picked = picked;
    this.listener.changed();
  }

  /**
   * The squares that could be clicked next.
   * @param {string[]} picked
   * @param {string} verb
   */
  targets(picked = this.picked, verb = this.verb) {
    const longer = this.legal.filter((move) => begins(move, verb, picked) && move.squares.length > picked.length);
    return new Set(longer.map((move) => move.squares[picked.length]));
  }

  /**
   * The move that is made of exactly these clicks, if there is one.
   * @param {string} verb
   * @param {string[]} picked
   */
  find(verb = this.verb, picked = this.picked) {
    return this.legal.find((move) => begins(move, verb, picked) && move.squares.length === picked.length);
  }

  /**
   * Take a click on a square. The move is played as soon as no longer one begins in the same way.
   * @param {string} square
   */
  click(square) {
    const longer = [...this.picked, square];
    if (this.targets(longer).size > 0) this.select(this.verb, longer);
    else if (square !== this.picked.at(-1) || this.find(this.verb, longer)) this.play(this.verb, longer);
    else if (this.find()) this.play();
    else this.select(this.verb, this.picked.slice(0, -1));
  }

  /**
   * @param {string} verb
   * @param {string[]} picked
   */
  play(verb = this.verb, picked = this.picked) {
    const found = this.find(verb, picked);
    if (found) this.listener.play(found.move);
    else this.listener.refuse(verb, picked);
  }
}

/**
 * @param {LegalMove} move
 * @param {string} verb
 * @param {string[]} picked
 */
function begins(move, verb, picked) {
  return move.verb === verb && picked.every((square, index) => move.squares[index] === square);
}
