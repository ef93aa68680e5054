"""Runs the phpperf under test."""

import itertools
import json
import os
import signal
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from . import ROOT, Missing
from .chance import mean_for
from .folded import Profile
from .processes import Env, Process, Processes, children, cpu_seconds, is_idle

BINARY = Path(os.environ.get("PHPPERF") or ROOT / "build" / "phpperf").resolve()

DEFAULT_HZ = 99
# The kernel skips a tick that comes a whole period late, as happens in a VM at high rates.
_TICKS_THAT_FIRE = 0.9
_PAGE_MOVE_SECONDS = 0.01

# Unlike the sanitizers' default of 1, this status cannot pass for an expected error.
SANITIZER_STATUS = 86
_SANITIZER_ENV: Env = {
    f"{tool}_OPTIONS": f"exitcode={SANITIZER_STATUS}" for tool in ("ASAN", "UBSAN")
}


def require_bpf() -> None:
    if os.geteuid() != 0:
        raise Missing("root", "BPF needs root: run the tests with sudo")
    if not Path("/sys/kernel/btf/vmlinux").exists():
        raise Missing("btf", "BPF needs a kernel with BTF (CONFIG_DEBUG_INFO_BTF)")


def timers_of(pid: int) -> int:
    return sum("perf_event" in file for file in _open_files(pid))


def _pages_moved() -> list[str]:
    return [line for line in Path("/proc/vmstat").read_text().splitlines() if "pgmigrate" in line]


