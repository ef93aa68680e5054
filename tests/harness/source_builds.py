"""The PHP builds that nobody packages, made from the sources in Debian 12."""

import hashlib
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from . import FIXTURES, Unavailable
from .cache import cached, run_tool
from .debian import Suite

# The least that still makes a real, optimized engine: CI builds it on every run.
MINIMAL = (
    "--disable-all --disable-cgi --disable-phpdbg --without-pcre-jit --without-valgrind".split()
)


def _fetch_sources(folder: Path) -> None:
    with Suite("bookworm", kind="deb-src") as suite:
        suite.unpack_source(folder, "php8.2")


@contextmanager
def _built_tree(prefix: Path, *options: str) -> Iterator[Path]:
    sources = cached("php-8.2-sources", _fetch_sources)
    jobs = os.environ.get("PHPPERF_BUILD_JOBS", os.cpu_count())
    with tempfile.TemporaryDirectory(prefix="phpperf-build-") as name:
        tree = Path(name)
        run_tool(sources / "configure", f"--prefix={prefix}", *MINIMAL, *options, cwd=tree)
        run_tool("make", "--silent", f"-j{jobs}", cwd=tree)
        yield tree


def _strip(binary: Path, stripped: Path) -> None:
    stripped.parent.mkdir(parents=True, exist_ok=True)
    run_tool("strip", "--strip-all", "-o", stripped, binary)


def _build_zts(prefix: Path) -> None:
    options = ("--enable-zts", "--enable-embed", "CFLAGS=-O1 -g -fno-var-tracking")
    with _built_tree(prefix, *options) as tree:
        run_tool("make", "install", cwd=tree)
    for path in ("bin/php", "lib/libphp.so"):
        _strip(prefix / path, prefix / "stripped" / path)


def _build_musl(prefix: Path) -> None:
    with _built_tree(prefix, "CC=musl-gcc", "CFLAGS=-O1") as tree:
        binary = tree / "sapi/cli/php"
        _strip(binary, prefix / "bin/php")
        binary.unlink()
        run_tool("make", "cli", "EXTRA_LDFLAGS_PROGRAM=-no-pie", cwd=tree)
        _strip(binary, prefix / "bin/php-no-pie")


def zts() -> Path:
    """A prefix with bin/php and lib/libphp.so; stripped/ holds both again without DWARF."""
    return cached("php-8.2-zts", _build_zts)


def musl() -> Path:
    """A prefix with bin/php and bin/php-no-pie, both stripped."""
    if not shutil.which("musl-gcc"):
        raise Unavailable("musl-gcc is missing: install the package musl-tools")
    return cached("php-8.2-musl", _build_musl)


def threaded_host(library: Path) -> Path:
    """fixtures/threaded_host.c, linked against the ZTS libphp `library`."""
    source = FIXTURES / "threaded_host.c"

    def build(folder: Path) -> None:
        includes = run_tool(zts() / "bin/php-config", "--includes").split()
        link = ("-pthread", f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lphp")
        run_tool("gcc", "-O1", "-D_GNU_SOURCE", *includes, source, "-o", folder / "host", *link)

    digest = hashlib.sha256(source.read_bytes() + bytes(library)).hexdigest()
    return cached(f"threaded-host-{digest[:12]}", build) / "host"
