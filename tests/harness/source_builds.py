"""The PHP builds that nobody packages, made from the sources in Debian 12."""

import hashlib
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from . import FIXTURES, Missing
from .cache import cached, run_tool
from .debian import Suite

# The least that still makes a real, optimized engine: CI builds it on every run.
MINIMAL = ("--disable-all", "--disable-cgi", "--disable-phpdbg")
MINIMAL_LIBRARIES = ("--without-pcre-jit", "--without-valgrind")


def _fetch_sources(folder: Path) -> None:
    with Suite("bookworm", kind="deb-src") as suite:
        suite.unpack_source(folder, "php8.2")


def sources() -> Path:
    return cached("php-8.2-sources", _fetch_sources)


@contextmanager
def _built(prefix: Path, options: Sequence[str], targets: Sequence[str]) -> Iterator[Path]:
    """A temporary build tree in which php.mk has made `targets`."""
    configure = sources() / "configure"
    jobs = os.environ.get("PHPPERF_BUILD_JOBS", os.cpu_count())
    with tempfile.TemporaryDirectory(prefix="phpperf-build-") as name:
        tree = Path(name)
        run_tool(configure, f"--prefix={prefix}", *MINIMAL, *MINIMAL_LIBRARIES, *options, cwd=tree)
        run_tool("make", "-sf", Path(__file__).with_name("php.mk"), f"-j{jobs}", *targets, cwd=tree)
        yield tree


def _build_zts(prefix: Path) -> None:
    options = ("--enable-zts", "--enable-embed", "CFLAGS=-O1 -g -fno-var-tracking -fPIC")
    with _built(prefix, options, ("php", "libphp.so", "install-headers")) as tree:
        run_tool("install", "-D", tree / "scripts/php-config", prefix / "bin/php-config")
        for name, path in (("php", "bin/php"), ("libphp.so", "lib/libphp.so")):
            run_tool("install", "-D", tree / name, prefix / path)
            run_tool("install", "-D", "--strip", tree / name, prefix / "stripped" / path)


def _build_musl(prefix: Path) -> None:
    programs = ("php", "php-no-pie")
    with _built(prefix, ("CC=musl-gcc", "CFLAGS=-O1"), programs) as tree:
        run_tool("install", "-D", "--strip", "-t", prefix / "bin", *programs, cwd=tree)


def zts() -> Path:
    """A prefix with bin/php and lib/libphp.so; stripped/ holds both again without DWARF."""
    return cached("php-8.2-zts", _build_zts)


def musl() -> Path:
    """A prefix with bin/php and bin/php-no-pie, both stripped."""
    if not shutil.which("musl-gcc"):
        raise Missing("musl-tools", "musl-gcc is missing: install the package musl-tools")
    return cached("php-8.2-musl", _build_musl)


def threaded_host(library: Path, source: Path = FIXTURES / "threaded_host.c") -> Path:
    """A program in C, linked against the ZTS libphp `library`."""

    def build(folder: Path) -> None:
        includes = run_tool(zts() / "bin/php-config", "--includes").split()
        link = ("-pthread", f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lphp")
        run_tool("gcc", "-O1", "-D_GNU_SOURCE", *includes, source, "-o", folder / "host", *link)

    digest = hashlib.sha256(source.read_bytes() + bytes(library)).hexdigest()
    return cached(f"threaded-host-{digest[:12]}", build) / "host"
