"""The tables of the profile's page, its callers and callees, its source, and a comparison."""

import json

import pytest
from selenium.webdriver.common.keys import Keys

from harness import call_traces
from harness.call_traces import COUNTS, LONG, SELECT, TIMES
from harness.firefox import Firefox
from harness.page import Browser, is_blue, is_warm
from harness.page_profiles import AWKWARD_NAMES, FASTER_SHOP, SHOP, compare, render, wordpress

BROWSERS = [Browser, pytest.param(Firefox, marks=pytest.mark.long)]


@pytest.fixture(scope="module", params=BROWSERS, ids=["chromium", "firefox"])
def browser(request):
    started = request.param()
    started.resize(1100, 900)
    yield started
    started.close()


@pytest.fixture
def page(browser):
    yield browser
    assert browser.errors() == []


@pytest.fixture
def site(page, offline, workdir):
    page.open(render(offline, wordpress(workdir), "--embed-source"))
    return page


def reported(offline, *options):
    return json.loads(offline.run("report", "page.html", "-f", "json", *options).stdout)["rows"]


def cell(row, key):
    """As the page writes a time under a second, or up to ten minutes."""
    ns, share = row[key], f"{100 * row[f'{key}_share']:.1f}%"
    return (
        "" if not ns else f"{ns / 1e6:.1f} ms {share}" if ns < 1e9 else f"{ns / 1e9:.2f} s {share}"
    )


@pytest.mark.long
def test_functions(page, offline):
    page.open(render(offline, SHOP))
    assert page.rows()[:2] == [
        ["450.0 ms 45.0%", "450.0 ms 45.0%", "", "md5", ""],
        ["400.0 ms 40.0%", "400.0 ms 40.0%", "400.0 ms 40.0%", "usleep", ""],
    ]
    page.click("Total")
    by_total = ["main", "checkout", "md5", "usleep", "render", "boot"]
    assert [row[3] for row in page.rows()] == by_total
    assert page.rows()[4][1] == "300.0 ms 30.0%"
    page.click("Total")
    assert [row[3] for row in page.rows()] == by_total[::-1]
    page.choose("render")
    assert page.text("#matched").startswith("Matched 30.0%")
    assert page.rows("#caller-rows") == [["300.0 ms 30.0%", "main"], ["250.0 ms 25.0%", "render"]]
    assert "overlap" in page.text("#subject-note")
    page.choose("md5", "#callee-rows")
    assert [row[1] for row in page.rows("#caller-rows")] == ["render", "checkout"]
    assert page.text("#callees") == page.text("#subject-note") == ""


@pytest.mark.long
def test_the_first_200_of_many_rows_and_a_chosen_frame_far_below(page, offline):
    stacks = [f"main;{'deep;' * 80 * (n == 0)}f{n} {n * 389 % 1000 or 1000}\n" for n in range(1000)]
    page.open(render(offline, "".join(stacks).encode()))
    assert [row[0].split()[0] for row in page.rows()] == [f"{n:,}" for n in range(1000, 800, -1)]
    assert page.text("#table-note").startswith("802 more")
    page.choose("f0")
    assert page.find("#graph").get_property("scrollTop") > 1000


@pytest.mark.long
def test_waiting_for_a_cpu_is_apart_from_being_blocked(page, offline):
    page.open(render(offline, [(["f", "[waiting]"], 10, ""), (["f", "[waiting for cpu]"], 30, "")]))
    assert page.rows()[0][2:5] == ["100.0 ms 25.0%", "300.0 ms 75.0%", "f"]
    page.click("For CPU")
    assert page.hover(0, 0.5)[:3] == ["all", "Total", "300.0 ms · 100.0%"]


@pytest.mark.sanitized
def test_tables_agree_with_report(site, offline):
    for key in ("function", "package", "file", "endpoint"):
        site.find(f"[value={key}s]").click()
        times = ["self"] if key == "endpoint" else ["self", "total"]
        rows = reported(offline, "--table", key)
        expected = {row["name"]: [cell(row, time) for time in times] for row in rows}
        assert {row[len(times) + 2]: row[: len(times)] for row in site.rows()} == expected, key


