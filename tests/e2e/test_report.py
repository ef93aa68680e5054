"""Merging, filters, spans of time, tables and annotation, in `report` and `diff`."""

import re
import time

import pytest

from harness import CASES, FIXTURES, proto
from harness.folded import Profile

STORED = FIXTURES / "formats"
SECOND = 10**9


@pytest.fixture
def make_pprof(offline, workdir):
    def make(name, folded, hz=100, start=0, duration=0):
        (workdir / "source").write_text(folded)
        offline.run("report", "source", "-F", hz, "-o", name, "-f", "pprof")
        times = [(proto.START_TIME, int(start * SECOND)), (proto.DURATION, duration * SECOND)]
        return proto.save(workdir / name, proto.load(workdir / name) + times)

    return make


def leaves(offline, *arguments):
    profile = Profile.parse(offline.run("report", *arguments, "-o", "-").stdout)
    return {stack[0]: count for stack, count in profile.mapped(lambda stack: stack[-1:]).items()}


def rows(table):
    """The cells before each function's name."""
    cells = [re.split(r"(?<!\d) +(?![mu]?s )|(?<=\d) +(?![mu]?s )", row.strip()) for row in table]
    return {row[-1]: row[:-1] for row in cells}


def test_the_table_counts_a_recursive_function_once(offline, workdir):
    (workdir / "a").write_text("main;walk;walk;leaf 6\nmain;walk 3\nmain 1\n")
    table = offline.run("report", "a").stdout.splitlines()
    assert table[0] == "10 samples"
    assert list(rows(table[3:]).items()) == [
        ("leaf", ["60.0%", "6", "60.0%", "6"]),
        ("walk", ["30.0%", "3", "90.0%", "9"]),
        ("main", ["10.0%", "1", "100.0%", "10"]),
    ]
    assert offline.run("report", "a", "-n", 1).stdout.splitlines() == table[:4]


@pytest.mark.sanitized
def test_times_add_up_whatever_the_periods(offline, workdir, make_pprof):
    slow, fast = make_pprof("slow", "a 2\nb 1\n", hz=10), make_pprof("fast", "a 5\n", hz=100)
    assert leaves(offline, slow, fast) == leaves(offline, fast, slow) == {"a": 25, "b": 10}
    (workdir / "counts").write_text("c 4\n")
    assert leaves(offline, fast, "counts", "-F", 50) == {"a": 5, "c": 8}
    assert leaves(offline, "counts", fast) == {"a": 5, "c": 4}
    assert "taken to be the other's 100 Hz" in offline.run("report", "counts", fast).stderr
    message = offline.error("report", fast, STORED / "v1.trace")
    assert re.search("fast holds cpu time and .*v1.trace holds wall time", message)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "filters, expected",
    [
        (["--function", "Shop\\Product::index"], {"Shop\\compare", "[waiting]"}),
        (["--function", "*\\c*e", "--function", "[gc]"], {"Shop\\compare", "[gc]"}),
        (["--exclude", "usleep", "--exclude", "{closure:*"], {"Shop\\compare"}),
        (["--endpoint", "/orders/{id}", "--function", "usleep"], {"[waiting]"}),
        (["--endpoint", "POST *"], {"[gc]"}),
        (["--label", "pid=42", "--label", "pid=7"], {"[gc]"}),
    ],
)
def test_filters_on_labels_and_on_the_frames_that_stand_for_them(offline, filters, expected):
    assert set(leaves(offline, STORED / "v1.pb.gz", *filters)) == expected
    folded = leaves(offline, STORED / "v1.folded", *filters)
    assert {name.split(" (")[0] for name in folded} == expected


def test_a_filter_that_keeps_nothing_says_so(offline):
    for filters in (["--function", "Product"], ["--label", "pid=42", "--label", "pool=www"]):
        assert "no sample passes" in offline.error("report", STORED / "v1.pb.gz", *filters)


def test_a_folder_is_read_by_each_profiles_own_time(offline, workdir, make_pprof):
    (workdir / "dir").mkdir()
    now = time.time()
    make_pprof("dir/1.pb.gz", "new 1\n", start=now - 60, duration=15)
    make_pprof("dir/2.pb.gz", "beside 2\n", start=now - 55, duration=15)
    make_pprof("dir/3.pb.gz", "old 4\n", start=now - 7200, duration=15)
    (workdir / "dir/.unfinished.pb.gz").write_text("?")
    (workdir / "dir/notes.txt").write_text("?")
    assert leaves(offline, "dir") == {"new": 1, "beside": 2, "old": 4}
    assert leaves(offline, "dir", "--since", "1h") == {"new": 1, "beside": 2}
    assert leaves(offline, "dir", "--until", "1h") == {"old": 4}
    assert "of cpu time in 35.0 s\n" in offline.run("report", "dir").stdout
    assert "no sample is from that time" in offline.error("report", "dir", "--since", "1s")
    assert "does not say when" in offline.error("report", STORED / "v1.folded", "--since", "1h")


