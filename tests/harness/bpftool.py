"""The two bpftools that the tests use, and a host with a BPF file system of its own."""

import json
from pathlib import Path
from typing import Any, Sequence

from .cache import cached, run_tool
from .debian import Suite
from .processes import Env, Process, Processes, wait_for
from .servers import new_folder, require_program

BPFFS = "/sys/fs/bpf"


def debian_12() -> Path:
    """Version 7.1, which has no autoattach."""
    return Path(require_program("bpftool", "bpftool"))


def backported() -> Path:
    def unpack(root: Path) -> None:
        with Suite("bookworm-backports") as suite:
            suite.unpack(root, [], alone=["bpftool"])

    return cached("bpftool-bookworm-backports", unpack) / "usr/sbin/bpftool"


def bare_path(parent: Path, bpftool: Path, **more: str) -> Path:
    """A folder for PATH with only coreutils, dash, mawk and bpftool. `more` adds or replaces."""
    files = run_tool("dpkg", "--listfiles", "coreutils").split()
    programs = {Path(file).name: file for file in files if Path(file).parent.name == "bin"}
    for name, program in {"sh": "dash", "awk": "mawk", **more}.items():
        programs[name] = require_program(program, program)
    folder = new_folder(parent, "path")
    for name, file in {**programs, "bpftool": str(bpftool)}.items():
        (folder / name).symlink_to(file)
    return folder


class Host:
    """A mount namespace that outlives the commands in it, so that a forgotten pin would stay."""

    def __init__(self, processes: Processes, filesystem: str = "bpf") -> None:
        script = f"umount -qR {BPFFS}; mount -t {filesystem} none {BPFFS} && echo ready; sleep inf"
        self._processes = processes
        self._keeper = processes.start(["unshare", "--mount", "sh", "-c", script])
        self._keeper.wait_for_output("ready")
        self.bpffs = Path(f"/proc/{self._keeper.pid}/root{BPFFS}")
        self._own_files = set(self.bpffs.iterdir())

    def start(self, argv: Sequence[object], env: Env | None = None, **options: Any) -> Process:
        enter = [require_program("nsenter", "util-linux"), "-m", "-t", self._keeper.pid, "--wd=."]
        return self._processes.start([*enter, *argv], env, **options)

    def run(self, argv: Sequence[object], env: Env | None = None, **options: Any) -> Process:
        process = self.start(argv, env, **options)
        assert process.wait() == 0, process
        return process

    def pins(self) -> set[Path]:
        return set(self.bpffs.iterdir()) - self._own_files

    def _list(self, kind: str) -> list[dict[str, Any]]:
        listing = self.run([debian_12(), "--json", "--bpffs", kind, "show"]).stdout
        return list(json.loads(listing))

    def loaded(self) -> set[tuple[str, int]]:
        """The kind and id of each pinned map, and of each program that uses one."""
        maps = {entry["id"] for entry in self._list("map") if entry.get("pinned")}
        users = [entry for entry in self._list("prog") if maps & set(entry.get("map_ids", ()))]
        return {("map", number) for number in maps} | {("prog", user["id"]) for user in users}

    def wait_until_unloaded(self, objects: set[tuple[str, int]]) -> None:
        def are_gone() -> bool:
            now = {(kind, entry["id"]) for kind in ("map", "prog") for entry in self._list(kind)}
            return not now & objects

        wait_for(are_gone, f"{objects} to be unloaded")
