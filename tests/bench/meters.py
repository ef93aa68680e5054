"""What a process and its BPF programs use, as the kernel counts it."""

import ctypes
import os
import re
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, NamedTuple

from harness import Unavailable

PERF_EVENT_PROGRAM = "7"


class BpfUse(NamedTuple):
    ns: int
    runs: int

    def since(self, earlier: "BpfUse") -> "BpfUse":
        return BpfUse(self.ns - earlier.ns, self.runs - earlier.runs)


@contextmanager
def bpf_statistics() -> Iterator[None]:
    """Meanwhile the kernel times every run of a BPF program."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    if descriptor < 0:
        raise Unavailable(f"cannot turn on BPF statistics: {os.strerror(-descriptor)}")
    try:
        yield
    finally:
        os.close(descriptor)


def cpu_ns(*pids: int) -> int:
    """Of all threads, even those that have ended. The clock is clock_getcpuclockid()'s."""
    return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in pids)


def _bpf_objects(pid: int) -> list[dict[str, str]]:
    """The fdinfo of each program and map, once however many descriptors it has."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            info = dict(re.findall(r"(\w+):\s*(\S+)", path.read_text()))
            if "memlock" in info:
                objects[info.get("prog_id"), info.get("map_id")] = info
    return list(objects.values())


def bpf_use(pid: int, on_timer: bool) -> BpfUse:
    """The sum over a process's timer programs, or over all its others."""
    programs = [
        info
        for info in _bpf_objects(pid)
        if "prog_type" in info and (info["prog_type"] == PERF_EVENT_PROGRAM) == on_timer
    ]
    return BpfUse(*(sum(int(info[key]) for info in programs) for key in ("run_time_ns", "run_cnt")))


def resident_bytes(pid: int) -> int:
    """With BPF maps and programs. A map that is also mapped, as a ring is, counts once."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    mappings = re.findall(r"^([0-9a-f]+-.*)\n(?:.*\n)*?Rss:\s*(\d+)", smaps, re.MULTILINE)
    mapped = sum(int(kib) for title, kib in mappings if "bpf-map" not in title) * 1024
    return mapped + sum(int(info["memlock"]) for info in _bpf_objects(pid))


def is_asleep(pid: int) -> bool:
    return "\nState:\tS" in Path(f"/proc/{pid}/status").read_text()


def switches(*pids: int) -> int:
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", statuses)))


def profiler_ns(pid: int) -> int:
    """Its own CPU time, and that of all its BPF programs."""
    return cpu_ns(pid) + bpf_use(pid, on_timer=True).ns + bpf_use(pid, on_timer=False).ns
