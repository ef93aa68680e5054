// What a node of the profile's call tree is, besides its name.

import { data, names, tree } from "./data.js";

export const ACTIVITIES = /** @type {const} */ (["running", "waiting", "runnable"]);

const activityOfName = Uint8Array.from(names, ({ kind, text }) => {
  if (kind !== "wait") return 0;
  return ACTIVITIES.indexOf(text === "[waiting for cpu]" ? "runnable" : "waiting");
});

/** @param {number} node @returns {number} A position in ACTIVITIES. */
export function activityOf(node) {
  return activityOfName[tree.name[node]];
}

/**
 * A wait is self time of the function that waited.
 * @param {number} node
 */
export function workerOf(node) {
  return activityOf(node) ? tree.parent[node] : node;
}

const isJitName = Uint8Array.from(names, ({ kind, text }) =>
  Number(kind === "marker" && /^\[jit(\]| trace start\]| side trace from line )/.test(text)),
);

/** @param {number} node */
export function isJitMarker(node) {
  return isJitName[tree.name[node]] === 1 && tree.parent[node] !== 0;
}

/**
 * Whose self time that of a node is. The JIT's markers say how a function ran, in up to two nodes.
 * @param {number} node
 */
export function selfOwnerOf(node) {
  let owner = workerOf(node);
  for (let i = 0; i < 2 && isJitMarker(owner); i++) owner = tree.parent[owner];
  return owner;
}

/** 0 for none. */
export const fileOfNode = data.nodeFiles
  ? Uint32Array.from(data.nodeFiles)
  : tree.name.map((name) => data.names[name][3]);

/** @param {number} node */
export function phpFileOf(node) {
  return names[tree.name[node]].kind === "php" ? fileOfNode[node] : 0;
}

/** By node, the nearest PHP file: it owns the time of the built-in functions that it calls. */
export function fileOwners() {
  const owners = new Uint32Array(tree.size);
  for (let node = 1; node < tree.size; node++)
    owners[node] = phpFileOf(node) || owners[tree.parent[node]];
  return owners;
}

const isCallMarkerName = new Uint8Array(names.length);
for (const name of data.callMarkers) isCallMarkerName[name] = 1;

/** @param {number} node */
export function isCallMarker(node) {
  return isCallMarkerName[tree.name[node]] === 1;
}
