// The colours of frames, and their legend.

import { comparing, names } from "./data.js";
import { byId, element } from "./text.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./data.js").Kind} Kind */

/** @type {Record<Kind, {label: string, hue: number, spread: number, saturation: number}>} */
const KINDS = {
  php: { label: "PHP", hue: 16, spread: 28, saturation: 92 },
  internal: { label: "built-in", hue: 132, spread: 30, saturation: 48 },
  native: { label: "native", hue: 254, spread: 22, saturation: 68 },
  kernel: { label: "kernel", hue: 328, spread: 18, saturation: 74 },
  marker: { label: "label or note", hue: 220, spread: 0, saturation: 10 },
  wait: { label: "waiting", hue: 211, spread: 0, saturation: 86 },
};

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {string} name */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** @param {Kind} kind @param {number} [shade] From 0 to 255. */
export function kindColor(kind, shade = 128) {
  const { hue, spread, saturation } = KINDS[kind];
  const tone = hue + (spread * shade) / 255;
  if (isDark()) return `hsl(${tone} ${saturation * 0.74}% ${kind === "marker" ? 62 : 61}%)`;
  return `hsl(${tone} ${saturation}% ${kind === "marker" ? 85 : 74}%)`;
}

/**
 * Grey for no change, to full red for new and full blue for gone.
 * @param {number} before
 * @param {number} after
 */
function growthColor(before, after) {
  const strength = Math.abs(after - before) / Math.max(before, after);
  const lightness = isDark() ? 64 : 90 - 19 * strength;
  const saturation = (isDark() ? 78 : 90) * strength ** 0.7;
  return `hsl(${after > before ? 6 : 212} ${saturation}% ${lightness}%)`;
}

/** @param {Box} box */
export function boxColor(box) {
  const { kind, shade } = box.label;
  return comparing ? growthColor(box.before, box.after) : kindColor(kind, shade);
}

/** @param {string} color */
export function swatch(color) {
  const made = element("span", "swatch");
  made.style.background = color;
  return made;
}

export function showLegend() {
  const used = new Set(names.slice(1).map((name) => name.kind));
  const items = comparing
    ? [
        ["new", growthColor(0, 1)],
        ["grew", growthColor(1, 2)],
        ["same", growthColor(1, 1)],
        ["shrank", growthColor(2, 1)],
        ["gone", growthColor(1, 0)],
      ]
    : /** @type {Kind[]} */ (Object.keys(KINDS))
        .filter((kind) => used.has(kind))
        .map((kind) => [KINDS[kind].label, kindColor(kind)]);
  byId("legend").replaceChildren(
    ...items.map(([label, color]) => element("li", "", swatch(color), label)),
  );
}
