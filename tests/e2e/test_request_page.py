"""The page of requests, in Chromium and in Firefox."""

from urllib.parse import parse_qs, urlsplit

import pytest
from selenium.webdriver.common.keys import Keys

from harness import scripted
from harness.firefox import Firefox
from harness.page import ROW_HEIGHT, Browser
from harness.processes import wait_for
from harness.scripted import EXCEPTION, KILLED, MS, RUNNABLE, call, request, tick, wait

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;'\"{REQUESTS}"
MAIN = "{main}@/app/index.php:3"
LAYER = ("Db::run@/app/vendor/db.php:70", "PDO::query")
SLOW, BY_ID = "SELECT * FROM orders", "SELECT note FROM items WHERE id = ?"


def queries(text, line, starts, length):
    stack = (MAIN, f"show@/app/orders.php:{line}", *LAYER, f"[sql {text}]")
    return [one for at in starts for one in (call(at, stack), wait(at + 1, at + 1 + length, stack))]


ORDER = [
    tick(20, (MAIN, "boot@/app/boot.php:5")),
    *queries(SLOW, 12, [39], 200),
    tick(244, (MAIN, "md5")),
    *queries(BY_ID, 17, range(260, 320, 10), 5),
    *queries(BY_ID, 18, range(320, 370, 10), 4),
    wait(380, 382, (MAIN, "usleep"), RUNNABLE, thinning=2),
]
SHOP = [
    *(request("GET /", 1000 * i, i, peak=i << 20) for i in range(1, 31)),
    request("GET /orders/{id}", 15_500, 400, ORDER, trace_id=TRACE_ID, client=390 * MS),
    request(
        "POST /pay",
        40_000,
        50,
        status=500,
        failure=EXCEPTION,
        failure_class="App\\Declined",
        failure_file="/app/pay.php",
        failure_line=9,
        last_stack=(MAIN, "pay@/app/pay.php:9"),
        request_id="Req-77",
    ),
    request("POST /pay", 41_000, 70, status=0, failure=KILLED, signal=9),
    request("GET /hang", 42_000, 90, status=0, unfinished=1, approximate=1, dropped=3),
]
ORDER_LINK = "#request=41-1772373915500000"


@pytest.fixture(scope="module", params=[Browser, Firefox], ids=["chromium", "firefox"])
def browser(request):
    started = request.param()
    yield started
    started.close()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return scripted.write(tmp_path_factory.mktemp("shop") / "shop.html", SHOP)


@pytest.fixture
def page(browser):
    yield browser
    assert browser.errors() == []


def listed(page, body="#request-rows"):
    return [row[0] for row in page.rows(body)]


def state(page):
    return {key: value for key, [value] in parse_qs(urlsplit(page.driver.current_url)[4]).items()}


def paste(page, text):
    page.run(
        """const search = document.getElementById("search");
           search.focus();
           search.value = arguments[0];
           search.dispatchEvent(new Event("input"))""",
        text,
    )


def point(page, canvas, *places, press=False):
    """Moves through `places`: a share of the range of time, and pixels from the top."""
    area = page.run(
        """const canvas = document.querySelector(arguments[0]);
           canvas.scrollIntoView({block: "center"});
           return canvas.getBoundingClientRect().toJSON()""",
        canvas,
    )
    width = area["width"] - 58 - (14 if "plot" in canvas else 1)
    actions = page.actions()
    pointer = actions.w3c_actions.pointer_action
    for index, (share, y) in enumerate(places):
        pointer.move_to_location(round(area["x"] + 58 + share * width), round(area["y"] + y))
        if press and not index:
            pointer.pointer_down()
    if press:
        pointer.pointer_up()
    actions.perform()
    return page.tooltip()


def bar(page, lane, share, press=False):
    """Lanes 0 and 1 are the thread and the queries; the frames follow."""
    y = 22 + (lane + 0.5) * ROW_HEIGHT + 8 * (lane > 1)
    return point(page, "#timeline-canvas", (share, y), press=press)


