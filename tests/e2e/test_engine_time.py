"""Time lands where it was spent: in the collector, in the compiler, or in the right function."""

import math

import pytest

from harness import FIXTURES, FOREVER, builds

ENGINE_WORK = FIXTURES / "engine_work.php"
EVERY_VERSION = pytest.mark.parametrize(
    "php", builds.VERSIONS + ("8.2-zts-stripped", "8.2-musl"), indirect=True
)


@pytest.fixture
def profile_of(phpperf, php):
    """The stacks under one function of engine_work.php, from below that function."""

    def record(function):
        command = php.command(ENGINE_WORK, FOREVER, function)
        profile = phpperf.profile("-F", 4999, "--", *command, samples=500)
        return profile.under(function).mapped(lambda stack: stack[2:])

    return record


def share_of(profile, *stack):
    return profile[stack] / profile.total()


@EVERY_VERSION
def test_gc_is_under_the_frame_that_caused_it(profile_of):
    profile = profile_of("collect_by_call")
    assert share_of(profile, "gc_collect_cycles", "[gc]") > 0.8, str(profile)


@EVERY_VERSION
def test_compiling_is_under_the_frame_that_caused_it(profile_of):
    profile = profile_of("compile_by_include")
    assert share_of(profile, "[compile]") > 0.7, str(profile)
    assert "[gc]" not in profile.frames()


def test_gc_that_starts_by_itself(profile_of):
    profile = profile_of("litter")
    assert 0.1 < share_of(profile, "[gc]") < 0.9, str(profile)


def test_compiling_for_eval(profile_of):
    profile = profile_of("compile_by_eval")
    assert share_of(profile, "[compile]") > 0.7, str(profile)


@pytest.mark.parametrize(
    "function, stack",
    [
        ("destructor_in_gc", ("gc_collect_cycles", "Noisy::__destruct", "spin")),
        ("handler_in_compiler", ("spin",)),
    ],
)
def test_php_code_that_the_engine_calls_keeps_its_own_time(profile_of, function, stack):
    profile = profile_of(function)
    assert share_of(profile, *stack) > 0.8, str(profile)


@pytest.mark.parametrize("mode", ["plain", "jit-tracing", "jit-function"])
def test_a_known_split_is_reported_within_sampling_error(phpperf, php, mode):
    hz, seconds = 1999, 1.5
    recording = phpperf.record(
        "-F", hz, "--", *php.command(FIXTURES / "split.php", seconds, mode=mode)
    )
    lines = map(str.split, recording.process.stdout.splitlines())
    measured = {part: float(spent) / seconds for part, spent in lines}
    known = {"tight_loop": 0.6, "tiny_calls": 0.3, "internal_work": 0.1}
    assert measured == pytest.approx(known, abs=0.01)

    profile = recording.profile.where(lambda stack: known.keys() & set(stack))
    assert profile.total() == pytest.approx(hz * seconds, rel=0.1)
    for part, share in known.items():
        four_sigma = 4 * math.sqrt(share * (1 - share) / profile.total())
        assert profile.share(part) == pytest.approx(share, abs=four_sigma), str(profile)
