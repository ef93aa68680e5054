"""`report`'s tables by package, file and label, its callers, and their JSON."""

import json
import random
import re
from collections import Counter

import pytest

from harness import call_traces, proto
from harness.call_traces import COUNTS, LONG, SELECT, TIMES
from harness.folded import Profile
from harness.request_files import MS, RUNNING, Part

pytestmark = pytest.mark.sanitized

SHOP = "wp-content/plugins/shop"
CORE, CART = "main (/w/wp-settings.php:1)", f"cart (/w/{SHOP}/cart.php:2)"
QUERY = ["wpdb::query (/w/wp-includes/class-wpdb.php:3)", "mysqli_query", "[sql SELECT ?]"]
SITE = [
    ([CORE, CART, *QUERY, "[waiting]"], 50, 0, "GET /cart"),
    ([CORE, CART], 10, 0, "GET /cart"),
    ([CORE, *QUERY], 30, 0, "GET /"),
    (["[outside]"], 10, 0, "GET /"),
    *[([CORE, CART, *QUERY], 0, 1, "GET /cart")] * 4,
    ([CORE, *QUERY], 0, 1, "GET /"),
]


@pytest.fixture
def site(workdir):
    return call_traces.write(workdir / "site.trace", SITE)


def document(offline, *arguments):
    found = json.loads(offline.run("report", *arguments, "-f", "json").stdout)
    assert (found["format"], found["version"]) == ("phpperf report", 1)
    return found


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def cells(offline, *arguments):
    lines = offline.run("report", *arguments).stdout.splitlines()[2:]
    return [re.split(r"  +", line.strip()) for line in lines]


def test_packages_are_ranked_with_their_waits_and_calls(offline, site):
    table = [
        ["self", "time", "total", "time", "waiting", "calls", "package"],
        ["60.0%", "60.0 ms", "60.0%", "60.0 ms", "50.0 ms", "4", SHOP],
        ["30.0%", "30.0 ms", "90.0%", "90.0 ms", "-", "1", "wordpress"],
        ["10.0%", "10.0 ms", "10.0%", "10.0 ms", "-", "-", "[no package]"],
    ]
    offline.run("report", site, "--by", "package", "-o", "a.pb.gz", "-o", "a.html")
    for name in (site, "a.pb.gz", "a.html"):
        assert cells(offline, name, "--by", "package") == table
    by_total = cells(offline, site, "--table", "package", "--sort", "total", "-n", 1)
    assert by_total[1:] == [table[2], ["and 2 more"]]
    rows = document(offline, site, "--by", "package")["rows"]
    assert columns(rows, "name", "self", "self_share", "total", "waiting", "calls") == [
        (SHOP, 60 * MS, 0.6, 60 * MS, 50 * MS, 4),
        ("wordpress", 30 * MS, 0.3, 90 * MS, 0, 1),
        (None, 10 * MS, 0.1, 10 * MS, 0, 0),
    ]


def test_packages_group_and_filter_as_a_label_does(offline, workdir, site):
    offline.run("report", site, "--by", "package", "-o", "a.folded")
    roots = Profile.parse((workdir / "a.folded").read_text()).mapped(lambda stack: stack[:1])
    assert roots == {
        (f"[package {SHOP}]",): 60,
        ("[package wordpress]",): 30,
        ("[no package]",): 10,
    }
    assert document(offline, site, "--label", "package=*/shop")["total"] == 60 * MS
    assert document(offline, "a.folded", "--label", "package=*/shop")["total"] == 60

    def groups(*flags):
        found = document(offline, site, *flags)["groups"]
        return [(each["labels"], each["rows"][0]["name"]) for each in found]

    assert groups("--by", "package,endpoint") == [
        ({"endpoint": "GET /cart"}, SHOP),
        ({"endpoint": "GET /"}, "wordpress"),
    ]
    assert groups("--by", "package", "--table", "function") == [
        ({"package": SHOP}, "[sql SELECT ?]"),
        ({"package": "wordpress"}, "[sql SELECT ?]"),
        ({"package": None}, "[outside]"),
    ]


