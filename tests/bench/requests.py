"""What `phpperf requests` and the agent's recorder cost, and how exact the durations are."""

import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from harness import builds
from harness.agent import Agent
from harness.processes import Processes, wait_for
from harness.requests import Mixed, ask, visit, watching
from harness.servers import Apache, Fpm, Nginx, new_folder
from harness.wordpress import WordPress

from .agent import megabytes
from .context import Bench, progress
from .meters import cpu_ns, profiler_ns

PAIRS_A_ROUND = 10
RATE, AGENT_SECONDS = 2000, 80
CHECKED_REQUESTS = 10_000
QUIET = {"display_errors": 0, "log_errors": 0}


def cpu_a_request(send: Callable[[], object], seconds: float, *pids: int) -> list[float]:
    """In µs, for each process. A probe's time and the scheduler hook's count as PHP's."""
    before, end, count = [cpu_ns(pid) for pid in pids], time.monotonic() + seconds, 0
    while time.monotonic() < end:
        send()
        count += 1
    time.sleep(0.15)  # for phpperf's last pass over the ring
    return [(cpu_ns(pid) - start) / count / 1e3 for pid, start in zip(pids, before)]


def mean_and_noise(values: list[float]) -> str:
    noise = 2 * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.mean(values):.2f} ±{noise:.2f}"


def cost(
    bench: Bench, processes: Processes, name: str, fpm: Fpm, send: Callable[[], object]
) -> None:
    [worker] = wait_for(fpm.workers, "a worker")
    cpu_a_request(send, bench.seconds, worker)
    [before] = cpu_a_request(send, bench.seconds, worker)
    for _ in range(bench.rounds * PAIRS_A_ROUND):
        watcher = bench.phpperf(processes).start_sampling("requests", "-p", fpm.pid)
        cpu_a_request(send, bench.seconds / 2, worker)  # its caches fill
        starts = profiler_ns(watcher.pid), cpu_ns(worker)
        php, own = cpu_a_request(send, bench.seconds, worker, watcher.pid)
        # Far steadier than the difference, but without the traps and the timer's interrupts.
        metered = php * (profiler_ns(watcher.pid) - starts[0]) / (cpu_ns(worker) - starts[1])
        assert watcher.stop(signal.SIGINT) == 0, watcher
        [after] = cpu_a_request(send, bench.seconds, worker)
        alone, before = (before + after) / 2, after
        added = {"alone": alone, "in_php": php - alone, "own": own, "both": php + own - alone}
        added |= {"percent": 100 * added["both"] / alone, "metered": metered}
        bench.figures.add(name, "requests", added | {"metered_percent": 100 * metered / php})
    for measure, values in bench.figures[name]["requests"].items():
        print(f"{name}, {measure}: {mean_and_noise(values)}{'' if 'percent' in measure else ' µs'}")


def empty_request(bench: Bench, processes: Processes) -> None:
    script = new_folder(bench.folder, "empty") / "index.php"
    script.write_text("<?php")
    fpm = Fpm(processes, bench.folder, builds.get("8.2"), 1, "opcache")
    cost(bench, processes, "empty request", fpm, lambda: fpm.request(script))


def wordpress(bench: Bench, processes: Processes) -> None:
    site = WordPress(processes, bench.folder, workers=1)
    cost(bench, processes, "WordPress request", site.fpm, site.front_page)


def durations(bench: Bench, processes: Processes) -> None:
    for name in ("nginx", "Apache"):
        mixed = Mixed(new_folder(bench.folder, "mixed"))
        if name == "nginx":
            pool = {"pm.max_requests": 70}
            fpm = Fpm(processes, bench.folder, builds.get("8.2"), 8, "opcache", QUIET, pool)
            pid, port = fpm.pid, Nginx(processes, bench.folder, fpm, mixed.script).port
        else:
            apache = Apache(processes, bench.folder, mixed.script.parent, 8, is_logged=True)
            pid, port = apache.pid, apache.port

        def send(number: int, port: int = port) -> None:
            visit(port, mixed.path(number), {"X-Request-Id": str(number)})

        with watching(bench.phpperf(processes), "-p", pid) as requests:
            with ThreadPoolExecutor(2) as clients:
                list(clients.map(send, range(CHECKED_REQUESTS)))
        own = mixed.own_figures()
        apart = sorted(
            abs(each["duration_ns"] / 1e3 - own[each["request_id"]]["seconds"] * 1e6)
            for each in requests
        )
        print(
            f"{name}: {sum(each <= 1000 for each in apart) / len(apart):.2%} of {len(apart)}"
            f" durations within 1 ms of PHP's; median {statistics.median(apart):.0f} µs apart"
        )


def recorder(bench: Bench, processes: Processes) -> None:
    """Each request has a sampled trace of its own, and one in eight fails."""
    folder = new_folder(bench.folder, "recorder")
    mixed, fpm = Mixed(folder), Fpm(processes, folder, builds.get("8.2"), 4, "opcache", QUIET)
    flags = ("-p", fpm.pid, "--dir", folder / "profiles", "--requests", folder / "requests")
    agent = Agent(bench.phpperf(processes), *flags)
    start, sizes = time.monotonic(), []
    for number in range(RATE * AGENT_SECONDS):
        time.sleep(max(0, start + number / RATE - time.monotonic()))
        path = "/throw" if number % 8 == 0 else f"/plain/{number}"
        ask(fpm, mixed.script, path, HTTP_TRACEPARENT=f"00-{number + 1:032x}-{1:016x}-01")
        if (number + 1) % (RATE * AGENT_SECONDS // 8) == 0:
            sizes.append(f"{megabytes(agent, 'VmRSS'):.1f}")
    seconds = time.monotonic() - start
    print(
        f"recorder at {RATE * AGENT_SECONDS / seconds:.0f} requests a second: resident"
        f" {', '.join(sizes)} MB, peak {megabytes(agent, 'VmHWM'):.1f} MB;"
        f" {cpu_ns(agent.process.pid) / 1e9 / seconds:.1%} of a core"
    )


def run(bench: Bench) -> None:
    """CPU added to a request, durations against PHP's clock, and the recorder's memory"""
    for part in (empty_request, wordpress, durations, recorder):
        if bench.wants(part.__name__):
            progress(part.__name__)
            with Processes() as processes:
                part(bench, processes)
