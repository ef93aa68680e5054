// Each request's duration against the time at which it began.

import { resetCanvas } from "../canvas.js";
import { themeValue } from "../colors.js";
import { byId, element, formatAmount, typedById } from "../text.js";
import { hideTooltip, placeTooltip } from "../tooltip.js";
import { Axis, parseSpan } from "../axis.js";
import { originMs, requests } from "./records.js";
import { formatError, formatExact, formatMoment, statusBadge } from "./words.js";

/** @typedef {import("./records.js").Served} Served */

const PLOT = { left: 58, right: 14, top: 12, bottom: 22 };
// How far from a request the pointer may be.
const REACH = 14;
// More points than this are set as pixels, which is faster, but for the slowest few.
const MOST_DOTS = 4000;
const SLOWEST_DOTS = 200;
const CROWD_INK = 130;

/** @param {Served} request */
function decades(request) {
  return Math.log10(Math.max(request.duration, 1e3));
}

/** @param {number} time @param {number} step */
function clockLabel(time, step) {
  const moment = formatMoment(time);
  if (step >= 21600e9) return moment.slice(5, 16);
  return moment.slice(11, step >= 60e9 ? 16 : step >= 1e9 ? 19 : 23);
}

/** @param {ImageData} mask @param {string} color */
function tinted(mask, color) {
  const { width, height } = mask;
  const canvas = Object.assign(element("canvas", ""), { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.putImageData(mask, 0, 0);
  context.globalCompositeOperation = "source-in";
  context.fillStyle = color;
  context.fillRect(0, 0, width, height);
  return canvas;
}

export class Plot {
  /**
   * @param {(request: Served) => void} onChoose
   * @param {(text: string, gesture?: string) => void} onRange
   */
  constructor(onChoose, onRange) {
    this.onChoose = onChoose;
    this.area = byId("plot");
    this.canvas = typedById("plot-canvas", HTMLCanvasElement);
    /** All that the pointer does not change. */
    this.backdrop = element("canvas", "");
    /** @type {Served[]} */
    this.listed = [];
    /** @type {Served | undefined} */
    this.chosen = undefined;
    /**
     * The request under the pointer or the keyboard.
     * @type {Served | undefined}
     */
    this.current = undefined;
    this.width = 0;
    this.height = 0;
    const heights = requests.map(decades);
    this.lowest = Math.floor(heights.reduce((a, b) => Math.min(a, b)));
    this.highest = Math.max(heights.reduce((a, b) => Math.max(a, b)) + 0.1, this.lowest + 1);

    this.axis = new Axis(this.canvas, PLOT.left, {
      zoom: onRange,
      click: (event) => this.choose(this.nearest(event)),
      hover: (event) => this.point(this.nearest(event)),
      draw: () => this.draw(),
    });
    const [first, last] = [requests[0].start, requests[requests.length - 1].start];
    const margin = last > first ? (last - first) / 100 : 1e9;
    this.axis.whole = [first - margin, last + margin];
    new ResizeObserver(() => {
      if (this.area.clientWidth !== this.width || this.area.clientHeight !== this.height)
        this.paint();
    }).observe(this.area);
    this.canvas.addEventListener("pointerleave", () => this.point(undefined));
    this.area.addEventListener("blur", () => this.point(undefined));
    this.area.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event))
        event.preventDefault();
    });
  }

  /** @param {Served[]} found @param {string} range @returns {Served[]} Those in the range. */
  show(found, range) {
    const [from, to] = (this.axis.span = parseSpan(range, this.axis.whole));
    this.listed = found.filter(({ start }) => start >= from && start <= to);
    if (this.current && !this.listed.includes(this.current)) this.current = undefined;
    hideTooltip();
    this.paint();
    return this.listed;
  }

  /** @param {Served | undefined} request */
  choose(request) {
    hideTooltip();
    if (request) this.onChoose(request);
  }

  /** @param {number} height In powers of ten. */
  y(height) {
    const share = (this.highest - height) / (this.highest - this.lowest);
    return PLOT.top + share * (this.height - PLOT.top - PLOT.bottom);
  }

  /** @param {Served} request */
  position(request) {
    return [this.axis.x(request.start), this.y(decades(request))];
  }

  /**
   * A failure is drawn on top, so it is found first.
   * @param {MouseEvent} event
   */
  nearest({ offsetX, offsetY }) {
    let [best, least] = [/** @type {Served | undefined} */ (undefined), REACH];
    for (const request of this.listed) {
      if (Math.abs(this.axis.x(request.start) - offsetX) > REACH) continue;
      const [x, y] = this.position(request);
      const distance = Math.hypot(x - offsetX, y - offsetY) - (request.failed ? 4 : 0);
      if (distance < least) [best, least] = [request, distance];
    }
    return best;
  }

  /** @param {Served | undefined} request */
  point(request) {
    this.current = request;
    this.canvas.style.cursor = request ? "pointer" : "";
    this.draw();
    if (!request) return hideTooltip();
    const { left, top } = this.canvas.getBoundingClientRect();
    const [x, y] = this.position(request);
    const facts = [
      ["Duration", formatAmount(request.duration) + (request.facts.unfinished ? " so far" : "")],
      ["CPU", formatAmount(request.cpu)],
    ];
    if (request.facts.error) facts.push(["Error", formatError(request)]);
    const moment = `${formatMoment(request.start)} UTC`;
    placeTooltip([statusBadge(request), request.endpoint], moment, facts, left + x, top + y);
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
  press(event) {
    if (this.axis.press(event, this.current?.start)) return true;
    const from = this.current ?? this.chosen;
    if (event.key === "Enter") this.choose(from);
    if (!event.key.startsWith("Arrow") || !this.listed.length) return event.key === "Enter";
    const byDuration = [...this.listed].sort((a, b) => a.duration - b.duration);
    const order = /Up|Down/.test(event.key) ? byDuration : this.listed;
    const at = from ? order.indexOf(from) : -1;
    const step = /Up|Right/.test(event.key) ? 1 : -1;
    this.point(at < 0 ? byDuration[byDuration.length - 1] : (order[at + step] ?? from));
    return true;
  }

  /** @param {CanvasRenderingContext2D} context */
  paintScales(context) {
    const { axis, height } = this;
    const [line, muted] = [themeValue("--line"), themeValue("--muted")];
    const factors = this.highest - this.lowest < 2.5 ? [1, 3] : [1];
    context.textAlign = "right";
    for (let power = this.lowest; power <= this.highest; power++) {
      for (const ns of factors.map((factor) => factor * 10 ** power)) {
        if (Math.log10(ns) > this.highest) break;
        const y = Math.round(this.y(Math.log10(ns)));
        context.fillStyle = line;
        context.fillRect(PLOT.left, y, axis.width, 1);
        context.fillStyle = muted;
        context.fillText(formatExact(ns), PLOT.left - 8, y + 4);
      }
    }
    context.textAlign = "center";
    const { times, step } = axis.marks((originMs % 86400e3 || 86400e3) * 1e6);
    for (const time of times) {
      const [x, label] = [Math.round(axis.x(time)), clockLabel(time, step)];
      context.fillStyle = line;
      context.fillRect(x, height - PLOT.bottom, 1, 5);
      context.fillStyle = muted;
      if (x + context.measureText(label).width / 2 < PLOT.left + axis.width + PLOT.right)
        context.fillText(label, x, height - 5);
    }
    if (!this.listed.length)
      context.fillText("No request matches these choices.", PLOT.left + axis.width / 2, height / 2);
  }

  /** @param {CanvasRenderingContext2D} context */
  paintPoints(context) {
    const crowd = this.listed.length > MOST_DOTS && new ImageData(this.width, this.height);
    const durations = new Float64Array(this.listed.map(({ duration }) => duration)).sort();
    const crowdTop = durations[durations.length - SLOWEST_DOTS];
    const [crosses, arrows] = [new Path2D(), new Path2D()];
    const crossed = new Set();
    context.fillStyle = themeValue("--point");
    context.globalAlpha = 0.62;
    for (const request of this.listed) {
      const x = this.axis.x(request.start);
      const y = this.y(decades(request));
      if (request.failed) {
        const spot = Math.round(x / 3) * 1e4 + Math.round(y / 3);
        if (crossed.has(spot)) continue;
        crossed.add(spot);
        for (const side of [-4, 4]) {
          crosses.moveTo(x - side, y - 4);
          crosses.lineTo(x + side, y + 4);
        }
      } else if (request.facts.unfinished) {
        arrows.moveTo(x, y - 5);
        arrows.lineTo(x + 5, y + 4);
        arrows.lineTo(x - 5, y + 4);
        arrows.closePath();
      } else if (crowd && request.duration <= crowdTop) {
        const corner = 4 * (Math.round(y - 1) * crowd.width + Math.round(x - 1)) + 3;
        for (const at of [corner, corner + 4 * crowd.width]) {
          crowd.data[at] += CROWD_INK;
          crowd.data[at + 4] += CROWD_INK;
        }
      } else {
        context.beginPath();
        context.arc(x, y, 2.75, 0, 2 * Math.PI);
        context.fill();
      }
    }
    context.globalAlpha = 1;
    if (crowd) context.drawImage(tinted(crowd, themeValue("--point")), 0, 0);
    context.lineWidth = 2;
    context.strokeStyle = themeValue("--text");
    context.stroke(arrows);
    context.strokeStyle = themeValue("--grew");
    context.stroke(crosses);
  }

  paint() {
    this.height = this.area.clientHeight;
    this.width = this.area.clientWidth;
    if (!this.width) return;
    this.axis.width = this.width - PLOT.left - PLOT.right;
    const context = resetCanvas(this.backdrop, this.width, this.height);
    this.paintScales(context);
    this.paintPoints(context);
    this.draw();
  }

  draw() {
    const { width } = this;
    if (!this.backdrop.width || !this.backdrop.height) return;
    const context = resetCanvas(this.canvas, width, this.height);
    context.drawImage(this.backdrop, 0, 0, width, this.height);
    context.lineWidth = 2;
    for (const request of [this.current, this.chosen]) {
      if (!request || !this.listed.includes(request)) continue;
      const [x, y] = this.position(request);
      context.strokeStyle = themeValue(request === this.chosen ? "--accent" : "--text");
      context.beginPath();
      context.arc(x, y, 8, 0, 2 * Math.PI);
      context.stroke();
    }
    this.axis.drawDrag(context, this.height);
  }
}
