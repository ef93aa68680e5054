"""--lines: the running line for the leaf, and no line at all where the JIT has kept none.

test_jit_lines.py has the tracing JIT. test_true_stacks.py checks the calling lines against PHP's
backtraces.
"""

import pytest

from harness import CASES, FOREVER, builds
from harness.oracle import Frame

HOT_LINES = CASES / "hot_lines.php"
JITS = [(name, mode) for name, mode in builds.with_modes() if mode == "jit-function"]


def at_line(profile, line):
    return profile.self_share(f"hot ({HOT_LINES}:{line})")


def in_hot(phpperf, php, mode, *flags):
    command = php.command(HOT_LINES, FOREVER, mode=mode)
    profile = phpperf.profile("-F", 4999, *flags, "--", *command, samples=1000)
    return profile.where(lambda stack: len(stack) > 1 and Frame.parse(stack[1]).name == "hot")


@pytest.mark.parametrize("php", builds.VERSIONS + ("8.2-zts", "8.2-musl"), indirect=True)
def test_the_leaf_has_the_line_that_is_running(phpperf, php, workdir):
    """Only line 3 saves the opline. Line 4 has three times the work of line 5."""
    script, work = workdir / "lines.php", "$a = $a + 1; $a = $a - 1; "
    script.write_text(
        "<?php function hot() {\nfor ($i = 0, $a = 1; true; $i++) {\nmt_rand();\n"
        f"{work * 300}\n{work * 100}\n}} }} hot();"
    )
    profile = phpperf.profile("-F", 4999, "--lines", "--", *php.command(script), samples=1000)
    in_php = profile.where(lambda stack: len(stack) > 1)
    shares = [in_php.self_share(f"hot ({script}:{line})") for line in (4, 5)]
    assert shares == pytest.approx([0.75, 0.25], abs=0.08), str(profile)


@pytest.mark.parametrize("php", ["7.4", "8.2", "8.4", "8.5"], indirect=True)
def test_hot_lines(phpperf, php):
    profile = in_hot(phpperf, php, "plain", "--lines")
    assert at_line(profile, 13) + at_line(profile, 14) > 0.8, str(profile)
    assert at_line(profile, 13) > 1.5 * at_line(profile, 14) > 0, str(profile)
    assert {stack[0] for stack in profile} == {f"{HOT_LINES} ({HOT_LINES}:19)"}


@pytest.mark.parametrize("php, mode", JITS, indirect=["php"])
def test_under_the_jit_no_stale_line_passes_for_exact(phpperf, php, mode):
    profile = in_hot(phpperf, php, mode, "--lines")
    marked = profile.where(lambda stack: stack[-1] == "[jit]")
    # The interpreter runs the first few iterations, and its lines are exact.
    assert marked.total() > 0.95 * profile.total(), str(profile)
    assert {Frame.parse(stack[1]).line for stack in marked} == {0}
    assert {stack[0] for stack in profile} == {f"{HOT_LINES} ({HOT_LINES}:19)"}


def test_without_the_flag_there_are_no_lines_and_no_jit_marker(phpperf, php):
    assert set(in_hot(phpperf, php, "jit-tracing")) == {(str(HOT_LINES), "hot")}


def test_interpreted_code_keeps_its_lines_while_the_jit_is_on(phpperf, php):
    never_hot = {f"opcache.jit_hot_{kind}": 0 for kind in ("loop", "func", "return", "side_exit")}
    ini = never_hot | {"opcache.optimization_level": 0}
    command = php.command(HOT_LINES, FOREVER, mode="jit-tracing", ini=ini)
    profile = phpperf.profile("-F", 4999, "--lines", "--", *command, samples=1000)
    assert at_line(profile, 13) > 0.4, str(profile)
