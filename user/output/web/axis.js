// A range of time across a canvas: its marks, and the ways to choose a part of it.

import { themeValue } from "./colors.js";

/** @typedef {[from: number, to: number]} Span */

const SHORTEST_SPAN = 10e3;
const SHORTEST_DRAG = 6;
const MARK_DISTANCE = 96;
const CLOCK_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

/** @param {Span} span @returns {string} In microseconds, for the URL. */
export function spanText([from, to]) {
  return `${Math.floor(from / 1e3)}_${Math.ceil(to / 1e3)}`;
}

/** @param {string} text @param {Span} whole @returns {Span} `whole`, unless it names a part. */
export function parseSpan(text, whole) {
  const [, from, to] = (/^(-?\d+)_(-?\d+)$/.exec(text) ?? []).map((us) => Number(us) * 1e3);
  /** @type {Span} */
  const part = [Math.max(from, whole[0]), Math.min(to, whole[1])];
  return part[0] < part[1] ? part : whole;
}

export class Axis {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} left Where the range starts, in pixels.
   * @param {object} events
   * @param {(text: string, gesture?: string) => void} events.zoom Gets "" for the whole.
   * @param {(event: MouseEvent) => void} events.click
   * @param {(event: MouseEvent) => void} events.hover
   * @param {() => void} events.draw
   */
  constructor(canvas, left, events) {
    this.left = left;
    this.width = 1;
    this.events = events;
    /** @type {Span} */
    this.whole = [0, 1];
    this.span = this.whole;
    /**
     * In pixels, while the pointer is down.
     * @type {Span | null}
     */
    this.drag = null;

    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.drag = [event.offsetX, event.offsetX];
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.drag) this.drag[1] = event.offsetX;
      if (this.dragged()) events.draw();
      else events.hover(event);
    });
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => {
      this.drag = null;
      events.draw();
    });
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  get length() {
    return this.span[1] - this.span[0];
  }

  /** @param {number} time */
  x(time) {
    return this.left + ((time - this.span[0]) * this.width) / this.length;
  }

  /** @param {number} x */
  time(x) {
    return this.span[0] + Math.min(Math.max((x - this.left) / this.width, 0), 1) * this.length;
  }

  /** @returns {Span | null} In pixels. */
  dragged() {
    if (!this.drag || Math.abs(this.drag[1] - this.drag[0]) < SHORTEST_DRAG) return null;
    return [Math.min(...this.drag), Math.max(...this.drag)];
  }

  /** @param {MouseEvent} event */
  release(event) {
    const [wasDown, dragged] = [this.drag, this.dragged()];
    this.drag = null;
    if (dragged) this.choose(this.time(dragged[0]), this.time(dragged[1]));
    else if (wasDown) this.events.click(event);
    this.events.draw();
  }

  /**
   * The plain wheel is left to scroll the page.
   * @param {WheelEvent} event
   */
  wheel(event) {
    if (event.ctrlKey || event.metaKey)
      this.scale(1.004 ** event.deltaY, this.time(event.offsetX), "wheel");
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / this.width);
    else return;
    event.preventDefault();
  }

  /** @param {number} from @param {number} to @param {string} [gesture] */
  choose(from, to, gesture) {
    const [first, last] = this.whole;
    const length = Math.max(to - from, SHORTEST_SPAN);
    const start = Math.max(first, Math.min(from, last - length));
    this.events.zoom(length < last - first ? spanText([start, start + length]) : "", gesture);
  }

  /** @param {number} factor @param {number} [around] @param {string} [gesture] */
  scale(factor, around = this.span[0] + this.length / 2, gesture) {
    const from = around - (around - this.span[0]) * factor;
    this.choose(from, from + this.length * factor, gesture);
  }

  /** @param {number} share Of the width. */
  pan(share) {
    const shift = Math.round((share * this.length) / 1e3) * 1e3;
    this.choose(this.span[0] + shift, this.span[1] + shift, "pan");
  }

  /** @param {KeyboardEvent} event @param {number} [around] @returns {boolean} If it is ours. */
  press({ key, shiftKey }, around) {
    if (key === "+" || key === "=") this.scale(0.5, around);
    else if (key === "-") this.scale(2, around);
    else if (shiftKey && key === "ArrowLeft") this.pan(-0.25);
    else if (shiftKey && key === "ArrowRight") this.pan(0.25);
    else return false;
    return true;
  }

  /** @param {number} [offset] The time of day at 0, for marks on whole minutes and hours. */
  marks(offset) {
    const least = Math.max((this.length * MARK_DISTANCE) / this.width, offset ? 1e6 : 1e3);
    const power = 10 ** Math.floor(Math.log10(least));
    const round = [1, 2, 5, 10].map((factor) => factor * power);
    const steps = offset && least > 1e9 ? CLOCK_STEPS.map((seconds) => seconds * 1e9) : round;
    const step = steps.find((size) => size >= least) ?? Math.ceil(least / 86400e9) * 86400e9;
    const times = [];
    const first = Math.ceil((this.span[0] + (offset ?? 0)) / step) * step - (offset ?? 0);
    for (let i = 0; first + i * step <= this.span[1] && i < this.width; i++)
      times.push(first + i * step);
    return { times, step };
  }

  /** @param {CanvasRenderingContext2D} context @param {number} height */
  drawDrag(context, height) {
    const dragged = this.dragged();
    if (!dragged) return;
    context.fillStyle = `rgb(${themeValue("--heat")} / 24%)`;
    context.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
  }
}
