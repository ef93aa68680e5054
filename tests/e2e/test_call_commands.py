"""--calls on each command, and with the other flags."""

import fcntl
import gzip
import json

import pytest

from harness import CASES, calls, wire
from harness.agent import Agent
from harness.blocked import wait_until_asleep
from harness.bpftool import BPFFS, Host, debian_12
from harness.calls import MARK, SCRIPTS, SECRET, count, counting, markers
from harness.folded import Profile
from harness.privileges import after_mounting
from harness.receiver import SINKS, Receiver
from harness.servers import Fpm
from release import OBJECT

QUERIES, ROUNDS = CASES / "queries.php", SCRIPTS / "rounds.php"
NOTE = "[sql SELECT note FROM orders WHERE id = ?]"
SQLITE = {"extension": ["pdo", "pdo_sqlite"]}
WALL = ("--mode", "wall", "-F", 999)
ROUND = {MARK: 20, "[exec sleep]": 1}


@pytest.fixture
def fpm(processes, workdir, own_php):
    return Fpm(processes, workdir, own_php, ini=SQLITE)


@pytest.mark.sanitized
def test_every_command_has_the_markers_and_none_the_secret(phpperf, fpm, workdir):
    """All watch the same requests at once."""
    out = workdir / "out"
    out.mkdir()
    flags = ("--calls", "-F", 999, "-p", fpm.pid)
    endings = ("folded", "svg", "html", "pb.gz", "speedscope.json", "callgrind")
    files = [word for ending in endings for word in ("-o", out / f"run.{ending}")]
    commands = {
        "record": ("record", *files),
        "text": ("trace", "-o", out / "run.trace"),
        "json": ("trace", "--json", "-o", out / "run.jsonl"),
        "top": ("top", "--interval", "100ms", "--rows", 100),
    }
    running = {
        name: phpperf.start_sampling(*words, *flags, "--stats", out / f"{name}.stats")
        for name, words in commands.items()
    }
    served = []
    with Receiver().start() as receiver, phpperf.recording(*flags[1:]) as plain:
        sinks = (*receiver.flags(), "--dir", out / "agent", "--cpu-budget", "off")
        agent = Agent(phpperf, *flags, *sinks)
        while len(served) < 20 or NOTE not in running["top"].stdout:
            served.append(fpm.request(QUERIES))
            fpm.request(ROUNDS)  # its wait keeps the queries under the rate of a hot loop
            assert len(served) < 2000, running["top"]
        agent.stop()
        assert [process.stop() for process in running.values()] == [0] * len(running)

    for name in ("run.pb.gz", "run.trace", "run.jsonl", "agent"):
        counts = Profile.parse(phpperf.run("report", out / name, "--value=calls", "-o-").stdout)
        assert counts.ending(NOTE).total() == 40 * len(served), name
    for sink in SINKS:
        assert wire.merged(receiver.uploads(sink), "calls").ending(NOTE).total() == 40 * len(served)

    written = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    texts = [gzip.decompress(b) if p.suffix == ".gz" else b for p, b in written.items()]
    texts += [(p.stdout + p.stderr).encode() for p in (*running.values(), agent.process)]
    texts += [repr(receiver.uploads(sink)).encode() for sink in SINKS]
    texts += [phpperf.run("report", out / "run.html", "-o-").stdout.encode()]
    assert b"[sql SELECT note" in texts[-1]
    assert not [text for text in texts if SECRET.encode() in text]
    assert plain.profile.under("load_note") and "calls" not in plain.stats
    assert not markers(plain.profile.frames())


