"""`phpperf heap`, against PHP's own counts of bytes."""

import platform
import re
import socket
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, builds, fastcgi
from harness.folded import Profile
from harness.laravel import Laravel
from harness.processes import is_idle

HEAP = FIXTURES / "heap"
STRIPPED = ["7.4", "8.2", "8.4", "8.2-zts-stripped"]


def matrix(usual, others):
    rest = [case for case in others if case not in usual]
    return [*usual, *(pytest.param(*case, marks=pytest.mark.long) for case in rest)]


def start(processes, php, *arguments, until="ready", **options):
    process = processes.start(php.command(*arguments, **options))
    process.wait_for_output(until)
    process.wait_until(lambda: is_idle(process.pid), "PHP to sleep")
    return process


def printed(process):
    return {name: int(size) for name, size in re.findall(r"(?m)^(.+) (\d+)$", process.stdout)}


def snapshot(offline, pid, *flags):
    return Profile.parse(offline.run("heap", pid, "-o", "-", *flags).stdout)


def retained(profile, path):
    frames = tuple(path.split(";"))
    return profile.where(lambda stack: stack[: len(frames)] == frames).total()


def explained(profile):
    return profile.total() - retained(profile, "[unexplained]")


def begin_request(fpm, script):
    """The request runs for as long as it likes."""
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(fpm.socket))
    head = fastcgi.head({"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": str(script)})
    client.sendall(head)
    return client


def status_of(pid, key):
    return re.search(rf"{key}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text())[1]


@pytest.mark.parametrize("php", STRIPPED, indirect=True)
def test_each_holder_retains_what_it_took(offline, processes, php):
    process = start(processes, php, CASES / "holders.php", 600, until="total")
    profile, took = snapshot(offline, process.pid), printed(process)
    for name in "Registry::$users", "$report":
        assert profile.under(name).total() == pytest.approx(took[name], rel=0.05)
    assert retained(profile, "serve;[shared]") == pytest.approx(took["shared"], rel=0.05)
    assert profile.under("$left").total() + profile.under("$right").total() < 1000
    assert profile[("serve", "$report", "Report", "->pages", "[elements]")] == 600 * 3 * 4096
    assert profile.total() == pytest.approx(took["total"], abs=1000)
    assert explained(profile) > 0.99 * took["total"]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "php, mode",
    matrix(
        [("7.4", "plain"), ("8.2", "plain"), ("8.4", "opcache"), ("8.2-zts-stripped", "plain")],
        builds.with_modes(),
    ),
    indirect=["php"],
)
def test_every_kind_of_root_and_container(offline, processes, php, mode):
    process = start(processes, php, HEAP / "roots.php", mode=mode)
    profile, took = snapshot(offline, process.pid), printed(process)
    assert len(took) >= 28
    assert {path: retained(profile, path) for path in took} == pytest.approx(took, abs=1000)
    assert not any("secret" in frame for frame in profile.frames())


def test_table_and_formats(offline, processes, php, workdir):
    process = start(processes, php, HEAP / "roots.php")
    run = offline.run("heap", process.pid)
    assert "held still" in run.stderr
    assert re.search(r"KiB +[\d.]+%  +\$fixed;SplFixedArray;\[elements\]\n", run.stdout), run
    assert re.search(r" 1  Heir\n|and \d+ more classes\n", run.stdout), run
    assert "with 1 object, is garbage" in run.stdout and "in use is explained" in run.stdout
    names = ["h.pb.gz", "h.folded", "h.html", "h.svg", "h.speedscope.json", "h.callgrind"]
    offline.run("heap", process.pid, *(word for name in names for word in ("-o", name)))
    assert offline.run("report", "h.pb.gz", "-o", "-").stdout == (workdir / "h.folded").read_text()
    largest = Profile.parse((workdir / "h.folded").read_text()).most_common(1)[0][0]
    table = offline.run("report", "h.pb.gz").stdout
    assert table.split("path\n")[1].split("\n")[0].endswith("  " + ";".join(largest))
    for name in names[1:]:
        text = (workdir / name).read_text()
        assert "SplFixedArray" in text and "secret" not in text, name


