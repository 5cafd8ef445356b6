// Making a move: the board, the buttons for it, and the line that prompts, hints, or says why a click did nothing.

import { post } from "./api.js";
import { scriptOf } from "./boards.js";
import { Chooser } from "./chooser.js";
import { alertUser, attempt, button, html, redraw, sentence } from "./dom.js";
import { Stage } from "./stage.js";

/** @import { Scene } from "./boards.js" */
/** @import { Position } from "./types.js" */

export class Turn {
  line = html("div", { class: "line", role: "status" });
  buttons = html("div", { class: "verbs", role: "group", "aria-label": "Kinds of move" });
  stage = new Stage({
    click: (square, isDouble) => this.#click(square, isDouble),
    lift: (square) => this.#lift(square),
    drop: (square) => this.chooser.click(square),
    cancel: () => this.chooser.picked.length > 0 && this.chooser.select(this.chooser.verb),
  });
  /** @type {Set<string>} all that have been legal */
  #verbs = new Set();
  /** @type {{move: string, why: string} | null} */
  #hint = null;
  #obstacle = "";
  #idleWords = "";

  /**
   * @param {string} tablePath
   * @param {Position} position
   * @param {(move: string) => Promise<void>} send
   */
  constructor(tablePath, position, send) {
    this.tablePath = tablePath;
    this.position = position;
    this.send = send;
    this.script = scriptOf(position.board);
    this.chooser = this.#newChooser([]);
  }

  /**
   * @param {Position} position
   * @param {Scene<Position["board"]>} scene
   */
  show(position, scene) {
    this.position = position;
    for (const { verb } of position.legal) this.#verbs.add(verb);
    this.stage.show(this.script.draw(position.board, scene));
  }

  /**
   * Begin the choice of a move afresh.
   * @param {string} obstacle why this browser may not move, if it may not
   */
  begin(obstacle) {
    this.#obstacle = obstacle;
    this.#idleWords = "";
    this.#hint = null;
    this.chooser = this.#newChooser(obstacle ? [] : (this.script.clickable?.(this.position) ?? this.position.legal));
    this.#draw();
  }

  /** @param {string} words what the line says while this browser may not move */
  setIdleWords(words) {
    if (words === this.#idleWords) return;
    this.#idleWords = words;
    this.#draw();
  }

  /** @param {{move: string, why: string}} hint */
  showHint(hint) {
    this.#hint = hint;
    const { verb, squares } = this.#hinted ?? {};
    this.chooser.select(verb && squares?.length ? verb : this.chooser.verb || (verb ?? ""));
  }

  get #hinted() {
    return this.chooser.legal.find(({ move }) => move === this.#hint?.move);
  }

  /** @param {Position["legal"]} legal */
  #newChooser(legal) {
    return new Chooser(legal, {
      play: (move) => attempt(() => this.#play(move)),
      refuse: (verb, squares) => attempt(() => this.#refuse(verb, squares)),
      changed: () => {
        alertUser(null);
        this.#draw();
      },
    });
  }

  /**
   * @param {string} square
   * @param {boolean} isDouble
   */
  #click(square, isDouble) {
    if (this.script.click) this.script.click(this.chooser, square, isDouble);
    else if (!isDouble) this.chooser.click(square);
  }

  /** @param {string} square */
  #lift(square) {
    const mayMove = this.chooser.targets([]).has(square);
    if (mayMove) this.chooser.select(this.chooser.verb, [square]);
    else this.chooser.listener.refuse(this.chooser.verb, [square]);
    return mayMove;
  }

  /** @param {string} move */
  async #play(move) {
    this.begin("Your move is on its way."); // so that a second click sends no second move
    const waiting = this.chooser;
    try {
      await this.send(move);
    } finally {
      if (this.chooser === waiting) {
        this.begin(""); // it was refused, or only an offer
        this.stage.refuse(undefined);
      }
    }
  }

  /**
   * @param {string} verb
   * @param {string[]} squares
   */
  async #refuse(verb, squares) {
    const { chooser } = this;
    const { picked } = chooser;
    const why = this.#obstacle || (await post(`${this.tablePath}/why-not`, { verb, squares })).why;
    if (chooser !== this.chooser || picked !== chooser.picked) return; // another click has come meanwhile
    this.#draw();
    this.stage.refuse(squares.at(-1));
    redraw(this.line, html("p", { class: "objection" }, sentence(why)));
  }

  #draw() {
    const { chooser, script, position } = this;
    const { prompt, buttons } = script.drawControls(chooser, [...this.#verbs], position.board);
    const hint = this.#hint;
    redraw(this.buttons, ...buttons);
    this.buttons.querySelector(`[data-verb="${CSS.escape(this.#hinted?.verb ?? "")}"]`)?.classList.add("hinted");
    if (hint) {
      const words = html("p", {}, html("code", {}, hint.move), " ", hint.why);
      redraw(
        this.line,
        html(
          "div",
          { class: "hint" },
          words,
          button("Play it", () => this.#play(hint.move)),
        ),
      );
    } else redraw(this.line, html("p", {}, this.#obstacle ? this.#idleWords : prompt));
    this.stage.mark(chooser, this.#hinted, (square) => script.flag?.(chooser, position.board, square));
  }
}
