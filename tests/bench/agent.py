"""What the agent costs beside a busy WordPress pool, and whether its memory stays flat."""

import re
import shutil
import statistics
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import FIXTURES, builds
from harness.agent import Agent
from harness.processes import Processes, cpu_seconds
from harness.profiler import Phpperf
from harness.receiver import SINKS, Receiver
from harness.servers import Fpm, load, new_folder
from harness.wordpress import WordPress

INTERVAL_SECONDS, INTERVALS = 15, 4
MINUTES, NAMES, NAMES_A_REQUEST = 20, 1_000_000, 500


@contextmanager
def workplace(parent: Path | None = None) -> Iterator[tuple[Processes, Path, Receiver]]:
    folder = new_folder(parent, "phpperf")
    try:
        with Receiver().start() as receiver, Processes() as processes:
            yield processes, folder, receiver
    finally:
        shutil.rmtree(folder)


def megabytes(agent: Agent, field: str) -> float:
    status = Path(f"/proc/{agent.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def totals(agent: Agent) -> list[float]:
    threads = Path(f"/proc/{agent.process.pid}/task").iterdir()
    process = sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
    bpf = agent.metric("cpu_seconds_total", **{"in": "bpf"})
    return [process, bpf, agent.metric("samples_total"), agent.metric("delivered_bytes_total")]


def cost(hz: int = 19) -> None:
    """An agent for each sink, all at once, with metrics on. Only one looks beyond the pool."""
    with workplace() as (processes, folder, receiver):
        site, phpperf = WordPress(processes, folder), Phpperf(processes, folder)
        sinks = {"dir": str(folder / "profiles")} | {sink: receiver.url for sink in SINKS}
        with load(site.front_page, clients=4):
            agents = {
                sink: Agent(phpperf, "-p", site.fpm.pid, "-F", hz, f"--{sink}", where)
                for sink, where in sinks.items()
            }
            agents["all --dir"] = Agent(phpperf, "-F", hz, "--dir", folder / "all")
            time.sleep(INTERVAL_SECONDS + 3)
            before, php_before = list(map(totals, agents.values())), cpu_seconds(site.fpm.pid)
            seconds = INTERVAL_SECONDS * INTERVALS
            time.sleep(seconds)
            after, php_after = list(map(totals, agents.values())), cpu_seconds(site.fpm.pid)
        print(f"agent at {hz} Hz: WordPress used {(php_after - php_before) / seconds:.2f} cores")
        print("sink        % of a core: process + BPF   peak MB   samples, KB an interval")
        for (sink, agent), start, end in zip(agents.items(), before, after):
            process, bpf, samples, size = (late - early for early, late in zip(start, end))
            sent = [request.size for request in receiver.accepted if request.sink == sink]
            if sent:
                size *= sum(sent) / agent.metric("delivered_bytes_total")
            print(
                f"--{sink:20} {process / seconds:.3%} + {bpf / seconds:.3%}"
                f" {megabytes(agent, 'VmHWM'):9.1f} {samples / INTERVALS:9.0f}"
                f" {size / INTERVALS / 1024:6.1f}"
            )


def memory() -> None:
    """The rate is raised until nearly every name is sampled; at 19 Hz few would be."""
    with workplace(Path("/dev/shm")) as (processes, folder, receiver):
        fpm = Fpm(processes, folder, builds.get("8.2"), env={"SCRATCH": folder})
        flags = ("-p", fpm.pid, "-F", 5000, "--cpu-budget", "off", "--pyroscope", receiver.url)
        agent = Agent(Phpperf(processes, folder), *flags, "--dir", folder / "profiles")
        seen: set[int] = set()
        start, requests = time.monotonic(), NAMES // NAMES_A_REQUEST // MINUTES
        for minute in range(MINUTES):
            sizes = []
            for request in range(requests):
                time.sleep(max(0, start + 60 * (minute + request / requests) - time.monotonic()))
                uri = f"/page-{minute}x{request}?names={NAMES_A_REQUEST}&spin=250"
                fpm.request(FIXTURES / "agent" / "unique_names.php", uri)
                sizes.append(megabytes(agent, "VmRSS"))
            while receiver.accepted:
                stacks = (stack for stack, _, _ in receiver.accepted.pop().upload.samples)
                seen |= {hash(name) for stack in stacks for name in stack if "unique_" in name}
            minutes, peak = (time.monotonic() - start) / 60, megabytes(agent, "VmHWM")
            print(
                f"{minutes:4.1f} min: {len(seen):7} names and paths arrived,"
                f" resident {statistics.median(sizes):.1f} MB, peak {peak:.1f} MB",
                flush=True,
            )


def run() -> None:
    cost()
    cost(hz=76)  # the samples of a pool four times as busy
    memory()
