// Ties the graph, the strip, the tables and the details to the state in the URL.

import { CalleeBox, CallerBox } from "./boxes.js";
import { showLegend } from "./colors.js";
import {
  FIRST_VIEW,
  NO_SUBJECT,
  listenToControls,
  offerControls,
  offeredState,
  showControls,
} from "./controls.js";
import { comparing, data, names } from "./data.js";
import { Details } from "./details.js";
import { ANY, NO_FILTER, endpointNames, packageNames } from "./entries.js";
import { noteFindingsScope, showFindings } from "./findings.js";
import { Graph } from "./graph.js";
import { isMarked, markFrames, markStacks, parseSearch } from "./marks.js";
import { measureNames, measureNodes, sumMarked, timedIds } from "./measure.js";
import { ACTIVITIES } from "./nodes.js";
import { sourceOf } from "./source.js";
import { Strip } from "./strip.js";
import { TABS, TabTable } from "./tabs.js";
import { byId, formatAmountWithUnit, formatGrowth, formatShare, typedById } from "./text.js";
import { onThemeChange, startTheme, switchTheme } from "./theme.js";
import { hideTooltip, tellOfCutRows } from "./tooltip.js";
import { showTrail } from "./trail.js";
import { UrlState } from "./url_state.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {import("./controls.js").ViewState} ViewState
 * @typedef {import("./details.js").Subject} Subject
 * @typedef {import("./marks.js").Marks} Marks
 * @typedef {import("./measure.js").Measures} Measures
 */

const FILTER_KEYS = /** @type {const} */ (["endpoint", "package", "range", "activity"]);
const SEARCH_KEYS = /** @type {const} */ (["search", "regex"]);
const SUBJECT_KEYS = /** @type {const} */ (["function", "file", "call"]);

/**
 * @param {string[]} texts @param {string} text
 * @returns {number} For a text that is not there, an id that keeps nothing.
 */
function filterId(texts, text) {
  if (!text) return ANY;
  return texts.includes(text) ? texts.indexOf(text) : texts.length;
}

/** @param {ViewState} state @returns {Subject | null} */
function chosenSubject(state) {
  const key = SUBJECT_KEYS.find((one) => state[one]);
  return key ? { key, text: state[key] } : null;
}

/** @param {Subject} subject */
function markSubject({ key, text }) {
  /** @param {string} found */
  const isIt = (found) => found === text;
  return key === "file" ? markFrames(null, isIt) : markFrames(isIt, null);
}

/**
 * @param {Measures} nodes @param {Marks | null} found
 * @returns {number} The name with most self time, of those that are found and have source.
 */
function hottestWithSource(nodes, found) {
  const sums = measureNames(nodes, (node) => !found || isMarked(found, node));
  const { self, total } = sums.after;
  const ids = timedIds(sums, names.length).sort((a, b) => self[b] - self[a] || total[b] - total[a]);
  return ids.find((id) => sourceOf(names[id].file)?.lines.length) ?? 0;
}

/** @param {Measures} nodes @param {Uint8Array} markedStacks */
function matchedText({ after, before }, markedStacks) {
  const [time, earlier] = [after, before].map((times) => sumMarked(times, markedStacks));
  if (!time && !earlier) return "No match";
  const growth = comparing ? ` · ${formatGrowth(earlier, time)}` : "";
  return `Matched ${formatShare(time, after.total[0])} · ${formatAmountWithUnit(time)}${growth}`;
}

class Page {
  constructor() {
    const url = new UrlState(FIRST_VIEW, (state) => this.follow(state));
    this.url = url;
    /** @type {ViewState | null} */
    this.shown = null;
    this.strip = data.slices && new Strip(data.slices, (range, how) => url.set({ range }, how));
    const state = offeredState(url.state);
    this.filter = this.filterOf(state);
    this.nodes = measureNodes(this.filter);
    this.root = this.rootOf(state);
    this.search = parseSearch("", false);
    /** @type {Marks | null} */
    this.found = null;
    this.graph = new Graph(this.root, (box) => this.zoom(box));
    this.table = new TabTable(
      (sort) => url.set({ sort }),
      (key, text) => this.choose(key, text === url.state[key] ? "" : text),
    );
    this.details = new Details(
      (orders) => url.set(orders),
      (text) => this.choose("function", text),
    );
    showFindings(data.findings ?? [], (search) => url.set({ ...FIRST_VIEW, search }));
    this.listen();
    this.follow(url.state);
  }

