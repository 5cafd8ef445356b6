// What stands beside the board: the odds, the state and the circuit.

import { capitalised, classes, html, note, panel, percent, withVariables } from "./dom.js";

/** @import { Chance, Position } from "./types.js" */

/**
 * One bar, which the verdicts share by their chances. A draw stands between the sides.
 * @param {Chance[]} chances
 * @param {string[]} sides
 * @param {string} [drawn] the verdict on which a lot fell
 */
export function drawChances(chances, sides, drawn) {
  const place = (/** @type {Chance} */ { verdict }) => (sides.includes(verdict) ? sides.indexOf(verdict) : 0.5);
  const ordered = chances.toSorted((a, b) => place(a) - place(b));
  const parts = ordered.map(({ verdict, chance }) => {
    const look = classes({ [`side-${sides.indexOf(verdict)}`]: sides.includes(verdict), drawn: verdict === drawn });
    return withVariables(html("span", { class: look, "data-side": verdict }), { share: chance });
  });
  const labels = ordered.map(({ verdict, chance, exact }) =>
    html(
      "li",
      { title: exact },
      verdict === "unfinished" ? "In play" : capitalised(verdict),
      " ",
      html("b", {}, percent(chance)),
    ),
  );
  return html("div", { class: "odds" }, html("div", { "aria-hidden": true }, ...parts), html("ul", {}, ...labels));
}

/**
 * @param {Position} position
 * @param {string[]} sides
 */
export function drawOdds({ odds, odds_title: title, verdict, has_secrets: hasSecrets }, sides) {
  if (!title || verdict !== "unfinished" || odds?.every((each) => each.verdict === verdict)) return null;
  const why = hasSecrets ? "They would give away what is hidden." : "There are too many boards to work them out.";
  return panel(title, odds ? drawChances(odds, sides) : note(why));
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
  const legend = note(circuit.note);
  return panel(
    "The circuit",
    drawing && html("div", { class: "circuit", tabindex: 0, "data-key": "circuit" }, pinNames(drawing), drawing),
    drawing ? html("details", { class: "note" }, html("summary", {}, "How to read it"), legend) : legend,
  );
}

/**
 * Copy the names of a circuit's wires, to stay in view while the rest is scrolled.
 * @param {Element} drawing
 */
function pinNames(drawing) {
  const width = Number(drawing.querySelector("text[text-anchor=end]")?.getAttribute("x")) + 4;
  return withVariables(html("div", { class: "names", "aria-hidden": true }, drawing.cloneNode(true)), { width });
}
