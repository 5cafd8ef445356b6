// The room's QPU time on the host's page, and changing its budget.

import { post } from "./api.js";
import { ask, button, html, note, panel, withVariables } from "./dom.js";
import { figure, seconds } from "./room.js";

/** @import { Problem, Refresh, Room } from "./room.js" */

const SPARE_SECONDS = 10; // beyond what one job needs, so that the tables do not stop again at the next

/**
 * @param {Room} room
 * @param {Refresh} refresh
 */
export function drawBudget(room, refresh) {
  const { spent, held, left, budget, share } = room.qpu_seconds;
  if (room.origin === "simulated") {
    const used = spent > 0 ? `${seconds(spent)} spent earlier` : "None is used";
    return panel("QPU time", figure(used), note("A simulator costs nothing."));
  }
  const parts = [spent, held].map((part) =>
    withVariables(html("span"), { share: part / Math.max(budget, spent + held, 1) }),
  );
  const holding = held > 0 ? ` Of what is left, ${seconds(held)} are held until the jobs that are out are billed.` : "";
  const change = button("Change", () => askForBudget(room).then(refresh), { "aria-label": "Change the budget" });
  return panel(
    "QPU time",
    html("div", { class: "row spread" }, figure(`${seconds(left)} left`), change),
    html("span", { class: "bar" }, ...parts),
    note(`${seconds(spent)} of ${seconds(budget)} spent.${holding} One table may take ${seconds(share)}.`),
  );
}

/**
 * Whether the host can mend a problem on this page, with a larger budget or share.
 * @param {Problem} problem
 * @param {Room} room
 */
export function canRaise({ cause, seconds: needed }, room) {
  return (cause === "budget" || cause === "share") && (needed ?? Infinity) <= room.qpu_seconds.most;
}

/**
 * @param {Room} room
 * @param {Problem} [problem] one that the figures on offer should mend
 * @returns {Promise<boolean>} whether the host agreed
 */
export async function askForBudget({ qpu_seconds: now }, problem) {
  /** @param {"budget" | "share"} name */
  function field(name) {
    const value = problem?.cause === name ? Math.min((problem.seconds ?? 0) + SPARE_SECONDS, now.most) : now[name];
    const shown = Number(value.toFixed(2));
    return html("input", {
      type: "number",
      name,
      min: 0,
      max: Math.max(now.most, shown),
      step: "any",
      required: "",
      value: shown,
    });
  }

  const fields = [field("budget"), field("share")];
  const question = html(
    "div",
    { class: "host-dialog" },
    html("h2", {}, "QPU time"),
    html("label", {}, "The room's budget, in seconds", fields[0]),
    html("label", {}, "One table's share, in seconds", fields[1]),
    note(`The server was started to allow ${seconds(now.most)} at most, and ${seconds(now.spent)} are spent.`),
  );
  if (!(await ask(question, "Save"))) return false;
  const changed = fields.filter(
    (each) => each.valueAsNumber !== Number(now[each.name === "share" ? "share" : "budget"].toFixed(2)),
  );
  await post("/host/budget", Object.fromEntries(changed.map((each) => [each.name, each.valueAsNumber])));
  return true;
}