  listen() {
    const { url } = this;
    listenToControls(url);
    const clicks = {
      "endpoint-chip": { endpoint: "" },
      "package-chip": { package: "" },
      "range-chip": { range: "" },
      close: NO_SUBJECT,
    };
    for (const [id, changes] of Object.entries(clicks))
      byId(id).addEventListener("click", () => url.set(changes));
    document.addEventListener("keydown", (event) => {
      const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
      if (!taken && this.press(event)) event.preventDefault();
    });
    document.addEventListener("pointerdown", ({ target }) => {
      if (target instanceof Node && !byId("help").contains(target))
        byId("help").removeAttribute("open");
    });
    for (const type of ["wheel", "touchmove"])
      addEventListener(type, hideTooltip, { passive: true });
    tellOfCutRows(byId("lower"));
    onThemeChange(() => {
      const state = offeredState(url.state);
      this.graph.draw();
      this.strip?.draw();
      this.table.show(state.sort, this.search.matches, this.found);
      this.table.mark(state);
      this.showDetails(state);
    });
  }

  /** @param {ViewState} state @returns {import("./entries.js").Filter} */
  filterOf(state) {
    return {
      endpoint: filterId(endpointNames, state.endpoint),
      owner: filterId(packageNames, state.package),
      activity: ACTIVITIES.findIndex((activity) => activity === state.activity),
      slices: this.strip?.parse(state.range) ?? NO_FILTER.slices,
    };
  }

  /** @param {ViewState} state @returns {Box} */
  rootOf({ view, widths }) {
    const drawn = { measures: this.nodes, widths };
    return view === "inverted" ? CallerBox.root(drawn) : new CalleeBox(drawn, null, 0);
  }

  /**
   * Does only what the changes need, since a step can take a pass over a million stacks.
   * @param {ViewState} given
   */
  follow(given) {
    const [state, old] = [offeredState(given), this.shown];
    this.shown = state;
    /** @param {(keyof ViewState)[]} keys */
    const changed = (...keys) => keys.some((key) => state[key] !== old?.[key]);
    const focused = document.activeElement;
    const wasBelow = byId("lower").contains(focused);
    if (old && changed(...FILTER_KEYS)) {
      this.filter = this.filterOf(state);
      this.nodes = measureNodes(this.filter);
    }
    const { filter, nodes, graph, table } = this;
    const hasRange = filter.slices !== NO_FILTER.slices;
    showControls(state, (hasRange && this.strip?.describe(filter.slices)) || "");
    const hasChoice = [filter.endpoint, filter.owner, filter.activity].some((id) => id !== ANY);
    noteFindingsScope(hasRange || hasChoice);

    if (old && changed(...FILTER_KEYS, "view", "widths")) this.root = this.rootOf(state);
    if (changed(...FILTER_KEYS, "view", "widths", "zoom")) {
      graph.show(this.root.find(state.zoom));
      graph.scrollTo(graph.zoomed);
      showTrail(graph.zoomed, (box) => this.zoom(box));
    }
    if (changed(...SEARCH_KEYS)) {
      this.search = parseSearch(state.search, Boolean(state.regex));
      const { matches } = this.search;
      this.found = matches && markFrames(matches, matches);
    }
    if (changed(...FILTER_KEYS, ...SUBJECT_KEYS, ...SEARCH_KEYS)) this.mark(chosenSubject(state));
    if (changed(...SUBJECT_KEYS, ...SEARCH_KEYS)) graph.reveal();

    if (changed(...FILTER_KEYS, "tab")) table.measure(TABS[state.tab], nodes, filter);
    if (changed(...FILTER_KEYS, "tab", "sort", ...SEARCH_KEYS))
      table.show(state.sort, this.search.matches, this.found);
    if (changed("tab", "sort", "search")) byId("table-scroll").scrollTop = 0;
    table.mark(state);
    if (changed(...FILTER_KEYS, ...SUBJECT_KEYS, ...SEARCH_KEYS, "zoom", "callers", "callees"))
      this.showDetails(state);
    this.keepFocus(focused, wasBelow);
  }