def test_callers_and_callees_agree_with_report(site, offline):
    rows = reported(offline, "--callers", "*")
    assert len(rows) > 10
    for row in rows:
        site.run("location.hash = new URLSearchParams({function: arguments[0]})", row["name"])
        site.settle()
        for side in ("callers", "callees"):
            shown = site.rows(f"#{side[:-1]}-rows")
            expected = [
                [cell(one, "total"), one["name"].replace("[root]", "all")] for one in row[side]
            ]
            assert sorted(shown) == sorted(expected), (row["name"], side)


def test_a_package_an_endpoint_or_a_range_filters_the_rest(site):
    site.click("Packages")
    assert site.rows()[0][::4] == ["900.0 ms 45.0%", "wp-content/plugins/related"]
    site.choose("wp-content/plugins/seo")
    assert site.hover(0, 0.5)[:3] == ["all", "Total", "460.0 ms · 100.0%"]
    assert site.rows()[0][0] == "900.0 ms 45.0%"
    site.click("Calls")
    assert [row[3] for row in site.rows()] == ["[hook init]"]
    site.click("Endpoints")
    site.choose("GET /feed")
    assert site.hover(0, 0.5)[:3] == ["all", "Total", "60.0 ms · 100.0%"]
    site.find("#package-chip").click()
    assert site.text("#endpoint").splitlines()[1:] == ["GET / · 59.0%", "GET /feed · 41.0%"]
    assert site.state() == {"endpoint": "GET /feed", "tab": "endpoints"}
    site.click("Calls")
    site.drag("#strip", 0.2, 0.35)
    assert [row[::3] for row in site.rows()] == [["120.0 ms 100.0%", "[hook init]"]]


def test_search_finds_any_part_of_a_path(site):
    for text, share in (("wp-includes", "75.0%"), ("class-wp-hook.php", "68.0%")):
        site.press("/", text)
        assert site.text("#matched").startswith(f"Matched {share}")
        site.press(Keys.ESCAPE)


@pytest.mark.sanitized
def test_functions_of_one_name_are_one_frame_and_keep_their_files(page, offline):
    page.open(render(offline, [(["f@/v1/a.php:2"], 1, ""), (["f@/v2/a.php:2", "md5"], 3, "")]))
    assert page.hover(1, 0.9)[:3] == ["f", "Total", "40.0 ms · 100.0%"]
    page.press("/", "v2")
    assert page.text("#matched").startswith("Matched 75.0%") and page.color_at(1, 0.9)[3] == 255
    page.press(Keys.ESCAPE)
    page.click("Files")
    assert [row[::2] for row in page.rows()] == [
        ["30.0 ms 75.0%", "/v2/a.php"],
        ["10.0 ms 25.0%", "/v1/a.php"],
    ]


def test_a_closure_keeps_the_end_of_its_name(page, offline):
    name = f"{{closure:/{'folder/' * 40}a_file_with_a_long_name.php:57}}"
    page.open(render(offline, f"main;{name} 1\nmain;other 11\n".encode()))
    labels = page.run(
        """const labels = [], context = document.getElementById("canvas").getContext("2d");
           context.fillText = (text) => labels.push(text);
           document.getElementById("graph").dispatchEvent(new Event("scroll"));
           return labels"""
    )
    assert labels[-1].startswith("…") and labels[-1].endswith(".php:57}")
    text, room = page.run(
        """const text = document.querySelectorAll("#table-rows bdi")[1];
           return [text, text.parentNode].map((one) => one.getBoundingClientRect().toJSON())"""
    )
    assert text["left"] < room["left"] and text["right"] == pytest.approx(room["right"], abs=1)
    page.run("document.querySelector('#table-rows tr').focus()")
    page.press(Keys.DOWN)
    assert page.tooltip() == [name]


def timed_lines(page):
    return {int(row[2]): row[:2] for row in page.rows("#source-rows") if row[1]}


def test_source_is_of_the_chosen_function_and_follows_the_filters(site, workdir):
    assert site.text("#subject") == "related"
    assert timed_lines(site) == {
        3: ["", "700.0 ms 35.0%"],
        60: ["80.0 ms 4.0%"] * 2,
        80: ["120.0 ms 6.0%"] * 2,
    }
    assert site.text(".hottest .line") == "80" and site.text(".hottest .time") == "120.0 ms"
    line, panel = (site.find(part).rect for part in (".hottest", "#source-scroll"))
    assert panel["y"] < line["y"] < panel["y"] + panel["height"]
    site.click("GET / ")
    assert timed_lines(site).keys() == {3, 60} and site.text(".hottest .line") == "60"
    site.click("All endpoints")
    seo = workdir / "wp-content/plugins/seo/seo.php"
    site.choose(f"{{closure:{seo}:4}}")
    assert timed_lines(site) == {4: ["20.0 ms 1.0%"] * 2}
    site.click("Files")
    site.choose(str(seo))
    assert timed_lines(site) == {4: ["20.0 ms 1.0%", "400.0 ms 20.0%"], 5: ["", "60.0 ms 3.0%"]}
    assert len(site.rows("#callee-rows")) == 2


