"use strict";

const MOST_PRINTED_LINES = 150;

/**
 * The first match within `parent`, which the templates always provide.
 * @param {ParentNode} parent
 * @param {string} selector
 */
function find(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/**
 * @param {Element} element
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
function enclosing(element, selector) {
  return element.closest(selector);
}

// Moving between a batch and its games

/** @type {HTMLElement | null} */
let openGame = null;

/** Unpack the game that the address names, and move the keyboard's focus into it, or back to its row. */
async function followAddress() {
  const previous = openGame;
  const game = /** @type {HTMLElement | null} */ (document.querySelector(".game:target"));
  openGame = game;
  if (game) {
    await unpack(game);
    fitTables();
    game.querySelector("h3")?.focus({ preventScroll: true });
    return;
  }
  fitTables();
  if (previous) {
    const link = find(document, `a[href="#${previous.id}"]`);
    // The browser restores its own scroll position after this event, so the focus waits for a frame.
    requestAnimationFrame(() => link.focus());
  }
}

/** @param {HTMLElement} game */
async function unpack(game) {
  const packed = game.dataset.gzip;
  if (!packed) return;
  delete game.dataset.gzip;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  game.insertAdjacentHTML("beforeend", await new Response(stream).text());
}

// Fitting a narrow screen

/** Where a table is too wide, give each of its rows a block, in which every figure has its heading beside it. */
function fitTables() {
  const tables = [...document.querySelectorAll("table")];
  for (const table of tables) table.classList.remove("stacked");
  for (const table of tables.filter((each) => each.offsetWidth > (each.parentElement?.clientWidth ?? 0) + 1)) {
    const headings = [...table.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
    table.classList.add("stacked");
  }
}

// Sorting

/**
 * Sort by a column: text from A and figures from the largest, or the other way if it is sorted so already.
 * @param {HTMLTableCellElement} heading
 */
function sortBy(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const isText = heading.classList.contains("text");
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  const direction = ascending ? 1 : -1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].firstChild?.textContent ?? "";
    return { row, text, figure: parseFloat(text.replace(/^[<>]/, "")) };
  });
  if (isText) {
    rows.sort((a, b) => direction * collator.compare(a.text, b.text));
  } else {
    // A game with no figure goes last either way.
    rows.sort((a, b) => Number(isNaN(a.figure)) - Number(isNaN(b.figure)) || direction * (a.figure - b.figure));
  }
  for (const other of table.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

// Saving pictures and files

/**
 * @param {Element} element
 * @param {Record<string, string | number>} attributes
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
}

/**
 * A plot that leaves its page must still say what it shows, and whether that was simulated.
 * @param {HTMLElement} figure
 */
function captioned(figure) {
  const svg = /** @type {SVGSVGElement} */ (find(figure, "svg").cloneNode(true));
  const origin = find(enclosing(figure, "section") ?? document, ".badge").textContent;
  const game = enclosing(figure, "article")?.dataset.name;
  const lines = [svg.ariaLabel ?? "", game ? `${game}: ${origin}` : origin];
  const width = Math.max(svg.viewBox.baseVal.width, ...lines.map((line) => 16 + 7.2 * line.length));
  const height = svg.viewBox.baseVal.height + 46;
  setAttributes(svg, { width, height, viewBox: `0 -46 ${width} ${height}` });
  setAttributes(find(svg, "rect"), { y: -46, width, height });
  lines.forEach((line, index) => {
    const text = svg.appendChild(document.createElementNS(svg.namespaceURI, "text"));
    setAttributes(text, { x: 8, y: 18 * index - 28, "font-size": 13 - 3 * index, "text-anchor": "start" });
    text.textContent = line;
  });
  return svg;
}

/**
 * @param {HTMLElement} figure
 * @param {string} form "svg" or "png"
 */
async function savePicture(figure, form) {
  let url = "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(captioned(figure)));
  if (form === "png") {
    const image = Object.assign(new Image(), { src: url });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    url = canvas.toDataURL();
  }
  download(url, `${enclosing(figure, "[data-stem]")?.dataset.stem}-${figure.dataset.name}.${form}`);
}

/** @param {HTMLElement} file */
function saveText(file) {
  const blob = new Blob([find(file, "pre").textContent], { type: "application/yaml" });
  download(URL.createObjectURL(blob), file.dataset.name ?? "");
}

/**
 * @param {string} url
 * @param {string} name
 */
function download(url, name) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

// Printing

/** Paper cannot be clicked, so open the files that repeat the run, unless they would fill pages. */
function openFilesForPrint() {
  for (const details of document.querySelectorAll("details")) {
    if (!details.open && find(details, "pre").textContent.split("\n").length <= MOST_PRINTED_LINES) {
      details.open = true;
      addEventListener("afterprint", () => (details.open = false), { once: true });
    }
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  const form = target.dataset.save;
  const holder = enclosing(target, "figure, .file");
  const heading = target.closest(".sortable th");
  if (holder && form === "text") saveText(holder);
  else if (holder && form) savePicture(holder, form);
  else if (heading instanceof HTMLTableCellElement) sortBy(heading);
});
addEventListener("hashchange", followAddress);
addEventListener("load", followAddress);
addEventListener("resize", fitTables);
addEventListener("beforeprint", openFilesForPrint);
