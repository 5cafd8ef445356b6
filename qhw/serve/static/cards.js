// The card table of the EPR pair game, which remembers every look.

import { button, html, panel } from "./dom.js";
import { drawControls, drawSquares } from "./squares.js";

/** @import { Chooser } from "./chooser.js" */
/** @import { CardBoard, Look } from "./types.js" */

/** @type {Record<string, string>} */
const KETS = { zero: "|0⟩", one: "|1⟩", plus: "|+⟩", minus: "|−⟩" };
const BASES = ["number", "mark"];
const MOST_SIGNS_ON_A_CARD = 5;

/** @param {Chooser} chooser */
function choosable(chooser) {
  return [...new Set(chooser.legal.flatMap((move) => move.squares))];
}

/**
 * The cards in hand. Where the rules leave only two, as for a second look, they need no click.
 * @param {Chooser} chooser
 */
function chosen(chooser) {
  const cards = choosable(chooser);
  return cards.length === 2 ? cards : chooser.picked;
}

/** @param {string} sign */
function printed(sign) {
  return sign.replace("-", "−");
}

/**
 * @param {CardBoard} board
 * @param {Chooser} chooser
 */
export function drawCards(board, chooser) {
  const targets = choosable(chooser);
  const lastLook = board.looks.at(-1);
  const squares = board.cards.map(({ name, taken, face }) => {
    const seen = BASES.map((basis) =>
      board.looks
        .filter((look) => look.basis === basis && look.cards.includes(name))
        .map((look) => printed(look.signs[look.cards.indexOf(name)])),
    );
    const last = !taken && lastLook?.cards.includes(name);
    let middle = "?";
    if (face) middle = KETS[face] ?? face;
    else if (taken) middle = "taken";
    else if (lastLook && last) middle = printed(lastLook.signs[lastLook.cards.indexOf(name)]);
    const memory = seen.map((signs) => html("span", {}, signs.slice(-MOST_SIGNS_ON_A_CARD).join(" ")));
    return {
      name,
      label: `Card ${name}, ${face ?? (taken ? "taken" : "face down")}, has shown ${seen.flat().join(" ") || "nothing"}`,
      flags: { target: targets.includes(name), picked: chosen(chooser).includes(name), taken, open: face || last },
      children: [
        html("span", { class: "name" }, name),
        html("span", { class: middle.length > 3 ? "face word" : "face" }, middle),
        html("span", { class: "memory" }, ...memory),
      ],
    };
  });

  /** @param {string} name */
  function click(name) {
    if (!targets.includes(name)) return;
    const others = chooser.picked.filter((card) => card !== name);
    chooser.select(chooser.verb, chooser.picked.includes(name) ? others : [...others.slice(-1), name]);
  }
  return drawSquares(squares, { kind: "cards", columns: squares.length === 5 || squares.length === 6 ? 3 : 4, click });
}

/** @param {Chooser} chooser */
export function drawCardControls(chooser) {
  const cards = chosen(chooser);

  /**
   * @param {string} label
   * @param {string} verb
   * @param {string[]} named
   */
  function offer(label, verb, named) {
    const disabled = !chooser.find(verb, named);
    return chooser.allows(verb) && button(label, () => chooser.play(verb, named), { "aria-disabled": disabled });
  }

  let prompt =
    cards.length < 2 ? "Choose two cards to look at." : "Look at their numbers (0 or 1) or their marks (+ or −).";
  if (chooser.allows("extra")) prompt = "You have an extra answer. Choose any two cards, or pass.";
  else if (chooser.allows("answer")) prompt = `${chooser.allows("mark") ? "Look again, answer" : "Answer"} or pass.`;
  return drawControls(
    prompt,
    offer("See numbers", "number", cards),
    offer("See marks", "mark", cards),
    offer("They are a pair", "answer", []),
    offer("They are a pair", "extra", cards),
    offer("Pass", "pass", []),
  );
}

/** @param {CardBoard} board */
export function drawCardKey({ pairs_left: pairsLeft, looks }) {
  const memory = looks.length > 0 ? " The foot of each card lists what it has shown." : "";
  return pairsLeft && html("p", { class: "note key" }, `${pairsLeft} to find.${memory}`);
}

/** @param {CardBoard} board */
export function drawLooks(board) {
  /** @type {Map<string, Look[]>} */
  const byCards = new Map();
  for (const look of board.looks) {
    const cards = look.cards.toSorted().join(" and ");
    byCards.set(cards, [...(byCards.get(cards) ?? []), look]);
  }
  if (byCards.size === 0)
    return panel("Looks", html("p", { class: "note" }, "What each look shows is remembered here."));
  const rows = [...byCards].map(([cards, looks]) => {
    const disagreed = looks.some(({ signs }) => signs[0] !== signs[1]);
    const cells = BASES.map((basis) => {
      const inBasis = looks.filter((look) => look.basis === basis);
      return html("td", {}, ...inBasis.map(drawLook));
    });
    const finding = html("td", {}, disagreed ? "✗ disagreed" : "✓ agreed");
    return html("tr", { class: disagreed ? "faded" : null }, html("th", { scope: "row" }, cards), ...cells, finding);
  });
  const heads = ["Cards", "Numbers", "Marks", "So far"].map((head) => html("th", { scope: "col" }, head));
  return panel("Looks", html("table", {}, html("thead", {}, html("tr", {}, ...heads)), html("tbody", {}, ...rows)));
}

/** @param {Look} look with its signs in the order of the cards' numbers */
function drawLook({ cards, signs, move }) {
  const inOrder = cards[0] < cards[1] ? signs : signs.toReversed();
  return html("span", { class: "chip", title: `Move ${move}` }, inOrder.map(printed).join(" "));
}
