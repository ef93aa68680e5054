// The embedded source of a file, with the time of one function, or of all, by line.

import { timeCell } from "./cells.js";
import { data, names, tree } from "./data.js";
import { measureLines } from "./measure.js";
import { fileOfNode, isJitMarker } from "./nodes.js";
import { byId, element } from "./text.js";

/** @typedef {import("./measure.js").Measures} Measures */
/** @typedef {import("./measure.js").Times} Times */
/** @typedef {import("./data.js").SourceFile["lines"]} Lines */

/** @param {string} path */
export function sourceOf(path) {
  return data.sources?.find((source) => source.path === path);
}

/** @param {Lines} lines @param {Times} times @param {number} whole */
function sourceRows(lines, { self, total }, whole) {
  const most = lines.reduce((most, [line]) => Math.max(most, total[line]), 1);
  return lines.map(([line, text], index) => {
    const code = text.trimStart();
    const indent = element("span", "indent", text.slice(0, text.length - code.length));
    const row = element(
      "tr",
      index && lines[index - 1][0] !== line - 1 ? "after-gap" : "",
      timeCell(self[line], whole),
      timeCell(total[line], whole),
      element("td", "number line", String(line)),
      element("td", "code", indent, code),
    );
    if (total[line]) row.style.setProperty("--warmth", `${8 + (26 * total[line]) / most}%`);
    return row;
  });
}

/** @param {Lines} lines @param {Times} times @returns {number} By self time, and then total. */
function hottestPosition(lines, { self, total }) {
  let best = 0;
  lines.forEach(([line], position) => {
    const [rival] = lines[best];
    if ((self[line] - self[rival] || total[line] - total[rival]) > 0) best = position;
  });
  return best;
}

/** @param {Measures} nodes @param {(node: number) => boolean} isKept */
function jitNote({ after }, isKept) {
  let starts = false;
  let lineless = false;
  for (let node = 1; node < tree.size; node++) {
    if (!after.total[node] || !isJitMarker(node) || !isKept(tree.parent[node])) continue;
    if (names[tree.name[node]].text === "[jit trace start]") starts = true;
    else lineless = true;
  }
  const notes = [
    starts && "Under the JIT, the line at which a trace starts has the time of all that trace.",
    lineless && "Time in the JIT's code that has no line is not shown here.",
  ];
  return notes.filter(Boolean).join(" ");
}

/**
 * @param {number} file 0 hides the panel.
 * @param {number} name Only its time is shown, as another may share its lines; 0 for all.
 * @param {Measures} nodes
 */
export function showSource(file, name, nodes) {
  byId("source").hidden = !data.sources || !file;
  if (byId("source").hidden) return;
  const path = data.files[file];
  const source = sourceOf(path);
  const lines = source?.lines ?? [];
  /** @param {number} node */
  const isKept = (node) => fileOfNode[node] === file && (!name || tree.name[node] === name);
  const { after } = measureLines(nodes, isKept);
  const rows = sourceRows(lines, after, nodes.after.total[0]);
  const body = byId("source-rows");
  body.replaceChildren();
  for (const row of rows) body.append(row);
  byId("source-path").textContent = path.split("/").slice(-2).join("/");
  byId("source-path").title = path;
  byId("source-note").textContent = lines.length
    ? jitNote(nodes, isKept)
    : `No source: ${source?.problem ?? "the profile has no PHP lines for this frame"}.`;
  const scroller = byId("source-scroll");
  const hottest = rows[hottestPosition(lines, after)];
  hottest?.classList.add("hottest");
  scroller.scrollTo(0, (hottest?.offsetTop ?? 0) - scroller.clientHeight / 2);
}
