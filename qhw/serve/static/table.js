// A table's page. It follows the server's updates, and sends the moves that are clicked.

import { download, get, post } from "./api.js";
import { drawBoard, drawBoardPanel, drawEndings, drawUnderBoard } from "./boards.js";
import { Chooser } from "./chooser.js";
import { alertUser, attempt, button, capitalised, html, redraw } from "./dom.js";
import { drawCircuit, drawMoves, drawOdds, drawState, scrollToNewest } from "./panels.js";
import { keepPolling } from "./polling.js";
import { remember } from "./recent.js";
import { ReportButton } from "./report.js";
import { drawLinks } from "./sharing.js";
import { describeSeat, describeStatus, drawSources } from "./status.js";
import { Stepper } from "./stepper.js";

/** @import { Position, Table } from "./types.js" */

const MOVES_BESIDE_THE_RULES = 4;
const COST = "This takes a few seconds of the QPU time that all the tables share, and waits in the device's queue. Run it?";
const WISHES = { undo: "asks to take back their last move", draw: "offers a draw", hints: "asks to allow hints for all" };
const OWN_WISHES = { undo: "asked to take back your move", draw: "offered a draw", hints: "asked to allow hints" };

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
  #sources = html("div");
  #board = html("div", { class: "stack" });
  #notices = html("div", { class: "proposal" });
  #actions = html("div", { class: "row actions" });
  #panels = html("div", { class: "stack" });
  #chooser = new Chooser();
  /** @type {{move: string, why: string} | null} */
  #hint = null;
  #isThinking = false;
  #isWithdrawing = false;
  #wantsHint = false; // as soon as the others agree
  #report;
  #links;
  #rules;
  #hasFoldedRules = false;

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
    this.flipped = table.seats.join() === "black";
    this.stepper = new Stepper(path, (position) => this.#show(position));
    this.#report = new ReportButton(`${path}/report`, `${path}/report`);
    this.#links = drawLinks(table);

    const projector = button("Projector", () => (projector.ariaPressed = String(main.classList.toggle("projector"))), {
      class: "for-wide",
      "aria-pressed": false,
    });
    const rules = table.position.help.map((paragraph) => html("p", {}, paragraph));
    const title = html(
      "div",
      {},
      html("h1", {}, table.name),
      html("span", { class: "note" }, `${table.title} · ${describeSeat(table)} `),
      this.#sources,
    );
    this.#rules = html("details", { class: "panel rules", open: "" }, html("summary", {}, "How to play"), ...rules);
    document.title = `${table.name} · Quantum games`;
    redraw(
      main,
      html(
        "div",
        { class: "table" },
        html("div", { class: "stack" }, this.#status, this.#notices, this.#board, this.stepper.element, this.#actions),
        html(
          "div",
          { class: "stack" },
          html("div", { class: "heading" }, title, projector),
          table.note && html("p", { class: "notice" }, table.note),
          this.#links,
          this.#rules,
          this.#panels,
        ),
      ),
    );
    this.#startAfresh();
    if (table.mode === "replay") attempt(() => this.stepper.rewind());
  }

  /** @param {Table} table */
  update(table) {
    const old = this.table;
    if (table.version <= old.version) return; // the answer to a move and the long poll bring the same news
    this.table = table;
    const moment = (/** @type {Table} */ each) => [each.status, each.seats, each.position.moves].join();
    const isSameMoment = moment(old) === moment(table);
    if (isSameMoment)
      this.#drawWords(); // a move that is half chosen stays so
    else this.#startAfresh();
    const wasMine = old.proposal && table.seats.includes(old.proposal.by);
    const isUnmet = isSameMoment && !table.proposal && table.hints === old.hints;
    if (wasMine && isUnmet && !this.#isWithdrawing) alertUser("The answer is no.");
    if (!table.proposal) this.#isWithdrawing = false;
    this.#giveHintIfAgreed();
  }

  #giveHintIfAgreed() {
    if (!this.#wantsHint || this.table.proposal) return;
    this.#wantsHint = false;
    if (this.table.hints && this.#mayMove) attempt(() => this.#askForHint());
  }

  get #mayMove() {
    const { status, turn, seats } = this.table;
    return status === "playing" && turn !== null && seats.includes(turn);
  }

  #startAfresh() {
    const { position, status } = this.table;
    this.#hint = null;
    remember(this.table);
    this.#foldIntroductions();
    this.#chooser = new Chooser(this.#mayMove ? position.legal : [], {
      play: (move) => attempt(() => this.#play(move)),
      changed: () => this.#drawBoard(),
    });
    this.stepper.reset(status === "over" ? position.moves.length : null);
    this.#show(position);
  }

  /** Once the game is under way, they make room for the board and the circuit. Whoever opens one again keeps it. */
  #foldIntroductions() {
    const played = this.table.position.moves.length;
    if (played >= 1 && this.#links?.classList.contains("invitation")) {
      this.#links.classList.remove("invitation");
      this.#links.open = false;
    }
    if (played >= MOVES_BESIDE_THE_RULES && !this.#hasFoldedRules) {
      this.#hasFoldedRules = true;
      this.#rules.open = false;
    }
  }

  /** @param {string} move */
  async #play(move) {
    const { version } = this.table;
    this.#chooser = new Chooser(); // so that a second click sends no second move
    this.#drawBoard();
    try {
      await this.#send("moves", { move, version });
    } finally {
      if (this.#mayMove && this.#chooser.legal.length === 0) this.#startAfresh(); // it was refused, or only an offer
    }
  }

  /**
   * @param {string} action
   * @param {object} body
   */
  async #send(action, body = {}) {
    alertUser(null);
    this.update(await post(`${this.path}/${action}`, body));
  }

  async #askForHint() {
    if (!this.table.hints) {
      const answer = await post(`${this.path}/hints`);
      this.#wantsHint = true;
      this.update(answer);
      this.#giveHintIfAgreed();
      return;
    }
    const chooser = this.#chooser;
    this.#isThinking = true;
    this.#drawWords();
    try {
      const hint = await get(`${this.path}/hint`);
      if (chooser === this.#chooser) this.#hint = hint; // or a move was made meanwhile
    } finally {
      this.#isThinking = false;
      this.#drawWords();
    }
  }

  /** @param {Position} position */
  #show(position) {
    this.position = position;
    this.#drawWords();
    this.#drawBoard();
    redraw(
      this.#panels,
      drawOdds(position),
      drawBoardPanel(position.board, this.flipped),
      drawMoves(position, this.table.outcomes),
      drawState(position),
      drawCircuit(position),
    );
    scrollToNewest(this.#panels);
  }

  #drawBoard() {
    const under = drawUnderBoard(this.position, this.#chooser);
    const room = { class: this.table.status === "over" ? null : "under" };
    redraw(this.#board, drawBoard(this.position.board, this.#chooser, this.flipped), html("div", room, ...under));
  }

  #drawWords() {
    const { table } = this;
    const { mood, headline, detail } = describeStatus(table, this.position);
    this.#status.className = `status ${mood}`;
    redraw(this.#status, html("h2", {}, headline), html("p", {}, detail));
    redraw(this.#notices, this.#drawProposal());
    redraw(this.#sources, ...drawSources(table, table.server));
    if (table.server.origin === "hardware") this.#report.offer(`Run the whole game on ${table.server.backend}`, COST);
    else this.#report.offer("Run the whole game");
    this.#report.follow(table.report);
    const isSeated = table.seats.length > 0;
    const isOver = table.status === "over";
    const hint = button(this.#isThinking ? "Thinking…" : "Hint", () => this.#askForHint(), {
      "aria-disabled": !this.#mayMove || this.#isThinking,
      "data-key": "Hint",
    });
    redraw(
      this.#actions,
      this.#drawHint(),
      isSeated && !isOver && hint,
      isSeated && button("Undo", () => this.#send("undo"), { "aria-disabled": !table.can_undo }),
      ...drawEndings(table.position.board, this.#chooser),
      ...this.#drawResignations(),
      button("Download", () => download(`${this.path}/file`)),
      isOver && (isSeated || Boolean(table.watch_token || table.report)) && this.#report.element,
      isOver && isSeated && button("New game", () => location.assign("/")),
    );
  }

  /** A shared screen has a button for each side, since any of them may give up at any time. */
  #drawResignations() {
    const { seats, status } = this.table;
    if (status === "over") return [];
    return seats.map((side) => {
      const resign = () => confirm(`Resign the game for ${capitalised(side)}?`) && this.#send("resign", { side });
      return button(seats.length > 1 ? `Resign for ${capitalised(side)}` : "Resign", resign);
    });
  }

  #drawHint() {
    if (!this.#hint) return null;
    const { move, why } = this.#hint;
    const text = html("span", {}, html("code", {}, move), `: ${why}`);
    return html(
      "div",
      { class: "notice hint", role: "status" },
      text,
      button("Play it", () => this.#play(move)),
    );
  }

  #drawProposal() {
    const { proposal, seats } = this.table;
    if (!proposal) return null;
    const answer = (/** @type {boolean} */ accept) => () => this.#send(proposal.kind, { accept });
    const withdraw = () => {
      this.#isWithdrawing = true;
      return answer(false)();
    };
    let words = `${capitalised(proposal.by)} ${WISHES[proposal.kind]}.`;
    let buttons = [button("Agree", answer(true), { class: "primary" }), button("Refuse", answer(false))];
    if (seats.includes(proposal.by)) {
      words = `You have ${OWN_WISHES[proposal.kind]}.`;
      buttons = [button("Withdraw", withdraw)];
    } else if (seats.length === 0) buttons = [];
    return html("div", { class: "notice", role: "alert" }, words, html("div", { class: "row" }, ...buttons));
  }
}
