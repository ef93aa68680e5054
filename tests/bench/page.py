"""How long the HTML page takes to load and to answer, with up to a million stacks."""

import statistics
import tempfile
from pathlib import Path

from harness.page import Browser
from harness.processes import Processes
from harness.profiler import Phpperf

SIZES = (10_000, 100_000, 1_000_000)
RUNS = 3

# Each action is followed by a read of the canvas, which makes Chromium finish drawing.
ACTIONS = """
const canvas = document.getElementById("canvas"), search = document.getElementById("search");
const press = (key) =>
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
const timed = (action) => {
  const start = performance.now();
  action();
  canvas.getContext("2d").getImageData(0, 0, 1, 1);
  return performance.now() - start;
};
return {
  load: performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd,
  move: timed(() => press("ArrowDown")),
  zoom: timed(() => ["ArrowDown", "Enter"].forEach(press)),
  search: timed(() => { search.value = "leaf1"; search.dispatchEvent(new Event("input")); }),
  choose: timed(() => document.querySelector("tbody td").click()),
  invert: timed(() => press("i")),
};
"""


def milliseconds(browser: Browser, phpperf: Phpperf, leaves: int) -> dict[str, float]:
    """Each stack ends in a function of its own, which is the most work for the tables."""
    stacks = (f"main;a{i % 10};b{i % 1000};leaf{i} {1 + i % 7}\n" for i in range(leaves))
    (phpperf.folder / "in.folded").write_text("".join(stacks))
    phpperf.run("report", "in.folded", "-o", "page.html")
    runs = []
    for _ in range(RUNS):
        browser.open(phpperf.folder / "page.html")
        runs.append(browser.run(ACTIONS))
    return {action: statistics.median(run[action] for run in runs) for action in runs[0]}


def run() -> None:
    browser = Browser()
    try:
        with tempfile.TemporaryDirectory() as folder, Processes() as processes:
            phpperf = Phpperf(processes, Path(folder))
            results = [milliseconds(browser, phpperf, size) for size in SIZES]
    finally:
        browser.close()
    print(f"{'median ms':10}" + "".join(f"{size:11,}" for size in SIZES))
    for action in results[0]:
        print(f"{action:10}" + "".join(f"{result[action]:11.0f}" for result in results))


if __name__ == "__main__":
    run()