def _open_files(pid: int) -> list[str]:
    with suppress(FileNotFoundError, ProcessLookupError):
        return [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    return []


def _has_probe_links(pid: int) -> bool:
    """Where Linux allows, a uprobe is a link and no perf event. Offcpu mode has no timer."""
    return any("uprobe_multi" in info.read_text() for info in Path(f"/proc/{pid}/fdinfo").iterdir())


def _is_sampling(pid: int) -> bool:
    """Whether it has attached its programs and sleeps in its event loop."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if timers_of(pid) or _has_probe_links(pid):
            return "poll" in Path(f"/proc/{pid}/wchan").read_text()
    return False


def has_examined(pid: int, files: list[str]) -> bool:
    return bool({*_open_files(pid)} & {*files}) and is_idle(pid)


class Recording:
    """One `phpperf record`. Once it has ended, it has `profile` and `stats` (from --stats)."""

    def __init__(self, phpperf: "Phpperf", *arguments: object, **options: Any) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="record-", dir=phpperf.folder))
        self.path = self._folder / "profile.folded"
        files = ("-o", self.path, "--stats", self._folder / "stats.json")
        self.process = phpperf.start("record", *files, *arguments, **options)
        self.profile = Profile()
        self.stats: dict[str, Any] = {}

    def finish(self) -> "Recording":
        assert self.process.wait() == 0, self.process
        self.profile = Profile.parse(self.path.read_bytes().decode(errors="surrogateescape"))
        self.stats = json.loads((self._folder / "stats.json").read_text())
        return self

    def ticks_accounted_for(self) -> int:
        lost = sum(count for cause, count in self.stats["lost"].items() if cause != "waits")
        return int(self.stats["kept"] + self.stats["filtered"] + lost)


class Phpperf:
    """Keyword options are those of Processes.start(). phpperf runs in `folder`."""

    def __init__(self, processes: Processes, folder: Path, binary: Path = BINARY) -> None:
        assert binary.exists(), f"{binary} is missing: run `./dev build`"
        self.binary, self.folder, self._processes = binary, folder, processes

    def start(self, *arguments: object, env: Env | None = None, **options: Any) -> Process:
        environment = {**_SANITIZER_ENV, **(env or {})}
        options.setdefault("cwd", self.folder)
        return self._processes.start([self.binary, *arguments], environment, **options)

    def start_sampling(self, *arguments: object, **options: Any) -> Process:
        """Starts any command that samples on a timer, and waits until it has opened the timer."""
        return _sampling(self.start(*arguments, **options))

    def run(self, *arguments: object, check: bool = True, **options: Any) -> Process:
        """Runs to the end. The result has stdout, stderr and returncode."""
        process = self.start(*arguments, **options)
        status = process.wait()
        assert status != SANITIZER_STATUS and not (check and status), process
        return process

    def run_measured(self, *arguments: object, **options: Any) -> tuple[Process, int]:
        """Also gives its peak memory in KiB. In a fork of Python, that would count Python's too."""
        with tempfile.NamedTemporaryFile("r") as peak:
            measured = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, self.binary, *arguments]
            environment = {**_SANITIZER_ENV, **options.pop("env", {})}
            process = self._processes.start(measured, environment, cwd=self.folder, **options)
            process.wait()
            return process, int(peak.read())

    def error(self, *arguments: object, **options: Any) -> str:
        """Runs a command that must fail without a crash and without data; returns its message."""
        process = self.run(*arguments, check=False, **options)
        assert 0 < process.wait() < 128 and process.stderr and not process.stdout, process
        return process.stderr

    def record(self, *arguments: object, **options: Any) -> Recording:
        """A whole `phpperf record ARGUMENTS` that ends by itself, and succeeds."""
        return Recording(self, *arguments, **options).finish()

    def record_samples(self, *arguments: object, samples: int, **options: Any) -> Recording:
        """One recording, for as long as each target needs to use the CPU time of `samples` ticks.

        It is for cpu mode. Give a command FOREVER. Too few samples for that time fail.
        """
        own = list(itertools.takewhile(lambda word: word != "--", map(str, arguments)))
        rate = int(own[own.index("-F") + 1]) if "-F" in own else DEFAULT_HZ
        seconds = mean_for(samples) / rate / _TICKS_THAT_FIRE
        moved = _pages_moved()
        recording = Recording(self, *arguments, **options)
        process = recording.process
        if len(own) < len(arguments):
            command = [*itertools.dropwhile(lambda word: word != "--", map(str, arguments))][1:]
            if "ld-linux" in command[0]:  # PHP is found only once the loader has mapped it
                process.wait_until(
                    lambda: has_examined(process.pid, command[1:]), "PHP to be found"
                )
                seconds += sum(map(cpu_seconds, children(process.pid)))
            process.wait_until(
                lambda: process.returncode is not None
                or sum(map(cpu_seconds, children(process.pid))) >= seconds,
                f"its command to use {seconds} s of CPU time",
            )
        else:
            _sampling(process)
            named = [word for flag, word in itertools.pairwise(own) if flag == "-p"] or own[-1:]
            goals = {pid: cpu_seconds(pid) + seconds for pid in map(int, named)}
            process.wait_until(
                lambda: all(cpu_seconds(pid) >= goal for pid, goal in goals.items()),
                f"its targets to use {seconds} s of CPU time",
            )
        process.stop(signal.SIGINT)
        stats = recording.finish().stats
        assert recording.profile.total() >= samples, f"{recording.profile}\n{process}"
        # A new binary's first ticks come before it has been examined, however long the run.
        lost = sum(stats["lost"].values()) - stats["lost"]["not_ready"]
        if _pages_moved() != moved:  # the kernel unmaps a page for some ms as it compacts memory
            lost -= min(stats["lost"]["unreadable"], rate * _PAGE_MOVE_SECONDS)
        assert lost <= 0.01 * stats["ticks"], process
        return recording

    def profile(self, *arguments: object, samples: int, **options: Any) -> Profile:
        return self.record_samples(*arguments, samples=samples, **options).profile

    @contextmanager
    def recording(self, *arguments: object, **options: Any) -> Iterator[Recording]:
        """Records for the length of a `with` block; then the result has `profile` and `stats`."""
        recording = Recording(self, *arguments, **options)
        _sampling(recording.process)
        yield recording
        recording.process.stop(signal.SIGINT)
        recording.finish()


def _sampling(process: Process) -> Process:
    process.wait_until(lambda: _is_sampling(process.pid), "sampling to start")
    return process
