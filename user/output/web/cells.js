// The columns that the tables of the profile's page are made of. Their items are ids.

import { kindColor, swatch } from "./colors.js";
import { comparing, data, isWithinNoise, names } from "./data.js";
import {
  element,
  formatAmount,
  formatGrowth,
  formatPlace,
  formatShare,
  formatSign,
} from "./text.js";

/** @typedef {import("./measure.js").Measures} Measures */
/** @typedef {import("./sorted_table.js").TableColumn<number>} Column */

export const NOISE_NOTE = "~ within the sampling noise.";

/**
 * A name or a path that loses its middle or its start when it must, since its end tells most.
 * @param {string} text
 */
export function nameParts(text) {
  if (text.startsWith("[")) return element("span", "parts", element("span", "start", text));
  const [lead] = /^\{closure:|^[^/]* \(/.exec(text) ?? [""];
  const rest = element("span", "end", element("bdi", "", text.slice(lead.length)));
  return element("span", "parts", element("span", "lead", lead), rest);
}

/** @param {number} time @param {number} whole */
export function timeCell(time, whole, className = "number time") {
  if (!time) return element("td", className);
  const share = element("span", "", formatShare(time, whole));
  const cell = element("td", className, formatAmount(time), share);
  cell.style.setProperty("--part", `${(100 * time) / whole}%`);
  return cell;
}

/** @param {string} title @param {Float64Array} times @param {number} whole @returns {Column} */
export function timeColumn(title, times, whole, className = "number time") {
  return {
    title,
    className,
    value: (id) => times[id],
    cell: (id) => timeCell(times[id], whole, className),
  };
}

/**
 * @param {string} title @param {Float64Array} before @param {Float64Array} after
 * @returns {Column}
 */
export function changeColumn(title, before, after, className = "number time change") {
  return {
    title,
    className,
    value: (id) => after[id] - before[id],
    cell(id) {
      const change = after[id] - before[id];
      if (2 * Math.abs(change) < data.info.period) return element("td", className);
      const isNoise = isWithinNoise(before[id], after[id]);
      const direction = change > 0 ? "grew" : "shrank";
      const cell = element(
        "td",
        `${className} ${isNoise ? "noise" : direction}`,
        formatSign(change) + formatAmount(Math.abs(change)),
        element("span", "", formatGrowth(before[id], after[id])),
      );
      if (isNoise) cell.title = "Within the sampling noise";
      return cell;
    },
  };
}

/** @param {string} title @param {string} className @param {(id: number) => string} text */
export function textColumn(title, className, text) {
  return {
    title,
    className,
    value: text,
    /** @param {number} id */
    cell: (id) => Object.assign(element("td", className, nameParts(text(id))), { title: text(id) }),
  };
}

/** @param {string} title @returns {Column} */
export function nameColumn(title) {
  const column = textColumn(title, "name", (id) => names[id].text);
  return {
    ...column,
    cell(id) {
      const cell = column.cell(id);
      cell.firstElementChild?.prepend(swatch(kindColor(names[id].kind, names[id].shade)));
      return cell;
    },
  };
}

export const PLACE_COLUMN = textColumn("File", "place", (id) => formatPlace(names[id]));

/**
 * @param {Measures} sums @param {Measures} nodes What the shares are of.
 * @param {boolean} hasTotals Whether a row's total is more than its self time.
 */
export function amountColumns({ after, before, waiting, runnable }, nodes, hasTotals) {
  const whole = nodes.after.total[0];
  const minor = "number time minor";
  if (comparing && hasTotals) {
    return [
      changeColumn("Self change", before.self, after.self),
      changeColumn("Total change", before.total, after.total, "number time change second"),
      timeColumn("Total after", after.total, whole, minor),
    ];
  }
  if (comparing) {
    return [
      changeColumn("Change", before.self, after.self),
      timeColumn("Before", before.self, nodes.before.total[0], minor),
      timeColumn("After", after.self, whole, "number time second"),
    ];
  }
  const columns = [timeColumn(hasTotals ? "Self" : "Total", after.self, whole)];
  if (hasTotals) columns.push(timeColumn("Total", after.total, whole));
  const rank = hasTotals ? minor : "number time second";
  const lead = hasTotals ? "Self waiting" : "Waiting";
  if (nodes.waiting.total[0]) columns.push(timeColumn(lead, waiting.self, whole, rank));
  if (nodes.runnable.total[0])
    columns.push(timeColumn(hasTotals ? "Self for CPU" : "For CPU", runnable.self, whole, minor));
  return columns;
}
