"""The check of includes accepts the module map and nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest

HEADERS = [f"user/{module}/x.h" for module in ("base", "cmd", "output", "profile", "session")]
HEADERS += ["bpf/abi.h", "bpf/walk.h", "vmlinux/types.h"]


@pytest.fixture
def check(tmp_path):
    def run(source, line):
        for name in [*HEADERS, source]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        (tmp_path / source).write_text(f"/* A file. */\n{line}\n")
        argv = [sys.executable, Path(__file__).with_name("includes.py"), source]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "source, line",
    [
        ("user/output/a.c", '#include "profile/x.h"'),
        ("user/output/a.c", '#include "output/x.h"'),
        ("user/push/a.c", '#include "base/x.h"'),
        ("user/push/a.c", "#include <stdio.h>"),
        ("user/cmd/a.c", '#include "session/x.h"'),
        ("user/main.c", '#include "cmd/x.h"'),
        ("user/php/a.c", '#include "bpf/abi.h"'),
        ("user/sampler/a.c", "#include <bpf/libbpf.h>"),
        ("bpf/a.bpf.c", '#include "walk.h"'),
        ("bpf/a.bpf.c", '#include "vmlinux/types.h"'),
    ],
)
def test_allowed(check, source, line):
    result = check(source, line)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "source, line",
    [
        ("user/profile/a.c", '#include "output/x.h"'),
        ("user/profile/a.c", '#include "../output/x.h"'),
        ("user/profile/a.c", "  #  include <output/x.h>"),
        ("user/profile/inner/a.h", '#include "user/output/x.h"'),
        ("user/base/a.c", '#include "profile/x.h"'),
        ("user/session/a.c", '#include "cmd/x.h"'),
        ("user/output/a.c", '#include "bpf/abi.h"'),
        ("user/symbol/a.c", '#include "bpf/walk.h"'),
        ("user/cmd/a.c", '#include "bpf/walk.h"'),
        ("user/session/a.c", "#include <bpf/libbpf.h>"),
        ("bpf/a.bpf.c", '#include "base/x.h"'),
    ],
)
def test_refused(check, source, line):
    result = check(source, line)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{source}:2: ") and "may not include" in result.stderr


def test_a_new_module_must_join_the_map(check):
    result = check("user/novel/a.c", "")
    assert result.returncode == 1 and "novel is not in the map" in result.stderr
