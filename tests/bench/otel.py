"""OpenTelemetry's eBPF profiler. It samples the whole host, and reports every five seconds."""

import re
import signal
import struct
import sys
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness import CASES, builds, wire
from harness.folded import Profile, Stack
from harness.servers import new_folder

from .context import HERE
from .profilers import Launch, Profiler, Window, frame_name
from .workloads import Target

# Fields that phpperf never sends, so wire.proto lacks them.
ANY_VALUE_INT, SAMPLE_TIMESTAMPS = 3, 5


def _extra(message: Any, number: int) -> list[Any]:
    return [field.data for field in message.UnknownFields() if field.field_number == number]


def _php_stack(tables: Any, index: int) -> Stack:
    text, frames = tables.string_table, []
    for location in map(
        tables.location_table.__getitem__, tables.stack_table[index].location_indices
    ):
        kinds = (tables.attribute_table[each].value for each in location.attribute_indices)
        if not any(kind.string_value == "php" for kind in kinds):
            continue
        for line in location.lines:
            function = tables.function_table[line.function_index]
            name = re.sub("^<(top-level|unknown)>$", "", text[function.name_strindex])
            frames.append(frame_name(name, text[function.filename_strindex], line.line))
        if not location.lines:
            frames.append("[no name]")
    return tuple(reversed(frames))


def _samples(report: Path, pids: list[int]) -> Iterator[tuple[Stack, int]]:
    """The PHP frames and the time of each sample of these processes."""
    request = wire.message_types()["wire.ExportProfilesServiceRequest"].FromString(
        report.read_bytes()
    )
    for resource in request.resource_profiles:
        values = {pair.key: pair.value for pair in resource.resource.attributes}
        if _extra(values["process.pid"], ANY_VALUE_INT)[0] not in pids:
            continue
        for profile in (each for scope in resource.scope_profiles for each in scope.profiles):
            for sample in profile.samples:
                stack = _php_stack(request.dictionary, sample.stack_index)
                for (ns,) in struct.iter_unpack("<Q", b"".join(_extra(sample, SAMPLE_TIMESTAMPS))):
                    yield stack, ns


class Otel(Profiler):
    """Its window runs from one report to the next, so that it holds the cost of exactly one."""

    def start(self, target: Target) -> None:
        self._workers, self._folder = target.workers, new_folder(self.bench.folder, "otel")
        host = ["unshare", "--net", "--mount", sys.executable, HERE / "otel_host.py", self._folder]
        flags = ["-samples-per-second", self.hz, "-reporter-jitter", 0]
        self._host = self.processes.start([*host, self.bench.otel, *flags])
        self.pid = int(self._host.wait_until(lambda: self._host.stdout, "the profiler to start"))
        self._started_ns = time.time_ns()

    def _reports(self) -> list[Path]:
        return sorted(self._folder.glob("*.otlp"))

    def position(self) -> int:
        return len(self._reports())

    def hold(self, seconds: float) -> None:
        """Until the first report after that long, give or take a second."""
        time.sleep(max(0, seconds - 1))
        before = self.position()
        self._host.wait_until(lambda: self.position() > before, "a report")

    def _wait_for_php(self) -> None:
        def has_php() -> bool:
            self.hold(0)
            return any(stack for stack, _ in self._read(self._reports()[-1:]))

        self._host.wait_until(has_php, "a report with PHP frames")

    def warm_up(self) -> None:
        """It spends seconds on each program that it meets, so it gets one more report's time."""
        self._wait_for_php()
        self.hold(0)

    def stop(self) -> None:
        self._host.kill()
        times = [ns for stack, ns in self._read(self._reports()) if stack]
        self.first_sample_ns = min(times) - self._started_ns if times else None

    def _read(self, reports: list[Path]) -> Iterator[tuple[Stack, int]]:
        return (sample for report in reports for sample in _samples(report, self._workers))

    def kept(self, window: Window) -> float:
        return sum(1 for _ in self._read(self._reports()[slice(*self.marks)]))

    def profiles(self, launches: Sequence[Launch]) -> list[Profile]:
        """One start serves them all. A spare PHP makes it learn the binary, and keep that."""
        spare = self.processes.start(builds.get("8.2").command(CASES / "deep.php", 3600, 1))
        self.start(Target(spare.pid, [spare.pid]))
        self._wait_for_php()
        spare.popen.send_signal(signal.SIGSTOP)
        pids = []
        for launch in launches:
            php = launch({}, {})
            assert php.wait() == 0, php
            pids.append(php.pid)
        self.hold(1.5)
        self.stop()
        return [
            Profile(
                stack for each in self._reports() for stack, _ in _samples(each, [pid]) if stack
            )
            for pid in pids
        ]
