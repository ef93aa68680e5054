// Times of day, counts and outcomes as text.

import { element } from "../text.js";
import { originMs } from "./records.js";

/** @typedef {import("./records.js").Served} Served */

/** @param {number} ns From the origin. @returns {string} "2026-03-01 14:05:09.010" */
export function formatMoment(ns) {
  return new Date(originMs + Math.floor(ns / 1e6)).toISOString().slice(0, -1).replace("T", " ");
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A length of time, exact to the microsecond, with no digit that it does not need.
 * @param {number} ns
 */
export function formatExact(ns) {
  const us = Math.round(ns / 1e3);
  if (us < 1e3) return us ? `${us} µs` : "0";
  return us < 1e6 ? `${us / 1e3} ms` : `${us / 1e6} s`;
}

/** @param {Served} request @returns {string} Empty if it had no error. */
export function formatError({ facts: { error } }) {
  if (!error) return "";
  /** @type {Record<string, string>} */
  const texts = {
    exception: `Uncaught ${error.class ?? "exception"}`,
    memory_limit: "Memory limit reached",
    time_limit: "Time limit reached",
    killed: error.signal ? `Worker killed by signal ${error.signal}` : "Worker exited",
  };
  return texts[error.kind] ?? "Fatal error";
}

/** @param {Served} request */
export function statusBadge({ status, failed, facts }) {
  if (failed) return element("b", "badge failed", `✕ ${status || "failed"}`);
  return element("b", "badge", String(status || (facts.unfinished ? "…" : "–")));
}

/** @param {string} text @param {string} explanation */
export function warningBadge(text, explanation) {
  const badge = element("b", "badge warning", text);
  badge.title = explanation;
  return badge;
}