def test_classes_are_counted(offline, processes, php):
    process = start(processes, php, HEAP / "tangles.php", "rows", 4000)
    table = offline.run("heap", process.pid).stdout
    # Three properties make a block of 96 bytes, and the table of objects has 8 for it.
    assert re.search(rf" {1000 * 104 / 1024:.1f} KiB +1000  Row\n", table), table


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "shape, size",
    matrix([("chain", 200_000), ("nested", 200_000), ("web", 200_000)], [("chain", 10_000_000)]),
)
def test_deep_and_tangled_heaps_give_short_profiles(offline, processes, php, shape, size):
    process = start(processes, php, HEAP / "tangles.php", shape, size, ini={"memory_limit": -1})
    held = snapshot(offline, process.pid).under("$held")
    assert held.total() == pytest.approx(int(process.stdout.split()[0]), rel=0.05)
    assert len(held) < 60 and max(map(len, held)) < 60


def test_a_busy_heap_is_torn_unless_paused(offline, processes, php):
    process = processes.start(php.command(HEAP / "tangles.php", "rows", 400_000, "busy"))
    process.wait_for_output("ready")
    # On a busy machine PHP may get no CPU during the copy, which is then rightly called whole.
    process.wait_until(lambda: "may be torn" in offline.run("heap", process.pid).stderr, "a tear")
    paused = offline.run("heap", process.pid, "--pause", "-o", "-")
    assert "was paused for" in paused.stderr and "torn" not in paused.stderr
    held = Profile.parse(paused.stdout).under("$held").total()
    assert held > 0.9 * int(process.stdout.split()[0])
    assert status_of(process.pid, "State") == "R" and status_of(process.pid, "TracerPid") == "0"


def test_a_pause_neither_wakes_nor_resumes_php(offline, processes, php):
    process = start(processes, php, "-r", 'echo "ready"; sleep(600);')
    offline.run("heap", process.pid, "--pause")
    with process.paused():
        process.wait_until(lambda: status_of(process.pid, "State") == "T", "PHP to stop")
        offline.run("heap", process.pid, "--pause")
        process.wait_until(lambda: status_of(process.pid, "State") == "T", "PHP to stay stopped")
    process.wait_until(lambda: status_of(process.pid, "State") == "S", "PHP to sleep on")


@pytest.mark.parametrize(
    "way, seconds",
    matrix(
        [("socket", 600), ("write", 600), ("signal", 0.002)],
        [
            (way, s)
            for way in ("sleep", "select", "stream", "socket", "signal")
            for s in (600, 0.002)
        ],
    ),
)
def test_a_pause_cuts_no_wait_short(offline, processes, php, way, seconds):
    if seconds < 1 and way in ("socket", "signal") and platform.machine() != "x86_64":
        pytest.skip("only on x86-64 is a call that a stop has failed made again")
    process = start(processes, php, "-d", "extension=sockets", HEAP / "waits.php", way, seconds)
    for _ in range(3):
        assert snapshot(offline, process.pid, "--pause").under("$ballast").total() > 32 << 20
    process.wait_until(lambda: process.returncode is not None or is_idle(process.pid), "a wait")
    assert process.stdout == "ready\n"


def test_php_goes_on_if_phpperf_is_killed_in_the_pause(offline, processes, php):
    code = '$big = str_repeat("x", 100 << 20); echo "ready"; for (;;);'
    process = processes.start(php.command("-r", code))
    process.wait_for_output("ready")

    def is_killed_in_the_pause():
        heap = offline.start("heap", process.pid, "--pause")
        while heap.returncode is None and status_of(process.pid, "State") != "t":
            continue
        with heap.paused():
            is_in_the_pause = status_of(process.pid, "State") == "t"
            heap.kill()
        return is_in_the_pause

    process.wait_until(is_killed_in_the_pause, "a pause")
    process.wait_for_cpu(0.05)
    assert status_of(process.pid, "TracerPid") == "0"


@pytest.mark.parametrize(
    "php, flags",
    matrix([("8.2", ["--pause"]), ("8.2", [])], [("7.4", ["--pause"]), ("8.4", ["--pause"])]),
    indirect=["php"],
)
def test_at_names_the_variable_of_a_dying_request(offline, start_fpm, workdir, flags):
    env = {"GO": workdir / "go"}
    fpm = start_fpm(workers=2, mode="opcache", ini={"memory_limit": "32M"}, env=env)
    heap = offline.start("heap", "--at", "90%", "-p", fpm.pid, "-o", "-", *flags)
    with begin_request(fpm, HEAP / "runs_out.php") as client:
        assert heap.wait() == 0, heap
        (workdir / "go").touch()
        assert b"Allowed memory size" in client.makefile("rb").read()
    assert retained(Profile.parse(heap.stdout), "export;$rows") > 0.75 * (32 << 20), heap


