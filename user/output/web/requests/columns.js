// What the tables of endpoints, of requests and of one request's calls show.

import { element, formatAmount, formatBytes, formatShare } from "../text.js";
import { requests } from "./records.js";
import { callsOf, isRepeated } from "./request_calls.js";
import { formatError, formatMoment, statusBadge, warningBadge } from "./words.js";

/** @typedef {import("./records.js").Served} Served */
/** @typedef {import("./request_calls.js").CallSum} CallSum */
/** @template Item @typedef {import("../sorted_table.js").TableColumn<Item>} Column */
/** @typedef {ReturnType<typeof sumEndpoint>} EndpointSum */

/** @param {string} name @param {Served[]} members */
function sumEndpoint(name, members) {
  const count = members.length;
  const durations = new Float64Array(count);
  const sum = { failures: 0, cpu: 0, blocked: 0, runnable: 0, queries: 0, exact: 0, peak: 0 };
  members.forEach((request, at) => {
    durations[at] = request.duration;
    sum.failures += Number(request.failed);
    sum.cpu += request.cpu;
    sum.blocked += request.blocked;
    sum.runnable += request.runnable;
    sum.queries += request.queries;
    sum.exact += Number(request.areCallsExact);
    sum.peak = Math.max(sum.peak, request.peak);
  });
  durations.sort();
  /** @param {number} percent */
  const rank = (percent) => durations[Math.ceil((percent * count) / 100) - 1];
  return {
    name,
    count,
    failures: sum.failures,
    p50: rank(50),
    p95: rank(95),
    p99: rank(99),
    longest: rank(100),
    cpu: sum.cpu / count,
    blocked: sum.blocked / count,
    runnable: sum.runnable / count,
    queries: sum.queries / count,
    areCallsExact: sum.exact === count,
    peak: sum.peak,
  };
}

/** @param {Served[]} listed */
export function sumByEndpoint(listed) {
  /** @type {Map<string, Served[]>} */
  const groups = new Map();
  for (const request of listed) {
    if (!groups.has(request.endpoint)) groups.set(request.endpoint, []);
    groups.get(request.endpoint)?.push(request);
  }
  return [...groups].map(([name, members]) => sumEndpoint(name, members));
}

/**
 * @template Item
 * @param {string} title
 * @param {string} className
 * @param {(item: Item) => number | string} value
 * @param {(item: Item) => (Node | string)[]} contents
 * @returns {Column<Item>}
 */
function column(title, className, value, contents) {
  return {
    title,
    className,
    value,
    cell(item) {
      const cell = element("td", className, ...contents(item));
      if (!className.includes("number")) cell.title = String(value(item));
      return cell;
    },
  };
}

/**
 * @template {string} Key
 * @param {string} title @param {Key} key @param {string} [className]
 * @returns {Column<Record<Key, number>>}
 */
function durationColumn(title, key, className = "") {
  return column(
    title,
    `number ${className}`,
    (item) => item[key],
    (item) => [formatAmount(item[key])],
  );
}

/** @param {number} count @param {boolean} isExact */
export function formatCalls(count, isExact) {
  const text = (Math.round(count * 10) / 10).toLocaleString("en");
  if (isExact) return text;
  return count ? `≥ ${text}` : "–";
}

/** @type {Column<Served | EndpointSum>[]} */
const COST_COLUMNS = [
  durationColumn("CPU", "cpu"),
  durationColumn("Blocked", "blocked"),
  durationColumn("For CPU", "runnable"),
  column(
    "Queries",
    "number",
    ({ queries }) => queries,
    ({ queries, areCallsExact }) => [formatCalls(queries, areCallsExact)],
  ),
  column(
    "Memory",
    "number",
    ({ peak }) => peak,
    ({ peak }) => [peak ? formatBytes(peak) : "–"],
  ),
];

/** @type {Column<EndpointSum>[]} */
export const ENDPOINT_COLUMNS = [
  column(
    "Endpoint",
    "name",
    ({ name }) => name,
    ({ name }) => [name],
  ),
  column(
    "Requests",
    "number",
    ({ count }) => count,
    ({ count }) => [count.toLocaleString("en")],
  ),
  column(
    "Failed",
    "number",
    ({ failures }) => failures,
    ({ failures }) => [
      failures ? element("b", "badge failed", `✕ ${failures.toLocaleString("en")}`) : "0",
    ],
  ),
  durationColumn("p50", "p50"),
  durationColumn("p95", "p95"),
  durationColumn("p99", "p99"),
  durationColumn("Longest", "longest"),
  ...COST_COLUMNS,
];

/** @param {Served} request */
export function marksOf(request) {
  const { unfinished, approximate, dropped_events: dropped } = request.facts;
  const marks = [];
  if (callsOf(request).some(isRepeated))
    marks.push(warningBadge("N+1", "More than five calls of one shape from one line"));
  if (unfinished) marks.push(warningBadge("unfinished", "It was still going on"));
  if (approximate) marks.push(warningBadge("approximate", "All of it is from samples"));
  if (dropped) marks.push(warningBadge("events dropped", "Its timeline and calls are incomplete"));
  return marks;
}

const days = new Set(
  [...requests.slice(0, 1), ...requests.slice(-1)].map(({ start }) =>
    formatMoment(start).slice(0, 10),
  ),
);

/** @type {Column<Served>[]} */
export const REQUEST_COLUMNS = [
  column(
    "Request",
    "name",
    ({ endpoint }) => endpoint,
    (request) => [
      request.endpoint,
      ...marksOf(request),
      element("i", "error", formatError(request)),
    ],
  ),
  durationColumn("Duration", "duration"),
  column(
    "Status",
    "number",
    ({ status, failed }) => status + (failed ? 1000 : 0),
    (request) => [statusBadge(request)],
  ),
  column(
    "Start",
    "number moment",
    ({ start }) => start,
    ({ start }) => [formatMoment(start).slice(days.size > 1 ? 5 : 11)],
  ),
  ...COST_COLUMNS,
];

/** @param {Served} request @returns {Column<CallSum>[]} */
export function callColumns({ duration, areCallsExact }) {
  return [
    {
      title: "Time",
      className: "number timed",
      value: ({ time }) => time,
      cell({ time }) {
        // A tick stands for a whole period, which can be longer than a short request.
        const part = Math.min(time, duration);
        const share = element("span", "", formatShare(part, duration));
        const cell = element("td", "number", ...(time ? [formatAmount(time), share] : ["–"]));
        cell.style.setProperty("--part", `${(100 * part) / duration}%`);
        return cell;
      },
    },
    column(
      "Count",
      "number",
      ({ count }) => count,
      (sum) => [
        ...(isRepeated(sum) ? [warningBadge("N+1", "More than five from one line")] : []),
        formatCalls(sum.count, areCallsExact && sum.count > 0),
      ],
    ),
    column(
      "Call",
      "statement",
      ({ kind, text }) => `${kind} ${text}`,
      ({ kind, text }) => [element("b", "badge call", kind), text],
    ),
    column(
      "From",
      "from",
      ({ place }) => place,
      ({ place }) => [place],
    ),
  ];
}