def test_the_jits_time_is_on_its_lines_as_in_report(page, offline, workdir):
    script = workdir / "hot.php"
    script.write_text("<?php\nfunction hot() {\nwhile (1)\nmd5('');\n}\n")
    stacks = [
        ([f"hot@{script}:3", "[jit trace start]", "[jit]"], 5, ""),
        ([f"hot@{script}:3", "[jit trace start]", "[jit]", "[waiting for cpu]"], 1, ""),
        ([f"hot@{script}:0", "[jit side trace from line 3]", "[jit]"], 3, ""),
        ([f"hot@{script}:4", "md5"], 1, ""),
    ]
    page.open(render(offline, stacks, "--embed-source"))
    assert page.text("#subject") == "hot"
    assert timed_lines(page) == {3: ["60.0 ms 60.0%"] * 2, 4: ["", "10.0 ms 10.0%"]}
    assert "a trace starts" in page.text("#source-note") and "no line" in page.text("#source-note")
    assert [row[-1] for row in page.rows("#callee-rows")] == ["md5"]

    assert [(row["name"], row["self_share"]) for row in reported(offline)[:1]] == [("hot", 0.9)]
    callers = offline.run("report", "input", "--callers", "hot").stdout
    assert "md5" in callers and "[jit" not in callers
    for flags in (["--lines"], ["--annotate", "hot"]):
        run = offline.run("report", "input", *flags)
        (line,) = [line for line in run.stdout.splitlines() if line.startswith(" 60.0%")]
        assert line.endswith((":3)", "while (1)")) and "a trace starts" in run.stderr


@pytest.mark.sanitized
def test_source_is_text_and_only_what_may_be_read(page, offline, workdir):
    script, secret = workdir / "hot.php", workdir / "secret.php"
    script.write_text("<?php\nfunction hot() {\necho '</script>';\n}\n" + "\n" * 20 + "far();\n")
    script.chmod(0o644)
    secret.write_text("<?php $password = 'hunter2';\n")
    secret.chmod(0)
    hot = f"hot@{script}:3"
    stacks = [([hot], 3, ""), ([hot, "md5"], 5, ""), ([f"sly@{secret}:1"], 2, "")]
    assert "echo" not in render(offline, stacks).read_text()
    page.open(path := render(offline, stacks, "--embed-source"))
    assert page.rows("#source-rows") == [
        ["30.0 ms 30.0%", "80.0 ms 80.0%", "3", "echo '</script>';"]
    ]
    assert "hunter2" not in path.read_text() and "far()" not in path.read_text()
    page.choose("sly")
    assert page.text("#source-note").startswith(f"No source: cannot read '{secret}'")


@pytest.mark.sanitized
def test_names_stay_text(page, offline):
    page.open(render(offline, b"".join(b"main;%s 1\n" % name for name in AWKWARD_NAMES)))
    assert {row[2] for row in page.rows()} == {"main", *AWKWARD_NAMES.values()}
    page.choose("main")
    assert {row[1] for row in page.rows("#callee-rows")} == set(AWKWARD_NAMES.values())

    page.open(render(offline, [(["new\nline"], 1, "GET /</option><b>\n")]))
    assert page.name_at(1, 0.5) == "new\\x0aline"
    assert page.text("#endpoint").splitlines()[1] == "GET /</option><b>\\x0a · 100.0%"


@pytest.mark.sanitized
def test_difference(page, offline):
    page.open(compare(offline, [(frames, 2 * count, "") for frames, count, _ in SHOP], FASTER_SHOP))
    tips = [page.hover(2, x) for x in (0.3, 0.7, 0.9, 0.98)]
    changes = {"checkout": "0%", "render": "−50%, within the noise", "cache": "new", "boot": "gone"}
    assert {tip[0]: tip[-1] for tip in tips} == changes
    assert is_warm(page.color_at(2, 0.9)) and is_blue(page.color_at(2, 0.98))
    assert [row[::3] for row in page.rows()[:2]] == [["+30 +67%", "md5"], ["+25 new", "cache"]]
    page.click("Self change")
    assert page.rows()[0][::3] == ["−40 gone", "usleep"]
    page.choose("md5")
    assert page.rows("#caller-rows") == [["+40 +200%", "checkout"], ["−10 −40%", "render"]]
    page.find("[value=after]").click()
    assert page.name_at(2, 0.99) == "render" and not page.find("#strip").is_displayed()


