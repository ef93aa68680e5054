// What a frame says when the pointer or the keyboard is on it.

import { boxColor, swatch } from "./colors.js";
import { comparing, isWithinNoise } from "./data.js";
import {
  byId,
  element,
  formatAmountWithUnit,
  formatGrowth,
  formatPlace,
  formatShare,
} from "./text.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./measure.js").Times} Times */

/** @param {Box} box @param {Box} zoomed @returns {string[][]} Pairs of a label and a value. */
function boxFacts(box, zoomed) {
  const { after, before } = box.view.measures;
  /** @param {number} ns @param {Times} whole */
  const withShare = (ns, whole) =>
    `${formatAmountWithUnit(ns)} · ${formatShare(ns, whole.total[0])}`;
  if (comparing) {
    const doubt = isWithinNoise(box.before, box.after) ? ", within the noise" : "";
    return [
      ["Before", withShare(box.before, before)],
      ["After", withShare(box.after, after)],
      ["Change", formatGrowth(box.before, box.after) + doubt],
    ];
  }
  const facts = [[box.self === null ? "Time" : "Total", withShare(box.after, after)]];
  if (box.self) facts.push(["Self", withShare(box.self, after)]);
  if (box.waiting) facts.push(["Waiting", withShare(box.waiting, after)]);
  if (box.runnable) facts.push(["Waiting for CPU", withShare(box.runnable, after)]);
  if (zoomed.parent && box.depth >= zoomed.depth && box !== zoomed)
    facts.push(["In zoom", formatShare(box.after, zoomed.after)]);
  return facts;
}

/** @param {Box} box @param {Box} zoomed @param {number} x @param {number} y In the window. */
export function showTooltip(box, zoomed, x, y) {
  const name = box.label;
  const title = [swatch(boxColor(box)), name.text];
  placeTooltip(title, formatPlace(name), boxFacts(box, zoomed), x, y);
}

/**
 * @param {(Node | string)[]} title
 * @param {string} place
 * @param {string[][]} facts Pairs of a label and a value.
 * @param {number} x @param {number} y In the window.
 */
export function placeTooltip(title, place, facts, x, y) {
  const tooltip = byId("tooltip");
  const terms = facts.flatMap(([label, value]) => [
    element("dt", "", label),
    element("dd", "", value),
  ]);
  tooltip.replaceChildren(
    element("p", "name", ...title),
    element("p", "place", place),
    element("dl", "", ...terms),
  );
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = y + 20 + height < innerHeight;
  const rightmost = document.documentElement.clientWidth - width - 4;
  tooltip.style.left = `${Math.max(4, Math.min(x + 12, rightmost))}px`;
  tooltip.style.top = `${fitsBelow ? y + 20 : Math.max(4, y - 20 - height)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * The pointer gets the whole of a text that is cut from its title. This gives it to the keyboard.
 * @param {HTMLElement} tables
 */
export function tellOfCutRows(tables) {
  tables.addEventListener("focusout", hideTooltip);
  tables.addEventListener("keyup", ({ target: row, key }) => {
    if (!(row instanceof HTMLTableRowElement) || key === "Escape") return;
    const isCut = [...row.querySelectorAll(".parts > *")].some(
      (part) => part.scrollWidth > part.clientWidth,
    );
    const [name, ...others] = [...row.querySelectorAll(".parts")].map((text) => text.textContent);
    const { left, top, height } = row.getBoundingClientRect();
    if (isCut) placeTooltip([name ?? ""], others.join(" · "), [], left, top + height / 2);
  });
}
