// The table of calls and their callers. Only the page of a profile with calls has this script.

import { data, tree } from "./data.js";
import { sumEndpoints, sumNodes } from "./measure.js";
import { byId, element, formatAmount, formatShare, typedById } from "./text.js";

/**
 * @typedef {object} CallData What html_calls.c wrote.
 * @property {"exact" | "at_least" | "unknown"} counts
 * @property {[kind: string, text: string][]} markers
 * @property {[place: string, name: string, calledBy: string][]} sites
 * @property {[marker: number, site: number, endpoint: number, activity: string, time: number,
 *             calls: number][]} cells
 *
 * @typedef {{id: number, time: number, calls: number}} CallSum
 * @typedef {"calls" | "time" | "mean"} CallOrder
 */

const MOST_CALL_ROWS = 200;

/**
 * @param {CallData["cells"]} cells
 * @param {(cell: CallData["cells"][number]) => number | string} key
 * @param {0 | 1} id Which number of its first cell names a sum.
 * @returns {CallSum[]} By falling calls, then time.
 */
function sumCells(cells, key, id) {
  /** @type {Map<number | string, CallSum>} */
  const sums = new Map();
  for (const cell of cells) {
    const sum = sums.get(key(cell)) ?? { id: cell[id], time: 0, calls: 0 };
    sum.time += cell[4];
    sum.calls += cell[5];
    sums.set(key(cell), sum);
  }
  return [...sums.values()].sort((a, b) => b.calls - a.calls || b.time - a.time);
}

/** @param {CallSum} sum */
function meanOf({ time, calls }) {
  return calls && data.info.unit === "nanoseconds" ? time / calls : 0;
}

/** @param {number} ns */
function formatMean(ns) {
  if (!ns) return "-";
  return ns < 1000 ? "<1 µs" : formatAmount(ns);
}

/** @param {string} className @param {string} whole @param {string} shown */
function callCell(className, whole, shown = whole) {
  const cell = element("td", className, shown);
  cell.title = whole;
  return cell;
}

/** @param {string} place Its end tells most. */
function placeCell(place) {
  return callCell("place", place, place.split("/").slice(-2).join("/"));
}

/** @param {string} id @param {string} label @param {string} body @param {HTMLElement[]} headings */
function callPanel(id, label, body, headings) {
  const rows = Object.assign(element("tbody", ""), { id: body });
  const table = element("table", "", element("thead", "", element("tr", "", ...headings)), rows);
  table.setAttribute("aria-label", label);
  const note = Object.assign(element("p", "note"), { id: `${id}-note` });
  return Object.assign(element("section", "panel", element("div", "scroll", table, note)), { id });
}

/** @returns {RegExp | null} Null while the search is no regular expression. */
function soughtCalls() {
  const query = typedById("search", HTMLInputElement).value;
  const isPattern = typedById("pattern", HTMLInputElement).checked;
  try {
    return new RegExp(isPattern ? query : query.replace(/[^\w\s]/g, "\\$&"), "i");
  } catch {
    return null;
  }
}

