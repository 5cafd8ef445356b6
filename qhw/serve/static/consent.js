// What needs the other players' consent: who asks, whom it waits for, and what became of it.

import { button, capitalised, html, listed, sentence } from "./dom.js";

/** @import { Proposal, Table } from "./types.js" */

/** @type {Record<Proposal, {asks: string, asked: string, noun: string}>} */
const WORDS = {
  undo: { asks: "asks to take back their last move", asked: "asked to take back your move", noun: "request to undo" },
  draw: { asks: "offers a draw", asked: "offered a draw", noun: "offer of a draw" },
  hints: { asks: "asks to allow hints for all", asked: "asked to allow hints", noun: "request for hints" },
  rematch: { asks: "offers a rematch", asked: "offered a rematch", noun: "offer of a rematch" },
};

/**
 * @param {Table} table
 * @param {(kind: Proposal, accept: boolean) => unknown} answer
 */
export function drawConsent(table, answer) {
  const { proposal, seats, waits_for: awaited } = table;
  if (!proposal) return table.answer && table.mode === "invite" && html("p", {}, describeAnswer(table.answer, seats));
  const isOwn = seats.includes(proposal.by);
  const isAwaited = awaited.some((side) => seats.includes(side));
  const { asks, asked } = WORDS[proposal.kind];
  let words = isOwn ? `You have ${asked}.` : `${capitalised(proposal.by)} ${asks}.`;
  if (!isAwaited || awaited.length > 1) {
    words += ` Waiting for ${listed(awaited.map((side) => (seats.includes(side) ? "you" : capitalised(side))))}.`;
  }
  const buttons = [
    isAwaited && button("Agree", () => answer(proposal.kind, true), { class: "primary" }),
    (isAwaited || isOwn) && button(isOwn ? "Withdraw" : "Refuse", () => answer(proposal.kind, false)),
  ];
  return html("div", { class: "notice" }, html("span", {}, words), html("div", { class: "row" }, ...buttons));
}

/**
 * @param {NonNullable<Table["answer"]>} answer
 * @param {string[]} seats
 */
function describeAnswer({ kind, asked_by: asker, result, by }, seats) {
  const what = `${seats.includes(asker) ? "your" : `${capitalised(asker)}'s`} ${WORDS[kind].noun}`;
  const fates = {
    agreed: `${what} was accepted`,
    refused: `${by && !seats.includes(by) ? by : "you"} refused ${what}`,
    withdrawn: `${what} was withdrawn`,
    lapsed: `${what} lapsed, because the game went on`,
  };
  return sentence(fates[result]);
}
