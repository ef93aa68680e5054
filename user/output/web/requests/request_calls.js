// A request's calls, summed by their shape and the application's line.

import { tree } from "../data.js";
import { applicationNodes, nameOf, piecesOf, placeOf } from "./records.js";

/** @typedef {import("./records.js").Served} Served */
/** @typedef {{key: string, kind: string, text: string, place: string}} CallSite */
/** @typedef {CallSite & {count: number, time: number}} CallSum */

const MOST_UNREPEATED = 5;

/** @type {Map<string | number, CallSite>} By their keys, and by the nodes of their markers. */
const knownSites = new Map();

/** @param {number} node @returns {CallSite | undefined} If it is a call's marker. */
export function siteOf(node) {
  const caller = applicationNodes.get(node);
  if (caller === undefined || knownSites.has(node)) return knownSites.get(node);
  const [kind, ...words] = nameOf(node).text.slice(1, -1).split(" ");
  const place = caller ? placeOf(caller) || nameOf(caller).text : "";
  const key = `${tree.name[node]} ${place}`;
  const site = knownSites.get(key) ?? { key, kind, text: words.join(" "), place };
  knownSites.set(key, site).set(node, site);
  return site;
}

/** By node, the nearest marker at or above it; 0 for none. */
const nearestMarker = new Uint32Array(tree.size);
for (let node = 1; node < tree.size; node++)
  nearestMarker[node] = applicationNodes.has(node) ? node : nearestMarker[tree.parent[node]];

/** @param {number} node @returns {Set<CallSite>} The calls that it is inside. */
export function sitesAround(node) {
  const sites = new Set();
  for (let at = nearestMarker[node]; at; at = nearestMarker[tree.parent[at]])
    sites.add(siteOf(at));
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
      if (kind === "call" && site === siteOf(node)) sum.count++;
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
