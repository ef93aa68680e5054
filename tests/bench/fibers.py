"""How long `oneshot --fibers` takes, with the event loop asleep and with it never resting."""

import json
import subprocess
import time

from harness import builds
from harness.processes import Processes
from harness.profiler import BINARY

from .context import Bench

FIBERS, RUNS_A_ROUND = 10_000, 3
SCENARIO = f"oneshot, {FIBERS:,} fibers of 10 frames"
LOOPS = {"asleep": "sleep(3600);", "running": "while (true);"}
SOURCE = f"""
    function park($depth) {{ $depth ? park($depth - 1) : Fiber::suspend(); }}
    for ($i = 0; $i < {FIBERS}; $i++) ($fibers[] = new Fiber(fn() => park(7)))->start();
    echo 'ready';"""


def timed(*arguments: object) -> tuple[float, str]:
    started = time.monotonic()
    argv = [str(word) for word in (BINARY, "oneshot", "--json", *arguments)]
    output = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    return (time.monotonic() - started) * 1e3, output


def run(bench: Bench) -> None:
    """wall time, start to exit"""
    for state, loop in LOOPS.items():
        with Processes() as processes:
            php = processes.start(builds.get("8.2").command("-r", SOURCE + loop))
            php.wait_for_output("ready")
            for _ in range(bench.rounds * RUNS_A_ROUND):
                ms, output = timed("--fibers", php.pid)
                (group,) = json.loads(output)["suspended"]["groups"]
                assert (group["count"], len(group["frames"])) == (FIBERS, 10), group["count"]
                bench.figures.add(SCENARIO, state, {"ms": ms, "plain": timed(php.pid)[0]})
    bench.figures.print([SCENARIO], {"ms": "ms with --fibers", "plain": "ms without"})
