"""Requests as a Chrome trace, in the readers of DevTools and of speedscope."""

import json

import pytest

from harness import readers, scripted
from harness.scripted import EXCEPTION, RUNNABLE, call, request, tick, wait

pytestmark = pytest.mark.sanitized

MAIN = "{main}@/app/index.php:3"
SQL = '[sql SELECT "a\\b" FROM t]'
QUERY = (MAIN, "PDO::query", SQL)
EVENTS = [
    tick(4, (MAIN, "md5")),
    call(5, QUERY),
    wait(6, 20, QUERY),
    wait(20, 21, QUERY, RUNNABLE),
    call(22, QUERY),
    wait(23, 25, QUERY),
    tick(28, (MAIN, "render@/app/view.php:8")),
]
FAILURE = {"failure": EXCEPTION, "failure_class": "App\\Sold", "failure_file": "/app/a.php"}


def outline(slices):
    """Times are milliseconds. An instant, which has no length, is left out."""
    return [
        (one["name"], one["ts"] / 1000, (one["ts"] + one["dur"]) / 1000, outline(one["children"]))
        for one in slices
        if "dur" in one
    ]


def test_devtools_nests_frames_and_waits_in_their_request_on_its_thread(workdir):
    path = scripted.write(
        workdir / "shop.trace.json",
        [
            request("GET /later", 140, 1),
            request("GET /other", 110, 2, pid=42, status=500, failure_line=9, **FAILURE),
            request("GET /a", 100, 30, EVENTS, trace_id="ab" * 16),
            request("GET /overlaps", 129, 5, approximate=1),
        ],
    )
    tracks = {(one["pid"], one["name"]): one["slices"] for one in readers.trace_engine_tracks(path)}
    first = [("[waiting]", 6, 20, []), ("[waiting for cpu]", 20, 21, [])]
    frames = [
        ("md5", 0, 4, []),
        ("PDO::query", 5, 21, [(SQL, 5, 21, first)]),
        ("PDO::query", 22, 25, [(SQL, 22, 25, [("[waiting]", 23, 25, [])])]),
        ("render", 25, 28, []),
    ]
    assert {track: outline(slices) for track, slices in tracks.items() if slices} == {
        (41, "worker"): [
            ("GET /a", 0, 30, [("{main}", 0, 28, frames)]),
            ("GET /later", 40, 41, []),
        ],
        (41, "overlapping"): [("GET /overlaps", 29, 34, [])],
        (42, "worker"): [("GET /other", 10, 12, [])],
    }
    assert tracks[41, "worker"][0]["args"]["trace_id"] == "ab" * 16
    failed = tracks[42, "worker"][0]["args"]
    assert (failed["status"], failed["start_epoch_us"]) == (500, 1_772_373_900_110_000)
    error = {"kind": "exception", "class": "App\\Sold", "file": "/app/a.php", "line": 9}
    assert failed["error"] == error
    events = json.loads(path.read_text())["traceEvents"]
    calls = [(one["name"], one["ts"]) for one in events if one["ph"] == "i"]
    assert calls == [(SQL, 5000), (SQL, 22000)]


def test_speedscope_gives_each_stack_its_time(workdir):
    path = scripted.write(workdir / "shop.trace.json", [request("GET /a", 0, 30, EVENTS)])
    unit, profile = readers.speedscope_stacks(path)
    assert unit == "microseconds"
    assert all(stack[0].startswith("GET /a ") for stack in profile)
    query = ("{main}", "PDO::query", SQL)
    assert {stack[1:]: us for stack, us in profile.items()} == {
        (): 2000,
        ("{main}",): 2000,
        ("{main}", "md5"): 4000,
        ("{main}", "render"): 3000,
        query: 2000,
        (*query, "[waiting]"): 16000,
        (*query, "[waiting for cpu]"): 1000,
    }


def test_a_trace_of_no_requests_has_no_slices(workdir):
    events = json.loads(scripted.write(workdir / "none.trace.json", []).read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"M"}
