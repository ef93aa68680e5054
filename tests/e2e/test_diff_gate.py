"""`diff` in CI: its exit status, cost a request, JSON and Markdown."""

import html
import json
import re
import signal

import pytest

from harness import FIXTURES
from harness.request_files import BLOCKED, CALL, MS, RUNNING, Part
from harness.requests import ask
from harness.servers import Fpm, require_program

pytestmark = pytest.mark.sanitized
GATE = ("--fail-over", "5%")
REST = "".join(f"main;other{number} 3000\n" for number in range(6))


@pytest.fixture
def pair(workdir):
    """Of 20,000 samples, `slow` takes 3,000 more."""
    (workdir / "before").write_text(REST + "main;slow 2000\n")
    (workdir / "after").write_text(REST + "main;slow 5000\n")
    return "before", "after"


def as_json(offline, *arguments):
    return json.loads(offline.run("diff", *arguments, "-f", "json", check=False).stdout)


def test_only_a_regression_exits_with_2(offline, workdir, pair):
    def status(*arguments):
        return offline.run("diff", *arguments, check=False).returncode

    failed = offline.run("diff", *pair, *GATE, "-o", "d.svg", "-o", "d.json", check=False)
    assert failed.returncode == 2 and "Regression: growth of 15.0%" in failed.stderr
    assert re.search(r"^  \+15.0%  slow, ", failed.stdout, re.MULTILINE)
    assert "slow" in (workdir / "d.svg").read_text()
    [cause] = json.loads((workdir / "d.json").read_text())["verdict"]["causes"]
    assert (cause["name"], cause["growth"]) == ("slow", pytest.approx(0.15, abs=0.001))
    assert status(*pair) == status(*pair, "--fail-over", "16%") == 0
    assert status("after", "before", *GATE, "--strict") == 0
    assert status("before", "missing", *GATE) == status(*pair, *GATE, "-o", "no/d.md") == 1
    for bound in "5", "0.05", "-1%", "nan%", "5%%", "":
        assert status(*pair, "--fail-over", bound) == 64
    for flags in ["--per", "run"], ["--strict"], ["--per", "request", "--absolute"]:
        assert status(*pair, *flags) == 64


def test_runs_in_different_modes_get_no_verdict(offline, workdir):
    sample = "2026-03-01T14:00:00Z pid=1 tid=1 weight_ns=9000000 frames=1\n    a\n"
    for mode in "cpu", "wall":
        header = f"# phpperf trace version=1 mode={mode} period_ns=1000\n"
        (workdir / mode).write_text(header + sample)
    assert "the same --mode" in offline.error("diff", "cpu", "wall", *GATE)
    (workdir / "before").write_text(REST)
    (workdir / "after").write_text(REST + "main;sleep;[waiting] 9000\n")
    assert offline.run("diff", "before", "after", "-F", 99, *GATE, check=False).returncode == 2


def test_waiting_for_a_cpu_does_not_change_the_shares_that_are_judged(offline, workdir):
    (workdir / "idle").write_text(REST)
    (workdir / "busy").write_text(REST + "main;other0;[waiting for cpu] 18000\n")
    for sides in ("busy", "idle"), ("idle", "busy"):
        verdict = as_json(offline, *sides, *GATE)["verdict"]
        assert (verdict["outcome"], verdict["total_growth"]) == ("passed", 0)


def test_too_few_samples_do_not_pass_in_silence(offline, workdir):
    (workdir / "few").write_text("main;a 100\nmain;b 100\n")
    result = offline.run("diff", "few", "few", *GATE, "-f", "json")
    assert re.search(r"warning: Undecided.*about 720[01] samples.*has 200", result.stderr)
    assert json.loads(result.stdout)["verdict"]["reason"] == "few_samples"
    assert offline.run("diff", "few", "few", *GATE, "--strict", check=False).returncode == 3


def test_changes_within_the_noise_are_marked(offline, workdir):
    # The noise of 100 against 140 is 46, and against 150 it is 47.
    (workdir / "before").write_text("a 100\nb 100\nc 100\nc;d 100\n")
    (workdir / "after").write_text("a 140\nb 150\nc 101\nc;d 400\n")
    piped = offline.run("diff", "before", "after", "--absolute")
    assert [row[64:] for row in piped.stdout.splitlines()[3:]] == ["function", "d", "b", "a", "c"]
    assert piped.stderr.endswith("these changes: a (noise), c (self: noise)\n")
    (workdir / "near").write_text("a 110\nb 100\nc 100\nc;d 100\n")
    near = offline.run("diff", "before", "near", "--absolute")
    assert near.stdout.startswith("In all: 400 before, 410 after\n")
    assert near.stderr.endswith("these changes: that in all, a (noise)\n")
    table = offline.run("diff", "before", "after", "--absolute", *GATE, check=False).stdout
    names = [row[64:] for row in table.splitlines()[3:8]]
    assert names == ["function", "d", "b", "a  (noise)", "c  (self: noise)"]
    document = as_json(offline, "before", "after", "--absolute")
    assert (document["format"], document["version"]) == ("phpperf diff", 1)
    assert document["grew"][2]["self"] == pytest.approx(
        {"before": 100, "after": 140, "noise": 3 * 240**0.5, "within_noise": True}
    )


