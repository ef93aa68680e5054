"""`requests`, `report` and `diff` on stored requests."""

import gzip
import json
import re

import pytest

from harness import FIXTURES, proto
from harness.folded import Profile
from harness.request_files import BLOCKED, CALL, MAGIC, MS, RUNNING, Part, chunk

pytestmark = pytest.mark.sanitized

SECOND = 1000 * MS
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
NOTE = "main@/app/a.php@40|load_note@/app/a.php@17|PDO::query|[sql SELECT note WHERE id = ?]"
LOCK = "main@/app/a.php@50|PDO::exec|[sql LOCK TABLE orders]"
NOTES = [(CALL, NOTE, 0), (BLOCKED, NOTE, MS // 2)] * 40
UTC = {"TZ": "UTC"}


def shop():
    """100 orders of 21 to 120 ms, one that waits for a lock, and two failures."""
    part = Part()
    for i in range(1, 101):
        times = dict(duration_ns=(20 + i) * MS, cpu_ns=i * MS, blocked_ns=20 * MS)
        part.add(i * SECOND, NOTES, endpoint="GET /orders/{id}", peak_bytes=i << 20, **times)
    events = [(RUNNING, "main@/app/a.php@3", 10 * MS), (CALL, LOCK, 0), (BLOCKED, LOCK, 4 * SECOND)]
    ids = dict(trace_id=TRACE, span_id="00f067aa0ba902b7", request_id="req-7")
    times = dict(duration_ns=4010 * MS, cpu_ns=10 * MS, blocked_ns=4 * SECOND, client_ns=50 * MS)
    part.add(200 * SECOND, events, endpoint="POST /pay", **times, **ids)
    error = dict(failure=1, failure_class="Oops", failure_file="/app/a.php", failure_line=9)
    for second in (300, 301):
        times = dict(duration_ns=MS, cpu_ns=MS, last_stack="main@/app/a.php@9")
        part.add(second * SECOND, endpoint="GET /fail", status=500, **times, **error)
    return part.data


@pytest.fixture
def stored(workdir):
    (workdir / "shop.requests").write_bytes(shop())
    return "shop.requests"


def lines_of(offline, *arguments):
    header, *lines = offline.run("requests", "--json", *arguments).stdout.splitlines()
    assert json.loads(header) == {"format": "phpperf requests", "version": 1}
    return [json.loads(line) for line in lines]


def test_the_tables_name_the_slow_the_failed_and_the_repeated(offline, stored):
    text = re.sub(" +", " ", offline.run("requests", stored, env=UTC).stdout)
    for expected in (
        "103 requests, 2 failed, from 2026-03-01 14:05:10.000 to 2026-03-01 14:10:10.001 UTC\n",
        " 100 0 70.0 ms 115.0 ms 119.0 ms 120.0 ms 50.5 ms 20.0 ms 0 us - 40.0 100.0 MiB GET /ord",
        " 4.0 s 0 us 50.0 ms 1.0 - POST /pay\n",
        f"Slowest:\n 4.0 s 2026-03-01 14:08:29.000 POST /pay, status 200, pid 41, trace {TRACE}",
        "the client waited 50.0 ms\n 4.0 s in [sql LOCK TABLE orders] at /app/a.php:50\n",
        "status 500, pid 41, and 1 more like it\n uncaught Oops at /app/a.php:9\n",
        " 2.0 s 100 40 40 [sql SELECT note WHERE id = ?] at /app/a.php:17, in GET /orders/{id}\n",
    ):
        assert expected in text
    assert "chosen" not in text and "at ms" not in text


def test_one_request_is_shown_in_time_order(offline, stored):
    text = re.sub(" +", " ", offline.run("requests", stored, "--trace-id", "req-7").stdout)
    assert text.endswith(
        " 0.000 10.0 ms cpu main at /app/a.php\n"
        " 10.000 4.0 s 1 call [sql LOCK TABLE orders] at /app/a.php:50\n"
    )


def test_json_has_a_line_for_each_request(offline, stored):
    lines = lines_of(offline, stored)
    call = dict(kind="sql", text="SELECT note WHERE id = ?", count=40, ns=20 * MS)
    assert len(lines) == 103 and lines[0]["calls"] == [dict(call, file="/app/a.php", line=17)]
    first = dict(endpoint="GET /orders/{id}", pid=41, start="2026-03-01T14:05:10.000000Z")
    first |= dict(duration_ns=21 * MS, cpu_ns=MS, status=200, peak_bytes=1 << 20)
    assert first.items() <= lines[0].items() and lines[0]["labels"] == {"pool": "shop"}
    assert (lines[100]["trace_id"], lines[100]["client_ns"]) == (TRACE, 50 * MS)
    error = {"kind": "exception", "class": "Oops", "file": "/app/a.php", "line": 9}
    assert lines[-1]["error"] == error and lines[-1]["last_stack"][0]["name"] == "main"


def test_filters(offline, stored):
    for count, *filters in (
        (2, "--status", "5xx"),
        (22, "--slower-than", "100ms"),
        (21, "--slower-than", "100ms", "--endpoint", "/orders/*"),
        (1, "--trace-id", TRACE),
        (1, "--since", "2026-03-01T14:08:30Z", "--until", "2026-03-01T14:08:31Z"),
    ):
        assert len(lines_of(offline, stored, *filters)) == count
    assert "none of 103 requests passes" in offline.error("requests", stored, "--status", 404)


def test_what_is_written_reads_the_same(offline, stored, workdir):
    expected = lines_of(offline, stored)
    offline.run("requests", stored, "-o", stored)
    assert (workdir / stored).read_bytes() != shop()
    (workdir / "zipped").write_bytes(gzip.compress((workdir / stored).read_bytes()))
    assert lines_of(offline, stored) == lines_of(offline, "zipped") == expected
    assert lines_of(offline, FIXTURES / "formats" / "v1.requests") == expected[99:]


def test_a_page_and_a_trace_hold_the_chosen_requests(offline, stored, workdir):
    offline.run("requests", stored, "--status", 200, "-o", "a.html", "-o", "a.trace.json")
    json.loads((workdir / "a.trace.json").read_text())
    for name in ("a.html", "a.trace.json"):
        text = (workdir / name).read_text()
        assert "POST /pay" in text and "GET /fail" not in text


def test_report_and_diff_read_them_as_wall_time_and_calls(offline, stored, workdir):
    def leaves(*arguments):
        profile = Profile.parse(offline.run("report", *arguments, "-o", "-").stdout)
        return dict(profile.mapped(lambda stack: tuple(f for f in stack if "[sql" in f)))

    notes, lock = ("[sql SELECT note WHERE id = ?]",), ("[sql LOCK TABLE orders]",)
    assert leaves(stored) == {notes: 200, lock: 400, (): 1}
    assert leaves(stored, "--value", "calls") == {notes: 4000, lock: 1}
    assert leaves(stored, "--endpoint", "POST *", "--label", "pool=shop") == {lock: 400, (): 1}
    (workdir / "unnamed").write_bytes(shop())
    assert leaves("unnamed", "--until", "2026-03-01T14:08:00Z") == {notes: 200}
    offline.run("requests", stored, "--endpoint", "GET *", "-o", "less.requests")
    assert "PDO::exec" in offline.run("diff", "less.requests", stored).stdout


def test_in_the_agents_folder_a_request_that_hung_counts_once(offline, workdir):
    (workdir / "kept").mkdir()
    for name, seconds in (("a", 3), ("b", 8)):
        part = Part(is_selection=True)
        for pid, goes_on in ((1, True), (2, name == "a")):
            fields = dict(pid=pid, is_unfinished=int(goes_on), duration_ns=seconds * SECOND)
            part.add(0, [(BLOCKED, LOCK, seconds * SECOND)], endpoint="GET /", **fields)
        (workdir / "kept" / f"{name}.requests").write_bytes(part.data)
    lines = lines_of(offline, "kept")
    found = {(line["pid"], line["duration_ns"], "unfinished" in line) for line in lines}
    assert len(lines) == 2 and found == {(1, 8 * SECOND, True), (2, 8 * SECOND, False)}
    text = offline.run("requests", "kept").stdout
    assert "not those of all traffic" in text and "GET / (1 unfinished)" in text
    assert Profile.parse(offline.run("report", "kept", "-o", "-").stdout).total() == 1600


def test_what_is_inexact_is_marked_and_text_stays_text(offline, workdir):
    flaws = dict(is_approximate=1, are_calls_exact=0, dropped_events=7)
    part = Part().add(0, NOTES, endpoint='GET /\x1b[2J"\udcff', duration_ns=30 * MS, **flaws)
    (workdir / "a.requests").write_bytes(part.data)
    text = offline.run("requests", "a.requests").stdout
    assert re.search(r'40\.0\+ +- +GET /\\x1b\[2J"\\xff \(1 approximate\)', text)
    assert "at least 40 calls" in text and "dropped from them: 7" in text and "\x1b" not in text
    [line] = lines_of(offline, "a.requests")
    assert line["endpoint"] == 'GET /\\x1b[2J"\\xff' and not line["calls_exact"]


def test_a_cut_file_gives_its_whole_requests(offline, workdir):
    (workdir / "a.requests").write_bytes(shop()[:-5])
    process = offline.run("requests", "a.requests")
    assert process.stdout.startswith("102 requests") and "cut short" in process.stderr


def part_with(*fields):
    return Part().data + chunk(proto.encode(list(fields)))


BAD_FILES = {
    "not a file of requests": b"main;f 1\n",
    "version 2, and we read only 1": MAGIC + b"\2",
    "damaged in over 100 places": (MAGIC + b"\1" + bytes(12)) * 101,
    "a name or a stack that it lacks": part_with((2, [(1, 5)])),
    "trace id or a span id is malformed": part_with((2, [(21, b"</script>")])),
    "events are incomplete, or over 20000": part_with((2, [(14, bytes(4 * 20001))])),
    "deeper than 8192": part_with(*((7, n) for row in range(8193) for n in (row, 0))),
    "cannot be decoded": Part().data + chunk(b"\x78\0" * (4 << 20), compressed=True),
    "does not start with its period": MAGIC + b"\1" + chunk(proto.encode([(2, [])])),
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_is_refused_and_replaces_nothing(offline, workdir, reason):
    (workdir / "bad.requests").write_bytes(BAD_FILES[reason])
    (workdir / "out.requests").write_text("before")
    message = offline.error("requests", "bad.requests", "-o", "out.requests")
    assert "bad.requests: " in message and reason in message
    assert (workdir / "out.requests").read_text() == "before"
    assert reason in offline.error("report", "bad.requests")


def test_a_bad_command_line_is_explained(offline, stored):
    for expected, *arguments in (
        ("give a target",),
        ("--duration is for watching a target", stored, "-d", "1s"),
        ("ends in .requests, .html or .trace.json", stored, "-o", "a.svg"),
        ("--status takes a code", stored, "--status", "bad"),
        ("always watched in wall mode", "--all", "--mode", "cpu"),
    ):
        process = offline.run("requests", *arguments, check=False)
        assert process.returncode == 64 and expected in process.stderr


def test_a_run_that_cannot_start_replaces_nothing(offline, stored, workdir):
    offline.error("requests", "-p", 2**31 - 1, "-o", stored)
    assert (workdir / stored).read_bytes() == shop()
