"""The real PHP builds that the tests run, by name. get() fetches or builds one on first use."""

import functools
import os
import platform
import shutil
from pathlib import Path
from typing import Any, Callable, NamedTuple

from . import Missing, source_builds
from .cache import cached, from_conda, run_tool
from .debian import Suite
from .php import Php

Parts = dict[str, Any]  # fields of Php

PLAIN = ("plain",)
OPCACHE = ("plain", "opcache")
JIT = (*OPCACHE, "jit-tracing", "jit-function")
STOCK = ("stock",)


def _debian_parts(root: Path, version: str) -> Parts:
    api = "20??????"
    return {
        "binary": root / f"usr/bin/php{version}",
        "fpm": root / f"usr/sbin/php-fpm{version}",
        "extension_dir": next(root.glob(f"usr/lib/php/{api}/opcache.so")).parent,
        "stock_ini": (
            root / f"usr/lib/php/{version}/php.ini-production",
            root / f"usr/share/php{version}-opcache/opcache/opcache.ini",
        ),
        "include_dir": next(root.glob(f"usr/include/php/{api}"), None),
    }


def _installed() -> Parts:
    if not shutil.which("php8.2"):
        raise Missing("php8.2", "Debian 12's PHP is missing: `./dev test` installs it")
    return _debian_parts(Path("/"), "8.2") | {"cgi": Path("/usr/bin/php-cgi8.2")}


def _from_suite(suite_name: str, version: str) -> Parts:
    parts = ("cli", "fpm", "opcache", "curl", "mysql", "pgsql", "sqlite3", "mbstring")
    packages = [f"php{version}-{part}" for part in parts] + ["php-redis", "php-memcached"]

    def unpack(root: Path) -> None:
        with Suite(suite_name) as suite:
            suite.unpack(root, packages, alone=[f"php{version}-dev"])
        for mount_point in ("app", "dev", "proc", "tmp"):
            (root / mount_point).mkdir(exist_ok=True)

    root = cached(f"php-{version}-{suite_name}-{len(packages)}", unpack)
    libraries = root / f"usr/lib/{platform.machine()}-linux-gnu"
    loader = (str(next(libraries.glob("ld-linux-*"))), "--library-path", str(libraries))
    return _debian_parts(root, version) | {"root": root, "loader": loader}


def _from_conda(version: str) -> Parts:
    prefix = from_conda(f"php-{version}-conda", f"php={version}")
    return {"binary": prefix / "bin/php", "include_dir": prefix / "include/php"}


def _zts(folder: str, hosted: bool) -> Parts:
    prefix = source_builds.zts()
    binary = prefix / folder / ("lib/libphp.so" if hosted else "bin/php")
    host = source_builds.threaded_host(binary) if hosted else None
    return {"binary": binary, "host": host, "include_dir": prefix / "include/php"}


def _bare(binary: Path) -> Parts:
    return {"binary": binary}


class Entry(NamedTuple):
    modes: tuple[str, ...]
    provide: Callable[[], Parts]


def _extra_builds() -> dict[str, Entry]:
    """PHPPERF_EXTRA_PHP holds the paths of further cli binaries, joined by colons."""
    extras: dict[str, Entry] = {}
    for path in filter(None, os.environ.get("PHPPERF_EXTRA_PHP", "").split(":")):
        describe = 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION, " ", PHP_EXTENSION_DIR;'
        version, extensions = run_tool(path, "-n", "-r", describe).split(" ", 1)
        modes: tuple[str, ...] = PLAIN
        if Path(extensions, "opcache.so").exists() or version >= "8.5":
            modes = JIT if version >= "8" else OPCACHE
        provide = functools.partial(_bare, Path(path))
        extras[f"{version}-extra{len(extras) + 1}"] = Entry(modes, provide)
    return extras


_VERSIONS = {
    "7.3": Entry(OPCACHE, lambda: _from_conda("7.3")),
    "7.4": Entry(OPCACHE + STOCK, lambda: _from_suite("bullseye", "7.4")),
    "8.0": Entry(JIT, lambda: _from_conda("8.0")),
    "8.1": Entry(JIT, lambda: _from_conda("8.1")),
    "8.2": Entry(JIT + STOCK, _installed),
    "8.4": Entry(JIT + STOCK, lambda: _from_suite("trixie", "8.4")),
    "8.5": Entry(JIT, lambda: _from_conda("8.5")),
} | _extra_builds()

_COMPILED = {
    "8.2-zts": Entry(PLAIN, lambda: _zts(".", hosted=False)),
    "8.2-zts-stripped": Entry(PLAIN, lambda: _zts("stripped", hosted=False)),
    "8.2-zts-host": Entry(PLAIN, lambda: _zts(".", hosted=True)),
    "8.2-zts-host-stripped": Entry(PLAIN, lambda: _zts("stripped", hosted=True)),
    "8.2-musl": Entry(PLAIN, lambda: _bare(source_builds.musl() / "bin/php")),
    "8.2-musl-no-pie": Entry(PLAIN, lambda: _bare(source_builds.musl() / "bin/php-no-pie")),
}

_ENTRIES = _VERSIONS | {"7.4-conda": Entry(OPCACHE, lambda: _from_conda("7.4"))} | _COMPILED

VERSIONS = tuple(_VERSIONS)  # one build of each version, and the extra ones
COMPILED = tuple(_COMPILED)  # these take minutes to make
ALL = tuple(_ENTRIES)


def version_of(name: str) -> tuple[int, int]:
    major, minor = name.split("-")[0].split(".")
    return int(major), int(minor)


def with_modes(names: tuple[str, ...] = VERSIONS) -> list[tuple[str, str]]:
    """Each (build, mode) that exists, without fetching anything."""
    return [(name, mode) for name in names for mode in _ENTRIES[name].modes]


@functools.cache
def get(name: str) -> Php:
    entry = _ENTRIES[name]
    return Php(name=name, version=version_of(name), modes=entry.modes, **entry.provide())
