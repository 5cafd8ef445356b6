// The first page: the four games, and a way to open a game file.

import { get, post, tableLink } from "./api.js";
import { attempt, button, html, redraw } from "./dom.js";
import { drawPreview } from "./previews.js";

/** @import { GameOffer } from "./types.js" */

/** @param {HTMLElement} main */
export async function showHome(main) {
  /** @type {{games: GameOffer[], backend: string, origin: string}} */
  const { games, backend, origin } = await get("/games");
  const name = html("input", { type: "text", maxlength: 60, placeholder: "Optional", autocomplete: "off" });
  const file = html("input", { type: "file", accept: ".yaml,.yml,.json,.jsonl,.txt" });
  file.addEventListener("change", () => attempt(() => openFile(file)));
  redraw(
    main,
    html(
      "div",
      { class: "welcome" },
      html("h1", {}, "Play with qubits"),
      html("p", {}, "Your moves build a quantum circuit, and its measurements decide how the game falls."),
      html("p", { class: `chip ${origin}` }, origin === "hardware" ? `Outcomes come from the device ${backend}` : `Outcomes are simulated (${backend})`),
    ),
    html("div", { class: "offers" }, ...games.map((game) => drawOffer(game, name))),
    html(
      "div",
      { class: "extras" },
      html("label", { class: "panel" }, html("b", {}, "Name your next table"), name),
      html("label", { class: "panel" }, html("b", {}, "Step through a game file"), file),
    ),
  );
}

/**
 * @param {GameOffer} game
 * @param {HTMLInputElement} name
 */
function drawOffer({ rules, title, summary, variants }, name) {
  const options = variants.map((variant) => html("option", {}, variant.title));
  const choice = html("select", { "aria-label": `Variant of ${title}` }, ...options);

  /** @param {string} mode */
  async function start(mode) {
    const settings = variants[choice.selectedIndex]?.settings ?? {};
    const { id, token } = await post("/tables", { rules, mode, settings, name: name.value });
    location.assign(tableLink(id, token));
  }

  return html(
    "section",
    { class: "panel offer", "aria-label": title },
    drawPreview(rules),
    html("div", { class: "about" }, html("h2", {}, title), html("p", {}, summary.join(" ")), variants.length > 0 && choice),
    html(
      "div",
      { class: "row" },
      button("Play the computer", () => start("computer"), { class: "primary" }),
      button("Share this screen", () => start("shared")),
      button("Invite by link", () => start("invite")),
    ),
  );
}

/** @param {HTMLInputElement} input */
async function openFile(input) {
  const text = await input.files?.[0]?.text();
  input.value = ""; // so that the same file can be chosen again once it is mended
  if (text === undefined) return;
  const { id, token } = await post("/replays", { text });
  location.assign(tableLink(id, token));
}