def test_changes_within_the_noise_are_marked(page, offline):
    """Three deviations of two counts that add up to 200 are 42.4 samples."""
    counts = {"up": (78, 122), "same": (79, 121), "alike": (121, 79), "down": (122, 78)}
    before, after = ([([name], two[side], "") for name, two in counts.items()] for side in (0, 1))
    page.open(compare(offline, before, after))
    marks = page.run(
        """return [...document.querySelectorAll("#table-rows td:first-child")].map(
             (cell) => getComputedStyle(cell, "::before").content)"""
    )
    assert [row[3] for row in page.rows()] == list(counts)
    assert marks == ["none", '"~"', '"~"', "none"] and "noise" in page.text("#table-note")
    printed = json.loads(offline.run("diff", "before", "after", "-f", "json").stdout)
    rows = printed["grew"] + printed["shrank"][::-1]
    assert [row["self"]["within_noise"] for row in rows] == [mark != "none" for mark in marks]


@pytest.fixture
def open_calls(page, offline, workdir):
    def open_trace(records, counts="exact"):
        trace = call_traces.write(workdir / "calls.trace", records, counts)
        offline.run("report", trace, "-o", "calls.html")
        page.open(workdir / "calls.html")

    return open_trace


@pytest.mark.sanitized
def test_the_table_of_calls_follows_the_controls_and_shows_callers(page, open_calls):
    select, long = f"[sql {SELECT}]", f"[sql {LONG}]"
    open_calls(TIMES + COUNTS)
    assert not any("save" in row for row in page.rows())
    page.click("Calls")
    assert page.rows() == [
        ["50.0 ms 50.0%", "?", "", "[hook init]", "/app/index.php:4"],
        ["40.0 ms 40.0%", "4", "10.0 ms", select, "/app/cart.php:12"],
        ["", "2", "", long, "/app/save.php:2"],
    ]
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
    page.choose(select)
    assert page.text("#subject") == select and page.text("#matched").startswith("Matched 40.0%")
    assert page.rows("#caller-rows") == [
        ["3", "10.0 ms 10.0%", "/app/cart.php:12", "cart", "[hook init]"],
        ["1", "30.0 ms 30.0%", "/app/user.php:7", "user", "main"],
    ]
    page.find("#table th.count button").click()
    assert [row[1] for row in page.rows()] == ["4", "2", "?"]

    page.click("GET / ")
    page.find("[value=waiting]").click()
    assert page.rows() == [["20.0 ms 100.0%", "1", "20.0 ms", select, "/app/user.php:7"]]
    assert [row[3] for row in page.rows("#caller-rows")] == ["user"]
    page.click("POST /save")
    assert [row[3] for row in page.rows()] == [long]
    page.click("All endpoints")
    page.find("#search").send_keys("* from t")
    assert [row[3] for row in page.rows()] == [select]
    page.press(Keys.ESCAPE)
    assert len(page.rows()) == 3 and page.text("#details") == ""


@pytest.mark.long
def test_a_page_shows_counts_that_have_no_time(page, open_calls):
    open_calls(COUNTS, "at_least")
    assert page.text("#empty") == "" and "at least" in page.text("#table-note")
    assert [row[1] for row in page.rows()] == ["4+", "2+"]


@pytest.mark.long
def test_a_long_marker_leaves_its_tooltip_in_the_window(page, open_calls):
    open_calls([([f"[sql {LONG}]"], 5, 0, "GET /")])
    assert "5.0 ms · 100.0%" in page.hover(1, 0.5)
    assert page.run("return arguments[0].offsetHeight < innerHeight / 2", page.find("#tooltip"))


@pytest.mark.long
def test_a_folded_file_has_only_what_it_can_tell(page, offline):
    page.open(render(offline, b"main;hot 3\n"))
    assert page.text("#tab") == "Functions" and page.text("#findings") == ""
    assert not any(page.find(part).is_displayed() for part in ("#strip", "#endpoint", "#activity"))
