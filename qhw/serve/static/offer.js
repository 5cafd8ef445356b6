// A game on the first page, with the form that makes a table of it. The form's fields come from the game's keys.

import { post, tableLink } from "./api.js";
import { scriptOf } from "./boards.js";
import { button, capitalised, html, messageOf, redraw, sentence } from "./dom.js";

/** @import { GameOffer, Key, Value } from "./types.js" */

/**
 * @param {GameOffer} game
 * @param {HTMLInputElement} name of the next table
 */
export function drawOffer(game, name) {
  const fields = game.keys.map((key) => ({ key, ...drawField(key, game.rules) }));
  const variant = drawSelect(game.variants.map(({ title }) => [title, title]));
  const side = drawSelect([...game.sides, "random"].map((each) => [each, capitalised(each)]));
  const strategy = drawSelect(game.strategies.map((each) => [each.name, each.title]));
  const refusal = html("div", { class: "refusal", role: "alert" });
  strategy.value = game.strategy;

  function fillInVariant() {
    const settings = game.variants[variant.selectedIndex]?.settings ?? {};
    for (const { key, set } of fields) set(settings[key.name] ?? key.default);
  }
  variant.addEventListener("change", fillInVariant);
  fillInVariant();

  /** @param {string} mode */
  async function start(mode) {
    const settings = { ...game.variants[variant.selectedIndex]?.settings };
    for (const { key, get } of fields) {
      settings[key.name] = get();
      if (get() === null || String(get()) === String(key.default)) delete settings[key.name];
    }
    const opponent = mode === "computer" && { strategy: strategy.value };
    try {
      const { id, token } = await post("/tables", {
        rules: game.rules,
        mode,
        settings,
        name: name.value,
        side: side.value,
        ...opponent,
      });
      location.assign(tableLink(id, token));
    } catch (error) {
      redraw(refusal, html("p", {}, sentence(messageOf(error))));
    }
  }

  const element = html(
    "section",
    { class: "panel offer", "aria-label": game.title },
    html(
      "div",
      { class: "stage preview", inert: "" },
      scriptOf(game.preview).draw(game.preview, { sides: game.sides }),
    ),
    html("div", { class: "about" }, html("h2", {}, game.title), html("p", {}, game.summary.join(" "))),
    html(
      "div",
      { class: "fields" },
      game.variants.length > 0 && labelled("Variant", variant),
      labelled("Your side", side),
      game.strategies.length > 1 && labelled("Computer", strategy),
    ),
    fields.length > 0 &&
      html(
        "details",
        {},
        html("summary", {}, "More options"),
        html("div", { class: "fields" }, ...fields.map((field) => field.element)),
      ),
    refusal,
    html(
      "div",
      { class: "row" },
      button("Play the computer", () => start("computer"), { class: "primary" }),
      button("Share this screen", () => start("shared")),
      button("Invite by link", () => start("invite")),
    ),
  );
  element.addEventListener("input", () => redraw(refusal));
  return element;
}

/** @param {string[][]} options each a value and its title */
function drawSelect(options) {
  return html("select", {}, ...options.map(([value, title]) => html("option", { value }, title)));
}

/**
 * @param {string} title
 * @param {HTMLElement} control
 * @param {HTMLElement[]} extras
 */
function labelled(title, control, ...extras) {
  control.ariaLabel = title;
  return html("label", {}, html("span", {}, title), control, ...extras);
}

/**
 * @param {Key} key
 * @param {string} rules
 * @returns {{element: HTMLElement, get: () => Value, set: (value: Value) => void}} an empty field gives null
 */
function drawField({ name, title, help, type, choices, examples }, rules) {
  if (type === "boolean") {
    const box = html("input", { type: "checkbox" });
    return { element: labelled(title, box), get: () => box.checked, set: (value) => (box.checked = Boolean(value)) };
  }
  const isNumber = type === "integer" || type === "number";
  const suggestions = html(
    "datalist",
    { id: `${rules} ${name}` },
    ...examples.map((each) => html("option", {}, String(each))),
  );
  const control =
    choices.length > 0
      ? drawSelect(choices.map((choice) => [String(choice), capitalised(String(choice))]))
      : html("input", {
          type: "text",
          inputmode: isNumber ? "decimal" : null,
          placeholder: help,
          title: help,
          list: suggestions.id,
        });

  // What is no number is sent as it was typed, for the server to refuse in its own words.
  function get() {
    const text = control.value.trim();
    if (!text) return null;
    if (type === "array") return text.split(",").map((each) => each.trim());
    return isNumber && Number.isFinite(Number(text)) ? Number(text) : text;
  }
  return { element: labelled(title, control, suggestions), get, set: (value) => (control.value = String(value ?? "")) };
}
