// Sums over the call tree. Each is one pass, with no recursion.

import { data, names, tree } from "./data.js";
import { forEachEntry } from "./entries.js";
import { ACTIVITIES, fileOfNode, fileOwners, isCallMarker, isJitMarker } from "./nodes.js";
import { phpFileOf, selfOwnerOf, workerOf } from "./nodes.js";

/**
 * @typedef {import("./entries.js").Filter} Filter
 * @typedef {{self: Float64Array, total: Float64Array}} Times
 * @typedef {{after: Times, before: Times, waiting: Times, runnable: Times}} Measures
 * @typedef {(node: number) => number} Grouping
 */

const NO_GROUP = -1;

const lastLine = (data.sources ?? []).reduce(
  (last, { lines }) => Math.max(last, lines[lines.length - 1]?.[0] ?? 0),
  0,
);
const sizes = [names, data.files, data.endpoints, data.packages].map(({ length }) => length);
const nothing = new Float64Array(Math.max(tree.size, lastLine + 1, ...sizes));
/** Most profiles have nothing before, and no waits: those share this, and are never summed. */
const NO_TIMES = { self: nothing, total: nothing };

/** @param {Measures} measures @param {(times: Times) => Times} change @returns {Measures} */
function mapMeasures({ after, before, waiting, runnable }, change) {
  /** @param {Times} times */
  const changed = (times) => (times === NO_TIMES ? times : change(times));
  return {
    after: change(after),
    before: changed(before),
    waiting: changed(waiting),
    runnable: changed(runnable),
  };
}

/**
 * Self times by one of the entries' columns.
 * @param {"nodes" | "endpoints" | "packages"} column @param {number} size @param {Filter} filter
 * @returns {Measures}
 */
export function measureEntries(column, size, filter) {
  const zeros = () => {
    const self = new Float64Array(size);
    return { self, total: self };
  };
  const before = data.before ? zeros() : NO_TIMES;
  /** @type {Measures} */
  const measures = { after: zeros(), before, waiting: NO_TIMES, runnable: NO_TIMES };
  const ids = data.after[column];
  forEachEntry(data.after, filter, (entry, time, activity) => {
    const id = ids?.[entry] ?? 0;
    const wait = ACTIVITIES[activity];
    measures.after.self[id] += time;
    if (wait === "running" || !time) return;
    if (measures[wait] === NO_TIMES) measures[wait] = zeros();
    measures[wait].self[id] += time;
  });
  if (!data.before) return measures;
  const earlierIds = data.before[column];
  forEachEntry(data.before, filter, (entry, time) => {
    before.self[earlierIds?.[entry] ?? 0] += time * data.info.beforeScale;
  });
  return measures;
}

/** @param {Filter} filter */
export function measureNodes(filter) {
  return mapMeasures(measureEntries("nodes", tree.size, filter), ({ self }) => {
    const total = self.slice();
    for (let node = tree.size - 1; node > 0; node--) total[tree.parent[node]] += total[node];
    return { self, total };
  });
}

/**
 * A stack counts once in a group's total, however many of the group's frames it holds.
 * @param {Measures} nodes @param {number} size
 * @param {Grouping} groupOf
 * @param {Grouping} ownerOf Whose self time that of a node is. Either may give NO_GROUP.
 */
function measureGroups(nodes, size, groupOf, ownerOf = (node) => groupOf(selfOwnerOf(node))) {
  return mapMeasures(nodes, (times) => {
    const self = new Float64Array(size);
    const total = new Float64Array(size);
    const countedUntil = new Uint32Array(size);
    for (let node = 1; node < tree.size; node++) {
      if (!times.total[node]) continue;
      const owner = times.self[node] ? ownerOf(node) : NO_GROUP;
      if (owner !== NO_GROUP) self[owner] += times.self[node];
      const group = groupOf(node);
      if (group === NO_GROUP || node < countedUntil[group] || workerOf(node) !== node) continue;
      total[group] += times.total[node];
      countedUntil[group] = tree.end[node];
    }
    // A group that only owns time, and has no frame, has that as its total.
    return { self, total: total.map((time, group) => time || self[group]) };
  });
}

