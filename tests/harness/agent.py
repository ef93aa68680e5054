"""A running `phpperf agent`."""

import json
import re
import signal
from pathlib import Path
from typing import Any

from . import wire
from .profiler import Phpperf
from .servers import http_get, new_folder


def read_folder(folder: Path) -> list[wire.Upload]:
    return [wire.read_pprof(path.read_bytes()) for path in sorted(folder.glob("phpperf-*.pb.gz"))]


class Agent:
    """`config` is the file without its version line. Options are those of Phpperf.start()."""

    def __init__(
        self, phpperf: Phpperf, *arguments: object, config: str = "", **options: Any
    ) -> None:
        home = new_folder(phpperf.folder, "agent")
        self.config, self._stats = home / "agent.conf", home / "stats.json"
        self.config.write_text(f"version = 1\n{config}")
        files = ("--config", self.config, "--stats", self._stats, "--metrics", "127.0.0.1:0")
        self.process = phpperf.start("agent", *files, *arguments, **options)
        self.process.wait_for_output("a profile goes to")
        self.port = int(re.findall(r":(\d+)/metrics", self.process.stderr)[0])

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        found = re.findall(
            rf"^phpperf_{name}(\{{.*\}})? (.*)", http_get(self.port, "/metrics"), re.M
        )
        assert found, f"there is no metric {name}"
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(value) for has, value in found if all(pair in has for pair in wanted))

    def wait_for(self, name: str, more: float, **labels: str) -> None:
        """Waits until a metric has risen by that much."""
        goal = self.metric(name, **labels) + more
        self.process.wait_until(lambda: self.metric(name, **labels) >= goal, f"{name} {labels}")

    def reload(self, config: str) -> None:
        self.config.write_text(f"version = 1\n{config}")
        before = self.metric("reloads_total")
        self.process.popen.send_signal(signal.SIGHUP)
        self.process.wait_until(lambda: self.metric("reloads_total") > before, "a reload")

    def stop(self) -> int:
        """Returns how many samples it kept."""
        assert self.process.stop() == 0, self.process
        return int(json.loads(self._stats.read_text())["kept"])
