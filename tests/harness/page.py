"""The pages in Chromium, used as a person would: by pointer and keyboard."""

import json
import os
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from . import Missing

ROW_HEIGHT = 20

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
]


def is_blue(color: list[int]) -> bool:
    return color[2] > color[0] + 60


def is_warm(color: list[int]) -> bool:
    return color[0] > color[2] + 60


class Browser:
    _pointer = (0, 0)

    def __init__(self) -> None:
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not chromium or not driver:
            raise Missing(
                "chromium", "install the packages chromium, chromium-driver and python3-selenium"
            )
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options: Any = webdriver.ChromeOptions()
        options.binary_location = chromium
        # Chromium's sandbox refuses to start as root.
        for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver: Any = webdriver.Chrome(service=Service(driver), options=options)
        self._actions: Any = webdriver.ActionChains

    def open(self, path: Path, scheme: str = "light") -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
        self.requests()
        self.visit(path.as_uri())

    def resize(self, width: int, height: int = 900) -> None:
        """Sets the size of the page itself, which may be narrower than any window."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def visit(self, url: str) -> None:
        """Loads it anew, even if it differs from the last only after the #."""
        if url.split("#")[0] == self.driver.current_url.split("#")[0]:
            self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def close(self) -> None:
        self.driver.quit()

    def settle(self) -> None:
        """Waits until the page has been painted."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def errors(self) -> list[str]:
        """What the console got since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self) -> list[str]:
        """The addresses asked for since the last call."""
        log = self.driver.get_log("performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in sent]

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def text(self, selector: str) -> str:
        """Empty if the element is hidden."""
        return str(self.find(selector).text)

    def click(self, text: str) -> None:
        """Clicks the first control, option or cell whose text starts so."""
        path = f"//body//*[starts-with(text(), '{text}')]"
        self.driver.find_element("xpath", path).click()

    def actions(self) -> Any:
        return self._actions(self.driver, duration=0)

    def press(self, *keys: str) -> None:
        self.actions().send_keys(*keys).perform()

    def rows(self, body: str = "#table-rows") -> list[list[str]]:
        """The text of each cell, with a space between its parts."""
        return list(
            self.run(
                """return [...document.querySelector(arguments[0]).rows].map((row) =>
                     [...row.cells].map((cell) =>
                       [...cell.childNodes].map((part) => part.textContent)
                         .filter(Boolean).join(" ")))""",
                body,
            )
        )

    def choose(self, text: str, body: str = "#table-rows") -> None:
        """Clicks the first row that has a cell of this text."""
        position = next(at for at, row in enumerate(self.rows(body)) if text in row)
        # Firefox's driver cannot click a row itself.
        cell = self.find(f"{body} tr:nth-child({position + 1}) td")
        self.run("arguments[0].scrollIntoView({block: 'center'})", cell)
        cell.click()

    def area(self, selector: str) -> dict[str, float]:
        """Scrolls an element into the window, and gives its x, y, width and height there."""
        script = """const element = document.querySelector(arguments[0]);
                    element.scrollIntoView({block: "nearest"});
                    return element.getBoundingClientRect().toJSON()"""
        return dict(self.run(script, selector))

    def drag(self, selector: str, start: float, end: float, kind: str = "mouse") -> None:
        """From and to a share of an element's width, with a "mouse" or by "touch"."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder
        from selenium.webdriver.common.actions.pointer_input import PointerInput

        area = self.area(selector)
        device: Any = PointerInput
        builder: Any = ActionBuilder(self.driver, mouse=device(kind, kind), duration=0)
        pointer, y = builder.pointer_action, int(area["y"] + area["height"] / 2)
        first, *others = (
            int(area["x"] + area["width"] * across) for across in (start, (start + end) / 2, end)
        )
        pointer.move_to_location(first, y).pointer_down()
        for x in others:
            pointer.move_to_location(x, y)
        pointer.pointer_up()
        builder.perform()

    def focused(self) -> str:
        """The id of what has the focus, or else its text."""
        return str(
            self.run("return document.activeElement.id || document.activeElement.textContent")
        )

    def state(self) -> dict[str, str]:
        """What is after the # of the address."""
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    def hover(self, row: float, across: float, click: bool = False) -> list[str]:
        """The tooltip's lines for the frame in `row`, `across` of the way from left to right."""
        area = self.area("#canvas")
        actions = self.actions()
        x, y = int(area["x"] + area["width"] * across), int(area["y"] + (row + 0.5) * ROW_HEIGHT)
        # Firefox's driver sends no move to where it last left the pointer.
        if (x, y) == self._pointer:
            y += 1
        self._pointer = (x, y)
        actions.w3c_actions.pointer_action.move_to_location(x, y)
        (actions.click() if click else actions).perform()
        return self.tooltip()

    def tooltip(self) -> list[str]:
        return self.text("#tooltip").splitlines()

    def name_at(self, row: float, across: float) -> str | None:
        return next(iter(self.hover(row, across)), None)

    def color_at(self, row: float, across: float, canvas: str = "canvas") -> list[int]:
        """Red, green, blue and alpha, near the top of a whole `row`."""
        return list(
            self.run(
                """const canvas = document.getElementById(arguments[2]);
                   const copy = new OffscreenCanvas(1, 1).getContext("2d");
                   copy.drawImage(canvas, -Math.floor(canvas.width * arguments[0]), -arguments[1]);
                   return [...copy.getImageData(0, 0, 1, 1).data]""",
                across,
                int(row * ROW_HEIGHT) + 2,
                canvas,
            )
        )
