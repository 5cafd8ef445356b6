// The button that runs whole games on the backend, and turns into a link to their report.

import { post, untilReady } from "./api.js";
import { button, html, redraw } from "./dom.js";

/**
 * @param {string} label
 * @param {string} startPath
 * @param {string} reportPath
 */
export function drawReportButton(label, startPath, reportPath) {
  const box = html("span", { class: "row", role: "status" });
  const start = button(label, run, { "data-key": "run" });

  async function run() {
    redraw(
      box,
      button("Running…", () => {}, { "aria-disabled": true, "data-key": "run" }),
    );
    try {
      const { url } = await post(startPath);
      await untilReady(reportPath);
      redraw(box, start, html("a", { href: url, target: "_blank", class: "primary" }, "Open the report"));
    } catch (error) {
      redraw(box, start);
      throw error;
    }
  }
  box.append(start);
  return box;
}
