// The embedded source of a function's file, with time by line.

import { data } from "./data.js";
import { wholeTime } from "./measure.js";
import { byId, element, formatAmountWithUnit, formatShare } from "./text.js";

/** @typedef {import("./data.js").Name} Name */
/** @typedef {import("./data.js").SourceFile} SourceFile */

/** @param {Name} name */
export function sourceOf(name) {
  return data.sources?.find(({ path }) => path === name.file);
}

/** @param {SourceFile["lines"]} lines */
function sourceRows(lines) {
  const hottest = lines.reduce((most, [, , , total]) => Math.max(most, total), 1);
  /** @param {number} time */
  const shareCell = (time) => element("td", "number", time ? formatShare(time, wholeTime) : "");
  return lines.map(([line, text, self, total], index) => {
    const row = element(
      "tr",
      index && lines[index - 1][0] !== line - 1 ? "after-gap" : "",
      shareCell(self),
      shareCell(total),
      element("td", "number line", String(line)),
      element("td", "code", text),
    );
    if (total) {
      row.style.setProperty("--warmth", `${8 + (34 * total) / hottest}%`);
      row.title = `Self ${formatAmountWithUnit(self)}, total ${formatAmountWithUnit(total)}`;
    }
    return row;
  });
}

/**
 * A name's line is where its function starts, or with --lines the very line.
 * @param {Name} name
 * @param {SourceFile["lines"]} lines
 * @returns {number} A position in `lines`.
 */
function hottestLineOf(name, lines) {
  const scores = lines.map(([line, , , total, start]) =>
    !name.line || line === name.line || start === name.line ? total : -1,
  );
  return scores.reduce((best, score, index) => (score > scores[best] ? index : best), 0);
}

/** @param {Name} name */
export function showSource(name) {
  if (!data.sources) return;
  const file = sourceOf(name);
  const lines = file?.lines ?? [];
  const rows = sourceRows(lines);
  const body = byId("source-rows");
  body.replaceChildren();
  for (const row of rows) body.append(row);
  byId("source").hidden = false;
  byId("source-path").textContent = name.file.split("/").slice(-2).join("/") || name.text;
  byId("source-path").title = name.file;
  byId("source-note").textContent = lines.length
    ? ""
    : `No source: ${file?.problem ?? "the profile has no PHP lines for this frame"}.`;
  const scroller = byId("source-scroll");
  const top = rows[hottestLineOf(name, lines)]?.offsetTop ?? 0;
  scroller.scrollTop = top - scroller.clientHeight / 2;
}