def test_packages_are_compared(offline, workdir):
    def site(queries):
        def plugin(name):
            return f"/w/index.php (/w/index.php:1);{name} (/w/wp-content/plugins/{name}/p.php:1)"

        query = "wpdb::query (/w/wp-includes/class-wpdb.php:9);mysqli_query"
        return f"{plugin('seo')} 6000\n{plugin('forms')} 3000\n{plugin('shop')};{query} {queries}\n"

    (workdir / "before").write_text(site(1000))
    (workdir / "after").write_text(site(3000))
    flags = ("before", "after", "--absolute", "--by", "package", *GATE)
    table = offline.run("diff", *flags, "-o", "d.svg", check=False).stdout
    assert re.search(r"package\n +\+2000 +1000 +3000  wp-content/plugins/shop\n\n", table)
    assert "+20.0%  wp-content/plugins/shop" in table
    assert "[package wp-content/plugins/shop]" in (workdir / "d.svg").read_text()


def test_packages_get_the_verdict_of_their_functions(offline, workdir):
    def site(name, counts):
        lines = [f"f{i} (/w/wp-includes/a.php:{i + 1}) {count}\n" for i, count in enumerate(counts)]
        (workdir / name).write_text("".join(lines))
        return name

    def verdict(after):
        flags = ("--absolute", "--by", "package", *GATE)
        return as_json(offline, site("before", [4000] * 5), site("after", after), *flags)["verdict"]

    assert verdict([4800] * 5)["reason"] == "drift"
    [cause] = verdict([4800] * 4 + [9600])["causes"]
    assert (cause["name"], cause["growth"]) == ("wordpress", pytest.approx(0.2, abs=0.01))


def test_several_runs_show_that_growth_of_everything_is_not_the_machines(offline, workdir):
    def record(folder, counts):
        (workdir / folder).mkdir()
        for number, count in enumerate(counts):
            lines = ["# phpperf trace version=1 mode=cpu period_ns=1000 whole_runs=1"]
            for name in "ab":
                sample = f"2026-03-01T14:0{number}:00Z pid=1 tid=1 weight_ns={count}000 frames=1"
                lines += [sample, f"    {name}"]
            (workdir / "trace").write_text("\n".join(lines) + "\n")
            offline.run("report", "trace", "-o", f"{folder}/{number}.pb.gz")

    record("before", (10000, 10100, 9900))
    record("after", (11500, 11600, 11400))
    record("unsteady", (9000, 11500, 14000))
    assert as_json(offline, "before", "after", *GATE)["verdict"]["outcome"] == "regressed"
    assert as_json(offline, "before", "unsteady", *GATE)["verdict"]["reason"] == "few_runs"
    single = as_json(offline, "before/0.pb.gz", "after/0.pb.gz", *GATE)
    assert single["verdict"]["reason"] == "drift"


def test_names_stay_text_in_markdown(offline, processes, workdir):
    names = ["a|b", "`c``", "<img src=x>", "[d](http://x) @e #1", "*f* _g_ ~h~ &amp", "A\\B\\"]
    (workdir / "before").write_text(REST)
    lines = [f"main;{name} {9000 - number}\n" for number, name in enumerate(names)]
    (workdir / "after").write_text(REST + "".join(lines))
    offline.run("diff", "before", "after", "--absolute", *GATE, "-o", "d.md", check=False)
    extensions = ("-e", "table", "-e", "autolink", "-e", "strikethrough")
    reader = require_program("cmark-gfm", "cmark-gfm")
    page = processes.run([reader, "--unsafe", *extensions, workdir / "d.md"]).stdout
    for tag, expected in ("td", [*names, "main"]), ("li", names[:5]):
        found = re.findall(rf"<{tag}>[^<]*<code>([^<]*)</code>", page)
        assert sorted(map(html.unescape, found)) == sorted(expected)
    assert not re.search(r"<(a|img|em|del)\b", page)


NOTE = "main@/app/a.php@40|load_note@/app/a.php@17|PDO::query|[sql SELECT note]"


def traffic(path, lists, searches, queries=3, searched="GET /search"):
    part = Part()
    events = [(CALL, NOTE, 0), (BLOCKED, NOTE, MS)] * queries
    for number in range(lists):
        times = dict(duration_ns=queries * MS, blocked_ns=queries * MS)
        part.add(number * 50 * MS, events, endpoint="GET /list", **times)
    for number in range(searches):
        events = [(RUNNING, "main@/app/a.php@3|search@/app/a.php@9", 30 * MS)]
        times = dict(duration_ns=30 * MS, cpu_ns=30 * MS)
        part.add((number * 50 + 10) * MS, events, endpoint=searched, **times)
    path.write_bytes(part.data)
    return path.name


