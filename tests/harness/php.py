"""One real PHP build, and the command lines that run it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from . import Unavailable

Ini = Mapping[str, object]

_OPCACHE = {"opcache.enable": 1, "opcache.enable_cli": 1, "opcache.file_update_protection": 0}
_JIT = _OPCACHE | {"opcache.jit_buffer_size": "32M"}
MODES: dict[str, Ini] = {
    "plain": {"opcache.enable": 0},
    "opcache": _OPCACHE,
    "jit-tracing": _JIT | {"opcache.jit": "tracing"},
    "jit-function": _JIT | {"opcache.jit": "function"},
    "stock": _OPCACHE,  # on top of the distribution's own files
}


@dataclass(frozen=True)
class Php:
    name: str
    version: tuple[int, int]
    binary: Path  # the file that holds the engine: the cli, or libphp under a host
    modes: Sequence[str] = ("plain",)
    loader: Sequence[str] = ()  # runs a binary of another Debian suite on this one
    root: Path | None = None  # that suite's files
    fpm: Path | None = None
    cgi: Path | None = None
    host: Path | None = None  # fixtures/threaded_host.c
    extension_dir: Path | None = None
    stock_ini: Sequence[Path] = ()  # php.ini, and opcache's
    include_dir: Path | None = None  # holds Zend/, main/ and TSRM/

    def options(self, mode: str = "plain", ini: Ini | None = None) -> list[str]:
        """Flags for any SAPI. Only "stock" reads a php.ini; a list in `ini` repeats its key."""
        if mode not in self.modes:
            raise Unavailable(f"PHP {self.name} has no mode {mode}")
        settings: dict[str, object] = {"display_errors": "stderr", "memory_limit": "1G"}
        if self.extension_dir:
            settings["extension_dir"] = self.extension_dir
        if mode != "plain" and self.version < (8, 5):
            settings["zend_extension"] = "opcache.so"
        options = ["-n"]
        if mode == "stock":
            options += ["-c", str(self.stock_ini[0])]
            own = re.findall(r"^(opcache\.\w+)=(.*)", self.stock_ini[1].read_text(), re.MULTILINE)
            settings |= dict(own)
        for key, value in {**settings, **MODES[mode], **(ini or {})}.items():
            for item in value if isinstance(value, list) else [value]:
                options += ["-d", f"{key}={item}"]
        return options

    def command(
        self, *arguments: object, mode: str = "plain", ini: Ini | None = None, threads: int = 3
    ) -> list[str]:
        """Runs SCRIPT ARGUMENT... A host runs it in `threads` threads at once, and has no ini."""
        words = [str(argument) for argument in arguments]
        if self.host:
            return [str(self.host), str(threads), *words]
        return [*self.loader, str(self.binary), *self.options(mode, ini), *words]

    def contained(
        self, app: Path, *arguments: object, mode: str = "plain", ini: Ini | None = None
    ) -> list[str]:
        """Like command(), but as in_container() runs it. Name scripts as /app/NAME."""
        assert self.extension_dir
        ini = {"extension_dir": self.inside(self.extension_dir), **(ini or {})}
        return self.in_container(
            app, self.inside(self.binary), *self.options(mode, ini), *arguments
        )

    def in_container(self, app: Path, *argv: object) -> list[str]:
        """Runs argv as process 1 of new mount and PID namespaces, with `app` at /app."""
        mounts = ["--ro-bind", self.root, "/", "--bind", app, "/app"]
        mounts += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        namespaces = ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--chdir", "/app"]
        return [str(word) for word in ("bwrap", *mounts, *namespaces, *argv)]

    def inside(self, path: Path) -> Path:
        """The name that a file under `root` has in the container."""
        assert self.root, f"PHP {self.name} has no root of its own"
        return "/" / path.relative_to(self.root)
