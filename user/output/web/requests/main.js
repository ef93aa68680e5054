// Ties the plot, the tables and the timeline to the state in the URL.

import { data } from "../data.js";
import { noteFindingsScope, showFindings } from "../findings.js";
import { SortedTable } from "../sorted_table.js";
import { byId, typedById } from "../text.js";
import { onThemeChange, startTheme, switchTheme } from "../theme.js";
import { UrlState } from "../url_state.js";
import { ENDPOINT_COLUMNS, REQUEST_COLUMNS, callColumns, sumByEndpoint } from "./columns.js";
import { showFacts } from "./facts.js";
import { Plot } from "./plot.js";
import { findings, idOf, matcher, requestWithId, requests } from "./records.js";
import { callsOf } from "./request_calls.js";
import { Timeline } from "./timeline.js";
import { formatCount, formatMoment } from "./words.js";

/** @typedef {import("./records.js").Served} Served */
/** @typedef {typeof FIRST_VIEW} ViewState */

const FIRST_VIEW = {
  find: "",
  show: "all",
  endpoint: "",
  range: "",
  endpoints: "-Requests",
  requests: "-Duration",
  request: "",
  zoom: "",
  call: "",
  calls: "-Time",
};
const NO_REQUEST = { request: "", zoom: "", call: "" };

/** @param {Served[]} listed */
function countsText(listed) {
  const failures = listed.filter(({ failed }) => failed).length;
  return `${formatCount(listed.length, "request")} · ${failures.toLocaleString("en")} failed`;
}

/** @param {number} from @param {number} to @param {number} [size] Of a moment's text. */
function periodText(from, to, size = 19) {
  const [first, last] = [from, to].map((time) => formatMoment(time).slice(0, size));
  return `${first} to ${last.slice(last.startsWith(first.slice(0, 10)) ? 11 : 0)} UTC`;
}

class RequestsPage {
  constructor() {
    const url = new UrlState(FIRST_VIEW, (state, old) => this.follow(state, old));
    this.url = url;
    this.searchBox = typedById("search", HTMLInputElement);
    this.outcomes = /** @type {RadioNodeList} */ (
      typedById("controls", HTMLFormElement).elements.namedItem("show")
    );
    /** @type {Served[]} */
    this.listed = [];
    /** @param {Served} request */
    const choose = (request) => url.set({ ...NO_REQUEST, request: idOf(request) });
    this.plot = new Plot(choose, (range, gesture) => url.set({ range }, gesture));
    this.timeline = new Timeline((zoom, gesture) => url.set({ zoom }, gesture));
    this.requests = new SortedTable("request", (order) => url.set({ requests: order }), choose);
    /** @type {SortedTable<import("./columns.js").EndpointSum>} */
    this.endpoints = new SortedTable(
      "endpoint",
      (order) => url.set({ endpoints: order }),
      ({ name }) => url.set({ endpoint: name === url.state.endpoint ? "" : name }),
    );
    /** @type {SortedTable<import("./request_calls.js").CallSum>} */
    this.calls = new SortedTable(
      "call",
      (order) => url.set({ calls: order }),
      ({ key }) => url.set({ call: key === url.state.call ? "" : key }),
    );
    this.listen();
    this.follow(url.state, null);
  }

