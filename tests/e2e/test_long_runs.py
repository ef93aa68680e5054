"""A run outlasts any number of PHP binaries, as on a host whose containers come and go."""

import functools
import os
import re
import shutil
import struct
import subprocess
import sys

import pytest

from harness import builds
from harness.cache import run_tool
from harness.discovery import ONE_STACK, one_stack, start_ready, start_spinning
from harness.processes import descriptors, is_idle, on_one_cpu, wait_for

SYMBOL_BYTES, SIZE_IN_SYMBOL = 24, 16
LIBPHP_HOST = """
import ctypes, sys
php = ctypes.CDLL(sys.argv[1])
php.php_embed_init(0, None)
php.zend_eval_string(sys.argv[2].encode(), None, b"host")
"""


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


def spin_once_caught_up(process, recording, seconds):
    """Closing deleted binaries waits for the disk, and until then phpperf takes up no new one."""
    wait_for(lambda: is_idle(recording.process.pid), "phpperf to catch up")
    process.wait_for_cpu(seconds)


def open_files(pid):
    return descriptors(pid) - os.cpu_count()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "distinct, most_files", [pytest.param(True, 130, marks=pytest.mark.long), (False, 60)]
)
def test_ended_binaries_are_let_go(phpperf, processes, php, workdir, distinct, most_files):
    count, steady = 150, start_spinning(processes, php.command(ONE_STACK))
    os.setpriority(os.PRIO_PROCESS, steady.pid, 10)
    leaves = {f"[pid {steady.pid}]": one_stack()[-1]}
    with phpperf.recording("-p", os.getpid(), "-F", 999, "--by", "pid") as recording:
        for number in range(count):
            process = start_variant(processes, php, workdir, number, number * distinct)
            leaves[f"[pid {process.pid}]"] = f"work{number}"
            process.popen.stdin.close()
            process.wait_for_cpu(0.01)
            if number == count - 1:
                spin_once_caught_up(process, recording, 0.3)
            process.stop()
        assert open_files(recording.process.pid) < most_files

    in_loops = [stack for stack in recording.profile if re.search("work|spin", stack[-1])]
    assert all(leaves[stack[0]] == stack[-1] for stack in in_loops)
    assert recording.profile.under(f"work{count - 1}").total() > 50
    of_steady = recording.profile.under(f"[pid {steady.pid}]")
    assert {stack[1:] for stack in of_steady} == {one_stack()}, str(of_steady)
    assert len(recording.stats["runtimes"]) > most_files - 30


@pytest.mark.long
def test_ended_hosts_of_libphp_are_let_go(phpperf, processes, php, workdir):
    count = 90
    start_ready(processes, php.command("-r", "echo 'ready'; sleep(1000);"))  # for record to find
    with phpperf.recording("-p", os.getpid(), "-F", 999) as recording:
        for number in range(count):
            library = shutil.copy("/usr/lib/libphp8.2.so", workdir / f"lib{number}.so")
            code = f"echo 'ready'; function work{number}() {{ for (;;); }} work{number}();"
            argv = [sys.executable, "-I", "-S", "-c", LIBPHP_HOST, library, code]
            host = start_ready(processes, argv, env={"PHP_INI_SCAN_DIR": ""})
            os.unlink(library)
            host.wait_for_cpu(0.05)
            if number == count - 1:
                spin_once_caught_up(host, recording, 0.5)
            host.stop()
        assert open_files(recording.process.pid) < 60
    assert len(recording.stats["runtimes"]) > 60
    assert recording.profile.under(f"work{count - 1}").total() > 50


@pytest.mark.long
def test_a_full_table_empties_when_its_builds_end(phpperf, processes, php, workdir):
    """The first build's place goes to another PHP, on a CPU that last sampled the first."""
    other = builds.get("8.4")
    first = start_spinning(processes, on_one_cpu(php.command(ONE_STACK)))
    with phpperf.recording("-p", os.getpid(), "-F", 999, "--by", "pid") as recording:
        at_first = open_files(recording.process.pid)
        crowd = [start_variant(processes, php, workdir, number, number) for number in range(1, 261)]
        recording.process.wait_for_output("at most 255 different builds of PHP")
        for process in crowd:
            process.stop()
        first.wait_for_cpu(0.05)
        first.stop()
        wait_for(
            lambda: open_files(recording.process.pid) < at_first + 10, "the builds to be let go"
        )
        last = start_spinning(processes, on_one_cpu(other.command(ONE_STACK)))
        spin_once_caught_up(last, recording, 0.5)
    assert recording.profile[(f"[pid {last.pid}]", *one_stack())] > 50
