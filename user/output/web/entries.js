// The profile's entries, and the filters that choose among them.

import { data } from "./data.js";
import { activityOf } from "./nodes.js";

/**
 * @typedef {import("./data.js").Entries} Entries
 *
 * @typedef {object} Filter Each number may be ANY.
 * @property {number} endpoint
 * @property {number} owner A package.
 * @property {number} activity
 * @property {[first: number, end: number]} slices
 */

export const ANY = -1;
/** @type {Filter} */
export const NO_FILTER = { endpoint: ANY, owner: ANY, activity: ANY, slices: [0, Infinity] };

export const endpointNames = data.endpoints.map((name) => name || "[no endpoint]");
export const fileNames = data.files.map((name) => name || "[no file]");
export const packageNames = data.packages.map((name) => name || "[no package]");

/**
 * An entry of another activity is visited with no time: a call is made however its time is spent.
 * @param {Entries} entries
 * @param {Filter} filter
 * @param {(entry: number, time: number, activity: number) => void} visit
 */
export function forEachEntry(entries, filter, visit) {
  const { nodes, times, unit, endpoints, packages, slices } = entries;
  const [first, end] = filter.slices;
  for (let entry = 0; entry < nodes.length; entry++) {
    if (filter.endpoint !== ANY && (endpoints?.[entry] ?? 0) !== filter.endpoint) continue;
    if (filter.owner !== ANY && (packages?.[entry] ?? 0) !== filter.owner) continue;
    if (slices && (slices[entry] < first || slices[entry] >= end)) continue;
    if (!slices && first > 0) continue;
    const activity = activityOf(nodes[entry]);
    const isTimed = times && (filter.activity === ANY || filter.activity === activity);
    visit(entry, isTimed ? times[entry] * unit : 0, activity);
  }
}
