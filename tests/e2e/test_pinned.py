"""phpperf.bpf.o as bpftool loads it, and `record --pinned`."""

import json
import re
import struct

import pytest

from harness import CASES, ROOT, bpftool
from harness.bpftool import BPFFS, Host
from harness.folded import Profile
from harness.profiler import BINARY

OBJECT = BINARY.parent / "bpf/phpperf.bpf.o"
PINS = f"{BPFFS}/phpperf"
SCRIPT = CASES / "deep.php"
STACK = (str(SCRIPT), "phase", "down", "leaf")


@pytest.fixture
def host(phpperf, processes):
    return Host(processes)


@pytest.fixture
def busy(processes, php):
    process = processes.start(php.command(SCRIPT, 1000, 1))
    process.wait_for_cpu(0.1)
    return process


def load(host, file=OBJECT):
    host.run([bpftool.debian_12(), "prog", "loadall", file, PINS, "pinmaps", f"{PINS}/maps"])


def start_record(host, *arguments):
    return host.start([BINARY, "record", "--pinned", PINS, "-f", "folded", "-o", "-", *arguments])


def record(host, pid, *arguments):
    process = start_record(host, "-p", pid, "-F", 999, "-d", "500ms", *arguments)
    assert process.wait() == 0, process
    return Profile.parse(process.stdout)


def refusal(host, pid):
    process = start_record(host, "-p", pid, "-d", "1s")
    assert process.wait() == 1 and not process.stdout, process
    return process.stderr


@pytest.mark.parametrize("program", [bpftool.debian_12, bpftool.backported])
def test_the_commands_of_the_manual_work_as_written(processes, host, busy, workdir, program):
    page = (ROOT / "docs/bpftool.md").read_text().partition("\n## Pinned objects")[2]
    sample, inspect, unload = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    # The host's namespace gets an installed phpperf.
    processes.run(["cmake", "--install", BINARY.parent, "--prefix", "/usr"], {"DESTDIR": workdir})
    layers = f"lowerdir={workdir}/usr/lib:/usr/lib"
    host.run(["mount", "-t", "overlay", "-o", layers, "none", "/usr/lib"])
    path = bpftool.bare_path(workdir, program())
    env = {"PATH": f"{path}:{workdir}/usr/bin", "PID": busy.pid}

    host.run(["sh", "-ec", sample], env, cwd=workdir)
    assert Profile.parse((workdir / "profile.folded").read_text()).most_common(1)[0][0] == STACK
    shown = host.run(["sh", "-ec", inspect], env).stdout
    assert len(re.findall(r'"executor_globals": [1-9]', shown)) == 1
    assert re.search(r'"ticks": [1-9]', shown)
    for kind in ("sample", "string", "function", "process", "thread", "native"):
        assert f"struct {kind}_record {{" in shown
    loaded = host.loaded()
    host.run(["sh", "-ec", unload], env)
    assert loaded and not host.pins()
    host.wait_until_unloaded(loaded)


def test_pins_serve_one_run_after_another_but_not_two_at_once(host, busy):
    load(host)
    assert record(host, busy.pid).most_common(1)[0][0] == STACK
    wall = record(host, busy.pid, "--mode", "wall", "--lines")
    assert wall.share(f"leaf ({SCRIPT}:5)") > 0.9
    first = start_record(host, "-p", busy.pid)
    lock = re.compile(rf"FLOCK +ADVISORY +WRITE {first.pid} ")
    first.wait_until(lambda: lock.search(open("/proc/locks").read()), "it to take the pins")
    assert "another phpperf is using the pins" in refusal(host, busy.pid)


def test_the_layout_that_the_operator_loaded_is_the_one_used(phpperf, host, busy, php):
    # With a function's scope for its name, functions lose their names.
    command = phpperf.run("offsets", "--format", "bpftool", php.binary).stdout
    load(host)
    host.run(["sh", "-ec", command])
    dump = [bpftool.debian_12(), "map", "dump", "pinned", f"{PINS}/maps/engines"]
    engines = [entry["value"] for entry in json.loads(host.run(dump).stdout)]
    (loaded,) = [engine["layout"] for engine in engines if engine["executor_globals"]]
    fields = ("func_type", "func_flags", "func_name", "func_scope")
    right = [loaded[field] for field in fields]
    wrong = [*right[:2], right[3], right[3]]
    words = " ".join(command.partition("value hex")[2].replace("\\\n", " ").split())
    before, after = (struct.pack("<4I", *values).hex(" ") for values in (right, wrong))
    assert words.count(before) == 1
    head = command.partition("value hex")[0]
    host.run(["sh", "-ec", f"{head} value hex {words.replace(before, after)}"])
    assert record(host, busy.pid).most_common(1)[0][0] == (str(SCRIPT),) * len(STACK)


def test_an_object_of_another_abi_version_is_refused(host, busy):
    load(host)
    pin = f"{PINS}/maps/abi_version"
    shown = host.run([bpftool.debian_12(), "--json", "map", "show", "pinned", pin]).stdout
    ours = json.loads(shown)["max_entries"]
    host.run(["rm", pin])
    shape = ["type", "array", "key", 4, "value", 4, "entries", ours + 1, "name", "abi_version"]
    host.run([bpftool.debian_12(), "map", "create", pin, *shape])
    assert f"ABI version {ours + 1}, and this phpperf needs {ours}" in refusal(host, busy.pid)


def test_a_folder_without_pins_names_the_command_to_run(host, busy):
    assert "bpftool prog loadall" in refusal(host, busy.pid)


def test_the_command_needs_a_binary_and_quotes_its_folder(offline, processes, php):
    command = offline.run("offsets", "-f", "bpftool", "--pinned", "/it's $here", php.binary).stdout
    words = processes.run(["sh", "-c", f'bpftool() {{ printf "%s\\n" "$@"; }}\n{command}']).stdout
    assert words.splitlines()[:4] == ["map", "update", "pinned", "/it's $here/maps/engines"]
    assert "give just it" in offline.error("offsets", "--format", "bpftool", "--headers")
    assert "json or bpftool" in offline.error("offsets", "--format", "yaml", php.binary)
