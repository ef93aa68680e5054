// The table of top functions.

import { kindColor, swatch } from "./colors.js";
import { comparing, data, names } from "./data.js";
import { measureNames } from "./measure.js";
import {
  byId,
  element,
  formatAmount,
  formatGrowth,
  formatPlace,
  formatShare,
  formatSign,
} from "./text.js";

/** @typedef {import("./data.js").Name} Name */
/** @typedef {import("./measure.js").Measures} Measures */

const MOST_ROWS = 200;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(name: number) => number | string} value What it sorts by.
 * @property {(name: number) => HTMLElement} cell
 */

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
    this.sortTitle = "";
    this.descending = true;
  }

  /** @param {Measures} nodes */
  measure(nodes) {
    const byName = measureNames(nodes);
    this.columns = tableColumns(nodes, byName);
    const { after, before } = byName;
    this.timed = [...names.keys()].filter((name) => after.total[name] || before.total[name]);
  }

  /** @param {Column} column @param {boolean} sorted */
  heading(column, sorted) {
    const button = element("button", "", column.title);
    const heading = element("th", column.className, button);
    if (sorted) heading.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
    button.addEventListener("click", () => {
      this.descending = sorted ? !this.descending : column.className === "number";
      this.sortTitle = column.title;
      this.show();
      byId("function-columns").querySelectorAll("button")[this.columns.indexOf(column)].focus();
    });
    return heading;
  }

  /** @param {number} name @param {number} position */
  row(name, position) {
    const cells = this.columns.map((column) => column.cell(name));
    const row = element("tr", name === this.chosen ? "chosen" : "", ...cells);
    row.tabIndex = position ? -1 : 0;
    row.addEventListener("click", () => {
      this.choose(name === this.chosen ? 0 : name);
      row.classList.toggle("chosen", name === this.chosen);
    });
    row.addEventListener("keydown", (event) => {
      const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = row;
      const neighbour = { ArrowUp, ArrowDown }[event.key];
      if (neighbour instanceof HTMLElement) neighbour.focus();
      else if (event.key === "Enter") row.click();
      else return;
      event.preventDefault();
    });
    return row;
  }

  /** @param {number} name */
  choose(name) {
    this.chosen = name;
    byId("function-rows").querySelector(".chosen")?.classList.remove("chosen");
    this.onChoose(name);
  }

  /** @returns {number[]} The names shown. */
  show() {
    const sorted = this.columns.find(({ title }) => title === this.sortTitle) ?? this.columns[0];
    const sign = this.descending ? -1 : 1;
    const listed = this.timed
      .filter((name) => this.found?.[name] ?? true)
      .map((name) => ({ name, value: sorted.value(name) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)));
    const shown = listed.slice(0, MOST_ROWS).map(({ name }) => name);
    const more = listed.length - shown.length;
    byId("function-columns").replaceChildren(
      ...this.columns.map((column) => this.heading(column, column === sorted)),
    );
    byId("function-rows").replaceChildren(...shown.map((name, at) => this.row(name, at)));
    byId("function-note").textContent = more
      ? `${more.toLocaleString("en")} more: search to find them.`
      : "";
    return shown;
  }
}
