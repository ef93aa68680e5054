"""How long a user waits for the first sample, and for `oneshot`."""

import subprocess
import time

from harness import CASES, Unavailable, builds
from harness.processes import Processes
from harness.profiler import BINARY
from harness.servers import MariaDb

from .context import Bench

FIRST_SAMPLE, ONESHOT = "start to first sample, 99 Hz", "oneshot, start to exit"
TABLE, DWARF = "PHP 8.2, built-in table", "PHP 8.1, full DWARF"
RUNS_A_ROUND = 3
# By the function that it blocks in.
BLOCKED = {
    "sleep": "sleep(3600);",
    "flock": "flock($held = fopen('lock', 'c'), LOCK_EX); flock(fopen('lock', 'c'), LOCK_EX);",
    "fread": "$pair = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);"
    " stream_set_timeout($pair[0], 3600); fread($pair[0], 1);",
    "mysqli::query": "(new mysqli(socket: getenv('DB_SOCKET')))->query('SELECT SLEEP(3600)');",
}


def first_sample(bench: Bench, subject: str, build: str, source: str) -> None:
    with Processes() as processes:
        php = processes.start(builds.get(build).command(CASES / "deep.php", 3600, 29))
        php.wait_for_cpu(0.05)
        seconds, phpperf = 0.1, bench.phpperf(processes)
        while len(bench.figures.rounds(FIRST_SAMPLE, subject, "ms")) < bench.rounds * RUNS_A_ROUND:
            stats = phpperf.record("-p", php.pid, "-d", seconds).stats
            if not stats["kept"]:
                seconds *= 2
                assert seconds < 30, stats
                continue
            assert source in stats["runtimes"][0]["layout_source"], stats["runtimes"]
            bench.figures.add(FIRST_SAMPLE, subject, {"ms": stats["first_sample_ns"] / 1e6})


def oneshot(bench: Bench, processes: Processes, function: str, database: MariaDb) -> None:
    command = builds.get("8.2").command(
        "-r", f"echo 'ready'; {BLOCKED[function]}", ini={"extension": ["mysqlnd", "mysqli"]}
    )
    php = processes.start(command, {"DB_SOCKET": database.socket}, cwd=bench.folder)
    php.wait_for_output("ready")

    def shows_function() -> bool:
        argv = [str(BINARY), "oneshot", str(php.pid)]
        return function in subprocess.run(argv, capture_output=True, text=True).stdout

    php.wait_until(shows_function, f"PHP to block in {function}")
    for _ in range(bench.rounds * RUNS_A_ROUND):
        started = time.monotonic()
        shown = shows_function()
        bench.figures.add(ONESHOT, f"in {function}", {"ms": (time.monotonic() - started) * 1e3})
        assert shown, function


def run(bench: Bench) -> None:
    """wall time, with warm file caches"""
    first_sample(bench, TABLE, "8.2", "table")
    try:
        first_sample(bench, DWARF, "8.1", "DWARF")
    except Unavailable as reason:
        print(f"Leaving out {DWARF}: {reason}")
    with Processes() as processes:
        database = MariaDb(processes, bench.folder)
        for function in BLOCKED:
            oneshot(bench, processes, function, database)
    bench.figures.print([FIRST_SAMPLE, ONESHOT], {"ms": "ms"})
