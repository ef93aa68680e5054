"""The profile's page in Chromium and Firefox: its layout, graph, strip, address and keyboard."""

import select
import shutil
import socket
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.keys import Keys

from harness.firefox import Firefox
from harness.page import Browser, is_blue, is_warm
from harness.page_profiles import SHOP, render, wordpress
from harness.processes import Processes, wait_for
from harness.profiler import Phpperf
from harness.servers import new_folder

WIDTHS = (360, 800, 1024, 1920)
BROWSERS = {"chromium": Browser, "firefox": Firefox}


def in_browsers(*browsers):
    return pytest.mark.parametrize("browser", browsers, indirect=True)


in_both = in_browsers("chromium", "firefox")
in_both_when_long = in_browsers("chromium", pytest.param("firefox", marks=pytest.mark.long))
# Firefox's driver cannot set the system's theme, or list what a page asks for.
in_chromium = in_browsers("chromium")


@pytest.fixture(scope="module")
def browser(request):
    started = BROWSERS[request.param]()
    yield started
    started.close()


@pytest.fixture
def page(browser):
    browser.resize(1100, 900)
    yield browser
    assert browser.errors() == []


@pytest.fixture
def shop(page, offline):
    page.open(render(offline, SHOP))
    return page


@pytest.fixture(scope="module")
def site():
    """A wall profile with every panel: findings, waits of both kinds, calls and source."""
    folder = new_folder(None, "site")
    with Processes() as processes:
        yield render(Phpperf(processes, folder), wordpress(folder), "--embed-source")
    shutil.rmtree(folder)


def names(page):
    return page.run(
        "return [...document.querySelectorAll('#table-rows .name')].map((cell) => cell.title)"
    )


def go(page, direction, to):
    page.run(f"history.{direction}()")
    wait_for(lambda: page.state() == to, f"the address to hold {to}")
    page.settle()


LAYOUT = """
const widths = (selector) =>
  [...document.querySelectorAll(selector)].map((one) => one.getBoundingClientRect().width);
const cells = [...document.querySelectorAll("#lower td.number")];
return {
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  cut: cells.filter((cell) => cell.scrollWidth > cell.clientWidth).map((cell) => cell.textContent),
  name: Math.min(...widths("#table-rows td.name")),
  canvas: Math.min(...widths("canvas")),
  tooltip: document.getElementById("tooltip").getBoundingClientRect().right,
  legend: widths("#legend li").filter(Boolean).length,
}"""


def assert_fits(page, width):
    layout = page.run(LAYOUT)
    assert (layout["overflow"], layout["cut"], layout["legend"]) == (0, [], 4), width
    assert layout["tooltip"] < width
    assert layout["name"] >= (150 if width < 800 else 230) and layout["canvas"] > width - 90, width


@pytest.mark.parametrize("width", WIDTHS)
@in_both
def test_the_main_paths_at_each_width(browser, site, width):
    page = browser
    page.resize(width, 640)
    page.open(site)
    assert_fits(page, width)
    page.drag("#strip", 0.1, 0, "touch" if width < 500 else "mouse")
    assert page.hover(1, 0.9)[2:4] == ["Total", "700.0 ms · 100.0%"]
    assert_fits(page, width)
    page.hover(2, 0.5, click=True)
    assert page.text("#subject") == "do_action"
    page.run("history.go(-2)")
    wait_for(lambda: not page.text("#range-chip"), "the first view")
    page.choose("related")
    assert page.rows("#callee-rows") == [["700.0 ms 35.0%", "wpdb::query"]]
    assert page.run("return document.getElementById('subject').getBoundingClientRect().y") < 620
    page.run("location.hash = 'tab=calls&call=[sql SELECT ?]'")
    wait_for(lambda: len(page.rows()) == 2, "the table of calls")
    assert_fits(page, width)
    page.press("/", "seo")
    assert page.rows() == [] and page.text("#matched") == "Matched 23.0% · 460.0 ms"
    assert page.errors() == []


@pytest.mark.long
@in_both
def test_it_fits_on_both_sides_of_each_change_of_layout(page, site):
    page.open(site)
    for width in (500, 501, 801, 820, 840, 960, 961, 1100, 1280, 1440, 1599, 1600):
        page.resize(width)
        page.settle()
        assert_fits(page, width)


@in_both_when_long
def test_tooltip_and_zoom(shop):
    assert shop.hover(2, 0.7) == [
        "render",
        "/app/render.php",
        "Total",
        "300.0 ms · 30.0%",
        "Self",
        "50.0 ms · 5.0%",
    ]
    found = [shop.name_at(2, x) for x in (0.59, 0.61, 0.89, 0.91)]
    assert found == ["checkout", "render", "render", "boot"]
    shop.hover(2, 0.7, click=True)
    assert [shop.name_at(4, x) for x in (0.01, 0.82, 0.85)] == ["md5", "md5", None]
    assert shop.text("#trail").split() == ["all", "›", "main", "›", "render"]
    assert shop.text("#subject") == "render"
    shop.find("#trail button").click()
    assert shop.name_at(2, 0.01) == "checkout" and shop.focused() == "graph"


