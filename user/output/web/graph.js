// The flame graph. The canvas is only as large as its window, and shows the rows scrolled to.

import { NarrowBoxes } from "./boxes.js";
import { ROW_HEIGHT, drawLabel, fillFrame, resetCanvas } from "./canvas.js";
import { boxColor, themeValue } from "./colors.js";
import { comparing } from "./data.js";
import { byId, formatGrowth, typedById } from "./text.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./marks.js").Marks} Marks */

const NARROWEST_BOX = 0.75;
// A group of narrow boxes is full once it has both this many members and this width.
const GROUP_SIZE = 50;
const GROUP_WIDTH = 8;
// The line under a frame that shows how much of its time was spent waiting.
const WAITING_HEIGHT = 3;
const WAITING_COLOR = "#2f7fe0";

/** @typedef {{box: Box, x: number, width: number}} Cell */

/**
 * Adds siblings to a row. Narrow ones go in groups, each small enough to read once zoomed into.
 * @param {Cell[]} row
 * @param {Box[]} siblings The widest first.
 * @param {number} x
 * @param {number} scale
 */
function placeSiblings(row, siblings, x, scale) {
  for (let first = 0, end = 0; first < siblings.length; first = end) {
    let width = siblings[end++].weight * scale;
    if (width < NARROWEST_BOX) {
      while (end < siblings.length && (end - first < GROUP_SIZE || width < GROUP_WIDTH))
        width += siblings[end++].weight * scale;
    }
    if (width < NARROWEST_BOX) return;
    const box = end - first > 1 ? new NarrowBoxes(siblings.slice(first, end)) : siblings[first];
    row.push({ box, x, width });
    x += width;
  }
}

/** @param {Box} zoomed @param {number} width */
function layOut(zoomed, width) {
  const scale = width / zoomed.weight;
  const rows = zoomed.path.slice(0, -1).map((box) => [{ box, x: 0, width }]);
  /** @type {Cell[]} */
  let row = [];
  placeSiblings(row, zoomed instanceof NarrowBoxes ? zoomed.members : [zoomed], 0, scale);
  while (row.length) {
    const parents = row;
    rows.push(parents);
    row = [];
    for (const { box, x } of parents) placeSiblings(row, box.children, x, scale);
  }
  return rows;
}

