"""A run outlasts any number of PHP binaries, as on a host whose containers come and go."""

import functools
import os
import re
import struct
import subprocess

import pytest

from harness.cache import run_tool
from harness.discovery import ONE_STACK, one_stack, start_spinning
from harness.processes import descriptors, wait_for

SYMBOL_BYTES, SIZE_IN_SYMBOL = 24, 16


@functools.cache
def place_of_interpreter_size(binary):
    """Where the file holds the size of execute_ex(). Another size there makes another build."""
    listing = run_tool("readelf", "--wide", "--sections", "--dyn-syms", binary)
    [table] = re.findall(r"\.dynsym +DYNSYM +\w+ (\w+)", listing)
    [index] = re.findall(r"(\d+): .* execute_ex$", listing, re.MULTILINE)
    return int(table, 16) + int(index) * SYMBOL_BYTES + SIZE_IN_SYMBOL


def start_variant(processes, php, folder, number, shrink):
    """Spins in work<NUMBER>(), from a binary of its own that is gone from the folder."""
    image, place = bytearray(php.binary.read_bytes()), place_of_interpreter_size(php.binary)
    struct.pack_into("Q", image, place, struct.unpack_from("Q", image, place)[0] - shrink)
    binary = folder / f"php{number}"
    binary.write_bytes(image)
    binary.chmod(0o755)
    code = f"fgets(STDIN); function work{number}() {{ for (;;); }} work{number}();"
    process = processes.start([binary, "-n", "-r", code], stdin=subprocess.PIPE)
    binary.unlink()
    return process


def spin(process, seconds):
    process.popen.stdin.close()
    process.wait_for_cpu(seconds)
    process.stop()


def open_files(pid):
    return descriptors(pid) - os.cpu_count()


@pytest.mark.sanitized
@pytest.mark.parametrize("distinct, most_files", [(True, 130), (False, 60)])
def test_ended_binaries_are_let_go(phpperf, processes, php, workdir, distinct, most_files):
    count, steady = 150, start_spinning(processes, php.command(ONE_STACK))
    os.setpriority(os.PRIO_PROCESS, steady.pid, 10)
    leaves = {f"[pid {steady.pid}]": one_stack()[-1]}
    with phpperf.recording("-p", os.getpid(), "-F", 999, "--by", "pid") as recording:
        for number in range(count):
            process = start_variant(processes, php, workdir, number, number * distinct)
            leaves[f"[pid {process.pid}]"] = f"work{number}"
            spin(process, 0.3 if number == count - 1 else 0.01)
        assert open_files(recording.process.pid) < most_files

    in_loops = [stack for stack in recording.profile if re.search("work|spin", stack[-1])]
    assert all(leaves[stack[0]] == stack[-1] for stack in in_loops)
    assert recording.profile.under(f"work{count - 1}").total() > 50
    assert {stack[1:] for stack in recording.profile.under(f"[pid {steady.pid}]")} == {one_stack()}
    assert len(recording.stats["runtimes"]) > most_files - 30


def test_a_full_table_empties_when_its_builds_end(phpperf, processes, php, workdir):
    crowd = [start_variant(processes, php, workdir, number, number) for number in range(260)]
    with phpperf.recording("-p", os.getpid(), "-F", 999) as recording:
        recording.process.wait_for_output("at most 255 different builds of PHP")
        for process in crowd:
            process.stop()
        wait_for(lambda: open_files(recording.process.pid) < 30, "the builds to be let go")
        spin(start_variant(processes, php, workdir, 300, 300), 0.3)
    assert recording.profile.under("work300").total() > 50
