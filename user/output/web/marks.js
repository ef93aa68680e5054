// The frames that a search or a choice brings out.

import { data, names, tree } from "./data.js";
import { fileOfNode } from "./nodes.js";

/** @typedef {{names: Uint8Array, files: Uint8Array}} Marks A frame is marked by either. */
/** @typedef {(text: string) => boolean} Matcher */

/**
 * @param {string} query @param {boolean} isPattern
 * @returns {{matches: Matcher | null, isBad: boolean}} A bad pattern matches nothing.
 */
export function parseSearch(query, isPattern) {
  const text = query.trim();
  if (!text) return { matches: null, isBad: false };
  try {
    const pattern = new RegExp(isPattern ? text : text.replace(/[$(-+.?[-^{-}]/g, "\\$&"), "i");
    return { matches: (found) => pattern.test(found), isBad: false };
  } catch {
    return { matches: () => false, isBad: true };
  }
}

/** @param {Matcher | null} byName @param {Matcher | null} byFile @returns {Marks} */
export function markFrames(byName, byFile) {
  const marks = { names: new Uint8Array(names.length), files: new Uint8Array(data.files.length) };
  for (let id = 1; byName && id < names.length; id++) marks.names[id] = +byName(names[id].text);
  for (let id = 1; byFile && id < data.files.length; id++)
    marks.files[id] = +byFile(data.files[id]);
  return marks;
}

/** @param {Marks} marks @param {number} node */
export function isMarked(marks, node) {
  return (marks.names[tree.name[node]] | marks.files[fileOfNode[node]]) !== 0;
}

/** @param {Marks} marks @returns {Uint8Array} By node, whether its stack holds a marked frame. */
export function markStacks(marks) {
  const held = new Uint8Array(tree.size);
  for (let node = 1; node < tree.size; node++)
    held[node] = held[tree.parent[node]] || +isMarked(marks, node);
  return held;
}

/** @param {Marks} marks @returns {Uint8Array} By name, whether any of its frames is marked. */
export function markNames(marks) {
  const marked = new Uint8Array(names.length);
  for (let node = 1; node < tree.size; node++) marked[tree.name[node]] |= +isMarked(marks, node);
  return marked;
}