  /** @param {ViewState} state */
  showDetails(state) {
    const chosen = chosenSubject(state);
    this.details.show(chosen ?? this.usualSubject(), this.nodes, this.filter, state);
    byId("close").hidden = !chosen;
  }

  /** @returns {Subject | null} While nothing is chosen. */
  usualSubject() {
    const { name, label } = this.graph.zoomed;
    const zoomed = label.kind === "wait" ? 0 : name;
    const usual = zoomed || (data.sources ? hottestWithSource(this.nodes, this.found) : 0);
    return usual ? { key: "function", text: names[usual].text } : null;
  }

  /** @param {Subject | null} subject It is brought out, or else what the search found. */
  mark(subject) {
    const marks = subject ? markSubject(subject) : this.found;
    const markedStacks = marks && markStacks(marks);
    const isBad = this.search.isBad && !subject;
    this.graph.mark(marks);
    this.strip?.show(this.filter, markedStacks);
    const matched = markedStacks ? matchedText(this.nodes, markedStacks) : "";
    byId("matched").textContent = isBad ? "Not a regular expression" : matched;
    byId("search").setAttribute("aria-invalid", String(this.search.isBad));
  }

  /**
   * @param {Element | null} focused What had the focus, and may now be hidden or gone.
   * @param {boolean} wasBelow The graph.
   */
  keepFocus(focused, wasBelow) {
    /** @param {Element | null} one */
    const isShown = (one) => one !== document.body && one?.getClientRects().length;
    if (!focused || focused === document.body || isShown(document.activeElement)) return;
    const heirs = wasBelow ? ["#subject", "#table-rows [tabindex='0']", "#tab :checked"] : [];
    const heir = [...heirs, "#graph"].map((one) => document.querySelector(one)).find(isShown);
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }

  /** @param {Box} box */
  zoom(box) {
    this.url.set({ zoom: box.address });
  }

  /** @param {import("./tabs.js").Tab["key"]} key @param {string} text */
  choose(key, text) {
    const isSubject = key in NO_SUBJECT;
    this.url.set({ ...(isSubject ? NO_SUBJECT : {}), [key]: text });
    // In a narrow window it is under the table.
    if (isSubject && text) byId("subject-head").scrollIntoView({ block: "nearest" });
  }

  /**
   * Undoes one choice.
   * @param {EventTarget | null} target
   */
  escape(target) {
    const help = typedById("help", HTMLDetailsElement);
    /** @type {(keyof ViewState)[]} */
    const steps = [...SUBJECT_KEYS, "search", "zoom", "range", "package", "endpoint"];
    if (target === byId("strip")) steps.unshift("range");
    if (target === byId("search")) steps.splice(0, steps.length, "search");
    const key = steps.find((step) => this.url.state[step]);
    hideTooltip();
    if (help.open) help.open = false;
    else if (key) this.url.set({ [key]: "" });
    if (target === byId("search")) byId("graph").focus();
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
  press({ key, target }) {
    const { graph, url } = this;
    const search = typedById("search", HTMLInputElement);
    /** @type {Record<string, () => void>} */
    const actions = { Escape: () => this.escape(target) };
    if (target === search) {
      actions.Enter = () => graph.scroller.focus();
    } else if (!(target instanceof HTMLSelectElement)) {
      actions["/"] = () => search.focus();
      actions["?"] = () => byId("help").toggleAttribute("open");
      actions.i = actions.I = () =>
        url.set({ view: url.state.view === "inverted" ? "down" : "inverted", zoom: "" });
      actions.t = actions.T = switchTheme;
      actions.Backspace = () => this.zoom(graph.zoomed.parent ?? this.root);
    }
    if (target === document.body && key.startsWith("Arrow")) {
      actions[key] = () => {
        graph.scroller.focus();
        graph.move(key);
      };
    }
    actions[key]?.();
    return key in actions;
  }
}

function start() {
  document.title = `${data.info.title} · phpperf`;
  byId("title").textContent = byId("title").title = data.info.title;
  byId("summary").textContent = data.info.summary;
  startTheme();
  showLegend();
  onThemeChange(showLegend);

  // A short command may have made calls, and have ended before the first sample.
  const hasTable = Boolean(FIRST_VIEW.tab);
  byId(hasTable ? "main" : "empty").hidden = false;
  if (!hasTable) return;
  offerControls();
  new Page();
}

start();
