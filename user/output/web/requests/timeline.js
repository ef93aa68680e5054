// A request from its start to its end. As in the flame graph, the canvas is only as large as its
// window; the scale, the thread and the calls stay in view while the stacks scroll.

import { ROW_HEIGHT, drawLabel, fillFrame, resetCanvas } from "../canvas.js";
import { kindColor, swatch, themeValue } from "../colors.js";
import { byId, typedById } from "../text.js";
import { hideTooltip, placeTooltip } from "../tooltip.js";
import { Axis, parseSpan } from "../axis.js";
import { barLabels, describeBar, isOfCall, lanesOf } from "./lanes.js";
import { nameOf } from "./records.js";
import { siteOf } from "./request_calls.js";
import { formatExact } from "./words.js";

/** @typedef {import("./lanes.js").Bar} Bar */
/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {import("./records.js").Served} Served */
/** @typedef {(name: string) => string} Ink Gives a colour of the theme. */

const GUTTER = 58;
const SCALE_HEIGHT = 22;
const LANE_GAP = 8;
const THINNEST_BAR = 1;

/** @param {Bar} bar @param {Ink} ink */
function barColor({ isState, first, node }, ink) {
  if (isState) return ink(first.kind === "tick" ? "--running" : `--${first.kind}`);
  const { kind, shade } = nameOf(node);
  return siteOf(node) ? ink("--call") : kindColor(kind, shade);
}

