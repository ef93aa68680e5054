// Light or dark: the system's choice, until the button makes another.

import { isDark } from "./colors.js";
import { byId } from "./text.js";

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
}

export function switchTheme() {
  setTheme(!isDark());
}

export function startTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  byId("theme").addEventListener("click", switchTheme);
  setTheme(prefersDark.matches);
}

/** @param {() => void} redraw */
export function onThemeChange(redraw) {
  const observer = new MutationObserver(redraw);
  observer.observe(document.documentElement, { attributeFilter: ["data-theme"] });
}
