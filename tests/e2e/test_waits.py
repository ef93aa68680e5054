"""Wall-clock and off-CPU time."""

import json
import os
import re
import time
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, switching
from harness.blocked import SCRIPT, WAYS, blocked, wait_until_asleep
from harness.bpftool import debian_12
from harness.cache import run_tool
from harness.profiler import Recording, has_examined


def errors_in_points(recording):
    """By step, against the percentages that the program printed."""
    measured = {
        step: float(share) for step, share in map(str.split, recording.process.stdout.splitlines())
    }
    assert len(measured) == 3
    sampled = recording.profile.where(lambda stack: measured.keys() & set(stack))
    return [100 * sampled.share(step) - share for step, share in measured.items()]


def percentages(amounts):
    return {step: 100 * amount / sum(amounts.values()) for step, amount in amounts.items()}


@pytest.mark.alone
@pytest.mark.sanitized
def test_wall_time_is_what_the_program_measures(phpperf, php):
    command = php.command(CASES / "waits.php", 4)
    recording = phpperf.record("--mode", "wall", "-F", 999, "--", *command)
    assert max(map(abs, errors_in_points(recording))) <= 2, str(recording.profile)
    assert recording.profile.under("usleep").self_share("[waiting]") > 0.9
    assert not recording.profile.under("compute").under("[waiting]")


@pytest.mark.alone
@pytest.mark.parametrize("depth", [700, 4000])
def test_ticks_that_walks_cost_are_no_waits(phpperf, php, depth):
    command = php.command(CASES / "deep.php", 0.5, depth)
    stats = phpperf.record("--mode", "wall", "-F", 10000, "--", *command).stats
    assert stats["waits"] < 0.1 * stats["ticks"], stats


def test_offcpu_has_only_waits(phpperf, php):
    profile = phpperf.record("--mode", "offcpu", "--", *php.command(CASES / "waits.php", 1)).profile
    assert {stack[-1] for stack in profile} <= {"[waiting]", "[waiting for cpu]"}
    assert profile.share("nap") > profile.share("wait_for_socket") > 0.1


@pytest.mark.alone
def test_thinning_bounds_the_walks_and_keeps_the_shares(phpperf, php):
    rounds = 300
    command = php.command(switching.SCRIPT, rounds)
    recording = phpperf.record("--mode", "wall", "-F", 999, "--", *command)
    seconds = recording.stats["duration_ns"] / 1e9
    assert recording.stats["waits"] < min(rounds * 1500 / 2, seconds * 8000)
    errors = switching.share_errors(recording)
    assert len(errors) == 3
    assert max(map(abs, errors.values())) <= 5, str(recording.profile)


def test_a_task_that_was_not_php_is_followed_once_it_is(phpperf, php):
    """Each shell waits before it becomes PHP. A fork may get the place of a task that has ended."""
    code = """
        function nap() { usleep(2000); }
        fgets(STDIN);
        nap();
        for ($i = 0; $i < 10; $i++) {
            exec('sleep 0.001');
            usleep(10000);
            if (!pcntl_fork()) { nap(); exit; }
            pcntl_wait($status);
        }
    """
    script = 'for run in 1 2 3; do (sleep 0.01; exec "$@"); done'
    command = ["sh", "-c", script, "sh", *php.command("-r", code)]
    arguments = ("--mode", "offcpu", "-F", 10000, "--by", "pid", "--", *command)
    read_end, write_end = os.pipe()
    recording = Recording(phpperf, *arguments, stdin=read_end)
    process = recording.process
    process.wait_until(lambda: has_examined(process.pid, command), "PHP to be found")
    os.close(write_end)
    os.close(read_end)
    naps = recording.finish().profile.under("nap")
    assert len({stack[0] for stack in naps}) == 3 * 11, naps


def test_a_pool_that_blocks_at_once_is_all_there(phpperf, processes, php, monkeypatch):
    monkeypatch.setenv("PHPPERF_RING_KB", "65536")
    workers = 200
    read_end, write_end = os.pipe()
    pool = processes.start(php.command(FIXTURES / "herd.php", workers, 600), stdin=read_end)
    pool.wait_until(lambda: pool.stdout.count("r") == workers, "its workers to start")
    with phpperf.recording("--mode", "wall", "--by", "pid", "-p", pool.pid) as recording:
        os.close(write_end)
        pool.wait_until(lambda: pool.stdout.count("s") == workers, "its workers to block")
        time.sleep(1)
    os.close(read_end)
    seen = {stack[0] for stack in recording.profile.under("stuck")}
    assert workers - recording.stats["lost"]["waits"] <= len(seen) <= workers


