// Sums over the call tree. Each is one pass, with no recursion.

import { activityOf, data, isWait, names, tree } from "./data.js";

/**
 * @typedef {object} Filter
 * @property {number} endpoint -1 for all.
 * @property {string} activity "all", "running", "waiting" (blocked) or "runnable".
 *
 * @typedef {{self: Float64Array, total: Float64Array}} Times
 * @typedef {{after: Times, before: Times, waiting: Times, runnable: Times}} Measures
 */

/**
 * Times by node.
 * @param {number[]} entries
 * @param {number} scale
 * @param {Filter} filter
 */
export function sumNodes(entries, scale, { endpoint, activity }) {
  const self = new Float64Array(tree.size);
  for (let i = 0; i < entries.length; i += 3) {
    const node = entries[i];
    if (endpoint >= 0 && entries[i + 1] !== endpoint) continue;
    if (activity !== "all" && activityOf(node) !== activity) continue;
    self[node] += entries[i + 2] * scale;
  }
  const total = self.slice();
  for (let node = tree.size - 1; node > 0; node--) total[tree.parent[node]] += total[node];
  return { self, total };
}

/** @param {Filter} filter @returns {Measures} */
export function measureNodes(filter) {
  /** @param {string} activity */
  const sumPart = (activity) =>
    sumNodes(["all", activity].includes(filter.activity) ? data.after : [], 1, {
      ...filter,
      activity,
    });
  return {
    after: sumNodes(data.after, 1, filter),
    before: sumNodes(data.before ?? [], data.info.beforeScale, filter),
    waiting: sumPart("waiting"),
    runnable: sumPart("runnable"),
  };
}

/**
 * Times by name, from times by node. Recursion counts once, and a wait is self time of the
 * function that waited.
 * @param {Times} times
 */
function sumNames(times) {
  const self = new Float64Array(names.length);
  const total = new Float64Array(names.length);
  const countedUntil = new Uint32Array(names.length);
  for (let node = 1; node < tree.size; node++) {
    const name = tree.name[node];
    const waiter = isWait(node) ? tree.parent[node] : 0;
    self[waiter ? tree.name[waiter] : name] += times.self[node];
    if (waiter || node < countedUntil[name]) continue;
    total[name] += times.total[node];
    countedUntil[name] = tree.end[node];
  }
  return { self, total };
}

/** @param {Measures} nodes @returns {Measures} */
export function measureNames({ after, before, waiting, runnable }) {
  return {
    after: sumNames(after),
    before: sumNames(before),
    waiting: sumNames(waiting),
    runnable: sumNames(runnable),
  };
}

/**
 * The time of the stacks that hold any marked name.
 * @param {Times} times
 * @param {boolean[]} marked
 */
export function sumMarked(times, marked) {
  let sum = 0;
  for (let node = 1; node < tree.size; ) {
    const isMarked = marked[tree.name[node]];
    if (isMarked) sum += times.total[node];
    node = isMarked ? tree.end[node] : node + 1;
  }
  return sum;
}

/**
 * Times by endpoint.
 * @param {number[]} entries
 */
export function sumEndpoints(entries) {
  const sums = new Float64Array(data.endpoints.length);
  for (let i = 0; i < entries.length; i += 3) sums[entries[i + 1]] += entries[i + 2];
  return sums;
}

export const wholeTime = sumEndpoints(data.after).reduce((sum, time) => sum + time, 0);

/**
 * Marks the names that a search finds. Throws a SyntaxError for a bad pattern.
 * @param {string} query @param {boolean} isPattern
 */
export function searchNames(query, isPattern) {
  const pattern = new RegExp(isPattern ? query : query.replace(/[$(-+.?[-^{-}]/g, "\\$&"), "i");
  const inFiles = query.includes("/");
  return names.map(
    (name, id) => id > 0 && (pattern.test(name.text) || (inFiles && pattern.test(name.file))),
  );
}
