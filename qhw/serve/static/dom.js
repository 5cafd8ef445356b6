// Building and updating the page. Every string goes in as a text node, so nothing that a user wrote becomes markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes those that are null or undefined are left out
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return children.filter((child) => child instanceof Node || typeof child === "string");
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Give an element CSS variables. The content security policy forbids a style attribute, but allows this.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Record<string, number>} variables
 */
export function withVariables(element, variables) {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/** @param {Record<string, unknown>} flags the names of classes, each with whether it applies */
export function classes(flags) {
  return Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");
}

/**
 * Make a button. If its action fails, the user is told why. A double click acts once, unless it has `data-repeats`.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html("button", { type: "button", "data-key": label, ...attributes }, label);
  element.addEventListener("click", (event) => {
    const isRepeat = event.detail > 1 && !element.hasAttribute("data-repeats");
    if (element.ariaDisabled !== "true" && !isRepeat) attempt(action);
  });
  return element;
}

/**
 * Ask before something that costs, or that cannot be undone.
 * @param {string | HTMLElement} question which may hold fields
 * @param {string[]} answers the labels of the buttons that agree
 * @returns {Promise<string>} the one that was pressed, or "" for none
 */
export function ask(question, ...answers) {
  const content = typeof question === "string" ? html("p", {}, question) : question;
  const agreeing = answers.map((answer) => html("button", { value: answer, class: "primary" }, answer));
  const cancel = button(answers.length > 0 ? "Cancel" : "Close", () => dialog.close());
  const form = html("form", { method: "dialog" }, content, html("div", { class: "row" }, cancel, ...agreeing));
  const dialog = html("dialog", { "aria-label": content.firstChild?.textContent }, form);
  form.addEventListener("click", (event) => event.detail > 1 && event.preventDefault()); // half of a double click
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    }),
  );
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function panel(title, ...children) {
  return html("section", { class: "panel", "aria-label": title }, html("h2", {}, title), ...children);
}

/** @param {Child[]} children */
export function note(...children) {
  return html("p", { class: "note" }, ...children);
}

/**
 * Replace an element's children, and keep the keyboard's focus on the control with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function redraw(parent, ...children) {
  const focused = document.activeElement;
  const key = parent.contains(focused) && focused?.getAttribute("data-key");
  parent.replaceChildren(...present(children));
  if (!key) return;
  const successor = parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * Show a message at the foot of the window, or hide it.
 * @param {string | null} message
 */
export function alertUser(message) {
  const box = document.getElementById("alert");
  if (box)
    redraw(
      box,
      message &&
        html(
          "p",
          {},
          sentence(message),
          button("Close", () => alertUser(null)),
        ),
    );
}

/** @param {() => unknown} action */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    alertUser(messageOf(error));
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string[]} words */
export function listed(words) {
  return new Intl.ListFormat("en-GB").format(words);
}

/** @param {string} text */
export function sentence(text) {
  return capitalised(/[.!?…]$/.test(text) ? text : `${text}.`);
}

/** @param {number} chance never rounded to 0% or 100%, which would claim a certainty */
export function percent(chance) {
  if (chance > 0 && chance < 0.005) return "<1%";
  if (chance < 1 && chance >= 0.995) return ">99%";
  return `${Math.round(100 * chance)}%`;
}
