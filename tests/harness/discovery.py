"""For the tests of how PHP is found: the finder's own view, and binaries that pretend to be PHP."""

import json
from pathlib import Path
from typing import Any

from . import FIXTURES
from .cache import run_tool
from .folded import Stack
from .processes import Env, Process, Processes
from .profiler import BINARY, Phpperf, Recording
from .servers import require_program

ONE_STACK = FIXTURES / "one_stack.php"
INSPECTOR = BINARY.parent / "tests/inspect/inspect_runtime"
_PACKAGES = {"musl-gcc": "musl-tools", "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu"}

Findings = dict[str, Any]


def inspect_all(processes: Processes, *targets: object, env: Env | None = None) -> list[Findings]:
    """One finder's findings for each PID or path. See tests/inspect/inspect_runtime.c."""
    lines = processes.run([INSPECTOR, *targets], env).stdout.splitlines()
    return [json.loads(line) for line in lines]


def inspect(processes: Processes, target: object, env: Env | None = None) -> Findings:
    return inspect_all(processes, target, env=env)[0]


def compile_pretender(output: Path, flags: str = "", compiler: str = "gcc") -> Path:
    """Compiles fixtures/pretend/engine.c, or host.c for an output of that name."""
    program = require_program(compiler, _PACKAGES.get(compiler, compiler))
    source = FIXTURES / "pretend" / ("host.c" if output.name == "host" else "engine.c")
    run_tool(program, "-O2", "-rdynamic", "-pthread", *flags.split(), source, "-o", output)
    return output


def start_ready(processes: Processes, argv: list[Any], **options: Any) -> Process:
    """Starts a program that prints "ready", and waits for that."""
    process = processes.start(argv, **options)
    process.wait_for_output("ready")
    return process


def symbols_of(binary: Path) -> dict[str, int]:
    """Defined symbols, as nm reads them from either table."""
    lines = run_tool("nm", "--defined-only", binary) or run_tool(
        "nm", "--defined-only", "--dynamic", binary
    )
    return {line.split()[-1]: int(line.split()[0], 16) for line in lines.splitlines()}


def one_stack(script: object = ONE_STACK, thread: int = 0) -> Stack:
    """The stack in which fixtures/one_stack.php spins. Each thread of a host has a lane more."""
    return (
        str(script),
        f"class@anonymous:{script}:21::run",
        "Shop\\Cart::total",
        "array_map",
        f"{{closure:{script}:24}}",
        *["Shop\\lane"] * (1 + thread),
        "Generator::valid",
        "Shop\\outer",
        "Shop\\inner",
        "Shop\\spin",
    )


def start_spinning(processes: Processes, argv: list[Any], **options: Any) -> Process:
    """Starts a command that runs one_stack.php, and waits until it has left the echo behind."""
    process = start_ready(processes, argv, **options)
    process.wait_for_cpu(0.02)
    return process


def record_briefly(phpperf: Phpperf, *arguments: object, **options: Any) -> Recording:
    return phpperf.record_samples("-F", 999, *arguments, samples=10, **options)
