"""The HTML and SVG flame graphs, in Chromium and in an XML parser."""

import json
import select
import socket
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.keys import Keys

from harness import call_traces
from harness.call_traces import COUNTS, LONG, SELECT, TIMES
from harness.page import Browser

PERIOD_NS = 10_000_000
STATES = {"[waiting]": "blocked", "[waiting for cpu]": "runnable"}
KINDS = {"usleep": "internal", "md5": "internal"} | dict.fromkeys(STATES, "wait")
SVG = "{http://www.w3.org/2000/svg}"

# Frames from the root, count, endpoint. The counts add up to 100.
SHOP = [
    (["main", "checkout", "usleep", "[waiting]"], 40, "POST /checkout"),
    (["main", "checkout", "md5"], 20, "POST /checkout"),
    (["main", "render", "render", "md5"], 25, "GET /"),
    (["main", "render"], 5, "GET /"),
    (["main", "boot"], 10, "GET /"),
]
FASTER_SHOP = [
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


def frame(name):
    if isinstance(name, dict):
        return {"kind": "php", **name}
    if name in KINDS:
        return {"name": name, "kind": KINDS[name]}
    return {"name": name, "kind": "php", "file": f"/app/{name}.php", "line": 3}


def write_trace(path, stacks):
    records = [{"format": "phpperf trace", "version": 1, "mode": "wall", "period_ns": PERIOD_NS}]
    for frames, count, endpoint in stacks:
        records.append(
            {
                "time": "2024-05-01T12:00:00.000000Z",
                "pid": 7,
                "tid": 7,
                "state": STATES.get(str(frames[-1]), "running"),
                "weight_ns": count * PERIOD_NS,
                "labels": {"endpoint": endpoint} if endpoint else {},
                "frames": [frame(name) for name in reversed(frames)],
            }
        )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.errors() == []


@pytest.fixture
def render(offline, workdir):
    """Writes stacks, or the bytes of a folded file, as page.html and page.svg."""

    def write(stacks, *options):
        source = workdir / "input"
        if isinstance(stacks, bytes):
            source.write_bytes(stacks)
        else:
            write_trace(source, stacks)
        offline.run("report", source, "-o", "page.html", "-o", "page.svg", *options)
        return workdir / "page.html"

    return write


@pytest.fixture
def shop(page, render):
    page.open(render(SHOP))
    return page


def svg_frames(path):
    """Each frame's name, the rest of its tooltip, and its rectangle."""
    return [
        (*group.find(f"{SVG}title").text.split("\n"), group.find(f"{SVG}rect").attrib)
        for group in ElementTree.parse(path).getroot().iter(f"{SVG}g")
    ]


def is_blue(color):
    return color[2] > color[0] + 60


def is_warm(color):
    return color[0] > color[2] + 60


def test_tooltip_and_zoom(shop):
    assert shop.hover(2, 0.7) == [
        "render",
        "/app/render.php",
        "Total",
        "300.0 ms · 30.0%",
        "Self",
        "50.0 ms · 5.0%",
    ]
    assert [shop.name_at(2, x) for x in (0.59, 0.61, 0.89, 0.91)] == [
        "checkout",
        "render",
        "render",
        "boot",
    ]
    shop.hover(2, 0.7, click=True)
    assert [shop.name_at(4, x) for x in (0.01, 0.82, 0.85)] == ["md5", "md5", None]
    assert shop.text("#trail").split() == ["all", "›", "main", "›", "render"]
    shop.click("all")
    assert shop.name_at(2, 0.01) == "checkout"


def test_search(shop):
    shop.press("/", "RENDER")
    assert shop.text("#matched") == "Matched 30.0% · 300.0 ms"
    assert [row[3] for row in shop.rows()] == ["render"]
    assert shop.color_at(2, 0.7)[3] == 255 > 2 * shop.color_at(2, 0.3)[3]
    shop.press(Keys.ESCAPE, "/", "md5|boot")
    assert shop.text("#matched") == "No match"
    shop.find("#pattern").click()
    assert shop.text("#matched").startswith("Matched 55.0%")
    shop.press("/", "(")
    assert shop.text("#matched") == "Not a regular expression"
    shop.press(Keys.ESCAPE, "/", "app/boot")
    assert shop.text("#matched").startswith("Matched 10.0%")


def test_inverted(shop):
    shop.click("Inverted")
    assert shop.hover(1, 0.1) == ["md5", "Time", "450.0 ms · 45.0%"]
    assert [shop.name_at(2, x) for x in (0.24, 0.26, 0.5)] == ["render", "checkout", "usleep"]
    assert shop.name_at(4, 0.1) == "main"


def test_table(shop):
    assert shop.rows()[:2] == [
        ["450.0 ms 45.0%", "450.0 ms 45.0%", "", "md5", ""],
        ["400.0 ms 40.0%", "400.0 ms 40.0%", "400.0 ms 40.0%", "usleep", ""],
    ]
    shop.click("Total")
    by_total = ["main", "checkout", "md5", "usleep", "render", "boot"]
    assert [row[3] for row in shop.rows()] == by_total
    assert shop.rows()[4][1] == "300.0 ms 30.0%"
    shop.click("Total")
    assert [row[3] for row in shop.rows()] == by_total[::-1]
    shop.click("checkout")
    assert shop.text("#matched").startswith("Matched 60.0%")


def test_waiting_is_apart_from_running(shop):
    assert shop.text("#legend").splitlines() == ["PHP", "built-in", "waiting"]
    assert is_blue(shop.color_at(4, 0.2)) and is_warm(shop.color_at(1, 0.2))
    assert is_blue(shop.color_at(1.75, 0.39)) and is_warm(shop.color_at(1.75, 0.41))
    shop.click("Running")
    assert shop.hover(0, 0.5) == ["all", "Total", "600.0 ms · 100.0%"]
    shop.click("Waiting")
    assert shop.name_at(3, 0.99) == "usleep"


def test_waiting_for_a_cpu_is_apart_from_being_blocked(page, render):
    page.open(render([(["f", "[waiting]"], 10, ""), (["f", "[waiting for cpu]"], 30, "")]))
    assert page.rows()[0][2:5] == ["100.0 ms 25.0%", "300.0 ms 75.0%", "f"]
    page.click("For CPU")
    assert page.hover(0, 0.5)[:3] == ["all", "Total", "300.0 ms · 100.0%"]


def test_endpoints(shop):
    assert shop.text("#endpoint").splitlines()[1:] == ["POST /checkout · 60.0%", "GET / · 40.0%"]
    shop.click("GET /")
    assert shop.hover(2, 0.01)[:4] == ["render", "/app/render.php", "Total", "300.0 ms · 75.0%"]
    assert "checkout" not in [row[2] for row in shop.rows()]


def test_keyboard(shop):
    shop.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert shop.tooltip()[0] == "render"
    shop.press(Keys.ENTER)
    assert shop.text("#trail").endswith("render")
    shop.press(Keys.BACKSPACE)
    assert shop.text("#trail").endswith("main")
    shop.press(Keys.ESCAPE)
    assert shop.text("#trail") == "all"
    shop.press("i", Keys.DOWN)
    assert shop.tooltip()[0] == "md5"


def test_theme_follows_the_system_and_the_button(page, render):
    def brightness():
        background = page.find("body").value_of_css_property("background-color")
        return int(background.split(",")[1]), sum(page.color_at(1, 0.5))

    page.open(render(SHOP), scheme="dark")
    dark = brightness()
    page.click("Light")
    light = brightness()
    assert dark[0] < 50 and light[0] > 200 and dark[1] < light[1]


def test_no_network(shop):
    assert [url for url in shop.requests() if not url.startswith("data:")] == [
        shop.driver.current_url
    ]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        refused = shop.driver.execute_async_script(
            """const [url, done] = arguments;
               document.addEventListener("securitypolicyviolation", (e) => done(e.blockedURI));
               fetch(url).catch(() => {})""",
            url := f"http://127.0.0.1:{listener.getsockname()[1]}/",
        )
        assert refused == url and not select.select([listener], [], [], 0)[0]
    shop.settle()
    assert "Content Security Policy" in "".join(shop.errors())


@pytest.mark.sanitized
def test_names_stay_text(page, render, workdir):
    page.open(render(b"".join(b"main;%s 1\n" % name for name in AWKWARD_NAMES)))
    expected = {"main", *AWKWARD_NAMES.values()}
    assert {row[2] for row in page.rows()} == expected
    assert {name for name, _, _ in svg_frames(workdir / "page.svg")} == {"all", *expected}

    page.open(render([(["new\nline"], 1, "GET /</option><b>\n")]))
    assert page.name_at(1, 0.5) == "new\\x0aline"
    assert page.text("#endpoint").splitlines()[1] == "GET /</option><b>\\x0a · 100.0%"


def test_empty_profile(page, phpperf, processes, php, workdir):
    (script := workdir / "idle.php").write_text("<?php echo 'ready'; sleep(1000);")
    idle = processes.start(php.command(script))
    idle.wait_for_output("ready")
    options = ("-F", 1, "-d", "100ms", "-o", "page.html", "-o", "page.svg")
    phpperf.run("record", "-p", idle.pid, *options, check=False)
    page.open(workdir / "page.html")
    assert "no samples" in page.text("#empty") and not page.text("#main")
    assert "no samples" in "".join(ElementTree.parse(workdir / "page.svg").getroot().itertext())


@pytest.mark.long
def test_100000_nodes_and_4400_frames(page, render):
    wide = [f"main;a{i % 10};b{i % 1000};leaf{i} 1\n" for i in range(100_000)]
    deep = "main;" + "again;" * 4400 + "bottom 100000\n"
    page.open(render("".join([*wide, deep]).encode()))
    page.hover(2, 0.52, click=True)
    page.hover(3, 0.005, click=True)
    tip = page.hover(4, 0.005)
    assert tip[:3] + tip[-2:] == ["leaf0", "Total", "1 sample · <0.1%", "In zoom", "1.0%"]
    page.press(Keys.ESCAPE, "/", "leaf9999")
    assert page.text("#matched").endswith("· 11 samples")
    page.press(Keys.ESCAPE, "i")
    assert page.name_at(1, 0.25) == "bottom"
    page.hover(1, 0.503, click=True)
    assert page.text("#trail").endswith("narrow frames]")
    page.hover(1, 0.5, click=True)
    assert page.name_at(1, 0.5).startswith("leaf") and page.name_at(4, 0.5) == "main"
    page.press(Keys.ESCAPE)
    page.run("document.getElementById('graph').scrollTop = 1e6")
    page.settle()
    last_row = page.find("#canvas").rect["height"] / 20 - 0.9
    assert page.name_at(last_row, 0.25) == "main"


@pytest.mark.sanitized
def test_source_with_time_by_line(page, render, workdir):
    script, secret = workdir / "hot.php", workdir / "secret.php"
    script.write_text("<?php\nfunction hot() {\n  echo '</script>';\n}\n" + "\n" * 20 + "far();\n")
    script.chmod(0o644)
    secret.write_text("<?php $password = 'hunter2';\n")
    secret.chmod(0)
    stacks = [
        ([{"name": "hot", "file": str(script), "line": 3}], 3, ""),
        ([{"name": "hot", "file": str(script), "line": 3}, "md5"], 5, ""),
        ([{"name": "sly", "file": str(secret), "line": 1}], 2, ""),
    ]
    assert "echo" not in render(stacks).read_text()
    page.open(path := render(stacks, "--embed-source"))
    assert page.rows("#source-rows") == [["30.0%", "80.0%", "3", "  echo '</script>';"]]
    assert "hunter2" not in path.read_text() and "far()" not in path.read_text()
    page.click("sly")
    assert page.text("#source-note").startswith(f"No source: cannot read '{secret}'")


def test_svg_widths_follow_time(render, workdir):
    render(SHOP)
    frames = svg_frames(workdir / "page.svg")
    whole = frames[0][2]
    places = [
        (name, round((float(box["x"]) - float(whole["x"])) / float(whole["width"]), 2), facts)
        for name, facts, box in frames
        if box["y"] == frames[2][2]["y"]
    ]
    assert places == [
        ("boot", 0.0, "100.0 ms, 10.00%"),
        ("checkout", 0.1, "600.0 ms, 60.00%, 400.0 ms waiting"),
        ("render", 0.7, "300.0 ms, 30.00%"),
    ]


@pytest.mark.sanitized
def test_difference(page, offline, workdir):
    twice_as_long = [(frames, 2 * count, "") for frames, count, _ in SHOP]
    before = write_trace(workdir / "before", twice_as_long)
    after = write_trace(workdir / "after", FASTER_SHOP)
    for path in (before, after):  # folded files have no run length, so they compare by share
        offline.run("report", path, "-o", f"{path}.folded")
    offline.run("diff", f"{before}.folded", f"{after}.folded", "-o", "d.html", "-o", "d.svg")

    page.open(workdir / "d.html")
    tips = [page.hover(2, x) for x in (0.3, 0.7, 0.9, 0.98)]
    changes = {"checkout": "0%", "render": "−50%", "cache": "new", "boot": "gone"}
    assert {tip[0]: tip[-1] for tip in tips} == changes
    assert is_warm(page.color_at(2, 0.9)) and is_blue(page.color_at(2, 0.98))
    assert page.rows()[0][0] == "−40 gone" and page.rows()[0][3] == "usleep"
    page.find("[value=after]").click()
    assert page.name_at(2, 0.99) == "render"

    facts = {name: facts for name, facts, _ in svg_frames(workdir / "d.svg")}
    assert (facts["boot"], facts["cache"]) == ("10 → 0 samples, gone", "0 → 25 samples, new")

    offline.run("diff", f"{before}.folded", f"{after}.folded", "--absolute", "-o", "d.svg")
    assert svg_frames(workdir / "d.svg")[0][1] == "200 → 100 samples, -50.0%"


@pytest.fixture
def open_calls(page, offline, workdir):
    def open_trace(records, counts="exact"):
        trace = call_traces.write(workdir / "calls.trace", records, counts)
        offline.run("report", trace, "-o", "calls.html")
        page.open(workdir / "calls.html")

    return open_trace


def test_the_table_of_calls_follows_the_controls_and_shows_callers(page, open_calls):
    open_calls(TIMES + COUNTS)
    assert page.rows("#call-rows") == [
        ["hook", "init", "?", "50.0 ms 50.0%", "-", "app/index.php:4"],
        ["sql", SELECT, "4", "40.0 ms 40.0%", "10.0 ms", "app/cart.php:12"],
        ["sql", LONG, "2", "-", "-", "app/save.php:2"],
    ]
    assert not any("save" in row for row in page.rows())
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
    assert not page.find("#callers").is_displayed()
    page.find("#call-rows tr:nth-child(2)").click()
    assert page.text("#callers-of") == f"[sql {SELECT}]"
    assert page.rows("#caller-rows") == [
        ["3", "10.0 ms", "app/cart.php:12", "cart", "[hook init]"],
        ["1", "30.0 ms", "app/user.php:7", "user", "main"],
    ]
    page.find("#calls th.count button").click()
    assert [row[2] for row in page.rows("#call-rows")] == ["4", "2", "?"]

    page.click("GET / ")
    page.find("[value=waiting]").click()
    assert page.rows("#call-rows") == [
        ["sql", SELECT, "1", "20.0 ms 100.0%", "20.0 ms", "app/user.php:7"]
    ]
    assert [row[3] for row in page.rows("#caller-rows")] == ["user"]
    page.click("POST /save")
    assert [row[1] for row in page.rows("#call-rows")] == [LONG]
    page.click("All endpoints")
    page.find("#search").send_keys("* from t")
    assert [row[1] for row in page.rows("#call-rows")] == [SELECT]
    page.press(Keys.ESCAPE)
    assert len(page.rows("#call-rows")) == 3 and not page.find("#callers").is_displayed()


def test_a_page_shows_counts_that_have_no_time(page, open_calls):
    open_calls(COUNTS, "at_least")
    assert page.text("#empty") == "" and "at least" in page.text("#calls-note")
    assert [row[2] for row in page.rows("#call-rows")] == ["4+", "2+"]


def test_a_long_marker_leaves_its_tooltip_in_the_window(page, open_calls):
    open_calls([([f"[sql {LONG}]"], 5, 0, "GET /")])
    assert "5.0 ms · 100.0%" in page.hover(1, 0.5)
    assert page.run("return arguments[0].offsetHeight < innerHeight / 2", page.find("#tooltip"))


def test_a_page_without_markers_has_no_table_of_calls(shop):
    assert shop.run("return document.getElementById('calls')") is None
