"""phpperf and what it is compared with, behind one interface."""

import json
import re
import signal
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from harness import ROOT
from harness.folded import Profile
from harness.php import Ini
from harness.processes import Env, Process, Processes, descendants
from harness.profiler import BINARY, Recording

from .context import HERE, Bench
from .meters import cpu_ns, is_asleep
from .workloads import Target, ask

BASELINE = ROOT / "build" / "tests" / "bench" / "baseline"


Launch = Callable[[Ini, Env], Process]


class Window(NamedTuple):
    seconds: float
    ticks: float  # the rate times the target's CPU time


class Profiler:
    """One run: start(), then mark(), hold(), mark() around the window, then stop() and kept().

    This one does nothing, which measures the target alone.
    """

    pid: int | None = None
    first_sample_ns: int | None = None

    def __init__(self, bench: Bench, processes: Processes, hz: int) -> None:
        self.bench, self.processes, self.hz = bench, processes, hz
        self.marks: list[int] = []

    def target_settings(self) -> tuple[Ini, Env]:
        return {}, {}

    def start(self, target: Target) -> None:
        """Returns once it samples."""

    def warm_up(self) -> None:
        time.sleep(0.2)

    def position(self) -> int:
        """How far its output has come."""
        return 0

    def mark(self) -> None:
        self.marks.append(self.position())

    def hold(self, seconds: float) -> None:
        time.sleep(seconds)

    def stop(self) -> None:
        pass

    def kept(self, window: Window) -> float:
        """The samples between the two marks."""
        return self.marks[1] - self.marks[0]

    def due(self, window: Window) -> float:
        return window.ticks

    def profile(self) -> Profile:
        """Each frame is "NAME (FILE:LINE)", where the name of file-level code is the file."""
        raise NotImplementedError

    def profiles(self, launches: Sequence[Launch]) -> list[Profile]:
        """Follows each program to its end, one after another."""
        profiles = []
        for launch in launches:
            php = launch(*self.target_settings())
            self.start(Target(php.pid, [php.pid]))
            assert php.wait() == 0, php
            self.stop()
            profiles.append(self.profile())
        return profiles


class Ours(Profiler):
    def __init__(
        self,
        bench: Bench,
        processes: Processes,
        hz: int,
        flags: Sequence[str],
        binary: Path = BINARY,
    ) -> None:
        super().__init__(bench, processes, hz)
        self._phpperf, self._flags = bench.phpperf(processes, binary), flags

    def start(self, target: Target) -> None:
        whom = ("-p", target.pid) if target.pid else ("--all",)
        self._context = self._phpperf.recording(*whom, "-F", self.hz, *self._flags)
        self.recording: Recording = self._context.__enter__()
        self.pid = self.recording.process.pid

    def warm_up(self) -> None:
        """Its start includes a second of frequent looks at the pool, for the findings."""
        for _ in range(2):
            time.sleep(0.75)
            self.position()

    def position(self) -> int:
        """It empties the ring only every few seconds, or at SIGWINCH. A window must hold that."""
        process = self.recording.process
        before = cpu_ns(process.pid)
        process.popen.send_signal(signal.SIGWINCH)
        process.wait_until(
            lambda: cpu_ns(process.pid) > before and is_asleep(process.pid), "the ring to empty"
        )
        return 0

    def stop(self) -> None:
        self._context.__exit__(None, None, None)
        self.first_sample_ns = self.recording.stats["first_sample_ns"]

    def kept(self, window: Window) -> float:
        stats = self.recording.stats
        return float(window.ticks * stats["kept"] / max(stats["ticks"], 1))

    def profile(self) -> Profile:
        return self.recording.profile


