"""How long the page of requests takes to open and to answer, with 50,000 requests."""

import statistics
import tempfile
from pathlib import Path

from harness import scripted
from harness.firefox import Firefox
from harness.page import Browser

from .figures import print_table

REQUESTS = 50_000
RUNS = 3

# Each figure ends when the frame after the action has been painted. Opening counts from the start
# of the navigation.
ACTIONS = """
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
const timed = async (action) => {
  const start = performance.now();
  action();
  await painted();
  return performance.now() - start;
};
const click = (selector) => () => document.querySelector(selector).click();
const search = document.getElementById("search");
return (async () => ({
  open: (await painted(), performance.now()),
  sort: await timed(click("#request-columns th:last-child button")),
  choose: await timed(click("#request-rows tr")),
  find: await timed(() => { search.value = "page1"; search.dispatchEvent(new Event("input")); }),
}))();
"""


def cpu_to_open(chromium: Browser, page: Path) -> float:
    """Its main thread's milliseconds, which hold on a busy machine too."""
    command = chromium.driver.execute_cdp_cmd
    command("Performance.enable", {"timeDomain": "threadTicks"})
    chromium.open(page)
    metrics = command("Performance.getMetrics", {})["metrics"]
    chromium.close()
    return next(1000 * float(one["value"]) for one in metrics if one["name"] == "TaskDuration")


def milliseconds(browser: Browser, page: Path) -> dict[str, float]:
    runs = []
    try:
        for _ in range(RUNS):
            browser.open(page)
            runs.append(browser.run(ACTIONS))
    finally:
        browser.close()
    return {action: statistics.median(run[action] for run in runs) for action in sorted(runs[0])}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = scripted.write(Path(folder) / "page.html", scripted.busy_site(REQUESTS))
        print(f"{REQUESTS:,} requests, {page.stat().st_size / 1e6:.1f} MB")
        print(f"Chromium opens it with {cpu_to_open(Browser(), page):.0f} ms of CPU")
        chromium, firefox = milliseconds(Browser(), page), milliseconds(Firefox(), page)
    rows = [[action, f"{chromium[action]:.0f}", f"{firefox[action]:.0f}"] for action in chromium]
    print_table([["median ms", "Chromium", "Firefox"], *rows])
