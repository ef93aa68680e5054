// The table under the graph: by function, package, file, endpoint or call.

import { callNames, calls, listCalls, measureLinks } from "./calls.js";
import { NOISE_NOTE, PLACE_COLUMN, amountColumns, nameColumn, textColumn } from "./cells.js";
import { comparing, data, names, tree } from "./data.js";
import { ANY, endpointNames, fileNames, packageNames } from "./entries.js";
import { markNames } from "./marks.js";
import {
  measureEntries,
  measureFiles,
  measureNames,
  measureNodes,
  measurePackages,
  timedIds,
} from "./measure.js";
import { SortedTable } from "./sorted_table.js";
import { byId } from "./text.js";

/**
 * @typedef {import("./entries.js").Filter} Filter
 * @typedef {import("./measure.js").Measures} Measures
 * @typedef {{columns: import("./cells.js").Column[], items: number[], note?: string}} Listing
 *
 * @typedef {object} Tab
 * @property {"function" | "package" | "file" | "endpoint" | "call"} key What a row sets in the URL.
 * @property {boolean} isOffered
 * @property {(id: number) => string} text
 * @property {(nodes: Measures, filter: Filter) => Listing} list
 */

// While an endpoint or a package is chosen, the others stay in its table, with their shares of all.

/** @param {Filter} filter @returns {Listing} */
function listEndpoints(filter) {
  const ofAll = { ...filter, endpoint: ANY };
  const sums = measureEntries("endpoints", endpointNames.length, ofAll);
  const columns = amountColumns(sums, measureNodes(ofAll), false);
  columns.push(textColumn("Endpoint", "name", (id) => endpointNames[id]));
  return { columns, items: timedIds(sums, endpointNames.length) };
}

/** @param {Filter} filter @returns {Listing} */
function listPackages(filter) {
  const ofAll = { ...filter, owner: ANY };
  const nodes = measureNodes(ofAll);
  const sums = measurePackages(nodes, ofAll);
  const columns = amountColumns(sums, nodes, true);
  columns.push(textColumn("Package", "name", (id) => packageNames[id]));
  return { columns, items: timedIds(sums, packageNames.length) };
}

/** @type {Record<string, Tab>} */
export const TABS = {
  functions: {
    key: "function",
    isOffered: tree.size > 1,
    text: (id) => names[id].text,
    list(nodes) {
      const sums = measureNames(nodes);
      const columns = [...amountColumns(sums, nodes, true), nameColumn("Function")];
      if (data.files.length > 1) columns.push(PLACE_COLUMN);
      return { columns, items: timedIds(sums, names.length) };
    },
  },
  packages: {
    key: "package",
    isOffered: tree.size > 1 && packageNames.length > 1,
    text: (id) => packageNames[id],
    list: (_, filter) => listPackages(filter),
  },
  files: {
    key: "file",
    isOffered: data.files.length > 1,
    text: (id) => fileNames[id],
    list(nodes) {
      const sums = measureFiles(nodes);
      const columns = amountColumns(sums, nodes, true);
      columns.push(textColumn("File", "name", (id) => fileNames[id]));
      return { columns, items: timedIds(sums, data.files.length) };
    },
  },
  endpoints: {
    key: "endpoint",
    isOffered: tree.size > 1 && endpointNames.length > 1,
    text: (id) => endpointNames[id],
    list: (_, filter) => listEndpoints(filter),
  },
  calls: {
    key: "call",
    isOffered: calls.markers.length > 0,
    text: (id) => callNames[id],
    list: (nodes, filter) => listCalls(measureLinks(filter), nodes.after.total[0]),
  },
};

export class TabTable {
  /**
   * @param {(order: string) => void} onSort
   * @param {(key: Tab["key"], text: string) => void} onChoose
   */
  constructor(onSort, onChoose) {
    this.tab = TABS.functions;
    /** @type {Listing} */
    this.listing = { columns: [], items: [] };
    /** @type {SortedTable<number>} */
    this.table = new SortedTable("table", onSort, (id) =>
      onChoose(this.tab.key, this.tab.text(id)),
    );
  }

  /** @param {Tab} tab @param {Measures} nodes @param {Filter} filter */
  measure(tab, nodes, filter) {
    this.tab = tab;
    this.listing = tab.list(nodes, filter);
  }

  /**
   * @param {string} order
   * @param {import("./marks.js").Matcher | null} matches The search.
   * @param {import("./marks.js").Marks | null} found What that found.
   */
  show(order, matches, found) {
    const { tab, table } = this;
    const { columns, items, note } = this.listing;
    const foundNames = found && tab === TABS.functions ? markNames(found) : null;
    const listed = items.filter((id) => !matches || (foundNames?.[id] ?? matches(tab.text(id))));
    table.show(columns, listed, order);
    const hasNoise = comparing && table.body.querySelector(".noise");
    const notes = [table.note.textContent, note, hasNoise && NOISE_NOTE];
    table.note.textContent = listed.length
      ? notes.filter(Boolean).join(" ")
      : `No ${tab.key} matches these choices.`;
    byId("table").setAttribute("aria-label", `By ${tab.key}`);
  }

  /** @param {Record<Tab["key"], string>} chosen */
  mark(chosen) {
    this.table.mark((id) => this.tab.text(id) === chosen[this.tab.key]);
  }
}
