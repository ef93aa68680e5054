// Activity over time, on which a range is chosen.

import { resetCanvas } from "./canvas.js";
import { kindColor, themeValue } from "./colors.js";
import { data } from "./data.js";
import { NO_FILTER, forEachEntry } from "./entries.js";
import { ACTIVITIES } from "./nodes.js";
import { Axis, parseSpan, spanText } from "./axis.js";
import { byId, formatAmountWithUnit, formatShare, typedById } from "./text.js";
import { hideTooltip, placeTooltip } from "./tooltip.js";

/** @typedef {import("./data.js").Slices} Slices */
/** @typedef {import("./entries.js").Filter} Filter */
/** @typedef {Filter["slices"]} SliceRange */

const STRIP_LABELS_HEIGHT = 16;
const STRIP_PAGE = 10;
const ACTIVITY_TITLES = ["Running", "Waiting", "Waiting for CPU"];

/** @param {number} ns @param {number} step The least difference that must show. */
function formatOffset(ns, step) {
  const digits = Math.max(0, Math.ceil(9 - Math.log10(step)));
  if (step < 10e9) return `${(ns / 1e9).toFixed(digits)} s`;
  const seconds = Math.round(ns / 1e9);
  const parts = [Math.floor(seconds / 60) % 60, seconds % 60];
  const clock = parts.map((part) => String(part).padStart(2, "0")).join(":");
  return `${Math.floor(seconds / 3600)}:${clock}`;
}

/** The strip always shows the whole recording, so the wheel is left to the page. */
class StillAxis extends Axis {
  wheel() {}
}

