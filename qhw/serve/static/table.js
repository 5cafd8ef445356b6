// A table's page. It follows the server's updates, and puts the board, the players and the panels together.

import { download, get, post, tableLink } from "./api.js";
import { drawConsent } from "./consent.js";
import { alertUser, ask, attempt, button, capitalised, html, redraw } from "./dom.js";
import { iconButton } from "./icons.js";
import { Moves } from "./moves.js";
import { drawChances, drawCircuit, drawOdds, drawState } from "./panels.js";
import { Players } from "./players.js";
import { keepPolling } from "./polling.js";
import { remember } from "./recent.js";
import { drawReport } from "./report.js";
import { drawSharing } from "./sharing.js";
import { describeObstacle, describeSeat, describeStatus, drawSources, MEASURING } from "./status.js";
import { Turn } from "./turn.js";

/** @import { Status } from "./status.js" */
/** @import { Position, Table } from "./types.js" */

const LAST_FEW_MOVES = 4;
const REDUCED_MOTION = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * Show a table until the page closes.
 * @param {HTMLElement} main
 * @param {string} id
 */
export async function showTable(main, id) {
  const path = `/tables/${id}`;
  /** @type {TablePage | undefined} */
  let page;
  await keepPolling(async (connected, signal) => {
    const table = await get(page && connected ? `${path}?after=${page.table.version}` : path, signal);
    if (page) page.update(table);
    else page = new TablePage(main, path, table);
  });
}

class TablePage {
  #status = html("div", { role: "status" });
  #consent = html("div", { class: "consent", role: "alert" });
  #actions = html("div", { class: "actions" });
  #sources = html("div", { class: "sources" });
  #panels = html("div", { class: "stack" });
  #players = new Players();
  #isThinking = false;
  #wantsHint = false; // as soon as the others agree
  /** @type {Promise<unknown> | null} while it plays out, the words must not give its outcome away */
  #collapse = null;
  #turn;
  #moves;
  #introductions;

  /**
   * @param {HTMLElement} main
   * @param {string} path
   * @param {Table} table
   */
  constructor(main, path, table) {
    this.path = path;
    this.table = table;
    /** What the board shows, which is an earlier position while the game is stepped through. */
    this.position = table.position;
    this.scene = { sides: table.sides, flipped: table.seats.join() === table.sides[1] };
    this.#turn = new Turn(path, table.position, (move) => this.#send("moves", { move, version: this.table.version }));
    this.#moves = new Moves(path, table, (position) => this.#show(position));
    const rules = table.position.help.map((paragraph) => html("p", {}, paragraph));
    this.#introductions = html(
      "div",
      { class: "stack introductions" },
      drawSharing(table),
      html("details", { class: "panel rules", open: "" }, html("summary", {}, "How to play"), ...rules),
    );

