"""phpperf trace: each sample as it comes."""

import json
import os
import select
import signal
import subprocess

import pytest

from harness import CASES, FIXTURES
from harness.folded import Profile
from harness.processes import children, cpu_seconds

SHOP = FIXTURES / "live" / "shop.php"


@pytest.fixture
def shop(processes, php):
    process = processes.start(php.command(SHOP))
    process.wait_for_output("ready")
    return process


@pytest.fixture
def deep(processes, php, workdir):
    """Each of its samples is longer than a pipe takes at once."""
    script = workdir / "deep.php"
    name = "f" * 100
    script.write_text(
        f"<?php function {name}($n) {{ if ($n) {name}($n - 1); else for (;;); }} {name}(500);"
    )
    return processes.start(php.command(script))


def samples_of(text):
    header, *samples = map(json.loads, text.splitlines())
    assert text.endswith("\n") and header["version"]
    return samples


def wait_for_full_pipe(trace):
    with open(f"/proc/{trace.pid}/fd/1", "wb") as pipe:
        trace.wait_until(lambda: not select.select([], [pipe], [], 0)[1], "the pipe to fill")


@pytest.mark.sanitized
def test_json_lines_come_while_it_runs(phpperf, shop, workdir):
    trace = phpperf.start("trace", "--json", "-F", 999, "--stats", "stats.json", shop.pid)
    trace.wait_until(lambda: trace.stdout.count("\n") > 100, "samples")
    assert trace.stop(signal.SIGINT) == 0
    samples = samples_of(trace.stdout)
    assert len(samples) == json.loads((workdir / "stats.json").read_text())["kept"]
    assert {(one["pid"], one["state"]) for one in samples} == {(shop.pid, "running")}
    stacks = {tuple((frame["name"], frame.get("line")) for frame in s["frames"]) for s in samples}
    assert (("heavy", 4), ("checkout", 6), (str(SHOP), 10)) in stacks


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_report_reads_it_from_a_pipe(phpperf, shop, workdir, flags):
    trace = phpperf.start("trace", *flags, "-F", 999, shop.pid, stdout=subprocess.PIPE)
    report = phpperf.start(
        "report", "-", "-o", "x.html", "-o", "x.folded", stdin=trace.popen.stdout
    )
    trace.wait_until(lambda: "wchar: 0\n" not in open(f"/proc/{trace.pid}/io").read(), "output")
    shop.wait_for_cpu(0.6)
    assert (trace.stop(), report.wait()) == (0, 0), report
    profile = Profile.parse((workdir / "x.folded").read_text())
    assert profile.share("heavy") == pytest.approx(0.75, abs=0.15), profile
    assert "heavy" in (workdir / "x.html").read_text()


def test_wall_mode_weighs_waits(phpperf, php, workdir):
    command = php.command(CASES / "waits.php", 1)
    run = phpperf.run("trace", "--json", "--mode", "wall", "-o", "waits.jsonl", "--", *command)
    samples = samples_of((workdir / "waits.jsonl").read_text())
    naps = [one for one in samples if "nap" in (frame["name"] for frame in one["frames"])]
    share = sum(one["weight_ns"] for one in naps) / sum(one["weight_ns"] for one in samples)
    measured = dict(line.split() for line in run.stdout.splitlines())
    assert 100 * share == pytest.approx(float(measured["nap"]), abs=10)
    assert "blocked" in {one["state"] for one in naps}


def test_a_wait_is_printed_while_it_goes_on(phpperf, php):
    trace = phpperf.start(
        "trace", "--json", "--mode", "wall", "--", *php.command("-r", "sleep(999);")
    )
    trace.wait_until(lambda: trace.stdout.count('"sleep"') >= 2, "two parts of the wait")
    trace.stop(signal.SIGINT)
    parts = [one for one in samples_of(trace.stdout) if '"sleep"' in json.dumps(one["frames"])]
    first, *later = [one for one in parts if one["state"] == "blocked"]
    assert "continued" not in first and later and all(one["continued"] for one in later)


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_interrupted_command_is_no_whole_run(phpperf, php, flags):
    trace = phpperf.start("trace", *flags, "-F", 999, "-o", "cut", "--", *php.command(SHOP))
    trace.wait_for_output("ready")
    trace.wait_until(lambda: sum(map(cpu_seconds, children(trace.pid))) > 0.3, "PHP to work")
    trace.stop(signal.SIGINT)
    assert "whole command" not in phpperf.run("diff", "cut", "cut").stdout


@pytest.mark.parametrize("php", ["8.1"], indirect=True)
def test_takes_debuginfo_before_the_pid(phpperf, php, shop):
    trace = phpperf.start("trace", php.binary, shop.pid)
    trace.wait_for_output(f"heavy ({SHOP}:4)\n    checkout ({SHOP}:6)\n")


@pytest.mark.parametrize("busy", [True, False])
def test_ends_quietly_when_its_reader_leaves(phpperf, processes, php, busy):
    target = processes.start(php.command("-r", f"echo 'ready'; {'for(;;);' * busy} sleep(999);"))
    target.wait_for_output("ready")
    trace = phpperf.start("trace", target.pid, stdout=subprocess.PIPE)
    assert trace.popen.stdout.readline().startswith(b"# ")
    trace.popen.stdout.close()
    assert (trace.wait(), trace.stderr) == (0, "")


def test_a_full_disk_is_an_error(phpperf, shop):
    with open("/dev/full", "w") as full:
        assert "No space left" in phpperf.error("trace", shop.pid, stdout=full)


def test_a_stalled_reader_loses_whole_samples_and_is_told(phpperf, deep, workdir):
    flags = ("--json", "-F", 999, "--stats", "stats.json")
    trace = phpperf.start("trace", *flags, deep.pid, stdout=subprocess.PIPE)
    wait_for_full_pipe(trace)
    deep.wait_for_cpu(1)
    os.kill(trace.pid, signal.SIGINT)
    samples = samples_of(trace.popen.stdout.read().decode())
    assert trace.wait() == 0
    kept = json.loads((workdir / "stats.json").read_text())["kept"]
    assert f" {kept - len(samples)} records were left out" in trace.stderr


def test_a_second_signal_does_not_wait_for_the_reader(phpperf, shop):
    trace = phpperf.start("trace", "--json", "-F", 999, shop.pid, stdout=subprocess.PIPE)
    wait_for_full_pipe(trace)
    shop.wait_for_cpu(0.3)
    trace.wait_until(lambda: trace.popen.terminate() or trace.returncode is not None, "its end")
    assert samples_of(trace.popen.stdout.read().decode())
