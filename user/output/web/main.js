// Ties the controls to the graph, the table and the source.

import { CalleeBox, CallerBox } from "./boxes.js";
import { showLegend } from "./colors.js";
import { comparing, data, names, tree } from "./data.js";
import { Graph } from "./graph.js";
import { measureNodes, searchNames, sumEndpoints, sumMarked, wholeTime } from "./measure.js";
import { showSource, sourceOf } from "./source.js";
import { FunctionTable } from "./table.js";
import {
  byId,
  element,
  formatAmountWithUnit,
  formatGrowth,
  formatShare,
  typedById,
} from "./text.js";
import { onThemeChange, startTheme, switchTheme } from "./theme.js";

/** @typedef {import("./boxes.js").Box} Box */

const LONGEST_TRAIL = 5;

/** @param {string} name */
function radios(name) {
  return /** @type {RadioNodeList} */ (
    typedById("controls", HTMLFormElement).elements.namedItem(name)
  );
}

function listEndpoints() {
  const after = sumEndpoints(data.after);
  const before = sumEndpoints(data.before ?? []);
  const options = [...after.keys()]
    .filter((id) => after[id] || before[id])
    .sort((a, b) => after[b] - after[a])
    .map((id) => {
      const share = formatShare(after[id], wholeTime);
      return new Option(`${data.endpoints[id] || "[no endpoint]"} · ${share}`, String(id));
    });
  for (const option of options) byId("endpoint").append(option);
  byId("endpoint").hidden = data.endpoints.length === 1;
}

/** @returns {Box} The root of the graph that the controls ask for. */
function chosenRoot() {
  const measures = measureNodes({
    endpoint: Number(typedById("endpoint", HTMLSelectElement).value),
    activity: radios("activity").value,
  });
  const view = { measures, widths: radios("widths").value };
  const inverted = radios("direction").value === "inverted";
  return inverted ? CallerBox.root(view) : new CalleeBox(view, null, 0);
}

class Page {
  constructor() {
    this.searchBox = typedById("search", HTMLInputElement);
    this.root = chosenRoot();
    this.graph = new Graph(this.root, (box) => this.zoom(box));
    this.table = new FunctionTable((name) => {
      if (name) showSource(names[name]);
      this.mark();
    });
    this.show(this.root);
    const hottest = data.sources && this.table.show().find((name) => sourceOf(names[name]));
    if (hottest) showSource(names[hottest]);

    byId("controls").addEventListener("submit", (event) => event.preventDefault());
    for (const choice of document.querySelectorAll("fieldset, select"))
      choice.addEventListener("change", () => this.refresh());
    for (const field of [this.searchBox, byId("pattern")])
      field.addEventListener("input", () => this.search());
    document.addEventListener("keydown", (event) => {
      const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
      if (!taken && this.press(event)) event.preventDefault();
    });
    onThemeChange(() => {
      this.graph.draw();
      this.table.show();
    });
  }

  /** @param {Box} zoomed */
  show(zoomed) {
    this.table.measure(this.root.view.measures);
    this.zoom(zoomed);
    this.search();
  }

  /** Follows the controls, and keeps as much of the zoom as still exists. */
  refresh() {
    const old = this.root;
    this.root = chosenRoot();
    const sameDirection = old.constructor === this.root.constructor;
    this.show(sameDirection ? this.root.follow(this.graph.zoomed.path) : this.root);
  }

  /** @param {Box} box */
  zoom(box) {
    this.graph.show(box);
    this.graph.scrollTo(box);
    if (box.label.file) showSource(box.label);
    const path = box.path;
    const steps = path.map((step) => {
      if (step.parent && step.depth < path.length - LONGEST_TRAIL) return null;
      const button = element("button", "", step.label.short);
      button.title = step.parent ? step.label.text : "Reset the zoom (Esc)";
      button.addEventListener("click", () => this.zoom(step));
      return button;
    });
    byId("trail").replaceChildren(
      ...steps.flatMap((button, depth) => {
        if (!button) return [];
        return depth ? [element("span", "", steps[depth - 1] ? "›" : "› … ›"), button] : [button];
      }),
    );
  }

  search() {
    const query = this.searchBox.value;
    try {
      const isPattern = typedById("pattern", HTMLInputElement).checked;
      this.table.found = query ? searchNames(query, isPattern) : null;
    } catch {
      byId("matched").textContent = "Not a regular expression";
      return;
    }
    this.table.choose(0);
    this.table.show();
  }

  /** Brings out the function chosen in the table, or else those that the search found. */
  mark() {
    const { chosen, found } = this.table;
    const marked = chosen ? names.map((_, id) => id === chosen) : found;
    this.graph.mark(marked);
    if (!marked) {
      byId("matched").textContent = "";
      return;
    }
    const { after, before } = this.root.view.measures;
    const time = sumMarked(after, marked);
    const earlier = sumMarked(before, marked);
    const growth = comparing ? ` · ${formatGrowth(earlier, time)}` : "";
    byId("matched").textContent =
      time || earlier
        ? `Matched ${formatShare(time, after.total[0])} · ${formatAmountWithUnit(time)}${growth}`
        : "No match";
  }

  escape() {
    const help = typedById("help", HTMLDetailsElement);
    if (help.open) {
      help.open = false;
    } else if (this.searchBox.value || this.table.chosen) {
      this.searchBox.value = "";
      this.search();
    } else {
      this.zoom(this.root);
    }
    this.graph.scroller.focus();
  }

  invert() {
    const direction = radios("direction");
    direction.value = direction.value === "down" ? "inverted" : "down";
    this.refresh();
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
  press({ key, target }) {
    const { graph } = this;
    /** @type {Record<string, () => void>} */
    const actions = { Escape: () => this.escape() };
    if (target === this.searchBox) {
      actions.Enter = () => graph.scroller.focus();
    } else if (!(target instanceof HTMLSelectElement)) {
      actions["/"] = () => this.searchBox.focus();
      actions["?"] = () => byId("help").toggleAttribute("open");
      actions.i = actions.I = () => this.invert();
      actions.t = actions.T = switchTheme;
      actions.Backspace = () => this.zoom(graph.zoomed.parent ?? this.root);
    }
    if (target === graph.scroller || target === document.body) {
      actions.Enter = () => this.zoom(graph.current ?? graph.zoomed);
      if (key.startsWith("Arrow")) actions[key] = () => graph.move(key);
    }
    actions[key]?.();
    return key in actions;
  }
}

function start() {
  document.title = `${data.info.title} · phpperf`;
  byId("title").textContent = byId("title").title = data.info.title;
  byId("summary").textContent = data.info.summary;
  onThemeChange(showLegend);
  startTheme();

  const empty = tree.size === 1;
  byId(empty ? "empty" : "main").hidden = false;
  if (empty) return;
  byId("activity").hidden = !names.some((name) => name.kind === "wait");
  byId("widths").hidden = !comparing;
  listEndpoints();
  new Page();
}

start();
