// What to change: a line for each finding, which opens to its evidence and its remedy.

import { byId, element } from "./text.js";

/**
 * @typedef {object} Finding What findings_json() wrote.
 * @property {string} id
 * @property {string} title
 * @property {number | null} share
 * @property {string} share_text
 * @property {string} evidence
 * @property {string} remedy
 * @property {string | null} search Text in the name of a frame that shows it.
 */

/** @param {Finding} finding @param {(text: string) => void} [onSearch] */
function findingRow({ title, share, share_text: shareText, evidence, remedy, search }, onSearch) {
  const body = element(
    "div",
    "",
    element("p", "evidence", evidence),
    element("p", "remedy", element("strong", "", "Remedy "), remedy),
  );
  if (search && onSearch) {
    const button = element("button", "plain", "Show in the graph");
    button.addEventListener("click", () => onSearch(search));
    body.append(button);
  }
  const summary = element(
    "summary",
    "",
    element("span", "share", share === null ? "share unknown" : shareText),
    element("strong", "", title),
    element("span", "preview", remedy),
  );
  return element("details", "", summary, body);
}

/**
 * Fills the page's `<section id="findings" class="panel" hidden>`, which stays hidden without any.
 * @param {Finding[]} findings @param {(text: string) => void} [onSearch]
 */
export function showFindings(findings, onSearch) {
  const scope = Object.assign(element("p", "note"), { id: "findings-scope" });
  const rows = findings.map((finding) => findingRow(finding, onSearch));
  byId("findings").replaceChildren(...rows, scope);
  byId("findings").hidden = !findings.length;
}

/**
 * Findings do not follow a page's filters, and say so while one is on.
 * @param {boolean} isFiltered
 */
export function noteFindingsScope(isFiltered) {
  byId("findings-scope").textContent = isFiltered ? "Findings are of the whole recording" : "";
}
