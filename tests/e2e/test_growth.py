"""--mode memory, against the bytes that PHP measures itself."""

import json
import re

import pytest

from harness import CASES, FIXTURES, builds
from harness.folded import Profile
from harness.servers import Fpm

MEMORY = FIXTURES / "memory"
STRIPPED = ["7.4", "8.2", "8.4", "8.2-zts-stripped"]
# musl-gcc writes no index of the unwind table, without which no function gets a probe.
OTHERS = [name for name in builds.ALL if name not in STRIPPED and "musl" not in name]
BUILDS = [*STRIPPED, *(pytest.param(name, marks=pytest.mark.long) for name in OTHERS)]


def steps_of(output):
    return {step: int(size) for step, size in re.findall(r"^(\w+) (\d+)$", output, re.M)}


def record_script(phpperf, processes, php, script):
    """Of a PHP that runs already, as one behind a loader is not known from its start."""
    gate = phpperf.folder / "gate"
    process = processes.start(php.command(MEMORY / "gate.php", gate, script, threads=1))
    process.wait_for_output("ready")
    with phpperf.recording("--mode", "memory", "-p", process.pid) as recording:
        gate.touch()
        assert process.wait() == 0, process
    return recording, steps_of(process.stdout)


@pytest.mark.parametrize("php", BUILDS, indirect=True)
def test_each_step_has_the_bytes_that_it_prints(phpperf, processes, php, own_php):
    if php.version < (7, 4):
        pytest.skip("growth.php has an arrow function")
    target = own_php if php.name in STRIPPED else php  # the others load files beside them
    recording, printed = record_script(phpperf, processes, target, CASES / "growth.php")
    profile = recording.profile
    for step in ("make_rows", "make_pages", "make_blob"):
        assert profile.under(step).total() == pytest.approx(printed[step], rel=0.1), profile
    assert profile.under("spin").total() < 0.01 * profile.total()
    assert recording.stats["mode"] == "memory" and recording.stats["growth_is_complete"]


@pytest.mark.sanitized
def test_moved_blocks_and_borrowed_ones_count_once_and_a_leak_is_blamed(phpperf, own_php):
    recording = phpperf.record("--mode", "memory", "--", *own_php.command(MEMORY / "habits.php"))
    printed = steps_of(recording.process.stdout)
    found = {step: recording.profile.under(step).total() for step in printed}
    assert len(found) == 4 and found == pytest.approx(printed, rel=0.1), recording.profile


def test_requests_by_endpoint_in_each_format(phpperf, processes, workdir, own_php):
    script = MEMORY / "rows.php"
    fpm = Fpm(processes, workdir, own_php, 2, "opcache")
    names = ("a.pb.gz", "a.svg", "a.html", "a.speedscope.json", "a.callgrind")
    flags = [word for name in names for word in ("-o", name)]
    printed = {"/big": 0, "/small": 0}
    with phpperf.recording("--mode", "memory", "--by", "endpoint", *flags, "-p", fpm.pid) as run:
        for path in [*printed] * 3:
            printed[path] += int(fpm.request(script, path))
    for path, size in printed.items():
        grown = run.profile.under(f"[endpoint GET {path}]").under("load").total()
        assert grown == pytest.approx(size, rel=0.1), run.profile

    total = run.profile.total()
    amount = f"{total / 2**20:.1f} MiB grown"
    assert phpperf.run("report", "a.pb.gz").stdout.startswith(amount)
    assert phpperf.run("report", "a.html").stdout.startswith(amount)
    assert phpperf.run("report", run.path, "--value", "grown").stdout.startswith(amount)
    assert amount in (workdir / "a.svg").read_text()
    (drawn,) = json.loads((workdir / "a.speedscope.json").read_text())["profiles"]
    assert (drawn["unit"], drawn["endValue"]) == ("bytes", total)
    assert re.search(rf"^(summary|totals): {total}$", (workdir / "a.callgrind").read_text(), re.M)
    kept = phpperf.run("report", "a.pb.gz", "--by", "endpoint", "-f", "folded", "-o", "-").stdout
    assert Profile.parse(kept) == run.profile