export class Timeline {
  /** @param {(text: string, gesture?: string) => void} onZoom */
  constructor(onZoom) {
    this.scroller = byId("timeline");
    this.extent = byId("timeline-extent");
    this.canvas = typedById("timeline-canvas", HTMLCanvasElement);
    /** @type {Served | undefined} */
    this.request = undefined;
    /** @type {Lane[]} */
    this.lanes = [];
    this.pinned = 0;
    /** The key of the call to bring out. */
    this.call = "";
    /**
     * Under the pointer or the keyboard.
     * @type {{lane: number, bar: Bar} | null}
     */
    this.current = null;
    /** @type {Axis} */
    this.axis = new Axis(this.canvas, GUTTER, {
      zoom: onZoom,
      click: (event) => this.zoomTo(this.barAt(event)?.bar),
      hover: (event) => this.point(this.barAt(event), event),
      draw: () => this.draw(),
    });
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("blur", () => this.point(null));
    this.canvas.addEventListener("pointerleave", () => this.point(null));
    this.scroller.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event))
        event.preventDefault();
    });
  }

  /** @param {Served} request @param {string} zoom @param {string} call */
  show(request, zoom, call) {
    if (request !== this.request) {
      const { pinned, frames } = lanesOf(request);
      this.request = request;
      this.lanes = [...pinned, ...frames];
      this.pinned = pinned.length;
      this.current = null;
      this.extent.style.height = `${SCALE_HEIGHT + LANE_GAP + this.lanes.length * ROW_HEIGHT}px`;
      this.scroller.scrollTop = 0;
      this.axis.whole = [0, Math.max(request.duration, 1e3)];
    }
    this.axis.span = parseSpan(zoom, this.axis.whole);
    this.call = call;
    hideTooltip();
    this.draw();
  }

  /** @param {Bar | undefined} bar */
  zoomTo(bar) {
    if (!bar) return;
    const margin = (bar.end - bar.start) / 20 || this.axis.length / 20;
    this.axis.choose(bar.start - margin, bar.end + margin);
  }

  get stackTop() {
    return SCALE_HEIGHT + this.pinned * ROW_HEIGHT + LANE_GAP;
  }

  /** @param {number} lane */
  top(lane) {
    const shift = lane < this.pinned ? 0 : LANE_GAP - this.scroller.scrollTop;
    return SCALE_HEIGHT + lane * ROW_HEIGHT + shift;
  }

  /** @param {number} lane @param {number} time @returns {[Bar | undefined, number]} And how far. */
  closest(lane, time) {
    /** @type {[Bar | undefined, number]} */
    let best = [undefined, Infinity];
    for (const bar of this.lanes[lane]?.bars ?? []) {
      const distance = Math.max(bar.start - time, time - bar.end, 0);
      if (distance < best[1]) best = [bar, distance];
    }
    return best;
  }

  /** @param {MouseEvent} event */
  barAt({ offsetX: x, offsetY: y }) {
    const first = y < this.stackTop ? 0 : this.pinned;
    const lane = first + Math.floor((y - this.top(first)) / ROW_HEIGHT);
    const [bar, distance] = this.closest(lane, this.axis.time(x));
    const isNear = x >= GUTTER - 3 && distance < (3 * this.axis.length) / this.axis.width;
    return bar && isNear ? { lane, bar } : null;
  }

  /** @param {{lane: number, bar: Bar} | null} found @param {MouseEvent} [event] */
  point(found, event) {
    this.current = found;
    this.canvas.style.cursor = found ? "pointer" : "";
    this.draw();
    if (!found) return hideTooltip();
    const { left, top } = this.canvas.getBoundingClientRect();
    const x = event?.clientX ?? left + Math.max(GUTTER, this.axis.x(found.bar.start));
    const y = event?.clientY ?? top + this.top(found.lane) + ROW_HEIGHT / 2;
    const { name, place, facts } = describeBar(found.bar);
    placeTooltip([swatch(barColor(found.bar, themeValue)), name], place, facts, x, y);
  }

  /** @param {string} key An arrow's name. */
  neighbour(key) {
    const [from, to] = this.axis.span;
    if (!this.current) {
      const lane = this.lanes.findIndex(({ bars }) => bars.length);
      return { lane, bar: this.closest(lane, from)[0] };
    }
    const { lane, bar } = this.current;
    const step = /Down|Right/.test(key) ? 1 : -1;
    const { bars } = this.lanes[lane];
    if (/Left|Right/.test(key)) return { lane, bar: bars[bars.indexOf(bar) + step] };
    const middle = (Math.max(bar.start, from) + Math.min(bar.end, to)) / 2;
    return { lane: lane + step, bar: this.closest(lane + step, middle)[0] };
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
  press(event) {
    if (this.axis.press(event)) return true;
    if (event.key === "Enter") this.zoomTo(this.current?.bar);
    if (!event.key.startsWith("Arrow")) return event.key === "Enter";
    const { lane, bar } = this.neighbour(event.key);
    if (!bar) return true;
    const { axis, scroller } = this;
    if (bar.end < axis.span[0] || bar.start > axis.span[1])
      axis.pan((bar.start - axis.span[0]) / axis.length - 0.25);
    if (lane >= this.pinned) {
      const top = this.top(lane);
      const below = Math.max(0, top + ROW_HEIGHT - scroller.clientHeight);
      scroller.scrollTop += Math.min(0, top - this.stackTop) + below;
    }
    this.point({ lane, bar });
    return true;
  }

  /** @param {CanvasRenderingContext2D} context @param {number} lane @param {Ink} ink */
  drawLane(context, lane, ink) {
    const { axis } = this;
    const { title, bars } = this.lanes[lane];
    const y = this.top(lane);
    drawLabel(context, [title], 2, y, GUTTER, ink("--muted"));
    const drawnTo = { faded: -Infinity, full: -Infinity };
    for (const bar of bars) {
      if (bar.end < axis.span[0] || bar.start > axis.span[1]) continue;
      const x = Math.max(axis.x(bar.start), GUTTER);
      const right = Math.min(axis.x(bar.end), GUTTER + axis.width);
      const isCurrent = bar === this.current?.bar;
      const isFaded = this.call !== "" && !isOfCall(bar, this.call);
      const layer = isFaded ? "faded" : "full";
      // Thousands of bars can share a pixel.
      if (right < drawnTo[layer] && !isCurrent) continue;
      const width = Math.max(right - x - (right - x > 3 ? 0.75 : 0), THINNEST_BAR);
      drawnTo[layer] = x + width;
      const isTick = bar.isState && bar.first.kind === "tick";
      context.globalAlpha = (isFaded ? 0.22 : 1) * (isTick ? 0.35 : 1);
      fillFrame(context, x, y, width, barColor(bar, ink));
      // All that is known of a tick is the moment at its end.
      context.globalAlpha = isFaded ? 0.22 : 1;
      if (isTick && bar.end <= axis.span[1])
        context.fillRect(Math.max(x, x + width - 2), y, Math.min(2, width), ROW_HEIGHT - 1);
      context.globalAlpha = 1;
      const labelColor = isFaded ? ink("--muted") : isTick ? ink("--text") : undefined;
      drawLabel(context, barLabels(bar), x, y, width, labelColor);
      if (!isCurrent) continue;
      context.strokeStyle = ink("--text");
      context.lineWidth = 1.5;
      context.strokeRect(x, y + 0.75, width, ROW_HEIGHT - 2.5);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} height @param {Ink} ink */
  drawScale(context, height, ink) {
    const { axis } = this;
    for (const time of axis.marks().times) {
      const [x, label] = [Math.round(axis.x(time)), formatExact(time)];
      context.fillStyle = ink("--line");
      context.fillRect(x, 4, 1, height - 4);
      context.fillStyle = ink("--muted");
      if (x + 4 + context.measureText(label).width < GUTTER + axis.width)
        context.fillText(label, x + 4, 14);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} height @param {string} color */
  drawAnswer(context, height, color) {
    const time = this.request?.facts.client_ns;
    if (!time || time < this.axis.span[0] || time > this.axis.span[1]) return;
    context.fillStyle = color;
    for (let y = SCALE_HEIGHT - 4; y < height; y += 7)
      context.fillRect(Math.round(this.axis.x(time)) - 1, y, 2, 4);
  }

  draw() {
    const [width, height] = [this.extent.clientWidth, this.scroller.clientHeight];
    if (!width) return;
    this.axis.width = width - GUTTER - THINNEST_BAR;
    const context = resetCanvas(this.canvas, width, height);
    const style = getComputedStyle(document.documentElement);
    /** @param {string} name */
    const ink = (name) => style.getPropertyValue(name);
    this.drawScale(context, height, ink);
    for (let lane = 0; lane < this.pinned; lane++) this.drawLane(context, lane, ink);
    context.save();
    context.beginPath();
    context.rect(0, this.stackTop, width, height);
    context.clip();
    const first = this.pinned + Math.max(0, Math.floor(this.scroller.scrollTop / ROW_HEIGHT));
    for (let lane = first; lane < this.lanes.length && this.top(lane) < height; lane++)
      this.drawLane(context, lane, ink);
    context.restore();
    this.drawAnswer(context, height, ink("--text"));
    this.axis.drawDrag(context, height);
  }
}