def test_endpoints_are_summed_and_requests_are_sorted_and_found(page, shop):
    page.open(shop)
    assert page.text("#summary") == "34 requests · 2 failed · 2026-03-01 14:05:01 to 14:05:42 UTC"
    rows = {name: "|".join(cells) for name, *cells in page.rows("#endpoint-rows")}
    assert rows["GET /"] == "30|0|15.0 ms|29.0 ms|30.0 ms|30.0 ms|15.5 ms|0|0|0|30.0 MiB"
    assert rows["POST /pay"].startswith("2|✕ 2|50.0 ms|70.0 ms|")
    assert rows["GET /orders/{id}"].endswith("|142.0 ms|250.0 ms|8.0 ms|12|2.0 MiB")
    assert rows["GET /hang"].endswith("|–|2.0 MiB")
    killed, declined = "POST /pay Worker killed by signal 9", "POST /pay Uncaught App\\Declined"
    order, hang = "GET /orders/{id} N+1", "GET /hang unfinished approximate events dropped"
    assert listed(page)[:4] == [order, hang, killed, declined]

    page.click("Start")
    page.click("Failed")
    assert listed(page) == [killed, declined]
    page.click("Start")
    assert listed(page) == [declined, killed]
    page.click("All")
    for text, found in (("5xx", declined), ("req-77", declined), ("HANG", hang), ("4bf9", order)):
        paste(page, text)
        assert listed(page) == [found]
    paste(page, f"00-{TRACE_ID}-00f067aa0ba902b7-01")
    page.press(Keys.ENTER)
    assert TRACE_ID in page.text("#identity")


def test_the_plot_chooses_by_keyboard_and_pointer_and_selects_a_range(page, shop):
    page.open(shop)
    page.find("#plot").send_keys(Keys.UP, Keys.DOWN, Keys.LEFT, Keys.LEFT)
    assert page.tooltip()[:2] == ["✕ 500POST /pay", "2026-03-01 14:05:40.000 UTC"]
    page.press(Keys.ENTER)
    assert page.text("#error") == "Uncaught App\\Declined at /app/pay.php:9"
    assert page.text("#last-stack").split() == ["pay/app/pay.php:9", "{main}/app/index.php:3"]
    assert "no timeline" in page.text("#no-events")

    # The plot spans the 41 s of the starts, and a hundredth more at each end.
    def share(seconds):
        return (seconds - 1 + 0.41) / 41.82

    point(page, "#plot-canvas", (share(15.5), 18), press=True)
    assert "GET /orders/{id}" in page.text("#request-title")
    page.press(Keys.ESCAPE)
    point(page, "#plot-canvas", (-0.01, 50), (share(3.5), 50), press=True)
    assert [row[1] for row in page.rows("#request-rows")] == ["3.0 ms", "2.0 ms", "1.0 ms"]
    assert [row[:2] for row in page.rows("#endpoint-rows")] == [["GET /", "3"]]


def test_a_crowd_of_requests_is_plotted_and_the_first_are_listed(page, workdir):
    crowd = (request("GET /", i, 1 if i else 100) for i in range(5000))
    page.open(scripted.write(workdir / "crowd.html", crowd))
    assert page.text("#request-note").startswith("4,800 more")
    pixel = page.run(
        """const canvas = document.getElementById("plot-canvas");
           return [...canvas.getContext("2d").getImageData(600, canvas.height - 23, 1, 1).data]"""
    )
    assert pixel == [0x4A, 0x6F, 0xA5, 255], "the colour of points, just above the line of 1 ms"


def test_the_timeline_has_each_event_in_its_place(page, shop):
    page.visit(shop.as_uri() + ORDER_LINK)
    assert "Client waited\n390.0 ms" in page.text("#figures")
    assert page.rows("#call-rows") == [
        ["200.0 ms 50.0%", "1", f"sql {SLOW}", "/app/orders.php:12"],
        ["30.0 ms 7.5%", "N+1 6", f"sql {BY_ID}", "/app/orders.php:17"],
        ["20.0 ms 5.0%", "5", f"sql {BY_ID}", "/app/orders.php:18"],
    ]
    assert bar(page, 0, 5 / 400) == []
    assert bar(page, 0, 15 / 400)[2:] == ["Sampled at", "20 ms", "Stands for", "10.0 ms"]
    assert bar(page, 0, 238 / 400)[2:] == ["Start", "40 ms", "Length", "200 ms"]
    assert bar(page, 0, 381 / 400)[-1] == "4 waits like it"
    assert bar(page, 3, 242 / 400) == ["md5", "Start", "≈ 240.0 ms", "Length", "≈ 4.0 ms"]
    assert bar(page, 1, 283 / 400)[:4] == [
        f"[sql {BY_ID}]",
        "/app/orders.php:17",
        "Start",
        "280 ms",
    ]

    bar(page, 1, 283 / 400, press=True)
    assert [bar(page, 1, share)[3:4] for share in (0.02, 0.1, 0.9)] == [[], ["280 ms"], ["280 ms"]]
    page.press(Keys.RIGHT, Keys.UP)
    assert page.tooltip()[2:] == ["Start", "291 ms", "Length", "5 ms"]


