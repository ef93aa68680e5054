// Numbers as text, and text as elements. Nothing from a profile is ever parsed as markup.

import { data } from "./data.js";

/** @typedef {import("./data.js").Name} Name */

/** @param {number} bytes */
export function formatBytes(bytes) {
  if (bytes < 1000) return `${Math.round(bytes)} B`;
  const power = Math.floor(Math.log10(bytes) / 3);
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

/** @param {number} ns */
export function formatAmount(ns) {
  const { unit, period } = data.info;
  if (unit === "bytes") return formatBytes(ns);
  if (unit !== "nanoseconds") return Math.round(ns / period).toLocaleString("en");
  if (ns === 0) return "0";
  if (ns < 1e6) return `${(ns / 1e3).toFixed(0)} µs`;
  if (ns < 1e9) return `${(ns / 1e6).toFixed(1)} ms`;
  if (ns < 600e9) return `${(ns / 1e9).toFixed(2)} s`;
  return ns < 7200e9 ? `${(ns / 60e9).toFixed(1)} min` : `${(ns / 3600e9).toFixed(1)} h`;
}

/**
 * Outside a table, a bare count needs its unit.
 * @param {number} ns
 */
export function formatAmountWithUnit(ns) {
  const amount = formatAmount(ns);
  const { column, unit } = data.info;
  if (unit === "nanoseconds" || unit === "bytes") return amount;
  return `${amount} ${amount === "1" && column === "samples" ? "sample" : column}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} change */
export function formatSign(change) {
  return change < 0 ? "−" : "+";
}

/** @param {number} before @param {number} after */
export function formatGrowth(before, after) {
  if (!before && !after) return "";
  if (!before || !after) return after ? "new" : "gone";
  const percent = Math.round((100 * (after - before)) / before);
  return percent ? `${formatSign(percent)}${Math.abs(percent)}%` : "0%";
}

/** @param {Name} name */
export function formatPlace(name) {
  return name.file && name.line ? `${name.file}:${name.line}` : name.file;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @template {HTMLElement} Type
 * @param {string} id @param {new () => Type} type
 */
export function typedById(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export function byId(id) {
  return typedById(id, HTMLElement);
}
