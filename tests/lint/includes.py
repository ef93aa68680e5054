"""includes.py FILE..., run in the top folder, checks each #include against the module map."""

import os
import re
import sys
from pathlib import Path
from typing import Iterator

ABI = "bpf/abi.h"

# Besides these, a module in user/ may use itself and base. cmd/ and main.c may use anything.
ALLOWED: dict[str, set[str]] = {
    "base": set(),
    "binfile": set(),
    "proc": set(),
    "push": set(),
    "rule": {"symbol", ABI},
    "symbol": {ABI},
    "native": {"symbol", "proc", "binfile", ABI},
    "profile": {"symbol"},
    "analysis": {"profile", "request", "symbol"},
    "reqfile": {"request", "symbol"},
    "pprof": {"profile", "symbol"},
    "input": {"pprof", "profile", "reqfile", "request", "symbol"},
    "output": {"analysis", "pprof", "profile", "request", "symbol"},
    "tui": {"profile", "symbol"},
    "rebase": {"binfile", "pprof"},
    "sampler": {"proc", ABI, "bpf"},  # it builds the walker for the host
    "php": {"proc", "binfile", ABI},
    "heap": {"php", "proc", "profile", "symbol", ABI},
    "request": {"symbol", ABI},
    "target": {"sampler", "php", "proc", "binfile", "rule", "symbol"},
    "variable": {"rule", "php", "proc", "symbol", ABI},
    "session": {"target", "variable", "php", "request", "rule", "symbol", "native", "profile"},
    "sink": {"session", "variable", "target", "php", "profile", "symbol"},
    "agent": {"sink", "rule", "profile", "symbol", "pprof", "output", "push"}
    | {"analysis", "reqfile", "request"},
    "kit": {"php", ABI},
    "doctor": {"sink", "session", "sampler", "php", "proc", "profile", "symbol"},
}
UNRESTRICTED = {"cmd", "main.c"}

# Libraries that stay behind one module.
LIBRARY_OWNERS = {"bpf/libbpf.h": "sampler", "bpf/bpf.h": "sampler", "bpf/btf.h": "sampler"}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def _resolve(source: Path, name: str) -> Path | None:
    """The project's file that an include names. System and generated headers have none."""
    for folder in (source.parent, Path("user"), Path(".")):
        if (folder / name).is_file():
            return Path(os.path.normpath(folder / name))
    return None


def _module(path: Path) -> str:
    if path.parts[0] == "user":
        return path.parts[1]
    return ABI if path.name in ("abi.h", "allocator.h") else path.parts[0]


def _may_include(source: Path, name: str) -> bool:
    module, target = _module(source), _resolve(source, name)
    if source.parts[0] != "user":
        return target is None or target.parts[0] in ("bpf", "vmlinux")
    if target is None:
        return LIBRARY_OWNERS.get(name, module) == module
    if module in UNRESTRICTED:
        return target.parts[0] == "user" or target == Path(ABI)
    return _module(target) in ALLOWED[module] | {module, "base"}


def problems(source: Path) -> Iterator[str]:
    module = _module(source)
    if source.parts[0] == "user" and module not in ALLOWED.keys() | UNRESTRICTED:
        yield f"{source}: the module {module} is not in the map in tests/lint/includes.py"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if include and not _may_include(source, include[1]):
            yield f"{source}:{number}: {module} may not include {include[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(text for name in sys.argv[1:] for text in problems(Path(name))) or None)