export class Strip {
  /** @param {Slices} slices @param {(range: string, gesture?: string) => void} onChoose */
  constructor(slices, onChoose) {
    this.slices = slices;
    this.onChoose = onChoose;
    this.area = byId("strip");
    this.canvas = typedById("strip-canvas", HTMLCanvasElement);
    /** By activity and slice. */
    this.times = ACTIVITIES.map(() => new Float64Array(slices.count));
    /** @type {Float64Array[] | null} */
    this.marked = null;
    this.range = NO_FILTER.slices;
    /** The slice under the pointer or the keyboard, and that where the keyboard's range starts. */
    this.cursor = this.anchor = 0;
    this.isHovered = false;
    /** @type {Axis} */
    this.axis = new StillAxis(this.canvas, 0, {
      zoom: (text) => this.chooseSpan(parseSpan(text, this.axis.whole)),
      click: (event) => this.click(this.sliceAt(this.axis.time(event.offsetX))),
      hover: (event) => this.hover(event),
      draw: () => this.draw(),
    });
    this.axis.span = this.axis.whole = [0, slices.length];

    byId("strip-panel").hidden = false;
    new ResizeObserver(() => this.draw()).observe(this.area);
    this.area.addEventListener("focus", () => this.draw());
    this.area.addEventListener("blur", () => this.leave());
    this.canvas.addEventListener("pointerleave", () => this.leave());
    this.area.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event))
        event.preventDefault();
    });
  }

  /** @param {number} slice @returns {number} When it starts, since the recording did. */
  edge(slice) {
    const { width, lead, length } = this.slices;
    return Math.min(Math.max(slice * width - lead, 0), length);
  }

  /** @param {number} time */
  sliceAt(time) {
    const { width, lead, count } = this.slices;
    return Math.min(Math.max(Math.floor((time + lead) / width), 0), count - 1);
  }

  /** @param {string} text From the URL. @returns {SliceRange} The slices that it touches. */
  parse(text) {
    const span = parseSpan(text, this.axis.whole);
    if (span === this.axis.whole) return NO_FILTER.slices;
    // The URL has microseconds, rounded outwards.
    const first = this.sliceAt(span[0] + 1e3);
    return [first, Math.max(first, this.sliceAt(span[1] - 1001)) + 1];
  }

  /** @param {SliceRange} range */
  describe([first, end]) {
    const [from, to] = [first, end].map((at) => formatOffset(this.edge(at), this.slices.width));
    return `${from} to ${to}`;
  }

  /** @param {number} one @param {number} other Slices, in any order. @param {string} [gesture] */
  choose(one, other, gesture) {
    const [first, end] = [Math.min(one, other), Math.max(one, other) + 1];
    const isAll = end - first === this.slices.count;
    this.onChoose(isAll ? "" : spanText([this.edge(first), this.edge(end)]), gesture);
  }

  /** @param {[number, number]} span */
  chooseSpan([from, to]) {
    hideTooltip();
    this.choose(this.sliceAt(from), this.sliceAt(to - 1));
  }

  /** @param {number} slice */
  click(slice) {
    this.cursor = this.anchor = slice;
    if (this.range === NO_FILTER.slices) this.choose(slice, slice);
    else this.onChoose("");
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
  press({ key, shiftKey }) {
    const { count } = this.slices;
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -STRIP_PAGE,
      PageDown: STRIP_PAGE,
      Home: -count,
      End: count,
    }[key];
    if (!step && key !== "Enter" && key !== " ") return false;
    this.cursor = Math.min(Math.max(this.cursor + (step ?? 0), 0), count - 1);
    if (!step || !shiftKey) this.anchor = this.cursor;
    if (!step || shiftKey) this.choose(this.anchor, this.cursor, step ? "range" : "");
    this.draw();
    const { left, bottom } = this.canvas.getBoundingClientRect();
    this.tell(left + this.axis.x(this.edge(this.cursor)), bottom - STRIP_LABELS_HEIGHT);
    return true;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    this.cursor = this.anchor = this.sliceAt(this.axis.time(event.offsetX));
    this.isHovered = true;
    this.draw();
    this.tell(event.clientX, event.clientY);
  }

  leave() {
    this.isHovered = false;
    hideTooltip();
    this.draw();
  }

  /** @param {Float64Array[]} times @param {number} slice */
  sum(times, slice) {
    return times.reduce((sum, ofActivity) => sum + ofActivity[slice], 0);
  }

  /** @param {number} x @param {number} y In the window. */
  tell(x, y) {
    const { cursor, marked, times } = this;
    const facts = times.flatMap((ofActivity, activity) => {
      const time = ofActivity[cursor];
      const title = data.info.unit === "bytes" ? "Memory" : ACTIVITY_TITLES[activity];
      return time ? [[title, formatAmountWithUnit(time)]] : [];
    });
    if (!facts.length) facts.push(["No samples", ""]);
    else if (marked)
      facts.push(["Matched", formatShare(this.sum(marked, cursor), this.sum(times, cursor))]);
    const moment = new Date(this.slices.startMs + this.edge(cursor) / 1e6).toISOString();
    const place = moment.replace("T", " ").replace("Z", " UTC");
    placeTooltip([this.describe([cursor, cursor + 1])], place, facts, x, y);
  }

  /** @param {Filter} filter @param {Uint8Array | null} markedStacks By node. */
  show(filter, markedStacks) {
    const { nodes, slices } = data.after;
    const zeros = () => ACTIVITIES.map(() => new Float64Array(this.slices.count));
    const [times, marked] = [zeros(), zeros()];
    forEachEntry(data.after, { ...filter, slices: NO_FILTER.slices }, (entry, time, activity) => {
      const slice = slices?.[entry] ?? 0;
      times[activity][slice] += time;
      if (markedStacks?.[nodes[entry]]) marked[activity][slice] += time;
    });
    this.times = times;
    this.marked = markedStacks && marked;
    this.range = filter.slices;
    this.draw();
  }

  /**
   * A bar's height is its time over its length, as the first and the last may be short.
   * @param {CanvasRenderingContext2D} context @param {Float64Array[]} times @param {number} floor
   */
  drawBars(context, times, floor) {
    const { count, width } = this.slices;
    /** @param {number} slice One sample in a sliver of a slice must not dwarf the rest. */
    const length = (slice) => Math.max(this.edge(slice + 1) - this.edge(slice), width / 2);
    const rates = Array.from({ length: count }, (_, at) => this.sum(this.times, at) / length(at));
    const scale = (floor - 2) / (Math.max(...rates) || 1);
    const colors = [kindColor("php"), kindColor("wait"), kindColor("marker")];
    for (let slice = 0; slice < count; slice++) {
      const [left, right] = [slice, slice + 1].map((at) => Math.round(this.axis.x(this.edge(at))));
      const gap = right - left > 3 ? 1 : 0;
      let top = floor;
      times.forEach((ofActivity, activity) => {
        const height = (ofActivity[slice] * scale) / length(slice);
        context.fillStyle = colors[activity];
        context.fillRect(left, (top -= height), right - left - gap, height);
      });
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} floor */
  drawLabels(context, floor) {
    const { axis } = this;
    const { times, step } = axis.marks();
    context.font = `11px ${themeValue("--sans")}`;
    context.fillStyle = themeValue("--line");
    context.fillRect(0, floor, axis.width, 1);
    context.fillStyle = themeValue("--muted");
    for (const time of times) {
      const [x, text] = [Math.round(axis.x(time)), formatOffset(time, step)];
      context.fillRect(x, floor, 1, 5);
      if (x + 4 + context.measureText(text).width < axis.width)
        context.fillText(text, x + 4, floor + 13);
    }
  }

  draw() {
    const { axis, area, range } = this;
    const floor = area.clientHeight - STRIP_LABELS_HEIGHT;
    axis.width = area.clientWidth;
    const context = resetCanvas(this.canvas, axis.width, area.clientHeight);
    context.globalAlpha = this.marked ? 0.22 : 1;
    this.drawBars(context, this.times, floor);
    context.globalAlpha = 1;
    if (this.marked) this.drawBars(context, this.marked, floor);
    this.drawLabels(context, floor);
    /** @param {SliceRange} slices @param {string} color */
    const outline = (slices, color) => {
      const [left, right] = slices.map((at) => Math.round(axis.x(this.edge(at))));
      context.strokeStyle = themeValue(color);
      context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), floor);
      return [left, right];
    };
    if (range !== NO_FILTER.slices) {
      const [left, right] = outline(range, "--accent");
      context.fillStyle = themeValue("--panel");
      context.globalAlpha = 0.62;
      context.fillRect(0, 0, left, floor);
      context.fillRect(right, 0, axis.width - right, floor);
      context.globalAlpha = 1;
    }
    axis.drawDrag(context, floor);
    if (this.isHovered ? !axis.drag : area.matches(":focus-visible"))
      outline([this.cursor, this.cursor + 1], "--text");
  }
}