def test_at_a_size_in_a_command(offline, php):
    command = php.command(HEAP / "runs_out.php", mode="opcache", ini={"memory_limit": "32M"})
    run = offline.run("heap", "--at", "27 MiB", "--pause", "--", *command, env={"GO": "go"})
    assert re.search(r"9\d\.\d%  export;\$rows", run.stdout), run


@pytest.mark.parametrize("php", ["8.2-zts-host-stripped"], indirect=True)
def test_the_largest_heap_of_several_threads(offline, processes, php, workdir):
    script = workdir / "threads.php"
    script.write_text(
        "<?php $big = str_repeat('x', HOST_THREAD == 1 ? 9 << 20 : 1); echo 'ok'; sleep(600);"
    )
    process = processes.start(php.command(script))
    process.wait_for_output("okokok")
    for flags in [], ["--at", "8M"]:
        profile = snapshot(offline, process.pid, "--pause", *flags)
        assert retained(profile, "[globals];$big") == pytest.approx(9 << 20, rel=0.01)


def test_what_cannot_be_had_is_explained(offline, processes, php, start_fpm):
    sleeper = php.command("-r", 'echo "ready"; sleep(600);')
    without = processes.start(sleeper, {"USE_ZEND_ALLOC": 0})
    without.wait_for_output("ready")
    assert "USE_ZEND_ALLOC=0" in offline.error("heap", without.pid)
    assert "USE_ZEND_ALLOC=0" in offline.error("heap", without.pid, "--at", "1M")
    fpm = start_fpm()
    assert "wait for one with --at" in offline.error("heap", fpm.pid)
    assert "no heap was" in offline.error("heap", fpm.pid, "--at", "90%", "-d", "50ms")
    assert "has ended" in offline.error("heap", "--at", "90%", "--", *php.command("-r", ";"))
    other = processes.start(["sleep", 600])
    assert "PHP" in offline.error("heap", other.pid)
    assert "no PHP" in offline.error("heap", other.pid, "--at", "1M")
    assert "with --at" in offline.error("heap", "--all")
    for bad in "100%", "0", "200", "-1M", "nan%", "1T", "1e3M", "":
        assert "--at takes" in offline.error("heap", "--all", f"--at={bad}")


@pytest.mark.parametrize(
    "php, mode",
    matrix([("8.2", "plain")], [("8.2", "opcache"), ("8.4", "plain"), ("8.4", "opcache")]),
    indirect=["php"],
)
def test_a_leak_in_laravel_is_the_first_row_of_diff(offline, processes, workdir, php, mode):
    app = Laravel(processes, workdir, php, HEAP / "jobs.php")
    worker = app.start_worker(mode=mode)

    def work(where, jobs, name):
        app.dispatch([("App\\Jobs\\Leak", where)] * jobs)
        app.wait_until_done(worker)
        run = offline.run("heap", worker.pid, "--pause", "-o", name)
        assert float(re.search(r"([\d.]+)% of", run.stderr)[1]) >= 90, run

    def first_row(before, after):
        return offline.run("diff", before, after).stdout.split(" path\n")[1].split("\n")[0]

    work("static", 5, "1.pb.gz")
    work("static", 50, "2.pb.gz")
    work("service", 50, "3.pb.gz")
    rest = ";[elements];App\\Jobs\\Entry;->text"
    # A string of 2,000 characters takes a block of 2 KiB.
    for row, holder in (
        (first_row("1.pb.gz", "2.pb.gz"), "[static];App\\Jobs\\Audit::$all"),
        (first_row("2.pb.gz", "3.pb.gz"), "App\\Jobs\\Audit;->trail"),
    ):
        assert row.split()[:2] == ["+100.0", "KiB"] and row.endswith(holder + rest)


@pytest.mark.parametrize(
    "php, mode",
    matrix([("8.2", "plain")], [(name, mode) for name in STRIPPED[:3] for mode in builds.OPCACHE]),
    indirect=["php"],
)
def test_wordpress_is_explained(offline, start_wordpress, php, mode):
    site = start_wordpress(workers=1, mode=mode, php=php)
    usage = site.content / "usage"
    with begin_request(site.fpm, HEAP / "wordpress.php"):
        used = int(site.fpm.process.wait_until(lambda: usage.exists() and usage.read_text(), "it"))
        profile = snapshot(offline, site.fpm.workers()[0], "--pause")
    assert profile.total() == pytest.approx(used, rel=0.01)
    assert explained(profile) >= 0.9 * used
    assert any("$wp_filter" in frame for frame in profile.frames())