    const desk = html(
      "div",
      { class: "desk" },
      this.#players.element,
      html("div", { class: "talk" }, this.#status, this.#turn.line, this.#consent),
      this.#turn.buttons,
      this.#actions,
      this.#moves.story,
      this.#moves.element,
    );
    // A move is made of buttons and squares, so the keyboard goes back to the board. A dialog keeps it meanwhile.
    for (const part of [this.#turn.buttons, this.#turn.line, this.#actions, this.#consent]) {
      part.addEventListener(
        "click",
        ({ target }) => target instanceof Element && target.closest("button") && this.#turn.stage.focus(),
        true,
      );
    }
    const note = table.note && html("p", { class: "notice" }, table.note);
    const study = html(
      "div",
      { class: "study" },
      this.#drawMasthead(),
      this.#sources,
      note,
      this.#introductions,
      this.#panels,
    );
    document.title = `${table.name} · Quantum games`;
    main.className = table.mode === "replay" ? "table replay" : "table";
    redraw(main, this.#turn.stage.element, desk, study);
    this.#startAfresh();
    if (table.mode === "replay") attempt(() => this.#moves.goTo(0));
    else this.#players.keepInTouch(path);
  }

  #drawMasthead() {
    const masthead = /** @type {HTMLElement} */ (document.querySelector(".masthead"));
    const about = html("span", { class: "note" }, this.table.title, this.#players.watchers);
    const enlarge = () => (projector.ariaPressed = String(document.documentElement.classList.toggle("projector")));
    const projector = iconButton("projector", "Projector", enlarge, {
      class: "quiet bare for-wide",
      "aria-pressed": false,
    });
    const title = html(
      "div",
      { title: `${this.table.name} · ${describeSeat(this.table)}` },
      html("h1", {}, this.table.name),
      about,
    );
    masthead.firstElementChild?.after(title, projector);
    return masthead;
  }

  /** @param {Table} table */
  update(table) {
    const old = this.table;
    if (table.version <= old.version) return; // the answer to a move and the long poll bring the same news
    this.table = table;
    const moment = (/** @type {Table} */ each) => [each.status, each.seats, each.position.moves].join();
    if (moment(old) === moment(table)) {
      table.position = old.position; // a move that is half chosen stays so
      this.#drawWords();
    } else this.#startAfresh();
    if (table.rematch && !old.rematch && table.seats.length > 0) this.#goToRematch();
    if (this.#wantsHint && !table.proposal) {
      this.#wantsHint = false;
      if (table.hints && !this.#obstacle) attempt(() => this.#askForHint());
    }
  }

  get #obstacle() {
    return describeObstacle(this.table, this.position);
  }

  #startAfresh() {
    const { position, seats } = this.table;
    alertUser(null);
    remember(this.table);
    this.#moves.follow(this.table);
    this.#turn.stage.takesArrows = this.table.status !== "over"; // afterwards they step through the game
    // Once one has played, they step back behind the odds and the circuit. Whoever opens one again keeps it.
    const isUnderWay = position.movers.some((side) => seats.includes(side) || seats.length === 0);
    if (isUnderWay && this.#panels.previousElementSibling === this.#introductions) {
      for (const each of this.#introductions.querySelectorAll("details")) each.open = false;
      this.#panels.after(this.#introductions);
    }
    this.#show(position);
  }

  /** @param {Position} position */
  async #show(position) {
    const old = this.position;
    const follows = [0, 1].includes(position.moves.length - old.moves.length);
    const isAnimated =
      follows && !REDUCED_MOTION.matches && JSON.stringify(old.board) !== JSON.stringify(position.board);
    this.position = position;
    this.#turn.show(position, { ...this.scene, before: isAnimated ? old.board : undefined });
    this.#turn.begin(this.#obstacle);
    const collapse = (this.#collapse = this.#turn.stage.collapse());
    if (collapse) {
      this.#drawStatus(MEASURING);
      await collapse;
      if (collapse !== this.#collapse) return;
      this.#collapse = null;
    }
    this.#drawWords();
    this.#moves.draw(position);
    const { script } = this.#turn;
    const signs = script.explainSigns?.(position.board);
    redraw(
      this.#panels,
      signs && html("p", { class: "note signs" }, signs),
      drawOdds(position, this.table.sides),
      script.drawPanel?.(position.board, this.scene),
      drawCircuit(position),
      drawState(position),
    );
    this.#panels.querySelector(".circuit")?.scrollTo({ left: 1e6 });
  }

  /**
   * @param {string} action
   * @param {object} body
   */
  async #send(action, body = {}) {
    alertUser(null);
    this.update(await post(`${this.path}/${action}`, body));
  }

  /** @param {Status} status */
  #drawStatus({ mood, headline, reason }) {
    const { moves_left: left, lot, verdict } = this.position;
    const look = left !== null && left <= LAST_FEW_MOVES ? "chip countdown soon" : "chip countdown";
    const countdown =
      mood !== "over" &&
      Boolean(left) &&
      html("span", { class: look }, left === 1 ? "Last move" : `${left} moves left`);
    const status = html(
      "div",
      { class: `status ${mood}` },
      html("h2", {}, headline),
      countdown,
      reason && html("p", {}, reason),
      mood === "over" && lot.length > 0 && drawChances(lot, this.table.sides, verdict),
    );
    if (!status.isEqualNode(this.#status.firstChild)) redraw(this.#status, status); // or it would be announced again
  }

  #drawWords() {
    if (this.#collapse) return;
    const { table, position } = this;
    const status = describeStatus(table, position);
    this.#drawStatus(status);
    this.#turn.setIdleWords(status.detail ?? "");
    this.#turn.buttons.hidden = table.status === "over" || table.seats.length === 0;
    this.#players.draw(table, position);
    redraw(
      this.#consent,
      drawConsent(table, (kind, accept) => this.#send(kind, { accept })),
    );
    redraw(this.#sources, ...drawSources(table, table.server));
    redraw(this.#actions, ...(table.status === "over" ? this.#drawAfterGame() : []), ...this.#drawActions());
  }

  #drawActions() {
    const { seats, status, can_undo: canUndo } = this.table;
    const isPlaying = seats.length > 0 && status !== "over";
    const hint = { class: "quiet", "aria-disabled": Boolean(this.#obstacle), "aria-busy": this.#isThinking };
    const { script, chooser } = this.#turn;
    return [
      isPlaying && iconButton("hint", "Hint", () => this.#askForHint(), hint),
      seats.length > 0 &&
        iconButton("undo", "Undo", () => this.#send("undo"), {
          class: isPlaying ? "quiet" : "quiet bare",
          "aria-disabled": !canUndo,
        }),
      ...((isPlaying && script.drawOffers?.(chooser)) || []),
      isPlaying && iconButton("flag", "Resign", () => this.#resign(), { class: "quiet" }),
      iconButton("download", "Download", () => download(`${this.path}/file`), {
        class: seats.length > 0 ? "quiet bare" : "quiet",
      }),
    ];
  }

  #drawAfterGame() {
    const { seats, rematch, proposal } = this.table;
    const offer = { class: "primary", "aria-disabled": proposal?.kind === "rematch" && seats.includes(proposal.by) };
    return [
      html(
        "div",
        { class: "row again" },
        rematch && button("Go to the rematch", () => this.#goToRematch(), offer),
        !rematch && seats.length > 0 && button("Rematch", () => this.#send("rematch"), offer),
        button("New game", () => location.assign("/")),
      ),
      drawReport(this.table, this.path),
    ];
  }

  #goToRematch() {
    if (this.table.rematch) location.assign(tableLink(this.table.rematch.id, this.table.rematch.token));
  }

  /** On a shared screen any side may give up, in its turn or out of it. */
  async #resign() {
    const { seats } = this.table;
    const labels = seats.map((side) => (seats.length > 1 ? `Resign for ${capitalised(side)}` : "Resign"));
    const { script, chooser } = this.#turn;
    const partial = chooser.legal.length > 0 && script.partialResignation?.(this.table.position.board);
    if (partial) labels.push(partial.label);
    const chosen = await ask("Give up the game? That cannot be undone.", ...labels);
    if (partial && chosen === partial.label) chooser.listener.play(partial.move);
    else if (chosen) await this.#send("resign", { side: seats[labels.indexOf(chosen)] });
  }

  async #askForHint() {
    if (this.#isThinking || this.#turn.chooser.legal.length === 0) return; // a move may be on its way
    if (!this.table.hints) {
      await this.#send("hints");
      this.#wantsHint = !this.table.hints;
      if (this.#wantsHint) return;
    }
    const { chooser } = this.#turn;
    this.#isThinking = true;
    this.#drawWords();
    try {
      const hint = await get(`${this.path}/hint`);
      if (chooser === this.#turn.chooser) this.#turn.showHint(hint); // or a move was made meanwhile
    } finally {
      this.#isThinking = false;
      this.#drawWords();
    }
  }
}
