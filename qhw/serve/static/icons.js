// Small line drawings for buttons. They take the colour of the text around them.

import { button, html, svg } from "./dom.js";

/** @import { Attributes } from "./dom.js" */

const PATHS = {
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  projector: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  hint: "M9.5 21h5M9 17.5c0-3-3.5-4-3.5-8a6.5 6.5 0 0 1 13 0c0 4-3.5 5-3.5 8z",
  undo: "M9 14 4 9l5-5M4 9h10.5a5.5 5.5 0 0 1 0 11H11",
  equal: "M5 9h14M5 15h14",
  flag: "M5 21V4q4-2 7.5 0T20 4v10q-4 2-7.5 0T5 14",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  remove: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13M10.5 11v5M13.5 11v5",
  first: "M6 5v14M18 5l-7 7 7 7",
  back: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  last: "M18 5v14M6 5l7 7-7 7",
};

/**
 * Make a button with an icon. Its class `bare` hides the label from all but screen readers and a tooltip.
 * @param {keyof PATHS} name
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export function iconButton(name, label, action, attributes = {}) {
  const element = button(label, action, { class: "quiet bare", title: label, "aria-label": label, ...attributes });
  const icon = svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );
  element.replaceChildren(icon, html("span", {}, label));
  return element;
}
