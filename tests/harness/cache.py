"""Downloads and builds that are kept outside the checkout and shared between runs."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path
from typing import Callable

from . import Missing

CACHE = Path(os.environ.get("PHPPERF_CACHE") or Path.home() / ".cache" / "phpperf")


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache's folder `name`, which `fill` fills on first use.

    Installed programs remember their prefix, so a folder is filled in place rather than renamed.
    It counts only once its marker exists.
    """
    folder, marker = CACHE / name, CACHE / f"{name}.complete"
    if marker.exists() and folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (marker.exists() and folder.exists()):
            marker.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            marker.touch()
    return folder


def run_tool(*argv: object, cwd: Path | None = None) -> str:
    """Runs a program to its end and returns its stdout. A failure carries what it last said."""
    words = [str(word) for word in argv]
    result = subprocess.run(
        words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    if result.returncode:
        said = result.stdout[-2000:] + result.stderr[-4000:]
        raise RuntimeError(f"{' '.join(words)} ended with status {result.returncode}:\n{said}")
    return result.stdout


def from_conda(name: str, package: str) -> Path:
    """The cache's folder `name`, with conda-forge's `package` installed in it."""

    def install(prefix: Path) -> None:
        if not shutil.which("micromamba"):
            raise Missing("micromamba", f"{package} comes from conda-forge: put micromamba on PATH")
        prefix.rmdir()
        channel = ("--override-channels", "-c", "conda-forge")
        run_tool("micromamba", "create", "-qy", "-p", prefix, *channel, package)

    return cached(name, install)