def test_more_traffic_and_another_mix_cost_a_request_nothing(offline, workdir):
    before = traffic(workdir / "before.requests", 90, 10)
    busy = traffic(workdir / "busy.requests", 100, 100)
    assert offline.run("diff", before, busy, *GATE, check=False).returncode == 2
    table = offline.run("diff", before, busy, *GATE, "--per", "request", "-o", "d.svg").stdout
    assert "No function grew or shrank" in table and "makes the same calls" in table
    assert "×2, to the same number of requests" in (workdir / "d.svg").read_text()
    exactly = ("--per", "request", "--value", "calls", "--fail-over", "0%", "--strict")
    for sides in (before, busy), (busy, before):
        offline.run("diff", *sides, *exactly)

    more = traffic(workdir / "more.requests", 180, 20, queries=4, searched="GET /find")
    table = offline.run("diff", before, more, "--per", "request").stdout
    assert re.search(r"^ +\+1 +3 +4  GET /list  \[sql SELECT note\]$", table, re.MULTILINE)
    assert "In all: 3.0 ms before, 4.0 ms after" in table
    assert "only before: GET /search (10)" in table and "only after: GET /find (20)" in table
    verdict = as_json(offline, before, more, "--per", "request", "--value", "calls", *GATE)[
        "verdict"
    ]
    assert (verdict["growth"], verdict["noise"]) == (pytest.approx(1 / 3), 0)
    assert verdict["causes"][0]["name"] == "load_note"
    assert "no endpoint has" in offline.error(
        "diff", before, more, "--per", "request", "--endpoint", "/search"
    )


def test_a_caller_is_given_only_its_own_part_of_what_grew(offline, workdir):
    def site(name, sorting):
        part = Part()
        events = [(RUNNING, "main@/app/a.php@3|work@/app/a.php@5", 900 * MS)]
        events += [(RUNNING, "main@/app/a.php@4|old@/app/a.php@7|usort", 100 * MS)]
        events += [(RUNNING, "main@/app/a.php@4|new@/app/a.php@9|usort", sorting * MS)]
        events += [(RUNNING, "main@/app/a.php@4|new@/app/a.php@8", 2000 * MS)]
        for number in range(20):
            part.add(number * 9000 * MS, events, duration_ns=5000 * MS, cpu_ns=5000 * MS)
        (workdir / name).write_bytes(part.data)
        return name

    sides = site("before.requests", 10), site("after.requests", 1010)
    [cause] = as_json(offline, *sides, "--per", "request", *GATE)["verdict"]["causes"]
    assert (cause["name"], cause["inside"]) == ("new", "usort")
    assert (cause["before"], cause["after"]) == pytest.approx((10 * MS, 1010 * MS))


def test_a_profile_without_counts_says_how_to_get_them(offline, pair):
    message = offline.error("diff", *pair, "--per", "request")
    assert "record --calls" in message and "requests -o FILE.requests" in message


@pytest.mark.long
@pytest.mark.parametrize("command", [("requests",), ("record", "--calls")], ids=" ".join)
def test_a_pool_with_twice_the_traffic_and_with_one_more_query(
    phpperf, processes, workdir, own_php, command
):
    fpm = Fpm(processes, workdir, own_php, ini={"extension": ["pdo", "pdo_sqlite"]})
    is_by_endpoint = command == ("requests",)

    def record(name, lists, searches, **params):
        name += ".requests" if is_by_endpoint else ".pb.gz"
        watcher = phpperf.start_sampling(*command, "-F", 5000, "-p", fpm.pid, "-o", name)
        for number in range(max(lists, searches)):
            for uri in ["/list"] * (number < lists) + ["/search"] * (number < searches):
                ask(fpm, FIXTURES / "diff_shop.php", uri, **params)
        assert watcher.stop(signal.SIGINT) == 0, watcher
        return name

    before = record("before", 200, 50)
    # Far above what two runs of one pool differ by: a slow spell must not fail this test.
    flags = ("--per", "request", "--fail-over", "25%", "--drift", "100%")
    busy = as_json(phpperf, before, record("busy", 400, 400 if is_by_endpoint else 100), *flags)
    assert busy["verdict"]["outcome"] != "regressed" and not busy["calls"]
    more = as_json(phpperf, before, record("more", 400, 100, MORE="1"), *flags)
    assert [cause["name"] for cause in more["verdict"]["causes"]][:1] == ["load_badge"]
    [call] = more["calls"]
    assert (call["text"], call["before"]) == ("SELECT ? AS name", 0)
    assert (call["after"], more["calls_exact"]) == ((1, True) if is_by_endpoint else (0.8, False))
