"""What goes wrong around a run ends in a right tally or a clear error, and PHP goes on."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import CASES
from harness.processes import cpu_seconds, wait_for

SHOP = CASES / "front_controller.php"


@pytest.fixture
def start_busy(processes, php):
    def start():
        process = processes.start(php.command(CASES / "deep.php", 600, 2))
        process.wait_for_cpu(0.05)
        return process

    return start


def bpf_objects(pid):
    """Each as ("prog", "12"), ("map", "7") or ("link", "3")."""
    info = "".join(file.read_text() for file in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map|link)_id:\s*(\d+)", info, re.MULTILINE))


def existing(processes, objects):
    found = set()
    for kind in "prog", "map", "link":
        listed = processes.run(["bpftool", kind, "show"], check=False).stdout
        found |= {(kind, id) for id in re.findall(r"^(\d+):", listed, re.MULTILINE)}
    return objects & found


def code_of(pid, binary):
    """The binary's machine code as that process has it; a uprobe shows there as a breakpoint."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    span = re.search(rf"^(\w+)-(\w+) r-xp .* {re.escape(str(binary))}$", maps, re.MULTILINE)
    start, end = int(span[1], 16), int(span[2], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return memory.read(end - start)


def test_sigkill_leaves_no_object_and_no_breakpoint(phpperf, processes, workdir, php):
    # A uprobe is set on a file, so other tests' must not be on this one.
    binary = Path(shutil.copy(php.binary, workdir))
    target = processes.start([binary, *php.command(CASES / "deep.php", 600, 2)[1:]])
    target.wait_for_cpu(0.05)
    code = code_of(target.pid, binary)
    flags = ("--mode", "wall", "--slower-than", "1s", "--native", "-o", "out.folded")
    profiler = phpperf.start_sampling("record", *flags, "-p", target.pid)
    objects = bpf_objects(profiler.pid)
    assert {kind for kind, _ in objects} >= {"prog", "map"}
    assert existing(processes, objects) == objects and code_of(target.pid, binary) != code

    profiler.stop(signal.SIGKILL)
    wait_for(lambda: not existing(processes, objects), "the BPF objects to go")
    assert code_of(target.pid, binary) == code
    target.wait_for_cpu(0.05)
    assert list(workdir.iterdir()) == [binary]


def test_requests_are_served_through_a_sigkill(phpperf, start_fpm):
    fpm = start_fpm(workers=1)
    profiler = phpperf.start_sampling("record", "--slower-than", "1ms", "-p", fpm.pid)
    answer, workers = fpm.request(SHOP, "/products"), fpm.workers()
    profiler.popen.send_signal(signal.SIGKILL)
    assert all(fpm.request(SHOP, "/products") == answer for _ in range(5))
    assert profiler.wait() == -signal.SIGKILL and fpm.workers() == workers


def test_a_stopped_consumer_neither_stops_php_nor_invents_waits(phpperf, start_busy):
    target = start_busy()
    flags = ("--mode", "wall", "-F", 999, "-p", target.pid)
    with phpperf.recording(*flags, env={"PHPPERF_RING_KB": 4}) as recording:
        with recording.process.paused():
            target.wait_for_cpu(0.3)
        target.wait_for_cpu(0.1)
    stats = recording.stats
    assert stats["lost"]["ring_full"] > 100 and "PHPPERF_RING_KB" in recording.process.stderr
    assert recording.ticks_accounted_for() == stats["ticks"]
    ticks_and_waits = recording.profile.total() + stats["lost"]["ring_full"]
    assert ticks_and_waits <= 1.05 * 999 * stats["duration_ns"] / 1e9


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [("--mode", "wall"), ("--native",), ("--slower-than", "1h")])
def test_one_target_is_killed_and_the_other_is_still_sampled(phpperf, start_busy, flags):
    victim, survivor = start_busy(), start_busy()
    targets = ("-p", victim.pid, "-p", survivor.pid)
    with phpperf.recording(*flags, "-F", 999, *targets) as recording:
        victim.wait_for_cpu(0.1)
        victim.kill()
        survivor.wait_for_cpu(0.2)
        survivor.kill()
        recording.process.wait()
    stats = recording.stats
    assert stats["processes"] == 2 and recording.ticks_accounted_for() == stats["ticks"]
    assert stats["kept"] + stats["filtered"] > 0.7 * 999 * 0.3


def test_two_profilers_each_get_every_tick(phpperf, start_busy):
    target = start_busy()
    with phpperf.recording("-F", 999, "-p", target.pid) as outer:
        with phpperf.recording("--mode", "wall", "-F", 997, "-p", target.pid) as inner:
            target.wait_for_cpu(0.4)
        before = cpu_seconds(target.pid)
        target.wait_for_cpu(0.2)
        alone = cpu_seconds(target.pid) - before
    for recording in inner, outer:
        assert recording.profile.share("leaf") > 0.95
        assert recording.stats["kept"] == recording.stats["ticks"] > 0.7 * 0.4 * 997
    assert outer.stats["kept"] - inner.stats["kept"] > 0.5 * alone * 999


@pytest.mark.parametrize("flag", ["-o", "--stats"])
def test_on_a_full_disk_the_old_file_survives(phpperf, start_busy, small_disk, workdir, flag):
    target = start_busy()
    old = small_disk / "old.folded"
    old.write_text("main 1\n")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(2**20))
    flags = (flag, old, "-o", "spare.folded", "-F", 999)
    profiler = phpperf.start_sampling("record", *flags, "-p", target.pid)
    target.wait_for_cpu(0.1)
    assert profiler.stop(signal.SIGINT) == 1
    assert "old.folded': No space left on device; free some space" in profiler.stderr
    assert old.read_text() == "main 1\n" and len(list(small_disk.iterdir())) == 2
    assert ";leaf " in (workdir / "spare.folded").read_text()
