// The card table of the EPR pair game, which remembers every look and every answer.

import { capitalised, classes, counted, html, panel } from "./dom.js";
import { drawSquares, drawToken, drawTurning, drawVerb } from "./squares.js";

/** @import { Scene } from "./boards.js" */
/** @import { Chooser } from "./chooser.js" */
/** @import { Answer, Card, CardBoard, Look } from "./types.js" */

/** @type {Record<string, string>} */
const KETS = { zero: "|0⟩", one: "|1⟩", plus: "|+⟩", minus: "|−⟩" };
const BASES = ["number", "mark"];
const MOST_SIGNS_ON_A_CARD = 4;

/**
 * @param {CardBoard} board
 * @param {Scene<CardBoard>} scene
 */
export function draw(board, { sides, before }) {
  const squares = board.cards.map((card, place) => {
    const { name, holder, partners } = card;
    const face = drawFace(board, card, sides);
    const old = before && drawFace(before, before.cards[place], sides);
    const isLookedAt = before && before.looks.length < board.looks.length && board.looks.at(-1)?.cards.includes(name);
    const seen = memoryOf(board, name).flat().join(" ");
    const tag = holder ? capitalised(holder) : partners.length === 0 && "Ruled out";
    return {
      name,
      label: `Card ${name}, ${tag || card.face || "face down"}, has shown ${seen || "nothing"}`,
      flags: { "ruled-out": partners.length === 0 },
      children: [
        old && (isLookedAt || !old.isEqualNode(face)) ? drawTurning("flipping", face, old) : face,
        tag && html("span", { class: "tag" }, tag),
      ],
    };
  });
  const element = drawSquares(squares, "cards", Math.ceil(squares.length / 2));
  const answer = board.answers.at(-1);
  const left = board.pairs_left && html("p", {}, `${board.pairs_left} to find`);
  element.append(html("div", { class: "caption" }, answer && drawAnswer(answer, sides), left));
  return element;
}

/**
 * @param {Look | undefined} look
 * @param {string} name
 * @returns {string[]} the sign that a card showed, if the look was at it
 */
function signOf(look, name) {
  return look?.signs.filter((_, index) => look.cards[index] === name).map((sign) => sign.replace("-", "−")) ?? [];
}

/**
 * What a card has shown, in each basis.
 * @param {CardBoard} board
 * @param {string} name
 */
function memoryOf({ looks }, name) {
  return BASES.map((basis) => looks.filter((look) => look.basis === basis).flatMap((look) => signOf(look, name)));
}

/**
 * A card lies face up while it is the last to have been looked at, and once it is taken or the game is over.
 * @param {CardBoard} board
 * @param {Card} card
 * @param {string[]} sides
 */
function drawFace(board, { name, holder, face, partners }, sides) {
  const [sign] = signOf(board.looks.at(-1), name);
  const shown = face ? (KETS[face] ?? "pair") : holder ? "pair" : sign;
  const look = classes({ card: true, open: shown, [`held side-${sides.indexOf(holder ?? "")}`]: holder });
  const memory = holder
    ? [`with ${partners[0]}`]
    : memoryOf(board, name).map((signs) => signs.slice(-MOST_SIGNS_ON_A_CARD).join(" "));
  return html(
    "span",
    { class: look },
    html("span", { class: "name" }, name),
    html("span", { class: shown === "pair" ? "face word" : "face" }, shown),
    html("span", { class: "memory" }, ...memory.map((line) => line && html("span", {}, line))),
  );
}

/**
 * @param {Answer} answer
 * @param {string[]} sides
 */
function drawAnswer({ side, cards, right }, sides) {
  const words = `${capitalised(side)} named ${cards.toSorted().join(" and ")}: ${right ? "right" : "wrong"}`;
  return html("p", { class: "answer" }, drawToken(side, sides), words);
}

/** @param {Chooser} chooser */
function choosable(chooser) {
  return [...new Set(chooser.legal.flatMap((move) => move.squares))];
}

/**
 * The cards in hand. Where the rules leave only two, as for a second look, they need no click.
 * @param {Chooser} chooser
 */
function inHand(chooser) {
  const cards = choosable(chooser);
  return cards.length === 2 ? cards : chooser.picked;
}