  listen() {
    const { url, searchBox, timeline } = this;
    const clicks = {
      "endpoint-chip": () => url.set({ endpoint: "" }),
      "range-chip": () => url.set({ range: "" }),
      close: () => url.set(NO_REQUEST),
      "zoom-in": () => timeline.axis.scale(0.5),
      "zoom-out": () => timeline.axis.scale(2),
      "zoom-reset": () => url.set({ zoom: "" }),
    };
    for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
    byId("controls").addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.listed.length === 1) this.plot.choose(this.listed[0]);
    });
    byId("outcomes").addEventListener("change", () =>
      url.set({ ...NO_REQUEST, show: this.outcomes.value }),
    );
    searchBox.addEventListener("input", () =>
      url.set({ ...NO_REQUEST, find: searchBox.value }, "typing"),
    );
    document.addEventListener("keydown", (event) => {
      const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
      if (!taken && this.press(event)) event.preventDefault();
    });
    onThemeChange(() => {
      this.plot.paint();
      timeline.draw();
    });
  }

  /** @param {ViewState} state @param {ViewState | null} old */
  follow(state, old) {
    /** @param {(keyof ViewState)[]} keys */
    const changed = (...keys) => keys.some((key) => state[key] !== old?.[key]);
    const request = requestWithId(state.request);
    const before = this.plot.chosen;
    this.plot.chosen = request;
    byId("overview").hidden = Boolean(request);
    byId("request").hidden = !request;
    byId("missing").hidden = Boolean(request) || !state.request;
    document.title = `${request ? `${request.endpoint} · ` : ""}${data.info.title} · phpperf`;
    if (changed("find", "show", "endpoint", "range", "endpoints", "requests"))
      this.showOverview(state, changed("find", "show", "range", "endpoints"));
    this.plot.draw();
    if (request) this.showRequest(request, state, changed("request", "calls"));
    if (old && changed("request")) this.moveFocus(before);
  }

  /** @param {ViewState} state @param {boolean} haveEndpointsChanged */
  showOverview(state, haveEndpointsChanged) {
    const { plot } = this;
    if (this.searchBox.value !== state.find) this.searchBox.value = state.find;
    this.outcomes.value = state.show === "failed" ? "failed" : "all";
    const matches = matcher(state.find);
    const found = requests.filter((one) => (one.failed || state.show !== "failed") && matches(one));
    const ofEndpoint = found.filter(({ endpoint }) => (state.endpoint || endpoint) === endpoint);
    this.listed = plot.show(ofEndpoint, state.range);
    const [from, to] = plot.axis.span;
    // The other endpoints stay in their table, to be chosen next.
    if (haveEndpointsChanged) {
      const inRange = found.filter(({ start }) => start >= from && start <= to);
      this.endpoints.show(ENDPOINT_COLUMNS, sumByEndpoint(inRange), state.endpoints);
    }
    this.endpoints.mark(({ name }) => name === state.endpoint);
    this.requests.show(REQUEST_COLUMNS, this.listed, state.requests);
    byId("matched").textContent =
      this.listed.length < requests.length ? countsText(this.listed) : "";
    noteFindingsScope(this.listed.length < requests.length);
    byId("endpoint-chip").textContent = state.endpoint;
    byId("range-chip").textContent =
      plot.axis.span === plot.axis.whole ? "" : periodText(from, to, to - from < 10e9 ? 23 : 19);
  }

  /** @param {Served} request @param {ViewState} state @param {boolean} isNew */
  showRequest(request, state, isNew) {
    if (isNew) {
      showFacts(request);
      this.calls.show(callColumns(request), callsOf(request), state.calls);
      byId("calls").hidden = !this.calls.shown.length;
      byId("no-events").hidden = request.pieces !== "";
      byId("timeline-panel").hidden = request.pieces === "";
      byId("answered").hidden = !request.facts.client_ns;
    }
    const call = this.calls.shown.some(({ key }) => key === state.call) ? state.call : "";
    this.calls.mark(({ key }) => key === call);
    this.timeline.show(request, state.zoom, call);
  }

  /**
   * What had the focus may now be hidden.
   * @param {Served | undefined} before The request that was open.
   */
  moveFocus(before) {
    if ([this.searchBox, this.plot.area].some((kept) => kept === document.activeElement)) return;
    const row = before && byId("request-rows").children[this.requests.shown.indexOf(before)];
    if (this.plot.chosen) byId("close").focus();
    else if (row instanceof HTMLElement) row.focus();
  }

  escape() {
    const help = typedById("help", HTMLDetailsElement);
    const { state } = this.url;
    const steps = /** @type {const} */ (["call", "zoom", "request", "find", "range", "endpoint"]);
    const key = steps.find((step) => state[step]);
    if (help.open) help.open = false;
    else if (key) this.url.set({ [key]: "" });
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
  press({ key, target }) {
    /** @type {Record<string, () => void>} */
    const actions = { Escape: () => this.escape() };
    if (target !== this.searchBox) {
      actions["/"] = () => this.searchBox.focus();
      actions["?"] = () => byId("help").toggleAttribute("open");
      actions.t = actions.T = switchTheme;
    }
    actions[key]?.();
    return key in actions;
  }
}

function start() {
  document.title = `${data.info.title} · phpperf`;
  byId("title").textContent = byId("title").title = data.info.title;
  startTheme();
  byId(requests.length ? "main" : "empty").hidden = false;
  if (!requests.length) return;
  const period = periodText(requests[0].start, requests[requests.length - 1].start);
  byId("summary").textContent = `${countsText(requests)} · ${period}`;
  byId("unfinished").hidden = !requests.some(({ facts }) => facts.unfinished);
  showFindings(findings);
  new RequestsPage();
}

start();