@in_both_when_long
def test_search(shop):
    shop.press("/", "RENDER ")
    assert shop.text("#matched") == "Matched 30.0% · 300.0 ms" and names(shop) == ["render"]
    assert shop.color_at(2, 0.7)[3] == 255 > 2 * shop.color_at(2, 0.3)[3]
    shop.press(Keys.ESCAPE, "/", "md5|boot")
    assert shop.text("#matched") == "No match"
    shop.find("#pattern").click()
    assert shop.text("#matched").startswith("Matched 55.0%") and names(shop) == ["md5", "boot"]
    shop.press("/", "(")
    assert shop.text("#matched") == "Not a regular expression" and names(shop) == []
    assert shop.color_at(2, 0.95)[3] < 128
    shop.press(Keys.ESCAPE, "/", "boot.php")
    assert shop.text("#matched").startswith("Matched 10.0%") and names(shop) == ["boot"]


@in_both_when_long
def test_inverted_keeps_a_function_whole_however_it_spent_its_time(page, offline):
    waits = [(["main", "md5", "[waiting]"], 30, ""), (["main", "md5", "[waiting for cpu]"], 20, "")]
    page.open(render(offline, [*SHOP, *waits]))
    page.click("Inverted")
    assert page.hover(1, 0.1) == [
        *("md5", "Time", "950.0 ms · 63.3%"),
        *("Waiting", "300.0 ms · 20.0%", "Waiting for CPU", "200.0 ms · 13.3%"),
    ]
    assert [page.name_at(2, x) for x in (0.32, 0.35, 0.52)] == ["main", "render", "checkout"]
    assert page.name_at(1, 0.7) == "usleep"


@pytest.mark.long
@in_both
def test_waiting_is_apart_from_running(shop):
    assert shop.text("#legend").splitlines() == ["PHP", "built-in", "waiting"]
    assert is_blue(shop.color_at(4, 0.2)) and is_warm(shop.color_at(1, 0.2))
    assert is_blue(shop.color_at(1.75, 0.39)) and is_warm(shop.color_at(1.75, 0.41))
    shop.click("Running")
    assert shop.hover(0, 0.5) == ["all", "Total", "600.0 ms · 100.0%"]
    shop.click("Waiting")
    assert shop.name_at(3, 0.99) == "usleep"


SHOWN = """
const byId = (id) => document.getElementById(id);
return [
  ...["trail", "matched", "range-chip", "table"].map((id) => byId(id).textContent),
  byId("details").innerText,
  [...document.querySelectorAll("input, select")].map((one) => one.checked || one.value),
  byId("canvas").toDataURL(),
]"""


@in_both_when_long
def test_back_reload_and_a_link_give_the_same_view(shop, workdir):
    shop.click("GET /")
    shop.drag("#strip", 0.4, 0.85)
    shop.click("Running")
    shop.click("Inverted")
    shop.hover(2, 0.1, click=True)
    shop.press("/", "render")
    shop.click("Files")
    shop.click("Total")
    shop.choose("/app/render.php")
    state, shown = shop.state(), shop.run(SHOWN)
    assert state.keys() == {
        *("endpoint", "range", "activity", "view", "zoom", "search", "tab", "sort", "file")
    }
    assert shown[0] == "all›md5›render"
    shop.visit(shop.driver.current_url)
    assert shop.run(SHOWN) == shown

    shop.open(workdir / "page.html")
    shop.hover(2, 0.7, click=True)
    zoomed = shop.state()
    shop.press("/", "md5")
    wait_for(lambda: shop.state().get("search") == "md5", "the search in the address")
    shop.driver.refresh()
    assert names(shop) == ["md5"] and shop.text("#trail").endswith("render")
    go(shop, "back", zoomed)
    assert len(names(shop)) == 6 and shop.find("#search").get_property("value") == ""
    go(shop, "back", {})
    assert shop.text("#trail") == "all"
    go(shop, "forward", zoomed)
    assert shop.text("#trail").endswith("render")


@pytest.mark.long
@in_both
def test_an_address_that_is_not_of_this_profile_does_no_harm(shop):
    address = shop.driver.current_url
    odd = "view=x&tab=constructor&sort=x&zoom=99999_x_-1&range=9_1&activity=x&widths=before"
    shop.visit(f"{address}#{odd}&function=<b>none")
    assert len(names(shop)) == 6 and shop.text("#trail") == "all"
    assert (shop.text("#subject"), shop.text("#matched")) == ("<b>none", "No match")
    shop.visit(f"{address}#endpoint=GET+/gone")
    assert names(shop) == [] and shop.text("#table-note") == "No function matches these choices."
    shop.find("#endpoint-chip").click()
    assert len(names(shop)) == 6


