// The profile that html.c wrote into the page. All times are nanoseconds.

/**
 * @typedef {"php" | "internal" | "native" | "kernel" | "marker" | "wait"} Kind
 *
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {[line: number, text: string, self: number, total: number,
 *             functionStart: number][]} lines
 * @property {string | null} problem
 *
 * @typedef {object} PageData
 * @property {{title: string, summary: string, period: number, column: string, unit: string,
 *             beforeScale: number}} info
 * @property {[text: string, short: string, kind: Kind, file: number, line: number,
 *             shade: number][]} names
 * @property {string[]} files
 * @property {string[]} endpoints The first, "", stands for none.
 * @property {number[]} nodes Pairs of the distance back to the parent, and a name. Callers come
 *     before their callees, and the first is the root.
 * @property {number[]} after Triples of a node, an endpoint and a time.
 * @property {number[]} [before] The same for the earlier of two profiles.
 * @property {SourceFile[]} [sources]
 */

/** @type {PageData} */
export const data = JSON.parse(document.getElementById("profile")?.textContent ?? "");
export const comparing = data.before !== undefined;

export const names = data.names.map(([text, short, kind, file, line, shade]) => ({
  text,
  short: short || text,
  kind,
  file: data.files[file],
  line,
  shade,
}));
/** @typedef {(typeof names)[number]} Name */

/** The call tree. The subtree of node n is the nodes from n up to, but not including, end[n]. */
export const tree = (() => {
  const size = data.nodes.length / 2;
  const parent = new Uint32Array(size);
  const name = new Uint32Array(size);
  const end = new Uint32Array(size);
  for (let node = size - 1; node >= 0; node--) {
    parent[node] = node - data.nodes[2 * node];
    name[node] = data.nodes[2 * node + 1];
    end[node] = Math.max(end[node], node + 1);
    end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
  return { size, parent, name, end };
})();

/** @param {number} node */
export function isWait(node) {
  return names[tree.name[node]].kind === "wait";
}

/** @param {number} node @returns {"running" | "waiting" | "runnable"} */
export function activityOf(node) {
  if (!isWait(node)) return "running";
  return names[tree.name[node]].text === "[waiting for cpu]" ? "runnable" : "waiting";
}
