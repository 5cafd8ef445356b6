// The button that runs whole games on the backend, and the link to their report.

import { post, untilReady } from "./api.js";
import { ask, attempt, button, html, redraw } from "./dom.js";

export class ReportButton {
  element = html("span", { class: "row", role: "status" });
  /** @type {string | null} */
  #url = null;
  /** @type {string | null} */
  #question = null;
  #start;

  /**
   * @param {string} startPath
   * @param {string} reportPath
   */
  constructor(startPath, reportPath) {
    this.reportPath = reportPath;
    const start = async () => {
      if (this.#question && !this.#url && !(await ask(this.#question, "Run it"))) return;
      await this.#waitFor((await post(startPath)).url);
    };
    this.#start = button("", start, { "data-key": "run" });
    this.element.append(this.#start);
  }

  /**
   * @param {string} label
   * @param {string | null} question to ask first, if the run costs anything
   */
  offer(label, question = null) {
    this.#start.textContent = label;
    this.#question = question;
  }

  /** @param {string | null} url that of a report which the server has been asked for, from any browser */
  follow(url) {
    if (url === this.#url) return;
    this.#url = url;
    if (url) attempt(() => this.#waitFor(url));
    else redraw(this.element, this.#start);
  }

  /** @param {string} url */
  async #waitFor(url) {
    this.#url = url;
    const running = button("Running…", () => {}, { "aria-disabled": true, "data-key": "run" });
    redraw(this.element, running);
    try {
      await untilReady(this.reportPath);
    } catch (error) {
      this.follow(null);
      throw error;
    }
    redraw(this.element, this.#start, html("a", { href: url, target: "_blank", class: "primary" }, "Open the report"));
  }
}