class CallTable {
  /** @param {CallData} calls */
  constructor(calls) {
    this.calls = calls;
    /** @type {CallOrder} */
    this.order = "time";
    /** A marker, or -1. */
    this.chosen = -1;
    /**
     * The cells that the controls keep, by marker.
     * @type {CallData["cells"][]}
     */
    this.kept = [];
    this.whole = 0;
    this.sortable = {
      calls: this.heading("Calls", "number count", "calls"),
      time: this.heading("Total", "number", "time"),
      mean: this.heading("Per call", "number count", "mean"),
    };
    this.addPanels();
    byId("controls").addEventListener("change", (event) => {
      // The search box has one as it loses the focus, perhaps to a row that is being clicked.
      if (event.target !== byId("search")) this.measure();
    });
    byId("search").addEventListener("input", () => this.show());
    document.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      this.chosen = -1;
      this.show();
    });
    this.measure();
  }

  /** @param {string} title @param {string} className @param {CallOrder} order */
  heading(title, className, order) {
    const button = element("button", "", title);
    button.addEventListener("click", () => {
      this.order = order;
      this.show();
    });
    return element("th", className, button);
  }

  addPanels() {
    const table = callPanel("calls", "Calls", "call-rows", [
      element("th", "kind", "Kind"),
      element("th", "", "Text"),
      ...Object.values(this.sortable),
      element("th", "place", "Line"),
    ]);
    const callers = callPanel("callers", "Callers", "caller-rows", [
      element("th", "number count", "Calls"),
      element("th", "number count", "Total"),
      element("th", "place", "Line"),
      element("th", "", "Function"),
      element("th", "", "Called by"),
    ]);
    callers.prepend(Object.assign(element("p", "note"), { id: "callers-of" }));
    byId("graph-panel").after(element("div", "details", table, callers));
  }

  measure() {
    const controls = new FormData(typedById("controls", HTMLFormElement));
    const activity = controls.get("activity");
    const endpoint = Number(typedById("endpoint", HTMLSelectElement).value);
    this.kept = this.calls.markers.map(() => []);
    for (const [marker, site, itsEndpoint, itsActivity, time, calls] of this.calls.cells) {
      if (endpoint >= 0 && itsEndpoint !== endpoint) continue;
      // A call is made once, however its time is spent.
      const shown = activity === "all" || activity === itsActivity ? time : 0;
      if (shown || calls)
        this.kept[marker].push([marker, site, itsEndpoint, itsActivity, shown, calls]);
    }
    this.whole = sumNodes(data.after, 1, { endpoint, activity: String(activity) }).total[0];
    this.show();
  }

  /** @param {number} calls */
  countCell(calls) {
    const mark = this.calls.counts === "at_least" ? "+" : "";
    return element("td", "number", calls ? calls.toLocaleString("en") + mark : "?");
  }

  /** @param {CallSum} sum @param {number} position */
  row(sum, position) {
    const { markers, sites } = this.calls;
    const [busiest] = sumCells(this.kept[sum.id], (cell) => sites[cell[1]][0], 1);
    const total = element("td", "number", sum.time ? formatAmount(sum.time) : "-");
    total.append(element("span", "", sum.time ? formatShare(sum.time, this.whole) : ""));
    total.style.setProperty("--part", `${sum.time && (100 * sum.time) / this.whole}%`);
    const row = element(
      "tr",
      sum.id === this.chosen ? "chosen" : "",
      callCell("", markers[sum.id][0]),
      callCell("name", markers[sum.id][1]),
      this.countCell(sum.calls),
      total,
      element("td", "number", formatMean(meanOf(sum))),
      placeCell(sites[busiest.id][0]),
    );
    row.tabIndex = position ? -1 : 0;
    row.addEventListener("click", () => {
      this.chosen = sum.id === this.chosen ? -1 : sum.id;
      byId("call-rows").querySelector(".chosen")?.classList.remove("chosen");
      row.classList.toggle("chosen", sum.id === this.chosen);
      this.showCallers();
    });
    row.addEventListener("keydown", (event) => {
      const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = row;
      const neighbour = { ArrowUp, ArrowDown }[event.key];
      if (neighbour instanceof HTMLElement) neighbour.focus();
      else if (event.key === "Enter") row.click();
      else return;
      event.preventDefault();
    });
    return row;
  }

  /** @param {number} marker */
  nameOf(marker) {
    return `[${this.calls.markers[marker].join(" ").trimEnd()}]`;
  }

  show() {
    const sought = soughtCalls();
    if (!sought) return;
    /** @param {CallSum} sum */
    const value = (sum) => (this.order === "mean" ? meanOf(sum) : sum[this.order]);
    const listed = sumCells(this.kept.flat(), (cell) => cell[0], 0)
      .filter(({ id }) => sought.test(this.nameOf(id)))
      .sort((a, b) => value(b) - value(a));
    const shown = listed.slice(0, MOST_CALL_ROWS);
    for (const [order, heading] of Object.entries(this.sortable)) {
      if (order === this.order) heading.setAttribute("aria-sort", "descending");
      else heading.removeAttribute("aria-sort");
    }
    byId("call-rows").replaceChildren(...shown.map((sum, at) => this.row(sum, at)));
    const more = listed.length - shown.length;
    byId("calls-note").textContent = [
      !listed.length && "No call matches these choices.",
      more && `${more.toLocaleString("en")} more: search to find them.`,
      this.calls.counts === "at_least" &&
        "+ at least: some calls may have been missed, so a time per call may be too high.",
      shown.some(({ calls }) => !calls) && "? not counted.",
    ]
      .filter(Boolean)
      .join(" ");
    this.showCallers();
  }

  showCallers() {
    const callers = sumCells(this.kept[this.chosen] ?? [], (cell) => cell[1], 1);
    byId("callers").hidden = !callers.length;
    if (!callers.length) return;
    byId("callers-of").textContent = this.nameOf(this.chosen);
    const rows = callers.slice(0, MOST_CALL_ROWS).map(({ id, time, calls }) => {
      const [place, name, calledBy] = this.calls.sites[id];
      return element(
        "tr",
        "",
        this.countCell(calls),
        element("td", "number", time ? formatAmount(time) : "-"),
        placeCell(place),
        callCell("name", name),
        callCell("name", calledBy),
      );
    });
    byId("caller-rows").replaceChildren(...rows);
    const more = callers.length - rows.length;
    byId("callers-note").textContent = more ? `${more.toLocaleString("en")} more.` : "";
  }
}

/** A short command may have made calls, and have ended before the first sample. */
function showCallsAlone() {
  byId("empty").hidden = true;
  byId("main").hidden = false;
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  for (const part of byId("main").querySelectorAll("fieldset, #graph-panel, .details"))
    part.toggleAttribute("hidden", true);
  byId("endpoint").hidden = data.endpoints.length === 1;
}

function startCalls() {
  const { calls } = /** @type {{calls?: CallData}} */ (/** @type {unknown} */ (data));
  if (!calls?.cells.length) return;
  if (tree.size === 1) showCallsAlone();
  const times = sumEndpoints(data.after);
  for (const id of new Set(calls.cells.map((cell) => cell[2])))
    if (!times[id])
      byId("endpoint").append(new Option(data.endpoints[id] || "[no endpoint]", String(id)));
  new CallTable(calls);
}

startCalls();
