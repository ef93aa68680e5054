// A request's calls, summed by their shape and the application's line.

import { tree } from "../data.js";
import { applicationNodes, nameOf, piecesOf, placeOf } from "./records.js";

/** @typedef {import("./records.js").Served} Served */
/** @typedef {{key: string, kind: string, text: string, place: string}} CallSite */
/** @typedef {CallSite & {count: number, time: number}} CallSum */

const MOST_UNREPEATED = 5;

/** @type {Map<string, CallSite>} */
const siteOfText = new Map();

/** By the node of a marker. */
export const callSites = new Map(
  [...applicationNodes].map(([node, caller]) => {
    const [kind, ...words] = nameOf(node).text.slice(1, -1).split(" ");
    const place = caller ? placeOf(caller) || nameOf(caller).text : "";
    const both = `${nameOf(node).text}\n${place}`;
    const site = siteOfText.get(both) ?? { key: String(node), kind, text: words.join(" "), place };
    siteOfText.set(both, site);
    return [node, site];
  }),
);

/** By node, the nearest marker at or above it; 0 for none. */
const nearestMarker = new Uint32Array(tree.size);
for (let node = 1; node < tree.size; node++)
  nearestMarker[node] = callSites.has(node) ? node : nearestMarker[tree.parent[node]];

/** @param {number} node @returns {Set<CallSite>} The calls that it is inside. */
export function sitesAround(node) {
  const sites = new Set();
  for (let at = nearestMarker[node]; at; at = nearestMarker[tree.parent[at]])
    sites.add(callSites.get(at));
  return sites;
}

/** @param {Served} request @returns {CallSum[]} */
export function callsOf(request) {
  /** @type {Map<CallSite, CallSum>} */
  const sums = new Map();
  for (const { node, kind, weight } of piecesOf(request)) {
    for (const site of sitesAround(node)) {
      const sum = sums.get(site) ?? { ...site, count: 0, time: 0 };
      sums.set(site, sum);
      sum.time += weight;
      if (kind === "call" && site === callSites.get(node)) sum.count++;
    }
  }
  return [...sums.values()];
}

/**
 * The calls past the cap on shapes share a marker, but no shape.
 * @param {CallSum} sum
 */
export function isRepeated({ count, text }) {
  return count > MOST_UNREPEATED && text !== "(others)";
}