/** @param {Measures} nodes @param {(node: number) => boolean} [isKept] */
export function measureNames(nodes, isKept = () => true) {
  return measureGroups(nodes, names.length, (node) => (isKept(node) ? tree.name[node] : NO_GROUP));
}

/** @param {Measures} nodes */
export function measureFiles(nodes) {
  const owners = fileOwners();
  /** @type {Grouping} */
  const fileOf = (node) => phpFileOf(node) || NO_GROUP;
  return measureGroups(nodes, data.files.length, fileOf, (node) => owners[node]);
}

/**
 * A package's self time is that of the stacks that it owns, which the entries tell.
 * @param {Measures} nodes @param {Filter} filter That of `nodes`.
 * @returns {Measures}
 */
export function measurePackages(nodes, filter) {
  const size = data.packages.length;
  const owned = measureEntries("packages", size, filter);
  /** @type {Grouping} */
  const packageOf = (node) => data.filePackages[fileOfNode[node]] || NO_GROUP;
  const held = measureGroups(nodes, size, packageOf, () => NO_GROUP);
  /** @param {"after" | "before"} side */
  const joined = (side) => {
    const self = owned[side].self.subarray(0, size);
    return { self, total: self.map((time, id) => held[side].total[id] || time) };
  };
  return { ...owned, after: joined("after"), before: joined("before") };
}

/** @param {Measures} nodes @param {(node: number) => boolean} isKept Those of one file. */
export function measureLines(nodes, isKept) {
  const lines = data.nodeLines ?? [];
  return measureGroups(nodes, lastLine + 1, (node) =>
    isKept(node) && lines[node] <= lastLine ? lines[node] : NO_GROUP,
  );
}

/**
 * By name, the totals of the stacks in which that calls `name`, and in which `name` calls it. As in
 * analysis/neighbours.h, a call's marker between two functions is passed over, and one that ends a
 * stack is a callee.
 * @param {Measures} nodes @param {number} name
 */
export function measureNeighbours(nodes, name) {
  const { parent, name: nameOf } = tree;
  const callerOf = new Uint32Array(tree.size);
  for (let node = 1; node < tree.size; node++)
    callerOf[node] = isCallMarker(parent[node]) ? callerOf[parent[node]] : parent[node];
  const isOfMarker = data.callMarkers.includes(name);
  /** @param {number} node */
  const isCallee = (node) =>
    nameOf[isOfMarker ? parent[node] : callerOf[node]] === name && !isJitMarker(node);
  /** @param {number} node */
  const isPassedOver = (node) => !isOfMarker && isCallMarker(node);
  return {
    callers: measureGroups(
      nodes,
      names.length,
      (node) => (nameOf[node] === name ? nameOf[callerOf[node]] : NO_GROUP),
      () => NO_GROUP,
    ),
    callees: measureGroups(
      nodes,
      names.length,
      (node) => (isCallee(node) && !isPassedOver(node) ? nameOf[node] : NO_GROUP),
      (node) => {
        const worker = workerOf(node);
        return isCallee(worker) && isPassedOver(worker) ? nameOf[worker] : NO_GROUP;
      },
    ),
  };
}

/** @param {Times} times By node. @param {Uint8Array} markedStacks */
export function sumMarked(times, markedStacks) {
  let sum = 0;
  for (let node = 1; node < tree.size; node++) if (markedStacks[node]) sum += times.self[node];
  return sum;
}

/** @param {Measures} measures @param {number} size @returns {number[]} Those with any time. */
export function timedIds({ after, before }, size) {
  const ids = [];
  for (let id = 0; id < size; id++) if (after.total[id] || before.total[id]) ids.push(id);
  return ids;
}
