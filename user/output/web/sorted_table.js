// A table whose headings sort it, and whose rows are chosen by pointer or keyboard.

import { byId, element } from "./text.js";

const MOST_ROWS = 200;

/**
 * @template Item
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {string} className With "number" in it, the first click puts the largest first.
 * @property {(item: Item) => number | string} value What it sorts by.
 * @property {(item: Item) => HTMLElement} cell
 */

/**
 * The first rows of a long list, without sorting the rest.
 * @template Item
 * @param {Item[]} items @param {(item: Item) => number | string} valueOf
 * @param {boolean} descending
 */
function firstRows(items, valueOf, descending) {
  const sign = descending ? -1 : 1;
  /** @type {(a: number | string, b: number | string) => number} */
  const compare = (a, b) => sign * (Number(a > b) - Number(a < b));
  /** @type {{item: Item, value: number | string}[]} */
  const best = [];
  const trim = () => best.sort((a, b) => compare(a.value, b.value)).splice(MOST_ROWS);
  let isFull = false;
  for (const item of items) {
    const value = valueOf(item);
    if (isFull && compare(value, best[MOST_ROWS - 1].value) >= 0) continue;
    if (best.push({ item, value }) < 2 * MOST_ROWS) continue;
    trim();
    isFull = true;
  }
  trim();
  return best.map(({ item }) => item);
}

/** @template Item */
export class SortedTable {
  /**
   * An order is a column's title, after a "-" if it descends.
   * @param {string} name The page has #NAME-columns, #NAME-rows and #NAME-note.
   * @param {(order: string) => void} onSort
   * @param {(item: Item) => void} onChoose
   */
  constructor(name, onSort, onChoose) {
    this.head = byId(`${name}-columns`);
    this.body = byId(`${name}-rows`);
    this.note = byId(`${name}-note`);
    this.onSort = onSort;
    this.onChoose = onChoose;
    /** @type {Item[]} */
    this.shown = [];
    // Tab stops once in the table, at the row that last had the focus.
    this.body.addEventListener("focusin", ({ target }) => {
      for (const row of this.rows) row.tabIndex = row === target ? 0 : -1;
    });
  }

  get rows() {
    return [...this.body.querySelectorAll("tr")];
  }

  /** @param {TableColumn<Item>} column @param {boolean} sorted @param {boolean} descending */
  heading(column, sorted, descending) {
    const { head } = this;
    const button = element("button", "", column.title);
    const heading = element("th", column.className, button);
    if (sorted) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    button.addEventListener("click", () => {
      const position = heading.cellIndex;
      const descends = sorted ? !descending : heading.classList.contains("number");
      this.onSort((descends ? "-" : "") + column.title);
      head.querySelectorAll("button")[position].focus();
    });
    return heading;
  }

  /** @param {TableColumn<Item>[]} columns @param {Item} item @param {number} position */
  row(columns, item, position) {
    const row = element("tr", "", ...columns.map((column) => column.cell(item)));
    row.tabIndex = position ? -1 : 0;
    row.addEventListener("click", () => this.onChoose(item));
    row.addEventListener("keydown", (event) => {
      const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = row;
      const { firstElementChild: Home, lastElementChild: End } = this.body;
      const neighbour = { ArrowUp, ArrowDown, Home, End }[event.key];
      if (neighbour instanceof HTMLElement) neighbour.focus();
      else if (event.key === "Enter" || event.key === " ") row.click();
      else return;
      event.preventDefault();
    });
    return row;
  }

  /**
   * @param {TableColumn<Item>[]} columns
   * @param {Item[]} items
   * @param {string} order One that names no column stands for the first, descending.
   */
  show(columns, items, order) {
    const named = columns.find(({ title }) => title === order.replace(/^-/, ""));
    const sorted = named ?? columns[0];
    const descending = !named || order.startsWith("-");
    const focused = this.rows.findIndex((row) => row === document.activeElement);
    const hadFocus = focused >= 0 || this.head.contains(document.activeElement);
    this.shown = firstRows(items, sorted.value, descending);
    const more = items.length - this.shown.length;
    const { head, body, note } = this;
    head.replaceChildren(
      ...columns.map((column) => this.heading(column, column === sorted, descending)),
    );
    body.replaceChildren(...this.shown.map((item, at) => this.row(columns, item, at)));
    note.textContent = more ? `${more.toLocaleString("en")} more: search to find them.` : "";
    const heir = this.rows[Math.min(focused, this.shown.length - 1)];
    if (hadFocus) (heir ?? head.querySelector("button"))?.focus({ preventScroll: true });
  }

  /** @param {(item: Item) => boolean} isChosen */
  mark(isChosen) {
    this.rows.forEach((row, at) => {
      const chosen = isChosen(this.shown[at]);
      row.classList.toggle("chosen", chosen);
      row.setAttribute("aria-current", String(chosen));
    });
  }
}
