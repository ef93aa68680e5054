"""The pages in Firefox. Debian has no geckodriver, so that comes from conda-forge."""

import shutil
import socket
import tempfile
from pathlib import Path
from typing import Any

from . import Missing
from .cache import from_conda
from .page import Browser
from .processes import wait_for

# As it comes, its window cannot be as narrow as a phone.
_NO_LEAST_WIDTH = ":root { min-width: 0 !important } #navigator-toolbox { display: none }"


def _offline(port: int) -> dict[str, object]:
    """Every connection goes to a proxy on `port`, and no name is looked up."""
    return {
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": port,
        "network.proxy.socks5_remote_dns": True,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.dns.disabled": True,
        "network.trr.mode": 5,
    }


class Firefox(Browser):
    def __init__(self) -> None:
        firefox = shutil.which("firefox-esr")
        if not firefox:
            raise Missing("firefox", "install the packages firefox-esr and python3-selenium")
        from selenium import webdriver
        from selenium.webdriver.firefox.service import Service

        driver = from_conda("geckodriver-conda", "geckodriver") / "bin" / "geckodriver"
        # Nothing listens on it, and nothing else can.
        self._proxy = socket.socket()
        self._proxy.bind(("127.0.0.1", 0))
        self._log = tempfile.NamedTemporaryFile("r", errors="replace")
        self._profile = tempfile.TemporaryDirectory()
        (styles := Path(self._profile.name) / "chrome").mkdir()
        (styles / "userChrome.css").write_text(_NO_LEAST_WIDTH)
        options: Any = webdriver.FirefoxOptions()
        options.set_preference("toolkit.legacyUserProfileCustomizations.stylesheets", True)
        options.binary_location = firefox
        options.set_capability("moz:debuggerAddress", False)
        for flag in ("--headless", "--width=1280", "--height=1000", "--profile"):
            options.add_argument(flag)
        options.add_argument(self._profile.name)
        for name, value in _offline(self._proxy.getsockname()[1]).items():
            options.set_preference(name, value)
        service = Service(str(driver), log_path=self._log.name)
        self.driver = webdriver.Firefox(service=service, options=options)
        self._actions = webdriver.ActionChains

    def open(self, path: Path, scheme: str = "light") -> None:
        assert scheme == "light", "Firefox takes the system's scheme only as it starts"
        self.visit(path.as_uri())

    def resize(self, width: int, height: int = 900) -> None:
        self.driver.set_window_size(width, height)
        wait_for(lambda: int(self.run("return innerWidth")) == width, f"a page of {width} px")

    def errors(self) -> list[str]:
        """What the page's scripts threw since the last call."""
        return [line for line in self._log.readlines() if "JavaScript error: file:" in line]

    def close(self) -> None:
        super().close()
        self._proxy.close()
        self._log.close()
        self._profile.cleanup()
