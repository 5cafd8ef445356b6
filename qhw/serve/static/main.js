// Chooses the page from the address.

import { html, messageOf, redraw, sentence } from "./dom.js";
import { showHome } from "./home.js";
import { showHost } from "./host.js";
import { showTable } from "./table.js";
import { drawThemeButton } from "./theme.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const [, section, id] = location.pathname.split("/");

// Another seat's link to the same table differs only in its fragment, which would not load the page again.
addEventListener("hashchange", () => location.reload());
document.querySelector(".masthead")?.append(drawThemeButton());

try {
  if (section === "t") await showTable(main, id);
  else if (section === "host") await showHost(main);
  else await showHome(main);
} catch (error) {
  main.className = "";
  redraw(
    main,
    html("h1", {}, "This page cannot be shown"),
    html("p", {}, sentence(messageOf(error))),
    html("p", {}, html("a", { href: "/" }, "Start a new game")),
  );
}
