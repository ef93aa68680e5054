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
      const neighbour = { ArrowUp, ArrowDown }[event.key];
      if (neighbour instanceof HTMLElement) neighbour.focus();
      else if (event.key === "Enter") row.click();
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
    const sign = descending ? -1 : 1;
    this.shown = items
      .map((item) => ({ item, value: sorted.value(item) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value)))
      .slice(0, MOST_ROWS)
      .map(({ item }) => item);
    const more = items.length - this.shown.length;
    const { head, body, note } = this;
    head.replaceChildren(
      ...columns.map((column) => this.heading(column, column === sorted, descending)),
    );
    body.replaceChildren(...this.shown.map((item, at) => this.row(columns, item, at)));
    note.textContent = more ? `${more.toLocaleString("en")} more: search to find them.` : "";
  }

  /** @param {(item: Item) => boolean} isChosen */
  mark(isChosen) {
    const rows = this.body.children;
    this.shown.forEach((item, at) => rows[at].classList.toggle("chosen", isChosen(item)));
  }
}
