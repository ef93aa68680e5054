// All about one function, file or call: its callers, its callees and its source.

import { callNames, calls, listSites, measureLinks } from "./calls.js";
import { amountColumns, changeColumn, nameColumn, timeColumn } from "./cells.js";
import { comparing, data, names, tree } from "./data.js";
import { fileNames } from "./entries.js";
import { measureNames, measureNeighbours, timedIds } from "./measure.js";
import { fileOfNode, fileOwners } from "./nodes.js";
import { SortedTable } from "./sorted_table.js";
import { showSource } from "./source.js";
import {
  byId,
  element,
  formatAmountWithUnit,
  formatGrowth,
  formatPlace,
  formatShare,
} from "./text.js";

/**
 * @typedef {import("./measure.js").Measures} Measures
 * @typedef {import("./tabs.js").Listing} Listing
 * @typedef {{key: "function" | "file" | "call", text: string}} Subject
 * @typedef {{callers: string, callees: string}} Orders
 *
 * @typedef {object} About
 * @property {string} [place]
 * @property {string} [note]
 * @property {string[][]} [facts] Pairs of a label and a value.
 * @property {Listing} [callers]
 * @property {Listing} [callees] Of a file, its functions.
 * @property {number} [file] Whose source to show.
 * @property {number} [name] Whose times to show there.
 */

/** @param {Measures} nodes @param {number} name @returns {number} That with most of its time. */
function mainFileOf({ after, before }, name) {
  const times = new Float64Array(data.files.length);
  for (let node = 1; node < tree.size; node++)
    if (tree.name[node] === name) times[fileOfNode[node]] += after.total[node] + before.total[node];
  return times.reduce((best, time, file) => (time > times[best] ? file : best), 0);
}

/** @param {Measures} sums By name. @param {number} name @param {number} whole */
function functionFacts({ after, before, waiting, runnable }, name, whole) {
  /** @param {number} time */
  const withShare = (time) => `${formatAmountWithUnit(time)} · ${formatShare(time, whole)}`;
  if (comparing) {
    return [
      ["Before", formatAmountWithUnit(before.total[name])],
      ["After", withShare(after.total[name])],
      ["Change", formatGrowth(before.total[name], after.total[name])],
    ];
  }
  const facts = [
    ["Total", withShare(after.total[name])],
    ["Self", withShare(after.self[name])],
  ];
  if (waiting.total[name]) facts.push(["Waiting", withShare(waiting.total[name])]);
  if (runnable.total[name]) facts.push(["For CPU", withShare(runnable.total[name])]);
  return facts;
}

/** @param {string} title @param {Measures} sums @param {number} whole @returns {Listing} */
function listNeighbours(title, sums, whole) {
  const { after, before } = sums;
  const amount = comparing
    ? changeColumn("Change", before.total, after.total)
    : timeColumn("Total", after.total, whole);
  return { columns: [amount, nameColumn(title)], items: timedIds(sums, names.length) };
}

/** @param {string} text @param {Measures} nodes @returns {About} */
function aboutFunction(text, nodes) {
  const name = names.findIndex((one, id) => id > 0 && one.text === text);
  const sums = measureNames(nodes, (node) => tree.name[node] === name);
  if (!sums.after.total[name] && !sums.before.total[name]) return {};
  const whole = nodes.after.total[0];
  const { callers, callees } = measureNeighbours(nodes, name);
  const file = mainFileOf(nodes, name);
  const ofCallers = callers.after.total.reduce((sum, time) => sum + time, 0);
  const overlaps = !comparing && ofCallers > sums.after.total[name] * (1 + 1e-9);
  return {
    note: overlaps ? "It is recursive, so rows overlap." : "",
    file: names[name].kind === "php" ? file : 0,
    name,
    place: formatPlace(names[name]) || (file ? `${data.files[file]}, among other files` : ""),
    facts: functionFacts(sums, name, whole),
    callers: listNeighbours("Callers", callers, whole),
    callees: listNeighbours("Callees", callees, whole),
  };
}

/** @param {string} path @param {Measures} nodes @returns {About} */
function aboutFile(path, nodes) {
  const file = fileNames.indexOf(path);
  // Built-in functions have no file either, but their time is that of the file that calls them.
  const fileOf = file ? fileOfNode : fileOwners();
  const sums = measureNames(nodes, (node) => fileOf[node] === file);
  const columns = [...amountColumns(sums, nodes, true), nameColumn("Function")];
  const callees = { columns, items: timedIds(sums, names.length) };
  return { file: Math.max(file, 0), callees };
}

/**
 * @param {string} text @param {Measures} nodes @param {import("./entries.js").Filter} filter
 * @returns {About}
 */
function aboutCall(text, nodes, filter) {
  const callers = listSites(measureLinks(filter), callNames.indexOf(text), nodes.after.total[0]);
  return { callers };
}

export class Details {
  /**
   * @param {(orders: Partial<Orders>) => void} onSort
   * @param {(name: string) => void} onChoose A function.
   */
  constructor(onSort, onChoose) {
    /** Its callers are then lines. */
    this.isOfCall = false;
    /** @type {SortedTable<number>} */
    this.callers = new SortedTable(
      "caller",
      (callers) => onSort({ callers }),
      (id) => onChoose(this.isOfCall ? calls.sites[id][1] : id ? names[id].text : ""),
    );
    /** @type {SortedTable<number>} */
    this.callees = new SortedTable(
      "callee",
      (callees) => onSort({ callees }),
      (id) => onChoose(names[id].text),
    );
  }

  /**
   * @param {Subject | null} subject @param {Measures} nodes
   * @param {import("./entries.js").Filter} filter @param {Orders} orders
   */
  show(subject, nodes, filter, orders) {
    byId("details").hidden = !subject;
    if (!subject) return;
    const { key, text } = subject;
    const about = { function: aboutFunction, file: aboutFile, call: aboutCall }[key];
    const found = about(text, nodes, filter);
    const { place = "", note = "", facts = [], callers, callees, file, name } = found;
    this.isOfCall = key === "call";
    byId("subject").textContent = text;
    byId("subject-place").textContent = place;
    byId("subject-facts").replaceChildren(
      ...facts.map(([label, value]) =>
        element("div", "", element("dt", "", label), element("dd", "", value)),
      ),
    );
    /** @type {[SortedTable<number>, Listing | undefined, keyof Orders][]} */
    const tables = [
      [this.callers, callers, "callers"],
      [this.callees, callees, "callees"],
    ];
    for (const [table, listing, id] of tables) {
      if (listing) table.show(listing.columns, listing.items, orders[id]);
      byId(id).hidden = !listing?.items.length;
    }
    const isEmpty = !facts.length && !callers?.items.length && !callees?.items.length;
    byId("subject-note").textContent = isEmpty ? "It has no samples within these choices." : note;
    showSource(file ?? 0, name ?? 0, nodes);
  }
}
