"""Packages of any Debian suite, fetched without touching the machine's own apt state."""

import shutil
import tempfile
from pathlib import Path
from types import TracebackType
from typing import Sequence

from . import Missing
from .cache import run_tool


def mirror() -> str:
    """The Debian mirror in the machine's own apt sources."""
    targets = run_tool("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)")
    for line in targets.splitlines():
        label, _, address = line.rpartition(" ")
        if label == "Debian":
            return address
    raise Missing("apt", "apt knows no Debian mirror: on Debian, run `apt-get update`")


class Suite:
    """An apt with its own sources, state and cache, for the length of a `with` block."""

    def __init__(self, name: str, kind: str = "deb", architecture: str | None = None) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="phpperf-apt-"))
        self._source = f"{kind} {mirror()} {name} main\n"
        settings = {
            "Dir::Etc::SourceList": self._folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": self._folder / "lists",
            "Dir::State::status": self._folder / "status",
            "Dir::Cache": self._folder / "cache",
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
            "Acquire::Languages": "none",
            "Acquire::GzipIndexes": "false",
            "Acquire::Retries": 3,
            "APT::Sandbox::User": "root",
            "APT::Install-Recommends": "false",
        }
        if architecture:
            settings |= {"APT::Architecture": architecture, "APT::Architectures": architecture}
        self._options = [f"-o{key}={value}" for key, value in settings.items()]

    def __enter__(self) -> "Suite":
        (self._folder / "lists/partial").mkdir(parents=True)
        (self._folder / "cache/archives/partial").mkdir(parents=True)
        (self._folder / "status").touch()
        (self._folder / "sources.list").write_text(self._source)
        self._apt("update", "--error-on=any")
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        shutil.rmtree(self._folder)

    def _apt(self, *words: str) -> None:
        run_tool("apt-get", "-qy", *self._options, *words, cwd=self._folder / "cache/archives")

    def dependencies(self, package: str, prefix: str) -> list[str]:
        """The packages that `package` depends on, whose names start with `prefix`."""
        lines = run_tool("apt-cache", *self._options, "depends", package).splitlines()
        names = [line.split()[1] for line in lines if line.strip().startswith("Depends:")]
        return [name for name in names if name.startswith(prefix)]

    def unpack(self, root: Path, packages: Sequence[str], alone: Sequence[str] = ()) -> None:
        """Unpacks `packages` with all that they need, and `alone` without, under `root`."""
        if packages:
            self._apt("install", "--download-only", *packages)
        if alone:
            self._apt("download", *alone)
        for merged in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / merged).mkdir(parents=True, exist_ok=True)
            if not (root / merged).is_symlink():
                (root / merged).symlink_to(f"usr/{merged}")
        archive = self._folder / "package.tar"
        for package in sorted(self._folder.glob("cache/archives/*.deb")):
            run_tool("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" >"$1"', package, archive)
            run_tool("tar", "-xf", archive, "-C", root, "--keep-directory-symlink")
            package.unlink()

    def unpack_source(self, folder: Path, package: str) -> None:
        """Unpacks the upstream sources of `package`, without Debian's patches."""
        self._apt("source", "--download-only", package)
        (archive,) = self._folder.glob("cache/archives/*.orig.tar.?z")
        run_tool("tar", "-xf", archive, "-C", folder, "--strip-components=1")
