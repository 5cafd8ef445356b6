// What stands beside the board: the odds, the moves, the state and the circuit.

import { capitalised, html, panel, percent, withVariable } from "./dom.js";

/** @import { Outcome, Position } from "./types.js" */

const SOURCES = { simulated: "simulated", banked: "banked", job: "from a job" };

/** @param {Position} position */
export function drawOdds({ odds, odds_title: title, verdict, has_secrets: hasSecrets }) {
  if (!title || verdict !== "unfinished") return null;
  if (!odds) {
    const why = hasSecrets ? "They would give away what is hidden." : "There are too many boards to work them out.";
    return panel(title, html("p", { class: "note" }, why));
  }
  const rows = odds.map(({ verdict, chance, exact }) =>
    html(
      "li",
      { title: exact },
      html("span", {}, verdict === "unfinished" ? "In play" : capitalised(verdict)),
      withVariable(html("span", { class: "bar" }, html("span")), "share", chance),
      html("b", {}, percent(chance)),
    ),
  );
  return panel(title, html("ul", { class: "odds" }, ...rows));
}

/**
 * @param {Position} position
 * @param {Outcome[]} outcomes
 */
export function drawMoves({ moves, undone }, outcomes) {
  const shown = outcomes.filter((outcome) => outcome.move <= moves.length);
  const items = moves.map((move, index) => {
    const own = shown.filter((outcome) => outcome.move === index + 1);
    const sources = own.map(({ source, sentence }) =>
      html("span", { class: `chip ${source}`, title: sentence }, SOURCES[source]),
    );
    return html("li", {}, html("code", {}, move), ...sources);
  });
  const latest = shown.at(-1);
  return panel(
    "Moves",
    items.length > 0
      ? html("ol", { class: "moves follows", tabindex: 0, "data-key": "moves" }, ...items)
      : html("p", { class: "note" }, "None yet."),
    latest && html("p", { class: "note" }, latest.sentence),
    undone.length > 0 && html("p", { class: "note" }, `Taken back: ${undone.join("; ")}.`),
  );
}

/** @param {Position} position */
export function drawState({ state }) {
  return (
    state.length > 0 && panel("The state", html("ul", { class: "state" }, ...state.map((line) => html("li", {}, line))))
  );
}

/** @param {Position} position */
export function drawCircuit({ circuit }) {
  // The server draws the circuit from the names of gates and squares, with nothing in it that a user wrote.
  const drawing = circuit.svg && new DOMParser().parseFromString(circuit.svg, "image/svg+xml").documentElement;
  return panel(
    "The circuit",
    drawing && html("div", { class: "circuit follows", tabindex: 0, "data-key": "circuit" }, pinNames(drawing), drawing),
    html("p", { class: "note" }, circuit.note),
  );
}

/**
 * Copy the names of a circuit's wires, to stay in view while the rest is scrolled.
 * @param {Element} drawing
 */
function pinNames(drawing) {
  const width = Number(drawing.querySelector("text[text-anchor=end]")?.getAttribute("x")) + 4;
  return withVariable(html("div", { class: "names", "aria-hidden": true }, drawing.cloneNode(true)), "width", width);
}

/**
 * Scroll the moves and the circuit to their newest ends.
 * @param {HTMLElement} parent
 */
export function scrollToNewest(parent) {
  for (const box of parent.querySelectorAll(".follows")) {
    if (box.matches(".circuit")) box.scrollLeft = box.scrollWidth;
    else box.scrollTop = box.scrollHeight;
  }
}
