// The arcs that join entangled squares. A square is 100 units wide.

import { classes, svg } from "./dom.js";

/** @import { Link } from "./types.js" */

const COLOURS = 4;

/** @param {number} index that of a square's group, or -1 if it has none */
export function groupClass(index) {
  return index >= 0 ? `joined group-${index % COLOURS}` : "";
}

/**
 * Links that are new are drawn as forming, and those that have gone as breaking.
 * @param {Link[][]} groups the links of each
 * @param {Link[][]} before the same on the board before
 * @param {string[][]} rows the names of the squares
 * @param {number} leastBow how far even a link between neighbours bends
 */
export function drawLinks(groups, before, rows, leastBow) {
  const [links, oldLinks] = [groups, before].map(
    (each) => new Map(each.flatMap((group, index) => group.map((link) => [link.ends.join(), { link, index }]))),
  );
  const arcs = [...new Map([...oldLinks, ...links])].map(([ends, { link, index }]) => {
    const look = classes({
      link: true,
      [groupClass(index)]: true,
      forming: !oldLinks.has(ends),
      breaking: !links.has(ends),
    });
    return svg("g", { class: look }, ...drawArc(link, rows, leastBow));
  });
  const width = Math.max(...rows.map((row) => row.length));
  return svg(
    "svg",
    { class: "links", viewBox: `0 0 ${100 * width} ${100 * rows.length}`, "aria-hidden": true },
    ...arcs,
  );
}

/**
 * @param {string[][]} rows
 * @param {string} name
 */
export function centreOf(rows, name) {
  const row = rows.findIndex((names) => names.includes(name));
  return { x: 100 * rows[row].indexOf(name) + 50, y: 100 * row + 50 };
}

/**
 * An arc bows around any square between its ends, and away from the names, which stand at the top left.
 * @param {Link} link
 * @param {string[][]} rows
 * @param {number} leastBow
 */
function drawArc({ ends, relation }, rows, leastBow) {
  const [from, to] = ends.map((name) => centreOf(rows, name));
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  const passesSquare = length >= 200 && (dx === 0 || dy === 0 || Math.abs(dx) === Math.abs(dy));
  const bow = ((Math.sign(dx - dy) || 1) * Math.max(passesSquare ? 41 : 0, leastBow)) / length;
  const middle = { x: from.x + dx / 2 - dy * bow, y: from.y + dy / 2 + dx * bow };
  const control = { x: middle.x - dy * bow, y: middle.y + dx * bow };
  return [
    svg("path", { d: `M${from.x} ${from.y}Q${control.x} ${control.y} ${to.x} ${to.y}`, pathLength: 1 }),
    relation && svg("circle", { cx: middle.x, cy: middle.y, r: 8 }),
    relation && svg("text", middle, relation === "alike" ? "=" : "≠"),
  ];
}
