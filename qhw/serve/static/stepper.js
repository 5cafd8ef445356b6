// Stepping through a finished game, by buttons, a slider, or the keys that a presenter's remote sends.

import { get } from "./api.js";
import { attempt, button, html } from "./dom.js";

/** @import { Position, Step } from "./types.js" */

export class Stepper {
  #slider = html("input", { type: "range", min: 0, "aria-label": "Move" });
  #count = html("output");
  #isLoading = false;
  element = html(
    "div",
    { class: "row stepper", hidden: "" },
    button("Back", () => this.#moveBy(-1)),
    this.#slider,
    this.#count,
    button("Next", () => this.#moveBy(1)),
  );

  /**
   * @param {string} tablePath
   * @param {(position: Position) => void} show
   */
  constructor(tablePath, show) {
    this.tablePath = tablePath;
    this.show = show;
    this.#slider.addEventListener("input", () => attempt(() => this.#load()));
    addEventListener("keydown", (event) => {
      const by = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 }[event.key];
      const isTaken = event.defaultPrevented || event.altKey || document.activeElement?.matches("input, .follows");
      if (!by || isTaken || this.element.hidden) return;
      event.preventDefault();
      attempt(() => this.#moveBy(by));
    });
  }

  /** @param {number | null} steps the number of moves, or null while the game is being played */
  reset(steps) {
    this.element.hidden = steps === null;
    this.#slider.max = String(steps ?? 0);
    this.#slider.value = this.#slider.max;
    this.#count.textContent = `${steps} of ${steps}`;
  }

  rewind() {
    return this.#moveBy(-this.#slider.valueAsNumber);
  }

  /** @param {number} by */
  #moveBy(by) {
    this.#slider.valueAsNumber += by;
    return this.#load();
  }

  /** Ask for one position at a time, and catch up if the slider has moved on meanwhile. */
  async #load() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      /** @type {Step} */
      let answer;
      do {
        answer = await get(`${this.tablePath}/steps/${this.#slider.value}`);
        if (this.element.hidden) return;
        this.#count.textContent = `${answer.step} of ${answer.steps}`;
        this.show(answer.position);
      } while (answer.step !== this.#slider.valueAsNumber);
    } finally {
      this.#isLoading = false;
    }
  }
}