export class Graph {
  /** @param {Box} root @param {(box: Box) => void} onZoom */
  constructor(root, onZoom) {
    this.scroller = byId("graph");
    this.extent = byId("graph-extent");
    this.canvas = typedById("canvas", HTMLCanvasElement);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.zoomed = root;
    /**
     * The box under the pointer or the keyboard.
     * @type {Box | null}
     */
    this.current = null;
    /**
     * Null if nothing is sought.
     * @type {Marks | null}
     */
    this.marks = null;
    /** @type {Cell[][]} */
    this.rows = [];
    this.width = 0;

    new ResizeObserver(() => {
      if (this.extent.clientWidth === this.width) this.draw();
      else this.show(this.zoomed);
    }).observe(this.scroller);
    this.scroller.addEventListener("focus", () => this.draw());
    this.scroller.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Enter") onZoom(this.current ?? this.zoomed);
      else if (event.key.startsWith("Arrow")) this.move(event.key);
      else return;
      event.preventDefault();
    });
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("wheel", () => this.leave(), { passive: true });
    this.scroller.addEventListener("blur", () => this.leave());
    this.canvas.addEventListener("mouseleave", () => this.leave());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box) onZoom(box);
    });
  }

  /** @param {Box} zoomed */
  show(zoomed) {
    this.zoomed = zoomed;
    this.width = this.extent.clientWidth;
    this.rows = zoomed.weight ? layOut(zoomed, this.width) : [];
    this.extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    if (this.current && !this.cellOf(this.current)) this.current = null;
    hideTooltip();
    this.draw();
  }

  /** @param {Marks | null} marks */
  mark(marks) {
    this.marks = marks;
    this.draw();
  }

  /** Scrolls to the widest marked frame, which may lie far below. */
  reveal() {
    const { marks } = this;
    const cells = this.rows.slice(this.zoomed.depth).flat();
    const marked = cells.filter(({ box }) => marks && box.isMarked(marks));
    if (marked.length) this.scrollTo(marked.reduce((a, b) => (b.width > a.width ? b : a)).box);
  }

  /** Where the keyboard is. */
  get cursor() {
    return this.current ?? this.rows[this.zoomed.depth]?.[0]?.box ?? this.zoomed;
  }

  /** @param {Box} box */
  cellOf(box) {
    return this.rows[box.depth]?.find((cell) => cell.box === box);
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX: x, offsetY: y }) {
    const row = this.rows[Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find((cell) => x >= cell.x && x < cell.x + cell.width)?.box ?? null;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box) showTooltip(box, this.zoomed, event.clientX, event.clientY);
    else hideTooltip();
    if (box === this.current) return;
    this.current = box;
    this.draw();
  }

  leave() {
    this.current = null;
    hideTooltip();
    this.draw();
  }

  /** @param {Box} box */
  scrollTo(box) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = box.depth * ROW_HEIGHT;
    const least = top + 3 * ROW_HEIGHT - clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, least), top);
  }

  /**
   * Moves to a neighbour of the current box.
   * @param {string} key An arrow's name.
   */
  move(key) {
    const from = this.cursor;
    const row = this.rows[from.depth] ?? [];
    const position = row.findIndex((cell) => cell.box === from);
    const neighbour = {
      ArrowUp: from.parent,
      ArrowDown: this.rows[from.depth + 1]?.find((cell) => cell.box.parent === from)?.box,
      ArrowLeft: row[position - 1]?.box,
      ArrowRight: row[position + 1]?.box,
    }[key];
    const box = (this.current = neighbour ?? from);
    this.scrollTo(box);
    this.draw();
    const { left, top } = this.scroller.getBoundingClientRect();
    const y = top + (box.depth + 0.5) * ROW_HEIGHT - this.scroller.scrollTop;
    showTooltip(box, this.zoomed, left + (this.cellOf(box)?.x ?? 0), y);
  }

  draw() {
    const { scrollTop, clientHeight: height } = this.scroller;
    const context = resetCanvas(this.canvas, this.extent.clientWidth, height);
    const inks = { text: themeValue("--text"), muted: themeValue("--muted") };
    if (!this.rows.length) {
      context.fillStyle = inks.muted;
      context.fillText("No samples match these choices.", 4, 14);
    }
    const outlined = this.scroller.matches(":focus-visible") ? this.cursor : this.current;
    const last = Math.min(this.rows.length, Math.ceil((scrollTop + height) / ROW_HEIGHT));
    for (let depth = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT)); depth < last; depth++)
      for (const cell of this.rows[depth])
        this.drawCell(cell, depth * ROW_HEIGHT - scrollTop, inks, cell.box === outlined);
  }

  /**
   * @param {Cell} cell @param {number} y @param {{text: string, muted: string}} inks
   * @param {boolean} isOutlined
   */
  drawCell({ box, x, width: fullWidth }, y, inks, isOutlined) {
    const { context } = this;
    const width = fullWidth - Math.min(1, fullWidth / 4);
    const faded = this.marks ? !box.isMarked(this.marks) : box.depth < this.zoomed.depth;
    context.globalAlpha = faded ? 0.22 : 1;
    fillFrame(context, x, y, width, boxColor(box));
    if (box.waiting && !comparing) {
      const top = y + ROW_HEIGHT - 1 - WAITING_HEIGHT;
      context.fillStyle = WAITING_COLOR;
      context.fillRect(x, top, (width * box.waiting) / box.after, WAITING_HEIGHT);
    }

    context.globalAlpha = 1;
    const { text, short } = box.label;
    const growth = comparing ? `  ${formatGrowth(box.before, box.after)}` : "";
    const labels = [text + growth, short + growth, short];
    drawLabel(context, labels, x, y, width, faded ? inks.muted : undefined);
    if (isOutlined) {
      context.strokeStyle = inks.text;
      context.lineWidth = 1.5;
      context.strokeRect(x + 0.75, y + 0.75, Math.max(0, width - 1.5), ROW_HEIGHT - 2.5);
    }
  }
}
