"""Command lines that run a program with fewer rights, or on a host that looks different."""

from pathlib import Path
from typing import Iterable

from . import Unavailable

SMALLEST_SET = ("bpf", "perfmon", "sys_ptrace", "dac_read_search")
OPERATOR = 61234


def as_user(uid: int, capabilities: Iterable[str] = ()) -> list[str]:
    """Words to put before a command, which then has that user's rights and these alone."""
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    sets = [f"--{kind}={granted}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *sets]


def require_perfmon() -> None:
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        raise Unavailable("kernel.perf_event_paranoid is above 2, where CAP_PERFMON is ignored")


def after_mounting(script: str) -> list[str]:
    """Words to put before a command, which alone then sees what the shell `script` mounts."""
    return ["unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh"]