def test_another_producers_package_label_keeps_its_meaning(offline, workdir):
    (workdir / "a").write_text("0 f /vendor/a/b/c.php:1\n# pid = 7\n\n")
    offline.run("report", "a", "-o", "a.pb.gz")
    fields = proto.load(workdir / "a.pb.gz")
    renamed = [(key, b"package" if value == b"pid" else value) for key, value in fields]
    proto.save(workdir / "b.pb.gz", renamed)
    assert "[package 7]: 1 samples" in offline.run("report", "b.pb.gz", "--by", "package").stdout
    assert document(offline, "b.pb.gz", "--table", "package")["rows"][0]["name"] == "7"


def test_a_file_owns_the_internal_functions_that_it_calls(offline, site):
    for flag in ("--table", "--by"):
        assert columns(document(offline, site, flag, "file")["rows"], "name", "self", "total") == [
            ("/w/wp-includes/class-wpdb.php", 80 * MS, 80 * MS),
            (f"/w/{SHOP}/cart.php", 10 * MS, 60 * MS),
            (None, 10 * MS, 10 * MS),
            ("/w/wp-settings.php", 0, 90 * MS),
        ]


def test_endpoints_show_the_cost_of_a_request(offline, workdir):
    part = Part()
    for second, (endpoint, ms) in enumerate([("GET /a", 10)] * 3 + [("GET /b", 50), ("GET /c", 0)]):
        events = [(RUNNING, "main@/app/a.php@3", ms * MS)] * bool(ms)
        times = dict(duration_ns=ms * MS + 1, cpu_ns=ms * MS)
        part.add((second + 1) * 1000 * MS, events, endpoint=endpoint, **times)
    (workdir / "a.requests").write_bytes(part.data)
    assert cells(offline, "a.requests", "--table", "endpoint") == [
        ["total", "time", "requests", "a request", "endpoint"],
        ["62.5%", "50.0 ms", "1", "50.0 ms", "GET /b"],
        ["37.5%", "30.0 ms", "3", "10.0 ms", "GET /a"],
        ["0.0%", "0 us", "1", "-", "GET /c"],
    ]
    rows = document(offline, "a.requests", "--by", "package")["rows"]
    assert columns(rows, "name", "requests", "per_request") == [("application", 5, 16 * MS)]
    groups = document(offline, "a.requests", "--by", "endpoint,package")["groups"]
    assert [each["rows"][0]["per_request"] for each in groups] == [50 * MS, 10 * MS]


def test_callers_and_callees_count_each_stack_once_under_any_recursion(offline, workdir):
    chance = random.Random(1)
    stacks = Counter(tuple(chance.choices("abcd", k=chance.randint(1, 9))) for _ in range(300))
    ends = ("", ";[waiting]")
    lines = [f"{';'.join(stack)}{chance.choice(ends)} {count}\n" for stack, count in stacks.items()]
    (workdir / "a").write_text("".join(lines))
    calls = Counter()
    for stack, count in stacks.items():
        calls.update(dict.fromkeys(zip(("[root]", *stack), stack), count))
    rows = document(offline, "a", "--callers", "*")["rows"]
    assert {row["name"] for row in rows} == set("abcd")
    for row in rows:
        name = row["name"]
        assert row["total"] == sum(count for stack, count in stacks.items() if name in stack)
        assert row["self"] == sum(count for stack, count in stacks.items() if name == stack[-1])
        callers, callees = (dict(columns(row[k], "name", "total")) for k in ("callers", "callees"))
        assert callers == {a: count for (a, b), count in calls.items() if b == name}
        assert callees == {b: count for (a, b), count in calls.items() if a == name}
        assert row["rows_overlap"]