@pytest.mark.long
@in_both
def test_a_range_chosen_by_touch_filters_the_graph_and_the_table(shop):
    """The stacks end at 0.4, 2.4, 4.4, 6.4 and 8.4 s."""
    shop.drag("#strip", 0.85, 0.4, "touch")
    assert sorted(names(shop)) == ["main", "md5", "render"]
    assert shop.text("#range-chip") == "3.34 s to 7.15 s"
    assert shop.hover(0, 0.5) == ["all", "Total", "300.0 ms · 100.0%"]
    shop.drag("#strip", 0.1, 0.1, "touch")
    assert shop.state() == {} and len(names(shop)) == 6


@in_both_when_long
def test_the_strip_by_keyboard(shop):
    assert is_blue(shop.color_at(1.5, 0.02, "strip-canvas"))
    assert is_warm(shop.color_at(1.5, 0.515, "strip-canvas"))
    assert shop.color_at(1.5, 0.15, "strip-canvas")[3] == 0
    shop.press("/", Keys.TAB, Keys.TAB, Keys.RIGHT)
    assert shop.focused() == "strip"
    assert shop.tooltip() == [
        *("0.03 s to 0.09 s", "2024-05-01 11:59:59.625 UTC", "Waiting", "62.5 ms")
    ]
    shop.press(Keys.ENTER)
    assert shop.rows()[0][0] == "62.5 ms 100.0%"
    shop.press(Keys.END)
    shop.actions().key_down(Keys.SHIFT).send_keys(Keys.PAGE_UP * 4).key_up(Keys.SHIFT).perform()
    assert [row[0] for row in shop.rows()] == ["100.0 ms 66.7%", "50.0 ms 33.3%", ""]
    shop.press(Keys.ESCAPE)
    assert len(names(shop)) == 6 and not shop.tooltip()


@in_both_when_long
def test_the_graph_by_keyboard(shop):
    shop.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert shop.tooltip()[0] == "render" and shop.focused() == "graph"
    shop.press(Keys.ENTER)
    assert shop.text("#trail").endswith("render")
    shop.press(Keys.BACKSPACE)
    assert shop.text("#trail").endswith("main")
    shop.press(Keys.ESCAPE)
    assert shop.text("#trail") == "all"
    shop.press("i", Keys.DOWN)
    assert shop.tooltip()[0] == "md5"
    shop.press(Keys.TAB)
    assert not shop.tooltip()


@pytest.mark.long
@in_both
def test_the_focus_is_never_lost_in_the_tables(shop):
    shop.run("document.querySelector('#table-rows tr').focus()")
    shop.press(Keys.DOWN, Keys.SPACE)
    assert shop.text("#subject") == "usleep" and "usleep" in shop.focused()
    shop.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.TAB)
    assert shop.focused().endswith("checkout")
    shop.press(Keys.ENTER)
    assert shop.text("#subject") == "checkout" and shop.focused().endswith("main")
    shop.press(Keys.ESCAPE)
    assert shop.text("#details") == "" and "usleep" in shop.focused()
    shop.press(Keys.END, "t")
    assert shop.focused() == shop.find("#table-rows tr:last-child").get_property("textContent")


@in_both_when_long
def test_findings_are_of_the_whole_profile(page, site):
    page.open(site)
    finding = page.driver.find_element("xpath", "//details[contains(., '[gc]')]")
    assert finding.text.startswith("25.0%") and page.text("#findings-scope") == ""
    page.click("GET /feed")
    assert finding.text.startswith("25.0%") and "whole" in page.text("#findings-scope")
    finding.click()
    finding.find_element("css selector", "button").click()
    assert page.state() == {"search": "[gc]"} and page.text("#matched").startswith("Matched 25.0%")


@pytest.mark.long
@in_chromium
def test_theme_follows_the_system_and_the_button(page, offline):
    def brightness():
        background = page.find("body").value_of_css_property("background-color")
        return int(background.split(",")[1]), sum(page.color_at(1, 0.5))

    page.open(render(offline, SHOP), scheme="dark")
    dark = brightness()
    page.click("Light")
    light = brightness()
    assert dark[0] < 50 and light[0] > 200 and dark[1] < light[1]


@in_chromium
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


@pytest.mark.long
@in_both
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
@in_both
def test_100000_nodes_and_4400_frames(page, offline):
    wide = [f"main;a{i % 10};b{i % 1000};leaf{i} 1\n" for i in range(100_000)]
    deep = "main;" + "again;" * 4400 + "bottom 100000\n"
    page.open(render(offline, "".join([*wide, deep]).encode()))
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
    narrow = page.text("#trail")
    page.driver.refresh()
    assert page.text("#trail") == narrow
    page.hover(1, 0.5, click=True)
    assert page.name_at(1, 0.5).startswith("leaf") and page.name_at(4, 0.5) == "main"
    page.press(Keys.ESCAPE)
    page.run("document.getElementById('graph').scrollTop = 1e6")
    page.settle()
    last_row = page.find("#canvas").rect["height"] / 20 - 0.9
    assert page.name_at(last_row, 0.25) == "main"
