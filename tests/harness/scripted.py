"""Requests that are made up, with every event in a known place, for the page and the trace."""

import json
import random
import subprocess
from pathlib import Path
from typing import Any, Iterable, Iterator

from .profiler import BINARY

MS = 1_000_000
PERIOD = 10 * MS
EPOCH = 1_772_373_900 * 1000 * MS  # 2026-03-01 14:05:00 UTC
RUNNING, RUNNABLE, BLOCKED = range(3)
EXCEPTION, MEMORY_LIMIT, TIME_LIMIT, FATAL, KILLED = range(1, 6)
_PHP, _INTERNAL, _MARKER = 0, 1, 4

# A frame is "name@file:line", a "[marker]", or the name of a function that is built in.
Stack = tuple[str, ...]
Event = tuple[int, int, Stack, int, int]
Request = dict[str, Any]


def tick(at: float, stack: Stack) -> Event:
    """All times are in milliseconds."""
    return (round(at * MS), PERIOD, stack, RUNNING, 0)


def wait(start: float, end: float, stack: Stack, state: int = BLOCKED, thinning: int = 0) -> Event:
    return (round(end * MS), round(end * MS) - round(start * MS), stack, state, thinning)


def call(at: float, stack: Stack) -> Event:
    return (round(at * MS), 0, stack, RUNNING, 0)


def request(
    endpoint: str, start: float, duration: float, events: Iterable[Event] = (), **facts: object
) -> Request:
    """`facts` are the keys that tests/inspect/write_requests.c reads."""
    ordered = sorted(events)
    runnable, blocked = (
        sum(ns << thinning for _, ns, _, its_state, thinning in ordered if its_state == state)
        for state in (RUNNABLE, BLOCKED)
    )
    return {
        "endpoint": endpoint,
        "pool": "www",
        "pid": 41,
        "tid": facts.get("pid", 41),
        "start": EPOCH + round(start * MS),
        "duration": round(duration * MS),
        "cpu": round(duration * MS) - runnable - blocked,
        "runnable": runnable,
        "blocked": blocked,
        "status": 200,
        "peak": 2 << 20,
        "events": ordered,
        **facts,
    }


def _frame(text: str) -> dict[str, object]:
    if text.startswith("[") or "@" not in text:
        return {"name": text, "kind": _MARKER if text.startswith("[") else _INTERNAL}
    name, place = text.split("@")
    file, line = place.rsplit(":", 1)
    return {"name": name, "file": file, "line": int(line), "kind": _PHP}


def write(path: Path, requests: Iterable[Request], title: str = "shop") -> Path:
    """A page if the name ends in .html, and else a Chrome trace."""
    numbers: dict[Stack, int] = {(): 0}
    lines: list[str] = []

    def number(stack: Stack) -> int:
        if stack not in numbers:
            numbers[stack] = len(numbers)
            lines.append(json.dumps([_frame(text) for text in stack]))
        return numbers[stack]

    for one in requests:
        events = [(end, ns, number(stack), *rest) for end, ns, stack, *rest in one["events"]]
        last_stack = number(one.get("last_stack", ()))
        lines.append(json.dumps(one | {"events": events, "last_stack": last_stack}))
    program = BINARY.parent / "tests" / "inspect" / "write_requests"
    with path.open("w") as out:
        command = [str(program), "page" if path.suffix == ".html" else "trace", title]
        subprocess.run(command, input="\n".join(lines), text=True, stdout=out, check=True)
    return path


def busy_site(count: int) -> Iterator[Request]:
    """A tenth have 60 events and the rest 10, in about 20,000 stacks of 30 frames."""
    chance = random.Random(1)
    base = tuple(f"App\\Layer{i}::handle@/app/src/Layer{i}.php:{i + 9}" for i in range(27))
    for index in range(count):
        events = []
        pace = chance.lognormvariate(1, 0.8)
        rounds = 30 if index % 10 == 0 else 5
        for step in range(rounds):
            site = chance.randrange(20_000)
            caller = f"App\\Model{site % 500}::load@/app/src/Model{site % 500}.php:{site // 500}"
            stack = (*base, caller, "PDO::query", f"[sql SELECT * FROM t{site % 500} WHERE id = ?]")
            events += [
                call(step * pace, stack),
                wait((step + 0.1) * pace, (step + 0.6) * pace, stack),
            ]
        yield request(
            f"GET /page{chance.randrange(100)}/{{id}}",
            index * 20,
            rounds * pace,
            events,
            pid=100 + index % 64,
            status=500 if chance.random() < 0.01 else 200,
            trace_id=f"{chance.getrandbits(128):032x}",
        )