@pytest.mark.parametrize("way", WAYS)
def test_a_wait_that_outlasts_the_run_fills_it(phpperf, processes, workdir, php, way):
    with blocked(processes, workdir, php, way) as process:
        recording = phpperf.record("--mode", "wall", "-F", 100, "-d", "300ms", "-p", process.pid)
    stack = (str(SCRIPT), f"Stuck::{way}", WAYS[way][0], "[waiting]")
    assert recording.profile == {stack: pytest.approx(recording.stats["duration_ns"] / 1e7, abs=1)}


def test_a_wait_from_before_the_run_counts_until_it_ends(phpperf, processes, php):
    code = "function first() { fgets(STDIN); } first(); echo 'woken'; sleep(1000);"
    read_end, write_end = os.pipe()
    process = processes.start(php.command("-r", code), stdin=read_end)
    wait_until_asleep(process.pid)
    with phpperf.recording("--mode", "wall", "-F", 1000, "-p", process.pid) as recording:
        wait_until_asleep(process.pid)
        os.write(write_end, b"\n")
        process.wait_for_output("woken")
        wait_until_asleep(process.pid)
    os.close(read_end)
    os.close(write_end)
    profile, milliseconds = recording.profile, recording.stats["duration_ns"] / 1e6
    assert profile.under("fgets").total() >= 100 and profile.under("sleep").total() >= 100
    assert profile.total() == pytest.approx(milliseconds, rel=0.05)


def set_hook_active(pid, is_active):
    """CONFIG_ACTIVE, the first bit of phpperf's map `settings`."""
    bpftool = (debian_12(), "--json", "map")
    infos = "".join(each.read_text() for each in Path(f"/proc/{pid}/fdinfo").iterdir())
    own = {int(number) for number in re.findall(r"map_id:\s*(\d+)", infos)}
    maps = json.loads(run_tool(*bpftool, "show"))
    (number,) = [each["id"] for each in maps if each["id"] in own and each["name"] == "settings"]
    entry = ("id", number, "key", 0, 0, 0, 0)
    first, *rest = json.loads(run_tool(*bpftool, "lookup", *entry))["value"]
    run_tool(*bpftool, "update", *entry, "value", int(first, 16) & ~1 | is_active, *rest)


def test_a_wait_whose_end_the_hook_missed_still_counts(phpperf, processes, php, workdir):
    code = """
        function missed() { fgets(STDIN); }
        fgets(STDIN); echo 'first'; missed(); echo 'second';
        while (!file_exists($argv[1]));
        echo 'third'; sleep(1000);
    """
    read_end, write_end = os.pipe()
    process = processes.start(php.command("-r", code, workdir / "go"), stdin=read_end)
    wait_until_asleep(process.pid)
    with phpperf.recording("--mode", "wall", "-F", 1000, "-p", process.pid) as recording:
        before = time.monotonic()
        os.write(write_end, b"\n")
        process.wait_for_output("first")
        wait_until_asleep(process.pid)
        set_hook_active(recording.process.pid, False)
        time.sleep(0.1)
        os.write(write_end, b"\n")
        process.wait_for_output("second")
        set_hook_active(recording.process.pid, True)
        (workdir / "go").touch()
        process.wait_for_output("third")
        wait_until_asleep(process.pid)
        milliseconds = 1000 * (time.monotonic() - before)
    os.close(read_end)
    os.close(write_end)
    assert 100 <= recording.profile.under("missed").total() <= milliseconds


def test_idle_workers_are_left_out_and_the_profile_says_so(phpperf, start_fpm):
    fpm = start_fpm(workers=3)
    for worker in fpm.workers():
        wait_until_asleep(worker)
    recording = phpperf.record("--mode", "offcpu", "-d", "200ms", "-p", fpm.pid)
    assert not recording.profile and "idle" in recording.stats["empty_reason"]


@pytest.mark.parametrize("php", ["8.2-zts-host-stripped"], indirect=True)
def test_each_waiting_thread_has_its_own_stack(phpperf, processes, php):
    process = processes.start(php.command(SCRIPT, "sleep", threads=3))
    tasks = Path(f"/proc/{process.pid}/task")
    process.wait_until(
        lambda: sum("nanosleep" in (task / "wchan").read_text() for task in tasks.iterdir()) == 3,
        "its threads to sleep",
    )
    arguments = ("--mode", "wall", "--by", "thread", "-d", "200ms", "-p", process.pid)
    profile = phpperf.record(*arguments).profile
    assert [stack[2:] for stack in profile] == [("Stuck::sleep", "sleep", "[waiting]")] * 3


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_only_wall_mode_is_in_the_path_of_the_scheduler(phpperf, processes, php, mode):
    process = processes.start(php.command(CASES / "deep.php", 100, 5))
    process.wait_for_cpu(0.1)
    with phpperf.recording("--mode", mode, "-p", process.pid) as recording:
        descriptors = Path(f"/proc/{recording.process.pid}/fdinfo").iterdir()
        attached = "".join(descriptor.read_text() for descriptor in descriptors)
    assert "sched_process_fork" in attached and ("sched_switch" in attached) == (mode == "wall")
