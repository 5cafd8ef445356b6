async function openGame() {
  const game = document.querySelector(".game:target");
  if (!game || !game.dataset.gzip) return;
  const bytes = Uint8Array.from(atob(game.dataset.gzip), (c) => c.charCodeAt(0));
  delete game.dataset.gzip;
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  game.insertAdjacentHTML("beforeend", await new Response(stream).text());
}

function sortBy(heading) {
  const isText = heading.classList.contains("text");
  const order = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  const body = heading.closest("table").tBodies[0];
  const words = new Intl.Collator(undefined, { numeric: true });
  const figure = (text) => parseFloat(text.replace(/^[<>]/, ""));
  const rows = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
  rows.sort(([a], [b]) => {
    // A game with no figure goes last either way.
    if (!isText && (isNaN(figure(a)) || isNaN(figure(b)))) return isNaN(figure(a)) - isNaN(figure(b));
    return (order ? 1 : -1) * (isText ? words.compare(a, b) : figure(a) - figure(b));
  });
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = order ? "ascending" : "descending";
  body.append(...rows.map(([, row]) => row));
}

// A plot that leaves its page must still say what it shows, and whether that was simulated.
function captioned(figure) {
  const svg = figure.querySelector("svg").cloneNode(true);
  const section = figure.closest("section");
  const game = figure.closest("article")?.dataset.name;
  const lines = [svg.ariaLabel, (game ? `${game}: ` : "") + section.querySelector(".badge").textContent];
  const width = Math.max(svg.viewBox.baseVal.width, ...lines.map((line) => 16 + 7.2 * line.length));
  const height = svg.viewBox.baseVal.height + 46;
  const set = (element, values) => Object.entries(values).forEach((pair) => element.setAttribute(...pair));
  set(svg, { width, height, viewBox: `0 -46 ${width} ${height}` });
  set(svg.firstChild, { y: -46, width, height });
  lines.forEach((line, index) => {
    const text = svg.appendChild(document.createElementNS(svg.namespaceURI, "text"));
    set(text, { x: 8, y: 18 * index - 28, "font-size": 13 - 3 * index, "text-anchor": "start" });
    text.textContent = line;
  });
  return svg;
}

async function save(figure, form) {
  const svg = captioned(figure);
  let url = "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(svg));
  if (form === "png") {
    const image = Object.assign(new Image(), { src: url });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    url = canvas.toDataURL();
  }
  Object.assign(document.createElement("a"), { href: url, download: `${figure.dataset.name}.${form}` }).click();
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.save) save(target.closest("figure"), target.dataset.save);
  else if (target.closest(".sortable th")) sortBy(target.closest("th"));
});
addEventListener("hashchange", openGame);
addEventListener("load", openGame);
