// How the flame graph and the timeline draw a frame.

import { themeValue } from "./colors.js";

export const ROW_HEIGHT = 20;
const CORNER_RADIUS = 2.5;
const NARROWEST_LABEL = 26;
const LABEL_COLOR = "#17181c";

/**
 * Clears a canvas, and gives it a size in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function resetCanvas(canvas, width, height) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${themeValue("--sans")}`;
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} x @param {number} y @param {number} width @param {string} color
 */
export function fillFrame(context, x, y, width, color) {
  context.fillStyle = color;
  if (width < 2 * CORNER_RADIUS) {
    context.fillRect(x, y, width, ROW_HEIGHT - 1);
    return;
  }
  context.beginPath();
  const [right, bottom] = [x + width, y + ROW_HEIGHT - 1];
  context.moveTo(x + CORNER_RADIUS, y);
  context.arcTo(right, y, right, bottom, CORNER_RADIUS);
  context.arcTo(right, bottom, x, bottom, CORNER_RADIUS);
  context.arcTo(x, bottom, x, y, CORNER_RADIUS);
  context.arcTo(x, y, right, y, CORNER_RADIUS);
  context.fill();
}

/** @param {CanvasRenderingContext2D} context @param {string[]} choices @param {number} width */
function fitLabel(context, choices, width) {
  /** @param {string} text */
  const fits = (text) => text.length < width && context.measureText(text).width <= width;
  const whole = choices.find(fits);
  if (whole) return whole;
  const last = choices[choices.length - 1];
  // Closures differ only in their file and line.
  const keepsEnd = last.startsWith("{closure:");
  const characters = [...(keepsEnd ? last.slice(-width) : last.slice(0, width))];
  /** @param {number} size */
  const cut = (size) =>
    keepsEnd ? `…${characters.slice(-size).join("")}` : `${characters.slice(0, size).join("")}…`;
  let [low, high] = [0, characters.length];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (fits(cut(middle))) low = middle;
    else high = middle - 1;
  }
  return low > 1 ? cut(low) : "";
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} choices The first that fits is drawn, or else a part of the last.
 * @param {number} x @param {number} y @param {number} width The frame's.
 */
export function drawLabel(context, choices, x, y, width, color = LABEL_COLOR) {
  if (width < NARROWEST_LABEL) return;
  context.fillStyle = color;
  context.fillText(fitLabel(context, choices, width - 8), x + 5, y + 13);
}