def test_markers_are_no_callers_and_waits_no_callees(offline, workdir):
    trace = call_traces.write(workdir / "a.trace", TIMES + COUNTS)
    assert cells(offline, trace, "--callers", "PDO::query", "--lines") == [
        ["PDO::query"],
        ["total 40.0 ms, 40.0%; self 0 us, 0.0%"],
        [""],
        ["of it", "of all", "time", "caller"],
        ["100.0%", "40.0%", "40.0 ms", "Db::run (/app/vendor/db/Db.php:9)"],
        [""],
        ["of it", "of all", "time", "callee"],
        ["100.0%", "40.0%", "40.0 ms", f"[sql {SELECT}]"],
    ]
    rows = {row["name"]: row for row in document(offline, trace, "--callers", "*")["rows"]}
    sides = {
        name: [columns(row[key], "name", "share_of_function") for key in ("callers", "callees")]
        for name, row in rows.items()
    }
    assert sides["cart"][0] == sides["[hook init]"][0] == [("do_action", 1)]
    assert sides["do_action"][1] == [("[hook init]", 0.8), ("cart", 0.2)]
    assert sides["[hook init]"][1] == [("cart", 0.2)]
    assert sides[f"[sql {SELECT}]"][1] == [] and rows[f"[sql {SELECT}]"]["waiting"] == 30 * MS
    assert not any(row["rows_overlap"] for row in rows.values())


def test_functions_and_calls_in_json(offline, workdir):
    (workdir / "wide").write_text("".join(f"main;f{i} {i}\n" for i in range(1, 41)))
    assert len(document(offline, "wide")["rows"]) == 41
    cut = document(offline, "wide", "--sort", "total", "-n", 2)
    assert columns(cut["rows"], "name", "self", "total") == [("main", 0, 820), ("f40", 40, 40)]
    assert (cut["rows_left_out"], cut["unit"], cut["findings"]) == (39, "count", [])
    trace = call_traces.write(workdir / "a.trace", TIMES + COUNTS)
    rows = document(offline, trace, "--calls")["rows"]
    assert columns(rows, "kind", "text", "calls", "total", "file", "line") == [
        ("hook", "init", None, 50 * MS, "/app/index.php", 4),
        ("sql", SELECT, 4, 40 * MS, "/app/cart.php", 12),
        ("sql", LONG, 2, 0, "/app/save.php", 2),
    ]


def test_a_json_file_is_speedscopes_unless_the_format_is_named(offline, workdir, site):
    offline.run("report", site, "-o", "a.json")
    assert not offline.run("report", site, "-f", "json", "-o", "b.json", "-o", "b.svg").stdout
    assert "profiles" in json.loads((workdir / "a.json").read_text())
    assert json.loads((workdir / "b.json").read_text())["table"] == "function"
    assert (workdir / "b.svg").read_text().startswith("<")


def test_findings_follow_a_table_and_the_filters(offline, workdir):
    (workdir / "a").write_text("main;work 600\nmain;churn;[gc] 400\n")
    (finding,) = document(offline, "a", "-F", 100)["findings"]
    run = offline.run("report", "a", "-F", 100)
    assert finding["share"] == 0.4
    assert finding["title"] in run.stderr and finding["title"] not in run.stdout
    assert not offline.run("report", "a", "-F", 100, "--function", "work").stderr
    assert not offline.run("report", "a", "-F", 100, "-o", "a.svg").stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--by", "package"], "--by package needs each function's file"),
        (["--label", "package=a"], "--label package needs each function's file"),
        (["--table", "file"], "a table by file needs each function's file"),
        (["--table", "endpoint"], "no sample has the label 'endpoint'; choose from function,"),
        (["--sort", "name"], "--sort takes self or total"),
        (["--callers", "mai"], "no function named 'mai'"),
        (["--callers", "main", "--sort", "self"], "give --callers or --sort, not both"),
        (["--callers", "main", "--by", "pid"], "--callers prints one table"),
        (["--sort", "total", "-f", "folded"], "--sort prints a table; give -f json"),
        (["--annotate", "main", "-f", "json"], "--annotate prints only text"),
    ],
)
def test_what_cannot_be_shown_is_explained(offline, workdir, flags, message):
    (workdir / "a").write_text("/app/index.php;main 1\n")
    assert message in offline.error("report", "a", *flags)
