"""The bpftool kit on Debian's kernels, with BusyBox in place of most of coreutils."""

from pathlib import Path

import guest
import pytest

from harness.cache import cached
from harness.debian import Suite
from harness.folded import Profile

CHAINS = ["a1;a2;a3;mt_rand;", "b1;b2;b3;mt_rand;", "c1;c2;c3;", "microtime;"]


def tools(architecture):
    def unpack(folder):
        with Suite("bookworm", architecture=architecture) as suite:
            suite.unpack(folder, ["bpftool", "coreutils", "dash", "mawk"])
        with Suite("bookworm-backports", architecture=architecture) as suite:
            suite.unpack(folder / "backports", [], alone=["bpftool"])

    return cached(f"kit-tools-{architecture}", unpack)


@pytest.fixture(scope="module", params=["5.10-amd64", "6.1-amd64", "6.12-amd64", "6.1-arm64"])
def guest_run(request, tmp_path_factory):
    version, architecture = request.param.split("-")
    folder, root = tmp_path_factory.mktemp(request.param), tools(architecture)
    programs = {"old/bpftool": "sbin/bpftool", "new/bpftool": "backports/sbin/bpftool"}
    programs |= {"tools/dash": "bin/dash", "tools/awk": "bin/mawk", "tools/cksum": "bin/cksum"}
    for name, file in programs.items():
        guest.install(root / file, name, root, guest.TRIPLES[architecture], folder / "image")
    return version, guest.run(version, architecture, Path(__file__).with_name("kit-init"), folder)


def profile(out, name):
    captured = Profile.parse((out / f"{name}.folded").read_text())
    assert captured, (out / f"{name}.err").read_text()
    return captured


@pytest.mark.parametrize("name", ["timer", "iterator", "one"])
def test_a_busy_php_gives_only_real_stacks(guest_run, name):
    version, out = guest_run
    if (version, name) == ("5.10", "iterator"):
        assert "needs root and Linux 5.18" in (out / "iterator.err").read_text()
        return
    captured = profile(out, name)
    assert captured.total() == 1 if name == "one" else captured.total() >= 10
    for file, *calls in captured:
        path = "".join(f"{call};" for call in calls)
        assert file == "/cases/call_chains.php" and any(real.startswith(path) for real in CHAINS)


def test_a_blocked_php_gives_its_stack(guest_run):
    version, out = guest_run
    if version == "5.10":
        pytest.skip("before Linux 5.18 an iterator cannot read another task")
    assert profile(out, "blocked") == {("Command line code", "nap", "sleep", "[waiting]"): 1}


def test_no_pin_stays(guest_run):
    assert "phpperf" not in (guest_run[1] / "pins").read_text()