/**
 * @param {Chooser} chooser
 * @param {string} name
 * @param {boolean} isDouble
 */
export function click(chooser, name, isDouble) {
  if (isDouble) return;
  const others = chooser.picked.filter((card) => card !== name);
  if (!choosable(chooser).includes(name)) chooser.listener.refuse(chooser.verb || BASES[0], [name]);
  else chooser.select(chooser.verb, chooser.picked.includes(name) ? others : [...others.slice(-1), name]);
}

/**
 * With one card in hand, those that cannot be its partner step back.
 * @param {Chooser} chooser
 * @param {CardBoard} board
 * @param {string} name
 */
export function flag(chooser, board, name) {
  const hand = inHand(chooser);
  const first = hand.length === 1 && board.cards.find((card) => card.name === hand[0]);
  return {
    picked: hand.includes(name),
    unlikely: Boolean(first && first.name !== name && !first.partners.includes(name)),
  };
}

/** @param {Chooser} chooser */
export function drawControls(chooser) {
  const cards = inHand(chooser);
  const isExtra = chooser.allows("extra");
  /** @type {(verb: string, label: string, named: string[]) => HTMLElement} */
  const offer = (verb, label, named) => drawVerb(chooser, verb, label, () => chooser.play(verb, named));
  let prompt =
    cards.length < 2 ? "Choose two cards to look at." : "Look at their numbers (0 or 1) or their marks (+ or −).";
  if (isExtra) prompt = "You have an extra answer. Choose any two cards, or pass. A miss is shown as a pass.";
  else if (chooser.allows("answer")) prompt = `${chooser.allows("mark") ? "Look again, answer" : "Answer"} or pass.`;
  const buttons = [
    offer("number", "Numbers", cards),
    offer("mark", "Marks", cards),
    offer(isExtra ? "extra" : "answer", "They are a pair", isExtra ? cards : []),
    offer("pass", "Pass", []),
  ];
  return { prompt, buttons };
}

/**
 * @param {CardBoard} board
 * @param {string} side
 */
export function score({ cards }, side) {
  return counted(cards.filter((card) => card.holder === side).length / 2, "pair");
}

/** @param {CardBoard} board */
export function explainSigns({ looks }) {
  return looks.length > 0
    ? "The foot of each card lists what it has shown. A card that is ruled out can be in no pair."
    : "";
}

/**
 * A row for each two cards that have been looked at or named, with what is now known of them.
 * @param {CardBoard} board
 * @param {Scene<CardBoard>} scene
 */
export function drawPanel(board, { sides }) {
  const nameOf = (/** @type {Look | Answer} */ { cards }) => cards.toSorted().join(" and ");
  const tried = new Map([...board.looks, ...board.answers].map((each) => [nameOf(each), each.cards]));
  if (tried.size === 0) return null;
  const rows = [...tried].map(([name, [first, second]]) => {
    const looks = board.looks.filter((look) => nameOf(look) === name);
    const answers = board.answers.filter((answer) => nameOf(answer) === name);
    const isPossible = board.cards.some((card) => card.name === first && card.partners.includes(second));
    let finding = isPossible ? "agreed" : "ruled out";
    if (looks.some(({ signs }) => signs[0] !== signs[1])) finding = "disagreed";
    if (answers.length > 0) finding = isPossible ? "right" : "wrong";
    const seen = looks.map((look) => {
      const signs = look.cards.toSorted().flatMap((card) => signOf(look, card));
      return html("span", { class: "chip", title: `Move ${look.move}` }, signs.join(" "));
    });
    const tokens = answers.map(({ side }) => html("span", { title: capitalised(side) }, drawToken(side, sides)));
    const found = html(
      "td",
      { class: isPossible ? "possible" : null },
      `${isPossible ? "✓" : "✗"} ${finding}`,
      ...tokens,
    );
    return html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, ...seen), found);
  });
  const heads = ["Cards", "Showed", "So far"].map((head) => html("th", { scope: "col" }, head));
  const table = html(
    "table",
    { class: "looks" },
    html("thead", {}, html("tr", {}, ...heads)),
    html("tbody", {}, ...rows),
  );
  return panel("Looks and answers", table);
}
