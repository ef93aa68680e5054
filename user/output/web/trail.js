// The way from the root to the frame that is zoomed to.

import { nameParts } from "./cells.js";
import { byId, element } from "./text.js";

/** @typedef {import("./boxes.js").Box} Box */

const LONGEST_TRAIL = 5;

/** @param {Box} zoomed @param {(box: Box) => void} onZoom */
export function showTrail(zoomed, onZoom) {
  const path = zoomed.path;
  const steps = path.map((step) => {
    if (step.parent && step.depth < path.length - LONGEST_TRAIL) return null;
    const button = element("button", "", nameParts(step.label.short));
    button.title = step.parent ? step.label.text : "Reset the zoom (Esc)";
    button.addEventListener("click", () => onZoom(step));
    return button;
  });
  byId("trail").replaceChildren(
    ...steps.flatMap((button, depth) => {
      if (!button) return [];
      return depth ? [element("span", "", steps[depth - 1] ? "›" : "› … ›"), button] : [button];
    }),
  );
}
