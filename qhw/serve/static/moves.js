// The list of moves, stepping through it, and the sentences on the latest of them.

import { get } from "./api.js";
import { attempt, capitalised, html, redraw } from "./dom.js";
import { iconButton } from "./icons.js";
import { drawToken } from "./squares.js";

/** @import { Position, Step, Table } from "./types.js" */

const SOURCES = { simulated: "simulated", banked: "banked", job: "from a job" };

export class Moves {
  story = html("div", { class: "story", role: "log", "aria-label": "What the last moves did" });
  #list = html("ol", { class: "moves" });
  #count = html("output");
  element = html(
    "section",
    { class: "record", "aria-label": "Moves" },
    html(
      "div",
      { class: "stepper" },
      iconButton("first", "First", () => this.goTo(0)),
      iconButton("back", "Back", () => this.goTo(this.#wanted - 1), { "data-repeats": "" }),
      this.#count,
      iconButton("next", "Next", () => this.goTo(this.#wanted + 1), { "data-repeats": "" }),
      iconButton("last", "Last", () => this.goTo(Infinity)),
    ),
    this.#list,
  );
  /** @type {Map<string, string>} what the last of these moves did, for each position that this page has seen */
  #sentences = new Map();
  #wanted = 0;
  #isLoading = false;

  /**
   * @param {string} tablePath
   * @param {Table} table
   * @param {(position: Position) => void} show
   */
  constructor(tablePath, table, show) {
    this.tablePath = tablePath;
    this.table = table;
    this.show = show;
    new ResizeObserver(() => this.#scrollToCurrent()).observe(this.#list);
    // The page keys are those that a presenter's remote sends.
    addEventListener("keydown", (event) => {
      const by = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 }[event.key];
      if (!by || event.defaultPrevented || event.altKey || document.activeElement?.matches("input, select, .circuit"))
        return;
      event.preventDefault();
      attempt(() => this.goTo(this.#wanted + by));
    });
  }

  /** @param {Table} table whose game has changed, so that the board is about to show its last position */
  follow(table) {
    const { moves, why } = table.position;
    const endsOnResignation = table.resigned.length === table.sides.length - 1;
    this.table = table;
    this.#wanted = moves.length;
    if (!endsOnResignation) this.#sentences.set(moves.join(), why);
  }

  /**
   * Ask for one position at a time, and catch up if another is wanted meanwhile.
   * @param {number} step
   */
  async goTo(step) {
    this.#wanted = Math.max(0, Math.min(step, this.table.position.moves.length));
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      for (let shown = -1; shown !== this.#wanted;) {
        const [table, wanted] = [this.table, this.#wanted];
        const position = wanted === table.position.moves.length ? table.position : await this.#load(wanted);
        if (table !== this.table) return;
        this.show(position);
        shown = wanted;
      }
    } finally {
      this.#isLoading = false;
    }
  }

  /** @param {number} step */
  async #load(step) {
    /** @type {Step} */
    const { position } = await get(`${this.tablePath}/steps/${step}?as_seen=true`);
    this.#sentences.set(position.moves.join(), position.why);
    return position;
  }

  /** @param {Position} position the one on the board */
  draw(position) {
    const { moves, movers, undone } = this.table.position;
    const step = position.moves.length;
    const items = moves.map((move, index) => {
      const outcomes = this.table.outcomes.filter((outcome) => outcome.move === index + 1);
      const item = html(
        "button",
        {
          type: "button",
          "data-key": `move ${index}`,
          "aria-current": index + 1 === step,
          tabindex: index + 1 === step ? 0 : -1,
        },
        html("span", { class: "number" }, String(index + 1)),
        drawToken(movers[index], this.table.sides),
        movers[index].length > 1 && html("span", { class: "mover" }, capitalised(movers[index])),
        html("code", {}, move),
        ...outcomes
          .slice(-1)
          .map(({ source, sentence }) => html("span", { class: `chip ${source}`, title: sentence }, SOURCES[source])),
      );
      item.addEventListener("click", () => attempt(() => this.goTo(index + 1)));
      return html("li", {}, item);
    });
    const note =
      undone.length > 0 ? `Taken back: ${undone.join("; ")}.` : items.length === 0 && "No move has been played yet.";
    redraw(this.#list, note && html("li", { class: "note" }, note), ...items);
    this.#count.textContent = `${step} of ${moves.length}`;
    this.#scrollToCurrent();
    this.#tell(step).catch(() => {}); // the sentence that could not be loaded is left out
  }

  /** Not scrollIntoView, which would move the whole page. */
  #scrollToCurrent() {
    const list = this.#list;
    const item = list.querySelector("[aria-current=true]")?.parentElement;
    const bottom = (item?.offsetTop ?? 0) + (item?.offsetHeight ?? 0);
    list.scrollTop = Math.min(item?.offsetTop ?? 0, Math.max(list.scrollTop, bottom - list.clientHeight));
  }

  /**
   * Tell what a move did, after one's own last move, which the computer's replies would otherwise push away.
   * @param {number} step
   */
  async #tell(step) {
    const { position, seats, sides } = this.table;
    const last = step - 1;
    const own = position.movers.slice(0, step).findLastIndex((side) => seats.includes(side));
    const earlier = own >= 0 && own < last ? own : last - 1;
    const sentenceOn = (/** @type {number} */ index) =>
      index >= 0 && this.#sentences.get(position.moves.slice(0, index + 1).join());
    const draw = () => {
      const told = [earlier, last].filter(sentenceOn);
      redraw(
        this.story,
        ...told.map((index) => html("p", {}, drawToken(position.movers[index], sides), sentenceOn(index))),
      );
    };
    draw();
    if (earlier < 0 || sentenceOn(earlier)) return;
    await this.#load(earlier + 1);
    if (step === this.#wanted && position === this.table.position) draw();
  }
}