def test_a_leak_keeps_the_job_that_made_it(phpperf, own_php):
    flags = ("--mode", "memory", "--by", "endpoint", "--rules", FIXTURES / "jobs/own_loop.rules")
    profile = phpperf.record(*flags, "--", *own_php.command(MEMORY / "jobs.php")).profile
    jobs = profile.under("perform").mapped(lambda stack: (stack[0].split()[-1].rstrip("]"),))
    # The last to borrow made the last peak, by as much as had leaked since the one before.
    expected = {("Leak",): 20 * 300_000, ("Borrow",): (3 << 20) + 300_000}
    assert jobs == pytest.approx(expected, rel=0.05), profile


@pytest.mark.long
def test_top_shows_a_block_while_its_script_sleeps(phpperf, own_php):
    code = "function blob() { return str_repeat('b', 30 << 20); } $b = blob(); sleep(600);"
    flags = ("--mode", "memory", "--plain", "--interval", "100ms")
    top = phpperf.start("top", *flags, "--", *own_php.command("-r", code))
    top.wait_until(lambda: re.search(r" 30\.0 MiB  blob ", top.stdout), "the block")
    assert re.search(r"heaps grew by 30\.\d MiB", top.stdout) and top.stop() == 0


def test_what_fills_the_heap_to_its_limit_has_all_its_bytes(phpperf, own_php):
    code = """function borrow() { str_repeat('b', 30 << 20); }
        function reuse() { return str_repeat('r', 28 << 20); }
        function fill() { for (;;) $kept[] = str_repeat('f', 4000000); }
        borrow(); $kept = reuse(); fill();"""
    command = own_php.command("-r", code, ini={"memory_limit": "64M"})
    run = phpperf.run("record", "--mode", "memory", "-o", "a.folded", "--", *command, check=False)
    grown = Profile.parse((phpperf.folder / "a.folded").read_text()).under("fill").total()
    assert run.returncode == 255 and grown == pytest.approx(8 * 4e6, rel=0.1)


@pytest.mark.parametrize(
    "then", ["memory_reset_peak_usage();", pytest.param("", marks=pytest.mark.long)]
)
def test_a_probe_that_slows_a_loop_is_dropped(phpperf, own_php, then):
    code = f"for ($i = 0; $i < 3e7; $i++) {{ $a = str_repeat('a', 5000); $a = null; {then} }}"
    process = phpperf.start("record", "--mode", "memory", "-o", "a.folded", "--",
                            *own_php.command("-r", code))  # fmt: skip
    process.wait_for_output("zend_mm_alloc_pages() over 50000 times a second")
    assert process.stop() == 0 and "some growth may be missing" in process.stderr


def test_it_says_what_cannot_be_had_and_why(phpperf, processes, own_php):
    command = own_php.command("-r", "echo 'ready'; sleep(600);")
    process = processes.start(command, {"USE_ZEND_ALLOC": "0"})
    process.wait_for_output("ready")
    record = ("record", "--mode", "memory", "-o", "a.folded")
    assert "without USE_ZEND_ALLOC=0" in phpperf.error(*record, "-p", process.pid)
    launched = own_php.command("-r", "1;")
    assert "USE_ZEND_ALLOC=0" in phpperf.error(
        *record, "--", *launched, env={"USE_ZEND_ALLOC": "0"}
    )
    assert "needs probes" in phpperf.error(*record, "--no-probes", "-p", process.pid)
    assert "is for 'phpperf record'" in phpperf.error("trace", "--mode", "memory", process.pid)


@pytest.mark.long
def test_it_says_when_no_probe_can_be_set(phpperf, processes, own_php):
    process = processes.start(own_php.command("-r", "echo 'ready'; sleep(600);"))
    process.wait_for_output("ready")
    hide = 'mount -t tmpfs none /sys/bus/event_source/devices/uprobe/ && exec "$@"'
    record = [phpperf.binary, "record", "--mode", "memory", "-o", "-", process.pid]
    run = processes.start(["unshare", "--mount", "sh", "-c", hide, "-", *record])
    assert run.wait() == 1 and "no uprobes" in run.stderr and "oneshot --memory" in run.stderr
