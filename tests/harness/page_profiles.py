"""Made-up profiles for the flame graphs, as traces that are written without phpperf."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from .profiler import Phpperf

PERIOD_NS = 10_000_000
SVG = "{http://www.w3.org/2000/svg}"
_STATES = {"[waiting]": "blocked", "[waiting for cpu]": "runnable"}
_KINDS = dict.fromkeys(["usleep", "md5", "mysqli_query"], "internal") | dict.fromkeys(
    _STATES, "wait"
)

# Frames from the root, a count of periods, and an endpoint. A frame is a name, or NAME@FILE:LINE.
Stack = tuple[list[str], int, str]

# The counts add up to 100.
SHOP: list[Stack] = [
    (["main", "checkout", "usleep", "[waiting]"], 40, "POST /checkout"),
    (["main", "checkout", "md5"], 20, "POST /checkout"),
    (["main", "render", "render", "md5"], 25, "GET /"),
    (["main", "render"], 5, "GET /"),
    (["main", "boot"], 10, "GET /"),
]
FASTER_SHOP: list[Stack] = [
    (["main", "checkout", "md5"], 60, ""),
    (["main", "render", "render", "md5"], 15, ""),
    (["main", "cache"], 25, ""),
]
AWKWARD_NAMES = {
    b"</script><script>alert(1)</script>": "</script><script>alert(1)</script>",
    b"<!--<script>": "<!--<script>",
    b"<img src=x onerror=alert(1)>]]>&amp\\x3b'\"": "<img src=x onerror=alert(1)>]]>&amp;'\"",
    b"{PROFILE}": "{PROFILE}",
    b"a\\x3bb": "a;b",
    b"bad\xff\x1b[31m": "bad\\xff\\x1b[31m",
    "größe_値".encode() * 40: "größe_値" * 40,
}


def wordpress(root: Path) -> list[Stack]:
    """Two plugins, one of which costs only through a query. Writes their source. Adds up to 200."""
    core, plugins = root / "wp-includes", root / "wp-content/plugins"
    related, seo = plugins / "related/related.php", plugins / "seo/seo.php"
    for path in (related, seo, core / "plugin.php", core / "class-wp-hook.php"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("<?php\n" + "".join(f"    line({n});\n" for n in range(2, 100)))
    main = f"{{main}}@{root}/index.php:4"
    hook = [f"do_action@{core}/plugin.php:5", "[hook init]", f"run@{core}/class-wp-hook.php:9"]
    query = [f"wpdb::query@{core}/class-wpdb.php:7", "mysqli_query", "[sql SELECT ?]", "[waiting]"]
    outer, arrow = f"{{closure:{seo}:2}}@{seo}", f"{{closure:{seo}:4}}@{seo}"
    return [
        ([main, *hook, f"related@{related}:3", *query], 70, "GET /"),
        ([main, *hook, f"related@{related}:60"], 8, "GET /"),
        ([main, *hook, f"related@{related}:80"], 12, "GET /feed"),
        ([main, *hook, f"{outer}:4", "md5"], 38, "GET /"),
        ([main, *hook, f"{outer}:4", f"{arrow}:4"], 2, "GET /"),
        ([main, *hook, f"{outer}:5", *hook, "[waiting for cpu]"], 6, "GET /feed"),
        ([main, *hook[:2]], 14, "GET /feed"),
        ([main, "[gc]"], 50, "GET /feed"),
    ]


def _frame(text: str) -> dict[str, object]:
    name, _, place = text.partition("@")
    if place:
        file, line = place.rsplit(":", 1)
        return {"name": name, "kind": "php", "file": file, "line": int(line)}
    if name in _KINDS or name.startswith("["):
        return {"name": name, "kind": _KINDS.get(name, "marker")}
    return {"name": name, "kind": "php", "file": f"/app/{name}.php", "line": 3}


def write_trace(path: Path, stacks: list[Stack]) -> Path:
    """The stacks are two seconds apart, in order."""
    records: list[dict[str, object]] = [
        {"format": "phpperf trace", "version": 1, "mode": "wall", "period_ns": PERIOD_NS}
    ]
    for position, (frames, count, endpoint) in enumerate(stacks):
        records.append(
            {
                "time": f"2024-05-01T12:00:{2 * position:02}.000000Z",
                "pid": 7,
                "tid": 7,
                "state": _STATES.get(frames[-1], "running"),
                "weight_ns": count * PERIOD_NS,
                "labels": {"endpoint": endpoint} if endpoint else {},
                "frames": [_frame(text) for text in reversed(frames)],
            }
        )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def render(phpperf: Phpperf, stacks: list[Stack] | bytes, *options: object) -> Path:
    """Writes stacks, or the bytes of a folded file, as page.html and page.svg."""
    source = phpperf.folder / "input"
    if isinstance(stacks, bytes):
        source.write_bytes(stacks)
    else:
        write_trace(source, stacks)
    phpperf.run("report", source, "-o", "page.html", "-o", "page.svg", *options)
    return phpperf.folder / "page.html"


def compare(phpperf: Phpperf, before: list[Stack], after: list[Stack], *options: object) -> Path:
    """Writes page.html and page.svg. Folded files have no run length, so they compare by share."""
    for name, stacks in (("before", before), ("after", after)):
        lines = (f"{';'.join(frames)} {count}\n" for frames, count, _ in stacks)
        (phpperf.folder / name).write_text("".join(lines))
    phpperf.run("diff", "before", "after", "-o", "page.html", "-o", "page.svg", *options)
    return phpperf.folder / "page.html"


def svg_frames(path: Path) -> list[tuple[str, str, dict[str, str]]]:
    """Each frame's name, the rest of its tooltip, and its rectangle."""
    groups: list[Any] = list(ElementTree.parse(path).getroot().iter(f"{SVG}g"))
    frames = []
    for group in groups:
        name, facts = group.find(f"{SVG}title").text.split("\n")
        frames.append((name, facts, group.find(f"{SVG}rect").attrib))
    return frames
