// What is known of the chosen request as a whole.

import { swatch } from "../colors.js";
import { byId, element, formatAmount, formatBytes } from "../text.js";
import { formatCalls, marksOf } from "./columns.js";
import { nameOf, placeOf, stackOf } from "./records.js";
import { formatCount, formatError, formatMoment, statusBadge } from "./words.js";

/** @typedef {import("./records.js").Served} Served */

/** @param {Served} request */
function showFigures({ duration, cpu, blocked, runnable, queries, areCallsExact, peak, facts }) {
  const about = facts.approximate ? "≈ " : "";
  const figures = [
    [facts.unfinished ? "Duration so far" : "Duration", about + formatAmount(duration)],
    ["Client waited", facts.client_ns ? formatAmount(facts.client_ns) : ""],
    ["CPU", about + formatAmount(cpu), "--running"],
    ["Blocked", about + formatAmount(blocked), "--blocked"],
    ["Waiting for a CPU", about + formatAmount(runnable), "--runnable"],
    ["Queries", formatCalls(queries, areCallsExact)],
    ["Peak memory", peak ? formatBytes(peak) : "–"],
  ];
  byId("figures").replaceChildren(
    ...figures
      .filter(([, value]) => value)
      .map(([label, value, color]) => {
        const term = element("dt", "", color ? swatch(`var(${color})`) : "", label);
        return element("div", "", term, element("dd", "", value));
      }),
  );
}

/** @param {Served} request */
function showIdentity({ start, pid, tid, labels, facts }) {
  const pairs = [
    ["start", `${formatMoment(start)} UTC`],
    ["pid", String(pid)],
    ["thread", tid === pid ? "" : String(tid)],
    ...labels,
    ["trace id", facts.trace_id ?? ""],
    ["span id", facts.span_id ?? ""],
    ["request id", facts.request_id ?? ""],
  ];
  byId("identity").replaceChildren(
    ...pairs
      .filter(([, value]) => value)
      .map(([key, value]) => element("div", "", element("dt", "", key), element("dd", "", value))),
  );
}

/** @param {Served} request */
function showFailure(request) {
  const { error, unfinished } = request.facts;
  const place = [error?.file, error?.line].filter(Boolean).join(":");
  byId("error").hidden = !error;
  byId("error").replaceChildren(
    element("strong", "", formatError(request)),
    error?.file ? ` at ${place}` : "",
  );
  byId("last").hidden = !request.lastNode;
  byId("last-title").textContent = unfinished ? "Where it is" : "Last stack seen";
  byId("last-stack").replaceChildren(
    ...stackOf(request.lastNode)
      .reverse()
      .map((node) => element("li", "", nameOf(node).text, element("span", "", placeOf(node)))),
  );
}

/** @param {Served} request */
function showCaveats({ facts }) {
  const dropped = facts.dropped_events;
  const caveats = [
    facts.unfinished && "It was still going on when this was recorded.",
    facts.approximate && "No probe saw it start or end, so its times are from samples.",
    dropped && `The timeline and the calls lack ${formatCount(dropped, "dropped event")}.`,
  ];
  byId("caveats").textContent = caveats.filter(Boolean).join(" ");
}

/** @param {Served} request */
export function showFacts(request) {
  byId("request-title").replaceChildren(
    statusBadge(request),
    element("code", "", request.endpoint),
    ...marksOf(request),
  );
  showFigures(request);
  showIdentity(request);
  showFailure(request);
  showCaveats(request);
}