class Baseline(Profiler):
    """A program of baseline.bpf.c."""

    def __init__(self, bench: Bench, processes: Processes, hz: int, program: str) -> None:
        super().__init__(bench, processes, hz)
        self._program = program

    def start(self, target: Target) -> None:
        walks = self._program == "per_field"
        arguments = [*self._layout(target.workers[0]), *target.workers] if walks else []
        argv = [BASELINE, self._program, self.hz, *arguments]
        self._process = self.processes.start(argv, stdin=subprocess.PIPE, bufsize=0)
        self.pid = self._process.pid
        self.position()

    def _layout(self, pid: int) -> list[int]:
        binary = Path(f"/proc/{pid}/exe").resolve()
        fields = json.loads(self.bench.phpperf(self.processes).run("offsets", binary).stdout)
        frame, func, eg, string = (
            fields["fields"][key] for key in ("frame", "func", "eg", "string")
        )
        symbols = self.processes.run(["nm", "--dynamic", binary]).stdout
        [symbol] = re.findall(r"(\w+) B executor_globals\b", symbols)
        # Debian's PHP is PIE, linked at 0.
        maps = Path(f"/proc/{pid}/maps").read_text()
        bias = re.findall(rf"^(\w+)-.* {re.escape(str(binary))}$", maps, re.MULTILINE)[0]
        return [
            int(bias, 16) + int(symbol, 16) + eg["current_execute_data"],
            *(frame["func"], frame["prev"], func["name"], func["scope"], func["filename"]),
            string["val"],
        ]

    def position(self) -> int:
        pipe = self._process.popen.stdin
        assert pipe
        return ask(self._process, partial(pipe.write, b"\n"))[0]

    def kept(self, window: Window) -> float:
        return super().kept(window) if self._program == "per_field" else window.ticks


def frame_name(function: str, file: str, line: object) -> str:
    return f"{function or file} ({file}:{line})"


class Excimer(Profiler):
    def target_settings(self) -> tuple[Ini, Env]:
        self._log = self.bench.folder / "excimer.jsonl"
        ini = {"extension": "excimer", "auto_prepend_file": HERE / "excimer.php"}
        return ini, {"EXCIMER_HZ": self.hz, "EXCIMER_LOG": self._log}

    def start(self, target: Target) -> None:
        self._target = target

    def position(self) -> int:
        return self._target.progress().excimer_samples

    def profile(self) -> Profile:
        def name(frame: dict[str, str]) -> str:
            function = "::".join(frame[key] for key in ("class", "function") if key in frame)
            return frame_name(function, frame["file"], frame["line"])

        lines = self._log.read_text().splitlines()
        return Profile(tuple(map(name, json.loads(line))) for line in lines)


class Phpspy(Profiler):
    """It gets PHP's version, and a buffer that holds the deepest stack. It never stops PHP."""

    def start(self, target: Target) -> None:
        self._busy, self._output = target.busy, self.bench.folder / "phpspy.txt"
        self._output.write_text("")
        count = len(target.workers)
        whom = ["-P", f"-P {target.pid}", "-T", count] if count > 1 else ["-p", *target.workers]
        flags = ["-H", self.hz, "-V", 82, "-b", 1 << 20, "-J", "m", "-q"]
        started = time.monotonic_ns()
        with self._output.open("ab") as output:
            argv = [self.bench.phpspy, *whom, *flags]
            self._process: Process = self.processes.start(argv, stdout=output)
        self.pid = self._process.pid
        self._process.wait_until(self.position, "phpspy's first sample")
        self.first_sample_ns = time.monotonic_ns() - started

    def warm_up(self) -> None:
        self._process.wait_until(lambda: not descendants(self._process.pid), "objdump to end")
        super().warm_up()

    def position(self) -> int:
        return self._output.stat().st_size

    def stop(self) -> None:
        self._process.stop(signal.SIGKILL)

    def kept(self, window: Window) -> float:
        return self._output.read_bytes().count(b"\n\n", *self.marks)

    def due(self, window: Window) -> float:
        """It samples on the wall clock."""
        return self.hz * window.seconds * self._busy

    def profile(self) -> Profile:
        def stack(trace: str) -> tuple[str, ...]:
            frames = re.findall(r"^\d+ (?:<main>|(.*)) (\S*):(-?\d+)$", trace, re.MULTILINE)
            return tuple(frame_name(*frame) for frame in reversed(frames))

        return Profile(map(stack, self._output.read_text(errors="replace").split("\n\n")[:-1]))
