// The buttons, lists and boxes above the graph and the table. Each stands for a key of the URL.

import { comparing, data, names, tree } from "./data.js";
import { NO_FILTER, endpointNames } from "./entries.js";
import { measureEntries } from "./measure.js";
import { TABS } from "./tabs.js";
import { byId, formatShare, typedById } from "./text.js";

export const FIRST_VIEW = {
  view: "down",
  activity: "all",
  widths: "both",
  endpoint: "",
  package: "",
  range: "",
  search: "",
  regex: "",
  zoom: "",
  tab: Object.keys(TABS).find((name) => TABS[name].isOffered) ?? "",
  sort: "",
  function: "",
  file: "",
  call: "",
  callers: "",
  callees: "",
};
export const NO_SUBJECT = { function: "", file: "", call: "" };

/** @typedef {typeof FIRST_VIEW} ViewState */
/** @typedef {"view" | "activity" | "widths" | "tab"} RadioKey */

/**
 * What else a choice undoes.
 * @type {Record<RadioKey, Partial<ViewState>>}
 */
const RADIOS = { view: { zoom: "" }, activity: {}, widths: {}, tab: { sort: "" } };
const RADIO_KEYS = /** @type {RadioKey[]} */ (Object.keys(RADIOS));

/** @param {RadioKey} key @returns {HTMLInputElement[]} */
function radios(key) {
  return [...byId(key).querySelectorAll("input")];
}

function offerEndpoints() {
  const { after } = measureEntries("endpoints", endpointNames.length, NO_FILTER);
  const whole = after.self.reduce((sum, time) => sum + time, 0);
  const sides = data.before ? [data.after, data.before] : [data.after];
  const hasNone = sides.some(({ endpoints }) => endpoints?.includes(0) ?? true);
  const ids = [...endpointNames.keys()].filter((id) => id || hasNone);
  for (const id of ids.sort((a, b) => after.self[b] - after.self[a])) {
    const share = after.self[id] ? ` · ${formatShare(after.self[id], whole)}` : "";
    byId("endpoint").append(new Option(endpointNames[id] + share, endpointNames[id]));
  }
  byId("endpoint").hidden = endpointNames.length === 1;
}

/** Hides those that this profile has no use for. */
export function offerControls() {
  byId("view").hidden = byId("graph-panel").hidden = tree.size === 1;
  byId("activity").hidden = !names.some((name) => name.kind === "wait");
  byId("widths").hidden = !comparing;
  for (const radio of radios("tab")) {
    radio.disabled = !TABS[radio.value].isOffered;
    radio.parentElement?.toggleAttribute("hidden", radio.disabled);
  }
  offerEndpoints();
}

/** @param {import("./url_state.js").UrlState<ViewState>} url */
export function listenToControls(url) {
  const search = typedById("search", HTMLInputElement);
  const pattern = typedById("pattern", HTMLInputElement);
  const endpoint = typedById("endpoint", HTMLSelectElement);
  for (const key of RADIO_KEYS)
    for (const radio of radios(key))
      radio.addEventListener("change", () => url.set({ ...RADIOS[key], [key]: radio.value }));
  endpoint.addEventListener("change", () => url.set({ endpoint: endpoint.value }));
  pattern.addEventListener("change", () => url.set({ regex: pattern.checked ? "1" : "" }));
  search.addEventListener("input", () =>
    url.set({ ...NO_SUBJECT, search: search.value }, "typing"),
  );
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
}

/**
 * An address may have been edited, or be from another profile.
 * @param {ViewState} state
 * @returns {ViewState} With the first view's value wherever the page does not offer that given.
 */
export function offeredState(state) {
  const offered = { ...state };
  for (const key of RADIO_KEYS) {
    const isOffered = radios(key).some(({ value, disabled }) => value === state[key] && !disabled);
    if (!isOffered || byId(key).hidden) offered[key] = FIRST_VIEW[key];
  }
  return offered;
}

/** @param {ViewState} state @param {string} range In words. */
export function showControls(state, range) {
  for (const key of RADIO_KEYS)
    for (const radio of radios(key)) radio.checked = radio.value === state[key];
  const search = typedById("search", HTMLInputElement);
  if (search.value !== state.search) search.value = state.search;
  typedById("pattern", HTMLInputElement).checked = Boolean(state.regex);
  typedById("endpoint", HTMLSelectElement).value = state.endpoint;
  const isListed = endpointNames.length > 1 && endpointNames.includes(state.endpoint);
  byId("endpoint-chip").textContent = isListed ? "" : state.endpoint;
  byId("package-chip").textContent = state.package;
  byId("range-chip").textContent = range;
}