def test_each_view_has_an_address(page, shop):
    page.open(shop)
    page.press("/", "GET")
    wait_for(lambda: state(page) == {"find": "GET"}, "the search is in the address")
    page.click("GET /orders")
    page.find("#request-rows tr").send_keys(Keys.ENTER)
    page.find("#zoom-in").click()
    page.find("#call-rows tr:nth-child(2) td").click()

    page.driver.refresh()
    page.settle()
    assert "N+1" in page.text("#call-rows .chosen")
    assert bar(page, 1, 183 / 200)[3] == "280 ms"
    slow, repeated = page.run(
        """const canvas = document.getElementById("timeline-canvas");
           const row = canvas.getContext("2d").getImageData(58, 44, canvas.width - 59, 1);
           return [0.33, 173 / 200].map((at) => row.data[4 * Math.round(at * row.width) + 3])"""
    )
    assert 0 < slow < 128 < repeated, "the chosen call is drawn in full, and others are faded"
    for _ in range(3):
        page.driver.back()
    wait_for(lambda: page.text("#request-rows"), "the list is back")
    assert listed(page) == ["GET /orders/{id} N+1"]
    page.driver.back()
    page.driver.back()
    wait_for(lambda: len(listed(page)) == len(SHOP), "all that was typed is one step back")
    assert page.find("#search").get_property("value") == ""

    page.visit(shop.as_uri() + "#request=1-2&range=9_x&requests=%&show=odd")
    assert "not in this file" in page.text("#missing")
    assert len(listed(page)) == len(SHOP)


def test_text_from_a_target_stays_text(page, workdir):
    stack = (f"{MARKUP}@{MARKUP}:1", "PDO::query", f"[sql {MARKUP}]")
    texts = dict.fromkeys(("pool", "request_id", "failure_class", "failure_file"), MARKUP)
    one = request(MARKUP, 0, 9, [wait(0, 9, stack)], failure=EXCEPTION, last_stack=stack, **texts)
    page.open(scripted.write(workdir / "odd.html", [one], title=MARKUP))
    assert listed(page, "#endpoint-rows") == [MARKUP]
    page.find("#request-rows td").click()
    parts = {"#title": 1, "#request-title": 1, "#error": 2, "#identity": 2, "#last-stack": 3}
    assert {part: page.text(part).count(MARKUP) for part in parts} == parts
    assert page.rows("#call-rows")[0][1:] == ["–", f"sql {MARKUP}", f"{MARKUP}:1"]
    assert bar(page, 2, 0.5)[:2] == [MARKUP, MARKUP]
    assert page.run("return [document.images.length, document.scripts.length]") == [0, 2]

    page.open(scripted.write(workdir / "none.html", []))
    assert "no requests" in page.text("#empty")


def test_it_fits_a_phone_and_a_wide_screen_in_either_theme(page, shop, workdir):
    # Neither browser has a window as narrow as a phone.
    views = [(360, ""), (360, ORDER_LINK), (1920, ORDER_LINK)]
    frames = (
        f'<iframe width={w} height=800 src="{shop.as_uri()}{at}"></iframe>' for w, at in views
    )
    (workdir / "frames.html").write_text('<!DOCTYPE html><meta charset="utf-8">' + "".join(frames))
    page.open(workdir / "frames.html")
    for index, (width, _) in enumerate(views):
        page.driver.switch_to.frame(index)
        whole, plot = page.run(
            """return [document.documentElement.scrollWidth,
                       document.getElementById("plot-canvas").clientWidth]"""
        )
        page.driver.switch_to.default_content()
        assert width - 60 < plot < whole <= width

    page.visit(shop.as_uri() + ORDER_LINK)
    pictures = "return [...document.querySelectorAll('canvas')].map((one) => one.toDataURL())"
    light = page.run(pictures)
    page.press("t")
    assert page.text("#theme") == "Light"
    assert [a != b for a, b in zip(light, page.run(pictures))] == [True, True]

    # Only Chromium can change its scheme, and list what it asks for.
    if not isinstance(page, Firefox):
        page.open(shop, "dark")
        page.find("#request-rows td").click()
        assert page.text("#theme") == "Light"
        assert [url for url in page.requests() if not url.startswith("data:")] == [shop.as_uri()]
