"""phpperf.bpf.o as bpftool loads it, and `record --pinned`."""

import json
import re
import shutil
import struct

import pytest

from harness import CASES, ROOT, bpftool, servers
from harness.bpftool import BPFFS, Host
from harness.folded import Profile
from harness.profiler import BINARY
from release import OBJECT, RELEASES, unpack_programs
from release.shop import stuck_checkout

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


@pytest.fixture(params=[None, *RELEASES], ids=lambda release: release.name if release else "built")
def any_object(request, workdir):
    """This build's, and that of each release."""
    return unpack_programs(request.param, workdir) / "phpperf.bpf.o" if request.param else OBJECT


def load(host, file=OBJECT):
    host.run([bpftool.debian_12(), "prog", "loadall", file, PINS, "pinmaps", f"{PINS}/maps"])


def start_record(host, *arguments):
    return host.start([BINARY, "record", "--pinned", PINS, "-f", "folded", "-o", "-", *arguments])


def record(host, pid, *arguments):
    process = start_record(host, "-p", pid, "-F", 999, "-d", "500ms", *arguments)
    assert process.wait() == 0, process
    return Profile.parse(process.stdout)


def loaded_layout(host):
    dump = [bpftool.debian_12(), "map", "dump", "pinned", f"{PINS}/maps/engines"]
    engines = [entry["value"] for entry in json.loads(host.run(dump).stdout)]
    (loaded,) = [engine["layout"] for engine in engines if engine["executor_globals"]]
    return loaded


def refusal(host, pid):
    process = start_record(host, "-p", pid, "-d", "1s")
    assert process.wait() == 1 and not process.stdout, process
    return process.stderr


@pytest.mark.parametrize("program", [bpftool.debian_12, bpftool.backported])
def test_the_commands_of_the_manual_work_as_written(
    processes, host, busy, workdir, program, any_object
):
    page = (ROOT / "docs/bpftool.md").read_text().partition("\n## Pinned objects")[2]
    sample, inspect, unload = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    # The host's namespace gets an installed phpperf.
    processes.run(["cmake", "--install", BINARY.parent, "--prefix", "/usr"], {"DESTDIR": workdir})
    shutil.copy(any_object, workdir / "usr/lib/phpperf")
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


def test_an_object_gives_waits_endpoints_and_slow_requests(host, start_fpm, any_object, workdir):
    load(host, any_object)
    fpm, script = start_fpm(workers=2), CASES / "front_controller.php"
    flags = ("--mode", "wall", "--by", "endpoint", "--slower-than", "100ms", "--native")
    with stuck_checkout(fpm), servers.load(lambda: fpm.request(script, "/checkout")):
        stats = workdir / "stats.json"
        profile = record(host, fpm.pid, *flags, "--stats", stats, "-d", "700ms")
    stuck, slow = (profile.under(f"[endpoint {method} /checkout]") for method in ("POST", "GET"))
    assert stuck.share("Shop\\Cart::lock") == stuck.self_share("[waiting]") == 1
    assert slow.under("checkout").under("usleep").under("[waiting]")
    assert slow.under("spin").under("execute_ex")
    assert any(request["finished"] for request in json.loads(stats.read_text())["slowest_requests"])


@pytest.mark.long
def test_an_object_without_rules_refuses_jobs(host, busy, workdir):
    load(host, unpack_programs(RELEASES[0], workdir) / "phpperf.bpf.o")
    process = start_record(host, "-p", busy.pid, "-d", "1s", "--jobs")
    assert process.wait() == 1 and "too old for --jobs" in process.stderr, process


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_layout_command_of_a_release_still_loads(host, release):
    load(host)
    host.run(["sh", "-e", release / "load-layout"])
    stored = json.loads((release / "x86_64/layout.json").read_text())["fields"]
    frame = {f"frame_{name}": stored["frame"][name] for name in ("func", "prev", "size")}
    assert frame.items() <= loaded_layout(host).items()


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
    loaded = loaded_layout(host)
    fields = ("func_type", "func_flags", "func_name", "func_scope")
    right = [loaded[field] for field in fields]
    wrong = [*right[:2], right[3], right[3]]
    words = " ".join(command.partition("value hex")[2].replace("\\\n", " ").split())
    before, after = (struct.pack("<4I", *values).hex(" ") for values in (right, wrong))
    assert words.count(before) == 1
    head = command.partition("value hex")[0]
    host.run(["sh", "-ec", f"{head} value hex {words.replace(before, after)}"])
    assert record(host, busy.pid).most_common(1)[0][0] == (str(SCRIPT),) * len(STACK)


def replace_map(host, name, **changes):
    """Returns what the map was like."""
    pin = f"{PINS}/maps/{name}"
    shown = json.loads(host.run([bpftool.debian_12(), "-j", "map", "show", "pinned", pin]).stdout)
    keys = {"type": "type", "key": "bytes_key", "value": "bytes_value", "entries": "max_entries"}
    shape = {word: shown[key] for word, key in keys.items()}
    host.run(["rm", pin])
    words = [word for pair in (shape | changes).items() for word in pair]
    host.run([bpftool.debian_12(), "map", "create", pin, *words, "name", name])
    return shape


def test_an_object_of_a_later_abi_version_is_refused(host, busy):
    load(host)
    ours = replace_map(host, "abi_version", entries=999)["entries"]
    assert f"ABI version 999, and we read up to {ours}" in refusal(host, busy.pid)


@pytest.mark.parametrize(
    "name, changes",
    [("processes", {"value": 512}), ("binaries", {"key": 8}), ("counters", {"type": "array"})],
)
def test_a_map_of_another_shape_is_refused(host, busy, name, changes):
    load(host)
    replace_map(host, name, **changes)
    assert f"the map '{name}' in '{PINS}' is of another ABI" in refusal(host, busy.pid)


def test_a_folder_without_pins_names_the_command_to_run(host, busy):
    assert "bpftool prog loadall" in refusal(host, busy.pid)


def test_the_command_needs_a_binary_and_quotes_its_folder(offline, processes, php):
    command = offline.run("offsets", "-f", "bpftool", "--pinned", "/it's $here", php.binary).stdout
    words = processes.run(["sh", "-c", f'bpftool() {{ printf "%s\\n" "$@"; }}\n{command}']).stdout
    assert words.splitlines()[:4] == ["map", "update", "pinned", "/it's $here/maps/engines"]
    assert "give just it" in offline.error("offsets", "--format", "bpftool", "--headers")
    assert "json or bpftool" in offline.error("offsets", "--format", "yaml", php.binary)


@pytest.mark.long
def test_memory_mode_works_or_names_the_old_object(host, own_php, any_object):
    load(host, any_object)
    code = "function blob() { return str_repeat('b', 30 << 20); } $a = blob(); blob();"
    command = own_php.command("-r", code, ini={"memory_limit": "40M", "display_errors": 0})
    for _ in range(2):  # the second finds the maps used
        process = start_record(host, "--mode", "memory", "--", *command)
        if any_object != OBJECT:
            assert process.wait() == 1 and "too old for --mode memory" in process.stderr, process
            return
        assert process.wait() == 255 and "reached the memory limit" in process.stderr, process
        grown = Profile.parse(process.stdout).under("blob").total()
        assert grown == pytest.approx(30 << 20, rel=0.01), process
