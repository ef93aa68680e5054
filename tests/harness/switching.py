"""fixtures/switching.php, and how far a wall profile of it is from its own clock."""

from . import FIXTURES
from .profiler import Recording

SCRIPT = FIXTURES / "switching.php"


def share_errors(recording: Recording) -> dict[str, float]:
    """By step, in points.

    Thinning weighs the waits. Time on the CPU is the program's own figure, as a VM's timer meets
    runs of microseconds too rarely or too often, under any profiler.
    """
    waits = recording.profile.where(lambda stack: stack[-1].startswith("[waiting"))
    measured, sampled = {}, {}
    for step, wall_ms, cpu_ms in map(str.split, recording.process.stdout.splitlines()):
        measured[step] = float(wall_ms)
        sampled[step] = float(cpu_ms) + waits.under(step).total() * 1000 / recording.stats["hz"]
    return {
        step: 100 * (sampled[step] / sum(sampled.values()) - ms / sum(measured.values()))
        for step, ms in measured.items()
    }