def test_a_trace_is_cut_by_each_samples_time(offline):
    for since in ("2026-03-01T14:05:09.5Z", "2026-03-01 15:05:09.5+01:00"):
        assert leaves(offline, STORED / "v1.trace", "--since", since) == {"[gc]": 1}
    local = ("report", STORED / "v1.trace", "--until", "2026-03-01 16:06")
    assert offline.run(*local, env={"TZ": "EET-2"}).stdout.startswith("5 samples")
    assert "no sample is from" in offline.error(*local, env={"TZ": "MSK-3"})


@pytest.mark.sanitized
def test_annotate_prints_source_with_time_by_line(offline, workdir):
    script = workdir / "hot (copy).php"
    script.write_bytes((CASES / "hot_lines.php").read_bytes())
    folded = f"hot ({script}:13) 6\nhot ({script}:14) 1\nhot ({script}:14);strlen 3\n"
    (workdir / "a").write_text(folded)
    listing = offline.run("report", "a", "--annotate", "hot").stdout
    assert listing.startswith(f"hot in {script}\n")
    assert re.search(r"^ +\. +\. +12 +\$i = \$i \+ 1;$", listing, re.MULTILINE)
    assert re.search(r"^ 60.0% +6 +60.0% +6 +13 +\+\+\$a;", listing, re.MULTILINE)
    assert re.search(r"^ 10.0% +1 +40.0% +4 +14 +\+\+\$b;", listing, re.MULTILINE)
    assert "no function of that name" in offline.error("report", "a", "--annotate", "cold")
    assert "no lines for it" in offline.error("report", "a", "--annotate", "strlen")
    script.unlink()
    run = offline.run("report", "a", "--annotate", "h*")
    assert re.search(r"60.0% +6 +13 *$", run.stdout, re.MULTILINE) and str(script) in run.stderr


def changes(offline, *arguments):
    """The change of each function's self and total time, under the heading that it stands under."""
    sections = offline.run("diff", *arguments).stdout.split("\n\n")[1:]
    return {
        lines[0]: {name: (row[0], row[3]) for name, row in rows(lines[2:]).items()}
        for lines in map(str.splitlines, sections)
    }


@pytest.mark.sanitized
def test_diff_scales_by_run_length(offline, workdir, make_pprof):
    before = make_pprof("before", "m;same 100\nm;up 50\nm;gone 20\n", duration=10)
    after = make_pprof("after", "m;same 600\nm;up 900\nm;new 60\n", hz=200, duration=30)
    assert changes(offline, before, after, "-o", "diff.svg", "-o", "diff.html") == {
        "Grew": {"up": ("+3.0 s",) * 2, "new": ("+300.0 ms",) * 2, "m": (".", "+2.7 s")},
        "Shrank": {"gone": ("-600.0 ms",) * 2},
    }
    for name in ("diff.svg", "diff.html"):
        assert "×3, to the same run length" in (workdir / name).read_text()
    assert offline.run("diff", before, after, "-f", "svg").stdout.startswith("<")


def test_diff_scales_by_totals_before_it_filters(offline, workdir):
    (workdir / "before").write_text("a 10\nb 10\n")
    (workdir / "longer").write_text("a 30\nb 30\n")
    (workdir / "after").write_text("a 30\nb 10\n")
    assert "No function grew or shrank" in offline.run("diff", "before", "longer").stdout
    grew = {"Grew": {"a": ("+10", "+10")}}
    assert changes(offline, "before", "after") == {**grew, "Shrank": {"b": ("-10", "-10")}}
    assert changes(offline, "before", "after", "--function", "a", "-o", "a.svg") == grew
    assert "×2, to the same total" in (workdir / "a.svg").read_text()
    absolute = changes(offline, "before", "after", "--absolute", "-o", "a.svg")
    assert absolute == {"Grew": {"a": ("+20", "+20")}}
    assert "is scaled" not in (workdir / "a.svg").read_text()
    assert "use svg or html" in offline.error("diff", "before", "after", "-o", "a.pb.gz")
