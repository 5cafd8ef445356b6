// The light and dark themes. The system chooses, until the user does.

import { iconButton } from "./icons.js";
import { load, save } from "./storage.js";

const KEY = "qhw theme";
const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");

export function drawThemeButton() {
  const { dataset } = document.documentElement;
  const toggle = iconButton("theme", "Dark theme", () => save(KEY, apply(dataset.theme === "dark" ? "light" : "dark")));

  /** @param {string} theme */
  function apply(theme = load(KEY, SYSTEM_IS_DARK.matches ? "dark" : "light")) {
    toggle.ariaPressed = String(theme === "dark");
    return (dataset.theme = theme);
  }
  SYSTEM_IS_DARK.addEventListener("change", () => apply());
  apply();
  return toggle;
}
