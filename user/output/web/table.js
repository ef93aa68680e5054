// The table of top functions.

import { kindColor, swatch } from "./colors.js";
import { comparing, data, names } from "./data.js";
import { measureNames } from "./measure.js";
import { SortedTable } from "./sorted_table.js";
import {
  element,
  formatAmount,
  formatGrowth,
  formatPlace,
  formatShare,
  formatSign,
} from "./text.js";

/** @typedef {import("./data.js").Name} Name */
/** @typedef {import("./measure.js").Measures} Measures */
/** @typedef {import("./sorted_table.js").TableColumn<number>} Column Its items are names. */

/** @param {string} title @param {Float64Array} times @param {number} whole @returns {Column} */
function timeColumn(title, times, whole) {
  return {
    title,
    className: "number",
    value: (name) => times[name],
    cell(name) {
      if (!times[name]) return element("td", "number");
      const share = element("span", "", formatShare(times[name], whole));
      const cell = element("td", "number", formatAmount(times[name]), share);
      cell.style.setProperty("--part", `${(100 * times[name]) / whole}%`);
      return cell;
    },
  };
}

/**
 * @param {string} title
 * @param {Float64Array} before
 * @param {Float64Array} after
 * @returns {Column}
 */
function changeColumn(title, before, after) {
  return {
    title,
    className: "number",
    value: (name) => Math.abs(after[name] - before[name]),
    cell(name) {
      const change = after[name] - before[name];
      if (Math.abs(change) < 1) return element("td", "number");
      return element(
        "td",
        `number ${change > 0 ? "grew" : "shrank"}`,
        formatSign(change) + formatAmount(Math.abs(change)),
        element("span", "", formatGrowth(before[name], after[name])),
      );
    },
  };
}

/**
 * @param {string} title
 * @param {string} className
 * @param {(name: Name) => string} text
 * @returns {Column}
 */
function textColumn(title, className, text) {
  return {
    title,
    className,
    value: (name) => text(names[name]),
    cell(id) {
      const name = names[id];
      const cell = element("td", className, text(name));
      cell.title = text(name);
      if (className === "name") cell.prepend(swatch(kindColor(name.kind, name.shade)));
      return cell;
    },
  };
}

/** @param {Measures} nodes @param {Measures} byName */
function tableColumns(nodes, { after, before, waiting, runnable }) {
  const whole = nodes.after.total[0];
  const columns = comparing
    ? [
        changeColumn("Self change", before.self, after.self),
        changeColumn("Total change", before.total, after.total),
        timeColumn("Total after", after.total, whole),
      ]
    : [timeColumn("Self", after.self, whole), timeColumn("Total", after.total, whole)];
  if (!comparing && nodes.waiting.total[0])
    columns.push(timeColumn("Self waiting", waiting.self, whole));
  if (!comparing && nodes.runnable.total[0])
    columns.push(timeColumn("Self waiting for CPU", runnable.self, whole));
  columns.push(textColumn("Function", "name", (name) => name.text));
  if (data.files.length > 1 && !data.sources)
    columns.push(textColumn("File", "place", formatPlace));
  return columns;
}

export class FunctionTable {
  /** @param {(name: number) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    /** @type {Column[]} */
    this.columns = [];
    /**
     * The names that have any time.
     * @type {number[]}
     */
    this.timed = [];
    /**
     * By name; null to list all.
     * @type {boolean[] | null}
     */
    this.found = null;
    /** 0 for none. */
    this.chosen = 0;
    this.order = "";
    /** @type {SortedTable<number>} */
    this.table = new SortedTable(
      "function",
      (order) => {
        this.order = order;
        this.show();
      },
      (name) => this.choose(name === this.chosen ? 0 : name),
    );
  }

  /** @param {Measures} nodes */
  measure(nodes) {
    const byName = measureNames(nodes);
    this.columns = tableColumns(nodes, byName);
    const { after, before } = byName;
    this.timed = [...names.keys()].filter((name) => after.total[name] || before.total[name]);
  }

  /** @param {number} name */
  choose(name) {
    this.chosen = name;
    this.table.mark((shown) => shown === name);
    this.onChoose(name);
  }

  /** @returns {number[]} The names shown. */
  show() {
    const listed = this.timed.filter((name) => this.found?.[name] ?? true);
    this.table.show(this.columns, listed, this.order);
    this.table.mark((name) => name === this.chosen);
    return this.table.shown;
  }
}
