"""How long the HTML page takes to load and to answer, with 10,000 and with 100,000 nodes."""

import statistics
import tempfile
from pathlib import Path

from harness.page import Browser
from harness.processes import Processes
from harness.profiler import Phpperf

SIZES = (10_000, 100_000)
RUNS = 5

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
  invert: timed(() => press("i")),
};
"""


def milliseconds(browser: Browser, phpperf: Phpperf, leaves: int) -> dict[str, float]:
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
            small, large = (milliseconds(browser, phpperf, size) for size in SIZES)
    finally:
        browser.driver.quit()
    print(f"{'median ms':10}{SIZES[0]:10,}{SIZES[1]:10,}{'ratio':>8}")
    for action in small:
        print(
            f"{action:10}{small[action]:10.0f}{large[action]:10.0f}"
            f"{large[action] / small[action]:8.1f}"
        )


if __name__ == "__main__":
    run()
