// The requests that requests_page.c wrote into the page. All times are nanoseconds.

import { data, names, tree } from "../data.js";

/**
 * @typedef {object} RareFacts
 * @property {{kind: string, class?: string, file?: string, line?: number, signal?: number}} [error]
 * @property {number} [client_ns]
 * @property {string} [trace_id]
 * @property {string} [span_id]
 * @property {string} [request_id]
 * @property {boolean} [unfinished]
 * @property {boolean} [approximate]
 * @property {number} [dropped_events]
 *
 * @typedef {object} RequestData What the page has besides names, files, nodes and endpoints.
 * @property {[endpoint: number, labels: number, pid: number, tid: number, epochMicros: number,
 *             duration: number, cpu: number, blocked: number, runnable: number, status: number,
 *             peak: number, queries: number, areCallsExact: number, lastNode: number,
 *             pieces: string, facts: RareFacts][]} requests
 * @property {number[]} lines By node.
 * @property {[node: number, applicationNode: number][]} markers The nodes that are calls' markers.
 * @property {[key: string, value: string][][]} labels
 * @property {import("../findings.js").Finding[]} findings
 */

const recorded = /** @type {RequestData} */ (/** @type {unknown} */ (data));
export const { findings } = recorded;
export const applicationNodes = new Map(recorded.markers);

const earliest = recorded.requests.reduce((least, row) => Math.min(least, row[4]), Infinity);
/** The whole second that a request's `start` counts from, in milliseconds since 1970. */
export const originMs = Math.floor(earliest / 1e6) * 1e3;

/** By their start. */
export const requests = recorded.requests
  .map((row) => ({
    endpoint: data.endpoints[row[0]],
    labels: recorded.labels[row[1]],
    pid: row[2],
    tid: row[3],
    start: (row[4] - originMs * 1e3) * 1e3,
    duration: row[5],
    cpu: row[6],
    blocked: row[7],
    runnable: row[8],
    status: row[9],
    peak: row[10],
    queries: row[11],
    areCallsExact: row[12] === 1,
    lastNode: row[13],
    pieces: row[14],
    facts: row[15],
    failed: Math.floor(row[9] / 100) === 5 || row[15].error !== undefined,
  }))
  .sort((a, b) => a.start - b.start);
/** @typedef {(typeof requests)[number]} Served */

/** @param {Served} request @returns {string} The same in every page that has it. */
export function idOf({ tid, start }) {
  return `${tid}-${originMs * 1e3 + Math.round(start / 1e3)}`;
}

/** @param {string} id */
export function requestWithId(id) {
  const tid = parseInt(id);
  return requests.find((request) => request.tid === tid && idOf(request) === id);
}

const PIECE_KINDS = /** @type {const} */ (["tick", "runnable", "blocked", "call"]);

/**
 * @typedef {object} Piece
 * @property {number} start
 * @property {number} end
 * @property {number} weight The time that it stands for.
 * @property {(typeof PIECE_KINDS)[number]} kind
 * @property {number} node
 * @property {number} continued How many frames go on from the piece before.
 */

/** @param {string} text A number's last digit is 0 to V; those before it, and lower, from "]". */
function decodeNumbers(text) {
  const numbers = [];
  for (let at = 0, sum = 0, scale = 1; at < text.length; at++) {
    const digit = text.charCodeAt(at) - "]".charCodeAt(0);
    sum += scale * (digit < 0 ? parseInt(text[at], 32) : digit);
    scale *= 32;
    if (digit >= 0) continue;
    numbers.push(sum);
    [sum, scale] = [0, 1];
  }
  return numbers;
}

/** @param {Served} request @returns {Piece[]} */
export function piecesOf(request) {
  const numbers = decodeNumbers(request.pieces);
  const pieces = [];
  for (let at = 0, end = 0, node = 0; at < numbers.length; at += 6) {
    const [gap, length, extra, kind, newNode, continued] = numbers.slice(at, at + 6);
    if (newNode) node = newNode - 1;
    const start = end + gap * 1e3;
    end = start + length * 1e3;
    const weight = (length + extra - 1) * 1e3;
    pieces.push({ start, end, weight, kind: PIECE_KINDS[kind], node, continued });
  }
  return pieces;
}

/** @param {number} node @returns {number[]} Its stack, the outermost frame first. */
export function stackOf(node) {
  const stack = [];
  for (; node; node = tree.parent[node]) stack.push(node);
  return stack.reverse();
}

/** @param {number} node */
export function nameOf(node) {
  return names[tree.name[node]];
}

/** @param {number} node @returns {string} "/app/a.php:17", or as much of it as is known. */
export function placeOf(node) {
  const { file } = nameOf(node);
  return file && recorded.lines[node] ? `${file}:${recorded.lines[node]}` : file;
}

/** @param {string} query @returns {(request: Served) => boolean} */
export function matcher(query) {
  const text = query.trim().toLowerCase();
  // As a part of an id, three digits would be found all over.
  if (/^[1-5](\d\d|xx)$/.test(text)) {
    const digits = text.replace("xx", "");
    return ({ status, facts }) => String(status).startsWith(digits) || facts.request_id === text;
  }
  const traceId = /^\w\w-(\w{32})-/.exec(text)?.[1] ?? text;
  return ({ endpoint, facts }) =>
    endpoint.toLowerCase().includes(text) ||
    Boolean(facts.trace_id?.startsWith(traceId)) ||
    Boolean(facts.request_id?.toLowerCase().startsWith(text)) ||
    Boolean(facts.error?.class?.toLowerCase().includes(text));
}
