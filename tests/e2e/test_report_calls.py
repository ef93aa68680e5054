"""Counts of calls in every format, and `report --calls`."""

import re

import pytest

from harness import call_traces, readers
from harness.call_traces import COUNTS, LONG, MAIN, SELECT, TIMES
from harness.folded import Profile
from harness.terminal import Terminal

pytestmark = pytest.mark.sanitized

HOOK = ["?", "50.0%", "50.0 ms", "-", "/app/index.php:4", "hook", "init"]
QUERY = ["4", "40.0%", "40.0 ms", "10.0 ms", "/app/cart.php:12", "sql", SELECT]
INSERT = ["2", "-", "-", "-", "/app/save.php:2", "sql", LONG]


@pytest.fixture
def trace(workdir):
    return call_traces.write(workdir / "run.trace", TIMES + COUNTS)


@pytest.fixture
def table(offline):
    def rows(*arguments):
        lines = offline.run("report", "--calls", *arguments).stdout.split("\n\n")[1].splitlines()
        return [re.split(r"  +", line.strip()) for line in lines[1:]]

    return rows


def test_the_table_is_the_same_from_a_trace_a_pprof_file_and_a_page(offline, trace, table):
    offline.run("report", trace, "-o", "run.pb.gz", "-o", "run.html")
    for name in (trace, "run.pb.gz", "run.html"):
        assert table(name) == [HOOK, QUERY, INSERT]
    assert offline.run("report", "run.pb.gz").stderr == ""
    assert table(trace, "run.pb.gz")[1] == ["8", "40.0%", "80.0 ms", *QUERY[3:]]


def test_filters_and_the_row_limit_apply(offline, trace, table):
    assert table(trace, "-n", 1) == [HOOK, ["and 2 more"]]
    assert table(trace, "--endpoint", "/") == [
        ["1", "60.0%", "30.0 ms", "30.0 ms", "/app/user.php:7", "sql", SELECT]
    ]
    assert table(trace, "--function", "save") == [INSERT]
    assert "no call passes" in offline.error("report", "--calls", trace, "--exclude", "[*")


def test_counts_that_are_short_or_unknown_say_so(offline, workdir, trace, table):
    call_traces.write(workdir / "cut.trace", TIMES + COUNTS, None)
    offline.run("report", "cut.trace", "-o", "cut.pb.gz")
    assert [row[0] for row in table("cut.pb.gz")] == ["?", "4+", "2+"]
    assert "\n+ at least: " in offline.run("report", "--calls", "cut.pb.gz").stdout
    (workdir / "joined").write_text((workdir / "cut.trace").read_text() + trace.read_text())
    assert table("joined")[1][0] == table(trace, "cut.pb.gz")[1][0] == "8+"

    call_traces.write(workdir / "blind.trace", TIMES, "unknown")
    offline.run("report", "blind.trace", "-o", "blind.pb.gz", "-o", "run.folded", "--lines")
    uncounted = ["?", "40.0%", "40.0 ms", "-", "/app/user.php:7", "sql", SELECT]
    assert table("blind.pb.gz") == table("run.folded", "-F", 1000) == [HOOK, uncounted]
    assert "no probe" in offline.run("report", "--calls", "blind.pb.gz").stdout
    assert table(trace, "run.folded")[1][0] == "?"
    assert "no counts" in offline.error("report", "run.folded", "--value", "calls")


def test_pprof_reads_the_counts_and_still_shows_time_first(offline, workdir, trace):
    offline.run("report", trace, "-o", "run.pb.gz")
    path = workdir / "run.pb.gz"
    assert "Type: wall" in readers.pprof("-top", path)
    assert readers.pprof_stacks(path, "wall").total() == 100_000_000
    counts = readers.pprof_stacks(path, "calls")
    assert counts.total() == 6 and counts.under("cart").total() == 3


def test_value_calls_shows_the_counts_in_any_format(offline, trace):
    offline.run("report", trace, "-o", "run.pb.gz")
    offline.run("report", trace, "--value", "calls", "-o", "counts.pb.gz")
    for source in (
        [trace, "--value", "calls"],
        ["run.pb.gz", "--value", "calls"],
        ["counts.pb.gz"],
    ):
        counts = Profile.parse(offline.run("report", *source, "-o", "-").stdout)
        by_function = {
            name: counts.under(name).total() for name in ("cart", "user", "save", "main")
        }
        assert by_function == {"cart": 3, "user": 1, "save": 2, "main": 6}
    assert offline.run("report", "counts.pb.gz").stdout.startswith("6 calls")


@pytest.mark.parametrize("form", ["folded", "svg", "speedscope", "callgrind", None])
def test_calls_with_no_time_change_no_view_of_time(offline, workdir, trace, form):
    times = call_traces.write(workdir / "times.trace", TIMES, None)
    options = ["--by", "endpoint", *(["-f", form] if form else [])]
    with_counts, without = (offline.run("report", name, *options).stdout for name in (trace, times))
    assert with_counts == without and "init" in without


def test_counts_with_no_time_are_not_an_empty_profile(offline, workdir, table):
    call_traces.write(workdir / "short.trace", COUNTS)
    offline.run("report", "short.trace", "-o", "short.pb.gz", "-o", "short.html")
    for name in ("short.trace", "short.pb.gz", "short.html"):
        assert table(name) == [["4", "-", "-", "-", *QUERY[4:]], INSERT]
    assert "--value calls" in offline.error("report", "short.pb.gz", "-o", "short.svg")


def test_long_texts_are_cut_to_a_terminal(offline, workdir):
    call_traces.write(workdir / "long.trace", [([MAIN, "query", f"[sql {LONG}]"], 5, 0, "GET /")])
    for options in (["--calls"], []):
        with Terminal() as terminal:
            offline.run("report", "long.trace", *options, stdout=terminal.device)
            [line] = [line for line in terminal.shown().splitlines() if "INSERT" in line]
        assert len(line) == 80 and line.endswith("...")


def test_refusals_name_the_cause(offline, workdir, trace):
    call_traces.write(workdir / "plain.trace", [([MAIN, "[gc]"], 5, 0, "GET /")], None)
    assert "record it with --calls" in offline.error("report", "--calls", "plain.trace")
    assert "--annotate" in offline.error("report", "--calls", "--annotate", "f", trace)
    assert "--by" in offline.error("report", "--calls", "--by", "pid", trace)
    call_traces.write(workdir / "bad.trace", [([MAIN], 0, -1, "GET /")])
    assert "bad.trace:2: a sample's calls" in offline.error("report", "bad.trace")
    call_traces.write(workdir / "huge.trace", [([MAIN], 0, 2**62, "GET /")])
    assert "more than can be counted" in offline.error("report", "huge.trace")
