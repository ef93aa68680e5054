// The profile that html.c wrote into the page. All times are nanoseconds.

/**
 * @typedef {"php" | "internal" | "native" | "kernel" | "marker" | "wait"} Kind
 *
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {[line: number, text: string][]} lines
 * @property {string | null} problem
 *
 * @typedef {object} Entries A column each. One that would be all zeros is left out.
 * @property {number} unit What each of `times` is a multiple of.
 * @property {number[]} nodes
 * @property {number[]} [times]
 * @property {number[]} [endpoints]
 * @property {number[]} [packages]
 * @property {number[]} [slices]
 * @property {number[]} [links] See calls.js.
 * @property {number[]} [calls]
 *
 * @typedef {object} Slices Of time.
 * @property {number} count
 * @property {number} width
 * @property {number} lead How much of the first was over when the recording started.
 * @property {number} length Of the recording.
 * @property {number} startMs When it started, since 1970.
 *
 * @typedef {object} PageData
 * @property {{title: string, summary: string, period: number, column: string, unit: string,
 *             beforeScale: number}} info
 * @property {[text: string, short: string, kind: Kind, file: number, line: number,
 *             shade: number][]} names One that several files have has no file.
 * @property {string[]} files
 * @property {string[]} endpoints The first, "", stands for none.
 * @property {number[]} nodes Pairs of the distance back to the parent, and a name. Callers come
 *     before their callees, and the first is the root.
 * @property {number[]} [nodeFiles] Left out if each node has its name's file. Siblings of one name
 *     differ in this, or in their line.
 * @property {number[]} [nodeLines] The running line; only with sources.
 * @property {number[]} callMarkers Those of the names, such as "[hook init]".
 * @property {string[]} packages The first, "", stands for none. An entry has its owner.
 * @property {number[]} filePackages By file, the one that it is in.
 * @property {Entries} after
 * @property {Entries} [before] The earlier of two profiles.
 * @property {{before: number, after: number, deviations: number}} [noise] Of a comparison.
 * @property {Slices} [slices]
 * @property {import("./calls.js").CallData} [calls]
 * @property {import("./findings.js").Finding[]} [findings]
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

/**
 * Whether sampling alone explains a change, by the rule of analysis/noise.h.
 * @param {number} before Scaled. @param {number} after
 */
export function isWithinNoise(before, after) {
  if (!data.noise || before === after) return false;
  const variance = before * data.noise.after + after * data.noise.before;
  return Math.abs(after - before) <= data.noise.deviations * Math.sqrt(variance);
}
