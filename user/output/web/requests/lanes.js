// The rows of a request's timeline, and what each bar in them says.

import { formatAmount } from "../text.js";
import { nameOf, piecesOf, placeOf, stackOf } from "./records.js";
import { siteOf, sitesAround } from "./request_calls.js";
import { formatExact } from "./words.js";

/** @typedef {import("./records.js").Piece} Piece */
/** @typedef {import("./records.js").Served} Served */

/**
 * @typedef {object} Bar
 * @property {number} start
 * @property {number} end
 * @property {number} node
 * @property {Piece} first
 * @property {number} weight The time that its pieces stand for.
 * @property {boolean} isState Whether it shows what the thread did, rather than a frame.
 *
 * @typedef {{title: string, bars: Bar[]}} Lane Its bars are in order of time.
 */

const STATE_NAMES = {
  tick: "running",
  blocked: "blocked",
  runnable: "waiting for a CPU",
  call: "",
};
const MOST_CALL_LANES = 6;

/** @param {Piece} piece @param {number} node @param {boolean} isState @returns {Bar} */
function newBar(piece, node, isState) {
  return { start: piece.start, end: piece.end, node, first: piece, weight: 0, isState };
}

/**
 * @param {Served} request
 * @returns {{pinned: Lane[], frames: Lane[]}} The thread and each kind of call; then each depth.
 */
export function lanesOf(request) {
  /** @type {Lane} */
  const thread = { title: "thread", bars: [] };
  /** @type {Map<string, Lane>} */
  const calls = new Map();
  /** @type {Lane[]} */
  const frames = [];
  /** @type {Bar[]} */
  const open = [];
  for (const piece of piecesOf(request)) {
    if (piece.kind !== "call")
      thread.bars.push({ ...newBar(piece, piece.node, true), weight: piece.weight });
    open.length = piece.continued;
    for (const node of stackOf(piece.node).slice(piece.continued)) {
      const bar = newBar(piece, node, false);
      if (open.length === frames.length)
        frames.push({ title: open.length ? "" : "stack", bars: [] });
      frames[open.length].bars.push(bar);
      const kind = siteOf(node)?.kind;
      // Of calls of one kind inside each other, the lane has the outermost.
      if (kind && !open.some((outer) => siteOf(outer.node)?.kind === kind)) {
        if (!calls.has(kind)) calls.set(kind, { title: kind, bars: [] });
        calls.get(kind)?.bars.push(bar);
      }
      open.push(bar);
    }
    for (const bar of open) {
      bar.end = piece.end;
      bar.weight += piece.weight;
    }
  }
  return { pinned: [thread, ...[...calls.values()].slice(0, MOST_CALL_LANES)], frames };
}

/** @param {Bar} bar @returns {string[]} The best first. */
export function barLabels({ isState, first, node }) {
  if (isState) return [STATE_NAMES[first.kind]];
  const site = siteOf(node);
  return site ? [site.text || site.kind] : [nameOf(node).text, nameOf(node).short];
}

/** @param {Bar} bar @param {string} key Of a call's site. */
export function isOfCall({ node }, key) {
  return [...sitesAround(node)].some((site) => site.key === key);
}

/** @param {Bar} bar @returns {{name: string, place: string, facts: string[][]}} */
export function describeBar({ start, end, node, first, weight, isState }) {
  const site = siteOf(node);
  const { text, file } = nameOf(node);
  if (isState) {
    const copies = Math.round(weight / (end - start));
    const facts =
      first.kind === "tick"
        ? [
            ["Sampled at", formatExact(end)],
            ["Stands for", formatAmount(weight)],
          ]
        : [
            ["Start", formatExact(start)],
            ["Length", formatExact(end - start)],
          ];
    if (first.kind !== "tick" && copies > 1 && end > start)
      facts.push(["Stands for", `${copies} waits like it`]);
    const place = node ? `in ${text} ${placeOf(node)}` : "";
    return { name: STATE_NAMES[first.kind], place, facts };
  }
  const facts =
    site && first.kind === "call" && first.node === node
      ? [
          ["Start", formatExact(start)],
          ["Waits and samples", weight ? formatAmount(weight) : "none: it was too short"],
        ]
      : [
          ["Start", `≈ ${formatAmount(start)}`],
          ["Length", end > start ? `≈ ${formatAmount(end - start)}` : "not known"],
        ];
  return { name: text, place: site?.place ?? file, facts };
}
