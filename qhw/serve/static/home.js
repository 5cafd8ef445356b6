// The first page: the games, and a way to open a game file.

import { get, pause, post, tableLink } from "./api.js";
import { attempt, html, redraw } from "./dom.js";
import { drawOffer } from "./offer.js";
import { keepPolling } from "./polling.js";
import { drawRecentTables } from "./recent.js";
import { drawBackend } from "./status.js";

/** @import { Backend, GameOffer } from "./types.js" */

const REFRESH_MILLISECONDS = 5000;

/** @param {HTMLElement} main */
export async function showHome(main) {
  /** @type {Backend & {games: GameOffer[]}} */
  const server = await get("/games");
  const backend = html("div", {}, drawBackend(server));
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
      backend,
    ),
    drawRecentTables(),
    html("label", { class: "naming" }, html("b", {}, "Name your next table"), name),
    html("div", { class: "offers" }, ...server.games.map((game) => drawOffer(game, name))),
    html("label", { class: "panel upload" }, html("b", {}, "Step through a game file"), file),
  );
  await keepPolling(async () => {
    await pause(REFRESH_MILLISECONDS); // the server may be restarted on another backend
    redraw(backend, drawBackend(await get("/games")));
  });
}

/** @param {HTMLInputElement} input */
async function openFile(input) {
  const file = input.files?.[0];
  if (!file) return;
  const contents = new Blob([await file.arrayBuffer()]);
  input.value = ""; // so that the same file can be chosen again once it is mended
  const name = file.name.replace(/\.\w+$/, "").slice(0, 60);
  const { id, token } = await post(`/replays?${new URLSearchParams({ name })}`, contents);
  location.assign(tableLink(id, token));
}
