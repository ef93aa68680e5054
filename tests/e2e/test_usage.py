"""Each process's usage, peak and limit, against PHP's own figures."""

import json
import re
from pathlib import Path

import pytest

from harness import FIXTURES, builds
from harness.agent import Agent
from harness.processes import wait_for
from harness.terminal import Terminal

HOLD = FIXTURES / "memory/hold.php"
LIMIT = 200 << 20
STRIPPED = ["7.4", "8.2", "8.4", "8.2-zts-stripped"]
OTHERS = [name for name in builds.ALL if name not in STRIPPED and "host" not in name]


def start(processes, command, env=None):
    process = processes.start(command, env)
    process.wait_for_output("]\n")
    usage, peak, real = json.loads(process.stdout.splitlines()[0])
    return process, {"usage": usage, "peak": peak, "real": real, "limit": LIMIT}


def assert_figures(found, printed):
    """The script has allocated a little since."""
    assert {key: found[f"{key}_bytes"] for key in printed} == pytest.approx(printed, abs=4096)


def memory_of(phpperf, pid):
    return json.loads(phpperf.run("oneshot", "--json", pid).stdout)["memory"]


@pytest.mark.parametrize(
    "php",
    [*STRIPPED, *(pytest.param(name, marks=pytest.mark.long) for name in OTHERS)],
    indirect=True,
)
def test_oneshot_has_the_figures_of_php(phpperf, processes, php):
    process, printed = start(processes, php.command(HOLD))
    (found,) = memory_of(phpperf, process.pid)
    assert_figures(found, printed)
    resident = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]
    assert found["resident_bytes"] == pytest.approx(int(resident) << 10, rel=0.05)


@pytest.mark.parametrize("php", ["8.2-zts-host-stripped"], indirect=True)
def test_the_heaps_of_threads_add_up(phpperf, processes, php):
    process, printed = start(processes, php.command(HOLD, threads=2))
    process.wait_until(lambda: process.stdout.count("]") == 2, "both threads")
    (found,) = memory_of(phpperf, process.pid)
    assert found["usage_bytes"] == pytest.approx(2 * printed["usage"], rel=0.05)


@pytest.mark.sanitized
def test_each_command_shows_them_and_what_a_library_holds(phpperf, processes, php):
    process, printed = start(processes, php.command(HOLD, ini={"extension": "sqlite3"}))
    trace = phpperf.run("trace", "--json", "--memory", "--limit", 2, "-F", 999, process.pid).stdout
    sample = json.loads(trace.splitlines()[1])
    assert_figures(sample, printed)
    assert 28e6 < sample["outside_heap_bytes"] < 40e6

    flags = ("--limit", 2, "-F", 999, process.pid)
    assert "_bytes" not in phpperf.run("trace", *flags).stdout
    phpperf.run("trace", "--memory", "-o", "trace.txt", *flags)
    assert f" limit_bytes={LIMIT} " in (phpperf.folder / "trace.txt").read_text()
    assert "hold" in phpperf.run("report", "trace.txt").stdout

    usage, peak = (f"{printed[key] / 2**20:.1f} MiB" for key in ("usage", "peak"))
    assert "MiB" not in phpperf.run("oneshot", process.pid).stdout
    assert re.search(
        rf"{process.pid} +{usage} +{peak} .* 200.0 MiB",
        phpperf.run("oneshot", "--memory", process.pid).stdout,
    )
    top = phpperf.run("top", "--memory", *flags).stdout
    assert re.search(rf"{usage} +{peak} +200.0 MiB +\d\d.\d MiB  {process.pid} ", top), top
    heading = f"largest heap: pid {process.pid} uses {usage}, peak {peak}, limit 200.0 MiB\n"
    assert heading in phpperf.run("top", *flags).stdout

    agent = Agent(phpperf, "-p", process.pid, "--dir", "profiles", "--service", "shop")
    wait_for(lambda: agent.metric("samples_total"), "a sample")
    for name in ("php_memory_bytes", "php_memory_max_bytes"):
        found = {f"{key}_bytes": agent.metric(name, service="shop", kind=key) for key in printed}
        assert_figures(found, printed)
    assert agent.metric("php_memory_limit_ratio") == pytest.approx(printed["real"] / LIMIT)


@pytest.mark.long
def test_idle_workers_are_listed_and_their_master_is_not(phpperf, start_fpm):
    fpm = start_fpm(3)
    workers = wait_for(lambda: len(fpm.workers()) == 3 and sorted(fpm.workers()), "the workers")
    assert sorted(each["pid"] for each in memory_of(phpperf, fpm.pid)) == workers
    top = phpperf.run("top", "--memory", "-d", "100ms", fpm.pid).stdout
    assert sorted(map(int, re.findall(r"iB  (\d+)", top))) == workers


def test_a_person_sees_them_without_asking(phpperf, processes, start_fpm):
    fpm = start_fpm(7)
    wait_for(lambda: len(fpm.workers()) == 7, "the workers")

    def shown(*arguments):
        with Terminal() as terminal:
            command = [phpperf.binary, *arguments, fpm.pid]
            assert processes.start(command, stdout=terminal.device).wait() == 0
            return terminal.shown()

    text = shown("oneshot")
    assert len(re.findall(r"iB  pool ", text)) == 5 and "and 2 smaller" in text, text
    assert len(re.findall(r"iB  pool ", shown("oneshot", "--memory"))) == 7
    assert re.search("USAGE +PEAK +LIMIT", shown("top", "--plain", "--view=workers", "-d100ms"))


def test_without_the_allocator_only_the_resident_size_is_known(phpperf, processes, php):
    process, _ = start(processes, php.command(HOLD), {"USE_ZEND_ALLOC": "0"})
    (found,) = memory_of(phpperf, process.pid)
    assert found["usage_bytes"] is None and found["resident_bytes"] > 10 << 20
    assert "USE_ZEND_ALLOC=0" in phpperf.run("oneshot", "--memory", process.pid).stdout
