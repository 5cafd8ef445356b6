// The board on a table's page: its clicks, drags and keys, and the marks that follow a choice or a hint.

import { html, svg } from "./dom.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { LegalMove } from "./types.js" */

const DRAG_PIXELS = 5;

export class Stage {
  element = html("div", { class: "stage" });
  takesArrows = true;
  #arrows = svg("svg", { class: "arrows", "aria-hidden": true });
  /** @type {HTMLElement[]} */
  #squares = [];
  #tabStop = "";
  #wasDragged = false;

  /**
   * @param {object} listener
   * @param {(square: string, isDouble: boolean) => void} listener.click
   * @param {(square: string) => boolean} listener.lift says whether what stands there may be dragged
   * @param {(square: string) => void} listener.drop
   * @param {() => void} listener.cancel
   */
  constructor(listener) {
    this.listener = listener;
    this.element.addEventListener("click", (event) => {
      const name = nameAt(event.target);
      if (name && !(this.#wasDragged && event.detail)) listener.click(name, event.detail > 1);
    });
    this.element.addEventListener("focusin", (event) => this.#makeTabStop(nameAt(event.target)));
    this.element.addEventListener("keydown", (event) => this.#takeKey(event));
    this.element.addEventListener("pointerdown", (event) => this.#followDrag(event));
    // What was drawn only to be animated goes when that is done.
    this.element.addEventListener("animationend", ({ target }) => {
      if (!(target instanceof Element)) return;
      if (target.matches(".turning")) target.replaceWith(target.children[0]);
      else if (target.matches(".vanishing, .dropping-out, .breaking")) target.remove();
    });
  }

  /** @param {HTMLElement} board */
  show(board) {
    const hadFocus = this.element.contains(document.activeElement);
    // A piece that was dropped on its square has no way left to slide.
    board.classList.toggle("dropped", Boolean(this.element.querySelector(".dragged")));
    this.element.replaceChildren(board, this.#arrows);
    this.#squares = [...board.querySelectorAll("button")];
    this.#makeTabStop(this.#tabStop);
    if (hadFocus) this.focus();
  }

  /** Resolve once any collapse on the board has played out, or return null if there is none. */
  collapse() {
    const animations = [...this.element.querySelectorAll(".collapsing")].flatMap((each) => each.getAnimations());
    return animations.length > 0 ? Promise.allSettled(animations.map((each) => each.finished)) : null;
  }

  focus() {
    this.#squares.find((square) => square.tabIndex === 0)?.focus({ preventScroll: true });
  }

  /**
   * Show what has been picked and what can be, without drawing the board again.
   * @param {Chooser} chooser
   * @param {LegalMove | undefined} hint
   * @param {(square: string) => Record<string, boolean> | undefined} flag gives any other classes
   */
  mark(chooser, hint, flag) {
    const targets = chooser.targets();
    this.element.dataset.verb = chooser.verb;
    for (const square of this.#squares) {
      const name = nameAt(square);
      const flags = {
        target: targets.has(name),
        destination: targets.has(name) && chooser.picked.length > 0,
        picked: chooser.picked.includes(name),
        hinted: Boolean(hint?.squares.includes(name)),
        refused: false,
        ...flag(name),
      };
      for (const [each, applies] of Object.entries(flags)) square.classList.toggle(each, applies);
      square.ariaPressed = String(flags.picked);
      square.ariaDescription = flags.target ? "can be chosen" : null;
    }
    const { width, height } = this.element.getBoundingClientRect();
    this.#arrows.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#arrows.replaceChildren(
      ...this.#drawArrows(hint?.squares ?? [], "hint"),
      ...this.#drawArrows(chooser.picked, "path"),
    );
  }

  /** @param {string | undefined} name the square of a click that did nothing */
  refuse(name) {
    this.#putBack();
    this.#square(name)?.classList.add("refused");
  }

  /** @param {string | undefined} name */
  #square(name) {
    return this.#squares.find((square) => nameAt(square) === name);
  }

  /** @param {string} name */
  #makeTabStop(name) {
    const stop = this.#square(name) ?? this.#squares[0];
    this.#tabStop = nameAt(stop);
    for (const square of this.#squares) square.tabIndex = square === stop ? 0 : -1;
  }

  /** @param {KeyboardEvent} event */
  #takeKey(event) {
    if (event.key === "Escape") this.listener.cancel();
    if (event.repeat && event.key === "Enter") event.preventDefault();
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!direction || !this.takesArrows || !(event.target instanceof HTMLElement)) return;
    event.preventDefault();
    const from = this.#centre(event.target);
    const [nearest] = this.#squares
      .map((square) => ({ square, dx: this.#centre(square).x - from.x, dy: this.#centre(square).y - from.y }))
      .filter(({ dx, dy }) => dx * direction[0] + dy * direction[1] > from.size / 2)
      .sort((a, b) => Math.hypot(a.dx, a.dy) - Math.hypot(b.dx, b.dy));
    nearest?.square.focus();
  }

  /** @param {PointerEvent} down */
  #followDrag(down) {
    this.#wasDragged = false;
    const start = nameAt(down.target);
    const piece = this.#square(start)?.querySelector(".draggable");
    if (!(piece instanceof HTMLElement) || down.button !== 0) return;
    const dragging = new AbortController();
    /** @param {{x: number, y: number}} place */
    const carry = ({ x, y }) => {
      const home = this.#centre(piece.parentElement ?? piece);
      piece.style.translate = `${x - home.x}px ${y - home.y}px`;
    };
    /** @param {PointerEvent} event */
    const move = (event) => {
      if (!this.#wasDragged && Math.hypot(event.x - down.x, event.y - down.y) < DRAG_PIXELS) return;
      const mayLift = this.#wasDragged || this.listener.lift(start);
      this.#wasDragged = true;
      if (!mayLift) return dragging.abort();
      piece.classList.add("dragged");
      const stage = this.element.getBoundingClientRect();
      carry({ x: event.x - stage.x, y: event.y - stage.y });
    };
    /** @param {PointerEvent} event */
    const drop = (event) => {
      dragging.abort();
      if (!this.#wasDragged) return;
      const end = this.#square(nameAt(document.elementFromPoint(event.x, event.y)));
      const isMove = end?.matches(".destination") && event.type === "pointerup";
      if (end && nameAt(end) !== start && event.type === "pointerup") this.listener.drop(nameAt(end));
      // Once a move is sent, nothing is picked. The piece then waits on its new square for the server's answer.
      if (end && isMove && !end.matches(".picked")) carry(this.#centre(end));
      else this.#putBack();
    };
    addEventListener("pointermove", move, { signal: dragging.signal });
    addEventListener("pointerup", drop, { signal: dragging.signal });
    addEventListener("pointercancel", drop, { signal: dragging.signal });
  }

  #putBack() {
    for (const piece of this.element.querySelectorAll(".dragged")) {
      piece.classList.remove("dragged");
      if (piece instanceof HTMLElement) piece.style.translate = "";
    }
  }

  /** @param {Element} square */
  #centre(square) {
    const [stage, { x, y, width, height }] = [this.element.getBoundingClientRect(), square.getBoundingClientRect()];
    return { x: x + width / 2 - stage.x, y: y + height / 2 - stage.y, size: width };
  }

  /**
   * @param {string[]} names squares to join, one after another
   * @param {string} kind
   */
  #drawArrows(names, kind) {
    const points = names.flatMap((name) => this.#square(name) ?? []).map((square) => this.#centre(square));
    return points.slice(1).map((to, index) => {
      const from = points[index];
      const unit = Math.min(from.size, this.element.clientWidth / 7) / 10;
      const length = Math.hypot(to.x - from.x, to.y - from.y) / unit;
      const degrees = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
      return svg("path", {
        class: kind,
        d: `M2.5-.8H${length - 4.5}v-1.5l3.5 2.3-3.5 2.3v-1.5H2.5z`,
        transform: `translate(${from.x} ${from.y}) rotate(${degrees}) scale(${unit})`,
      });
    });
  }
}

/** @param {EventTarget | null} target */
function nameAt(target) {
  return (target instanceof Element && target.closest("[data-square]")?.getAttribute("data-square")) || "";
}
