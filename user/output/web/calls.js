// The time and the count of each call's marker, and of each line that made the call.

import { textColumn, timeColumn } from "./cells.js";
import { data } from "./data.js";
import { forEachEntry } from "./entries.js";
import { element, formatAmount } from "./text.js";

/**
 * @typedef {object} CallData What html_calls.c wrote.
 * @property {"exact" | "at_least" | "unknown"} counts
 * @property {[kind: string, text: string][]} markers
 * @property {[place: string, name: string, calledBy: string][]} sites
 * @property {[marker: number, site: number, inner: number][]} links The markers of an entry's
 *     stack are a chain of these, from the outermost. 0 ends it, and its calls are the last one's.
 *
 * @typedef {{times: Float64Array, counts: Float64Array}} CallSums
 * @typedef {import("./cells.js").Column} Column
 */

/** @type {CallData} */
export const calls = data.calls ?? { counts: "unknown", markers: [], sites: [], links: [] };
export const callNames = calls.markers.map((marker) => `[${marker.join(" ").trimEnd()}]`);

/** @type {number[][]} */
const linksOfMarker = calls.markers.map(() => []);
calls.links.forEach(([marker], link) => linksOfMarker[marker]?.push(link));

/** @param {number} size @returns {CallSums} */
function noCalls(size) {
  return { times: new Float64Array(size), counts: new Float64Array(size) };
}

/** @param {import("./entries.js").Filter} filter @returns {CallSums} By link. */
export function measureLinks(filter) {
  const { times, counts } = noCalls(calls.links.length);
  forEachEntry(data.after, filter, (entry, time) => {
    const link = data.after.links?.[entry] ?? 0;
    times[link] += time;
    counts[link] += data.after.calls?.[entry] ?? 0;
  });
  for (let link = calls.links.length - 1; link > 0; link--) {
    const inner = calls.links[link][2];
    times[inner] += times[link];
    counts[inner] += counts[link];
    if (inner) counts[link] = 0;
  }
  return { times, counts };
}

/**
 * @param {CallSums} links @param {number} size
 * @param {(marker: number, site: number) => number} groupOf Negative for none.
 */
function sumLinks(links, size, groupOf) {
  const sums = noCalls(size);
  calls.links.forEach(([marker, site], link) => {
    const group = link ? groupOf(marker, site) : -1;
    if (group < 0) return;
    sums.times[group] += links.times[link];
    sums.counts[group] += links.counts[link];
  });
  return sums;
}

/** @param {CallSums} sums @returns {number[]} By falling calls, then time. */
function busiestFirst({ times, counts }) {
  return [...times.keys()]
    .filter((id) => times[id] || counts[id])
    .sort((a, b) => counts[b] - counts[a] || times[b] - times[a]);
}

/** @param {CallSums} links @param {number} marker @returns {string} */
function busiestPlace(links, marker) {
  /** @type {Map<string, [count: number, time: number]>} */
  const places = new Map();
  for (const link of linksOfMarker[marker]) {
    const [place] = calls.sites[calls.links[link][1]];
    const [count, time] = places.get(place) ?? [0, 0];
    places.set(place, [count + links.counts[link], time + links.times[link]]);
  }
  return [...places].sort(([, a], [, b]) => b[0] - a[0] || b[1] - a[1])[0][0];
}

/** @param {Float64Array} counts @returns {Column} */
function countColumn(counts) {
  const mark = calls.counts === "at_least" ? "+" : "";
  return {
    title: "Calls",
    className: "number count",
    value: (id) => counts[id],
    cell: (id) =>
      element("td", "number count", counts[id] ? counts[id].toLocaleString("en") + mark : "?"),
  };
}

/** @param {CallSums} sums @returns {Column} */
function meanColumn({ times, counts }) {
  const isTime = data.info.unit === "nanoseconds";
  /** @param {number} id */
  const mean = (id) => (counts[id] && isTime ? times[id] / counts[id] : 0);
  const className = "number count second";
  return {
    title: "Per call",
    className,
    value: mean,
    cell(id) {
      const text = mean(id) < 1000 ? "<1 µs" : formatAmount(mean(id));
      return element("td", className, mean(id) ? text : "");
    },
  };
}

/** @param {CallSums} links @param {number} whole */
export function listCalls(links, whole) {
  const sums = sumLinks(links, calls.markers.length, (marker) => marker);
  const items = busiestFirst(sums);
  const columns = [
    timeColumn("Total", sums.times, whole),
    countColumn(sums.counts),
    meanColumn(sums),
    textColumn("Call", "name", (id) => callNames[id]),
    textColumn("Line", "place", (id) => busiestPlace(links, id)),
  ];
  const notes = [
    calls.counts === "at_least"
      ? "+ at least: some calls may have been missed, so a time per call may be too high."
      : "",
    items.some((id) => !sums.counts[id]) ? "? not counted." : "",
  ];
  return { columns, items, note: notes.join(" ").trim() };
}

/** @param {CallSums} links @param {number} marker @param {number} whole */
export function listSites(links, marker, whole) {
  const sums = sumLinks(links, calls.sites.length, (its, site) => (its === marker ? site : -1));
  const columns = [
    countColumn(sums.counts),
    timeColumn("Total", sums.times, whole, "number time second"),
    textColumn("Line", "path", (id) => calls.sites[id][0]),
    textColumn("Function", "name", (id) => calls.sites[id][1]),
    textColumn("Called by", "name minor", (id) => calls.sites[id][2]),
  ];
  return { columns, items: busiestFirst(sums) };
}
