"""What each release wrote and offered, in a folder named for its version. See store.py."""

import platform
import tarfile
from pathlib import Path

from harness import Unavailable
from harness.profiler import BINARY

HERE = Path(__file__).resolve().parent
OBJECT = BINARY.parent / "bpf/phpperf.bpf.o"
RELEASES = sorted(path for path in HERE.iterdir() if path.name[0].isdigit())


def for_this_machine(release: Path) -> Path:
    folder = release / platform.machine()
    if not folder.exists():
        raise Unavailable(f"{release.name} was not released for {platform.machine()}")
    return folder


def unpack_programs(release: Path, folder: Path) -> Path:
    """Puts phpperf.bpf.o and kit/ in a new folder under `folder`, and returns that."""
    with tarfile.open(for_this_machine(release) / "programs.tar.xz") as archive:
        archive.extractall(folder / release.name)
    return folder / release.name