def test_oneshot_shows_the_marker_and_only_args_the_text(phpperf, processes, php, workdir):
    code = """function take($path) { flock(fopen($path, 'r'), LOCK_EX); }
        $db = new SQLite3(':memory:');
        $db->createFunction('take', 'take');
        $db->exec("SELECT take('lock'), 'hunter2'");"""
    with open(workdir / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stuck = processes.start(php.command("-r", code, ini={"extension": "sqlite3"}), cwd=workdir)
        wait_until_asleep(stuck.pid)
        text, plain, full = (
            phpperf.run("oneshot", "--calls", *flags, stuck.pid)
            for flags in ([], ["--json"], ["--json", "--args"])
        )
    names = ["[lock lock]", "flock", "take", "[sql SELECT take(?), ?]", "SQLite3::exec"]
    for result in plain, full:
        (group,) = json.loads(result.stdout)["groups"]
        assert [frame["name"] for frame in group["frames"]] == [*names, "Command line code"]
    assert all(name in text.stdout for name in names)
    assert SECRET not in text.stdout + text.stderr + plain.stdout + plain.stderr
    arguments = [json.dumps(frame.get("args")) for frame in group["frames"]]
    assert ["lock" in each for each in arguments] == [False, False, True, False, True, False]


def test_counts_follow_the_filters_of_requests(phpperf, fpm, workdir):
    (workdir / "slow.php").write_text(f"<?php require '{ROUNDS}'; usleep(1000000);")
    with (
        counting(phpperf, "--endpoint", "/slow", "--native", *WALL, "-p", fpm.pid) as named,
        counting(phpperf, "--slower-than", "1s", *WALL, "-p", fpm.pid) as slow,
    ):
        (workdir / "fast.php").write_text("<?php file('/dev/null'); fopen('/dev/zero', 'r');")
        fpm.request(workdir / "fast.php", "/fast")
        fpm.request(workdir / "slow.php", "/slow")
        fpm.request(workdir / "fast.php", "/fast")
        wait_until_asleep(*fpm.workers())
    for run in named, slow:
        run.assert_exact()
        assert run.by_marker() == ROUND
        waits = run.profile.under("exec").under("[waiting]")
        assert waits and waits == waits.under("[exec sleep]")


def test_a_command_is_counted_from_its_first_call_up_to_max_markers(phpperf, own_php):
    code = (
        "foreach (['zero', 'null', 'full', 'random', 'zero'] as $name) fopen(\"/dev/$name\", 'r');"
    )
    run = count(phpperf, "--max-markers", 2, "--", *own_php.command("-r", code))
    run.assert_exact()
    assert run.by_marker() == {"[file /dev/zero]": 2, MARK: 1, "[file (others)]": 2}
    assert run.stats["past_limit"] >= 2 and "--max-markers" in run.process.stderr


def assert_timed_but_not_counted(phpperf, path, stderr):
    assert "counts are unknown" in stderr
    table = phpperf.run("report", "--calls", path).stdout
    (row,) = [line.split() for line in table.splitlines() if line.endswith("sleep")]
    assert row[0] == "?" and row[-2:] == ["exec", "sleep"], table


def test_no_probes(phpperf, fpm):
    with counting(phpperf, "--no-probes", *WALL, "-p", fpm.pid) as run:
        fpm.request(ROUNDS)
        assert not calls.breakpoints(*fpm.workers())
    assert (run.stats["counts"], run.stats["kept"]) == ("unknown", 0)
    assert_timed_but_not_counted(phpperf, run.path, run.process.stderr)


def test_a_kernel_that_allows_no_probes(phpperf, processes, own_php, workdir):
    hidden = after_mounting("mount -t tmpfs none /sys/bus/event_source/devices/uprobe")
    record = (phpperf.binary, "record", "--calls", *WALL, "-o", workdir / "run.pb.gz")
    result = processes.run([*hidden, *record, "--", *own_php.command(ROUNDS)])
    assert "has no uprobes" in result.stderr
    assert_timed_but_not_counted(phpperf, workdir / "run.pb.gz", result.stderr)


def test_pinned_programs_count(phpperf, processes, own_php, workdir):
    host, pins = Host(processes), f"{BPFFS}/phpperf"
    host.run([debian_12(), "prog", "loadall", OBJECT, pins, "pinmaps", f"{pins}/maps"])
    flags = ("--pinned", pins, "--calls", "-o", workdir / "run.pb.gz")
    for _ in range(2):
        result = host.run([phpperf.binary, "record", *flags, "--", *own_php.command(ROUNDS)])
        assert "21 calls counted, exactly" in result.stderr
    counts = Profile.parse(phpperf.run("report", "run.pb.gz", "--value=calls", "-o-").stdout)
    assert counts.mapped(lambda stack: stack[-1]) == ROUND
