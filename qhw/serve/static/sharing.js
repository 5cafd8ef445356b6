// The links that a table's creator hands out.

import { isLocal, tableLink } from "./api.js";
import { button, capitalised, html, note } from "./dom.js";

/** @import { Table } from "./types.js" */

/** @param {Table} table */
export function drawSharing({ id, invites = {}, watch_token: watchToken, addresses = [] }) {
  if (!watchToken) return null;
  const address = isLocal(location.origin) && !isLocal(addresses[0]) ? addresses[0] : location.origin;
  const link = (/** @type {string} */ token) => tableLink(id, token, address);
  const seats = Object.entries(invites).map(([side, token]) => drawLink(capitalised(side), link(token)));
  const advice = [
    "These links work on this computer only. For others, start qhw serve with ",
    html("code", {}, "--host"),
    ".",
  ];
  return html(
    "details",
    seats.length > 0 ? { class: "panel invitation", open: "" } : { class: "panel" },
    html("summary", {}, seats.length > 0 ? "Send a link to each other player" : "Let others watch"),
    ...seats,
    drawLink("Watchers", link(watchToken)),
    isLocal(address) && note(...advice),
  );
}

/** Bring the invitations into view, wherever they have stepped back to. */
export function showInvitations() {
  const invitations = /** @type {HTMLDetailsElement} */ (document.querySelector(".invitation"));
  invitations.open = true;
  invitations.scrollIntoView({ block: "center" });
  invitations.querySelector("button")?.focus();
}

/**
 * @param {string} who
 * @param {string} link
 */
function drawLink(who, link) {
  const field = html("input", { type: "text", readonly: "", value: link, "aria-label": `Link for ${who}` });
  field.addEventListener("focus", () => field.select());
  const copy = button("Copy", async () => {
    field.select();
    // A classroom's server is often plain HTTP, where browsers withhold the newer interface.
    if (isSecureContext) await navigator.clipboard.writeText(link);
    else if (!document.execCommand("copy")) return;
    copy.textContent = "Copied";
  });
  return html("div", { class: "invite" }, html("b", {}, who), field, copy);
}
