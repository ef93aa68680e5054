"""Stacks are whole up to the cap. Past it, or past a failed read, a marker says what is missing."""

import re

import pytest

from harness import CASES, FIXTURES, builds
from harness.processes import stretched

DEEP = CASES / "deep.php"


def whole(depth):
    return (str(DEEP), "phase", *["down"] * (depth - 3), "leaf")


@pytest.fixture
def record_at_depth(phpperf, php):
    """Returns the one stack that reaches leaf(), its count, and the stats."""

    def record(depth, *flags, mode="plain"):
        command = php.command(DEEP, stretched(0.2), depth - 3, mode=mode)
        recording = phpperf.record("-F", 499, *flags, "--", *command)
        ((stack, samples),) = recording.profile.under("leaf").items()
        return stack, samples, recording.stats

    return record


@pytest.mark.parametrize("php", builds.VERSIONS, indirect=True)
def test_1024_frames_are_whole(record_at_depth):
    stack, _, stats = record_at_depth(1024)
    assert stack == whole(1024)
    assert sum(stats["partial"].values()) == 0


@pytest.mark.parametrize("mode", ["jit-tracing", "jit-function"])
def test_under_the_jit(record_at_depth, mode):
    assert record_at_depth(1003, mode=mode)[0] == whole(1003)


@pytest.mark.sanitized
@pytest.mark.parametrize("depth, cap", [(1025, None), (3000, None), (4096, None), (100, 20)])
def test_past_the_cap_both_ends_are_kept_and_the_rest_is_counted(record_at_depth, depth, cap):
    stack = record_at_depth(depth, *(["--max-depth", cap] if cap else []))[0]
    (marker,) = [name for name in stack if name.startswith("[")]
    omitted = int(re.fullmatch(r"\[(\d+) frames? omitted\]", marker)[1])
    at = stack.index(marker)
    assert stack[:at] + ("down",) * omitted + stack[at + 1 :] == whole(depth)
    assert len(stack) - 1 == (cap or 1024)


def test_the_cap_can_be_raised(record_at_depth):
    assert record_at_depth(4096, "--max-depth", 4096)[0] == whole(4096)


def test_past_the_walkers_limit_the_root_is_marked_and_counted(record_at_depth):
    stack, samples, stats = record_at_depth(6000)
    assert stack[0] == "[root not reached]" and stack[-2:] == ("down", "leaf")
    assert "phase" not in stack
    assert stats["partial"]["too_deep"] >= samples * 0.9


@pytest.mark.sanitized
@pytest.mark.parametrize("address, cause", [(4096, "unreadable"), (4097, "invalid")])
def test_a_broken_link_keeps_the_known_frames_and_is_counted(phpperf, php, address, cause):
    command = php.command(FIXTURES / "broken_link.php", address, ini={"extension": "ffi"})
    recording = phpperf.record("-F", 999, "--", *command)
    spinning = recording.profile.under("spin")
    assert set(spinning) == {(f"[{cause} callers]", "middle", "spin")}
    assert recording.stats["partial"][cause] == pytest.approx(spinning.total(), abs=3)
