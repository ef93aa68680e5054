"""The kit of `phpperf bpftool-kit`, on a PATH with only bpftool, dash, mawk and coreutils."""

import os
import re
import shutil
import signal

import pytest

from harness import CASES, FIXTURES, bpftool, builds, servers
from harness.bpftool import Host
from harness.folded import Profile
from harness.processes import descendants, on_one_cpu, wait_for
from release import RELEASES, unpack_programs

CHAINS = CASES / "call_chains.php"
BLOCKED = "function nap() { echo 'ready'; sleep(1000); } array_map('nap', [1]);"
NAPPING = ("Command line code", "array_map", "nap", "sleep", "[waiting]")

# The timer; the iterator alone; the iterator with visitors, and another awk and shell.
WAYS = {
    "timer": (bpftool.backported, {}),
    "iterator": (bpftool.debian_12, {}),
    "visitors": (bpftool.debian_12, {"taskset": "taskset", "awk": "gawk", "sh": "bash"}),
}
BOTH = ["timer", "iterator"]


class Kit:
    def __init__(self, phpperf, processes, binary, way, host=None):
        self.folder = phpperf.folder / "a kit"
        phpperf.run("bpftool-kit", "--php", binary, "-o", self.folder)
        program, more = WAYS[way]
        self.path = bpftool.bare_path(phpperf.folder, program(), **more)
        self.host = host or Host(processes)

    def start(self, *arguments):
        return self.host.start(["sh", self.folder / "capture", *arguments], {"PATH": self.path})

    def start_sampling(self, *arguments):
        capture = self.start(*arguments)
        capture.wait_for_output("taking")
        capture.wait_until(self.stacks_so_far, "a first sample")
        return capture

    def stacks_so_far(self):
        (pins,) = self.host.pins()
        dump = [self.path / "bpftool", "map", "dump", "pinned", pins / "maps/stacks"]
        return re.findall(r'"value": (\d+)', self.host.run(dump).stdout)

    def finish(self, capture):
        assert capture.wait() == 0, capture
        assert not self.host.pins()
        self.said = capture.stderr
        return Profile.parse(capture.stdout)

    def capture(self, *arguments):
        return self.finish(self.start(*arguments))

    def sample(self, *arguments, samples):
        """Captures until there are that many samples, and then presses Ctrl-C."""
        capture = self.start_sampling(*arguments, 1000)
        capture.wait_until(lambda: sum(map(int, self.stacks_so_far())) >= samples, "samples")
        os.killpg(capture.pid, signal.SIGINT)
        return self.finish(capture)

    def refusal(self, *arguments):
        capture = self.start(*arguments)
        assert capture.wait() in (1, 64) and not capture.stdout and not self.host.pins(), capture
        return capture.stderr


@pytest.fixture
def kit_for(phpperf, processes):
    return lambda binary, way, **options: Kit(phpperf, processes, binary, way, **options)


def start_busy(processes, argv, env=None):
    process = processes.start(argv, env)
    process.wait_for_cpu(0.1)
    return process


def start_blocked(processes, argv):
    process = processes.start(argv)
    process.wait_for_output("ready")
    stat = f"/proc/{[process.pid, *descendants(process.pid)][-1]}/stat"
    process.wait_until(lambda: ") S " in open(stat).read(), "PHP to sleep")
    return process


def is_alive(pid):
    return os.path.exists(f"/proc/{pid}/exe")


def up_to_burn(profile):
    return profile.under("burn").mapped(lambda stack: stack[: stack.index("burn") + 1])


def test_every_construct_has_the_stack_that_record_finds(phpperf, processes, php, kit_for):
    ini = {"auto_prepend_file": FIXTURES / "kit/fork_at_each_stack.php"}
    command = php.command(FIXTURES / "truth/constructs.php", 0, 0, ini=ini)
    parent = processes.start(on_one_cpu(command), {"ORACLE": "fork://log"})
    parent.wait_for_output("ready")
    forks = descendants(parent.pid)
    assert len(forks) == int(parent.stdout.split()[0]) > 150
    for fork in forks:
        wait_for(lambda: "sigtimedwait" in open(f"/proc/{fork}/wchan").read(), "a fork to block")

    recorded = phpperf.record("-p", parent.pid, "--mode", "wall", "-d", "100ms").profile
    kit = kit_for(php.binary, "timer")
    blocked = kit.capture(parent.pid)
    assert set(blocked) == set(recorded) and blocked.under("burn").total() == len(forks)

    os.killpg(parent.pid, signal.SIGUSR1)
    expected, spinning = set(up_to_burn(recorded)), set()

    def has_each_fork_run():
        spinning.update(up_to_burn(kit.capture(parent.pid, 1)))
        assert spinning <= expected and "CPU samples" in kit.said
        return spinning == expected

    wait_for(has_each_fork_run, "the timer to have come upon each fork")


@pytest.mark.parametrize("way", WAYS)
def test_a_busy_php_has_the_stacks_that_record_finds(phpperf, processes, php, kit_for, way):
    busy = start_busy(processes, php.command(CASES / "control_flow.php", 1000))
    kit = kit_for(php.binary, way)
    captured = up_to_burn(kit.sample(busy.pid, samples=400))
    assert ("CPU samples" if way == "timer" else "wall-clock samples") in kit.said
    recorded = up_to_burn(phpperf.profile("-p", busy.pid, "-F", 1999, samples=500))
    # Each has at least 1/17 of the time, so 400 samples miss one less than once in 10^9 runs.
    assert set(captured) == set(recorded)


@pytest.mark.parametrize("way", BOTH)
def test_a_blocked_php_has_the_stack_that_record_finds(phpperf, processes, php, kit_for, way):
    blocked = start_blocked(processes, php.command("-r", BLOCKED))
    recorded = phpperf.record("-p", blocked.pid, "--mode", "wall", "-d", "100ms").profile
    assert set(recorded) == {NAPPING}
    kit = kit_for(php.binary, way)
    assert kit.capture(blocked.pid) == Profile({NAPPING: 1})
    if way == "timer":
        assert not kit.capture(blocked.pid, 1) and "--wall" in kit.said
    captured = kit.capture(*(["--wall"] if way == "timer" else []), blocked.pid, 1)
    assert set(captured) == {NAPPING}
    rate = re.search(r"(\d+) samples, (\d+) a second", kit.said)
    assert int(rate[1]) == captured.total() == pytest.approx(int(rate[2]), rel=0.4)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_kit_of_a_release_takes_our_layout(processes, php, kit_for, workdir, release):
    kit, released = kit_for(php.binary, "iterator"), unpack_programs(release, workdir) / "kit"
    assert {*os.listdir(released)} <= {*os.listdir(kit.folder)}
    shutil.copy(kit.folder / "layout", released)
    kit.folder = released
    blocked = start_blocked(processes, php.command("-r", BLOCKED))
    assert kit.capture(blocked.pid) == Profile({NAPPING: 1})


def never_existed(captured):
    """The stacks that call_chains.php cannot have."""
    chains = ["a1;a2;a3;mt_rand;", "b1;b2;b3;mt_rand;", "c1;c2;c3;", "microtime;"]
    real = [f"{CHAINS};{chain}" for chain in chains]
    return captured.where(lambda stack: not any(r.startswith(";".join(stack) + ";") for r in real))


@pytest.mark.parametrize("way", ["timer", "visitors"])
def test_quick_calls_are_sampled_whole(processes, php, kit_for, way):
    busy = start_busy(processes, php.command(CHAINS, 1000))
    kit = kit_for(php.binary, way)
    captured = kit.sample(busy.pid, samples=120)
    captured.update(kit.capture(busy.pid))
    assert captured.under("a3") and captured.under("b3") and captured.under("c1")
    assert not never_existed(captured)


def test_a_stack_that_changes_as_it_is_read_is_dropped(processes, php, kit_for):
    """If two equal reads were enough, some of these rounds would give torn stacks."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("a thread runs while it is read only if there are two CPUs")
    busy = start_busy(processes, ["taskset", "-c", cpus[0], *php.command(CHAINS, 1000)])
    kit = kit_for(php.binary, "iterator")
    capture = kit.start(busy.pid, 1000)
    capture.wait_for_output("taking")
    (pins,) = kit.host.pins()
    # A round prints "-" for a stack that it drops.
    rounds = 'n=0; while [ $n -lt 3000 ]; do read -r w <"$0"; [ -z "$w" ] || n=$((n + 1)); done'
    os.setpriority(os.PRIO_PROCESS, busy.pid, -10)
    processes.run(["taskset", "-c", cpus[1], "sh", "-c", rounds, pins / "iterator"])
    capture.stop(signal.SIGINT)
    assert int(re.search(r"dropped (\d+) stacks that changed", capture.stderr)[1]) >= 3000
    assert not never_existed(Profile.parse(capture.stdout))


@pytest.mark.parametrize("way", BOTH)
def test_code_that_reuses_addresses_keeps_its_own_names(processes, php, kit_for, workdir, way):
    command = php.command(CASES / "template_churn.php", 1000)
    busy = start_busy(processes, command, {"TMPDIR": workdir})
    captured = kit_for(php.binary, way).sample(busy.pid, samples=80)
    pages = [re.findall(r"(?:show_|/)(cart|home|user)\b", ";".join(stack)) for stack in captured]
    assert {frozenset(names) for names in pages if len(names) > 1} == {
        frozenset([page]) for page in ("cart", "home", "user")
    }


@pytest.mark.sanitized
@pytest.mark.parametrize("way", WAYS)
def test_awkward_names_are_written_as_record_writes_them(
    phpperf, processes, php, kit_for, workdir, way
):
    blocked = start_blocked(processes, php.command(FIXTURES / "kit/awkward.php", workdir))
    (recorded,) = phpperf.record("-p", blocked.pid, "--mode", "wall", "-d", "100ms").profile
    assert f"{workdir}/line\\x0abreak" in recorded and "f" * 4096 + "..." in recorded
    assert list(kit_for(php.binary, way).capture(blocked.pid)) == [recorded]


@pytest.mark.parametrize("way", BOTH)
def test_a_deep_stack_keeps_both_ends(processes, php, kit_for, way):
    script = CASES / "deep.php"
    busy = start_busy(processes, php.command(script, 1000, 3000))
    captured = kit_for(php.binary, way).sample(busy.pid, samples=10).under("leaf")
    ends = ("down",) * 510, ("down",) * 511
    assert set(captured) == {
        (str(script), "phase", *ends[0], "[1979 frames omitted]", *ends[1], "leaf")
    }


@pytest.mark.parametrize("way", ["timer", "visitors"])
def test_it_follows_workers_and_no_other_process(processes, php, start_fpm, kit_for, way):
    script = CASES / "front_controller.php"
    fpm = start_fpm(workers=2, mode="opcache", pool={"pm.max_requests": 3})
    other, first_workers = start_fpm(), set(fpm.workers())
    kit = kit_for(php.fpm, way)
    with servers.load(lambda: other.request(script, "/products")):
        capture = kit.start(fpm.pid, 1000)
        capture.wait_for_output("taking")
        while first_workers & set(fpm.workers()):
            fpm.request(script, "/orders/1")
        for _ in range(5):
            fpm.request(script, "/checkout")
        capture.stop(signal.SIGTERM)
    captured = kit.finish(capture)
    assert captured.under("checkout") and not captured.under("list_products"), captured


def test_it_follows_a_new_exec_of_the_same_binary(processes, php, kit_for):
    loop = 'while :; do "$@"; done'
    parent = start_busy(
        processes,
        ["sh", "-c", f'"$0" -n -r "sleep(1000);" & {loop}', php.binary]
        + php.command(CASES / "deep.php", 0.05, 1),
    )
    assert kit_for(php.binary, "timer").sample(parent.pid, samples=60).under("leaf").total() > 10


def test_a_php_in_a_container_and_behind_its_loader(processes, kit_for, workdir):
    php = builds.get("8.4")
    kit = kit_for(php.binary, "iterator")
    for argv in (php.contained(workdir, "-r", BLOCKED), php.command("-r", BLOCKED)):
        assert kit.capture(start_blocked(processes, argv).pid) == Profile({NAPPING: 1})


def test_a_binary_that_was_deleted(processes, php, kit_for, workdir):
    copy = shutil.copy(php.binary, workdir / "php")
    blocked = start_blocked(processes, [copy, "-n", "-r", BLOCKED])
    os.unlink(copy)
    assert kit_for(php.binary, "iterator").capture(blocked.pid) == Profile({NAPPING: 1})


def test_libphp_under_apache(start_apache, kit_for, workdir):
    (workdir / "index.php").write_text("<?php function page() { usleep(100000); } page();")
    apache = start_apache(workdir)
    kit = kit_for("/usr/lib/apache2/modules/libphp8.2.so", "iterator")
    with servers.load(lambda: apache.get("/")):
        captured = kit.sample(apache.pid, samples=30)
    assert captured.under("[waiting]").under("usleep").share("page") == 1


@pytest.mark.parametrize("way", BOTH)
@pytest.mark.parametrize("php", ["8.2-zts-stripped", "8.2-zts-host"], indirect=True)
def test_thread_safe_builds(processes, php, kit_for, way):
    script = CASES / "deep.php"
    busy = start_busy(processes, php.command(script, 1000, 2, threads=2))
    kit = kit_for(php.binary, way)
    stack = (str(script), "phase", "down", "down", "leaf")
    assert kit.sample(busy.pid, samples=30).most_common(1)[0][0] == stack
    assert kit.capture(busy.pid).under(str(script)).total() == (2 if php.host else 1)


@pytest.mark.parametrize("way", ["timer", "visitors"])
@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGKILL"])
def test_nothing_stays_loaded(processes, php, kit_for, way, ending):
    busy = start_busy(processes, php.command(CASES / "deep.php", 1000, 1))
    kit = kit_for(php.binary, way)
    capture = kit.start_sampling(busy.pid, 1000)
    loaded, helpers = kit.host.loaded(), descendants(capture.pid)
    assert {kind for kind, _ in loaded} == {"map", "prog"}
    if ending == "Ctrl-C":
        os.killpg(capture.pid, signal.SIGINT)
        assert kit.finish(capture).under("leaf")
    else:
        capture.stop(signal.SIGKILL)
    kit.host.wait_until_unloaded(loaded)
    wait_for(lambda: not kit.host.pins(), "the folder of pins to go")
    wait_for(lambda: not any(map(is_alive, helpers)), "the script's processes to end")


def test_it_ends_with_its_target(processes, php, kit_for):
    blocked = start_blocked(processes, php.command("-r", BLOCKED))
    kit = kit_for(php.binary, "iterator")
    capture = kit.start_sampling(blocked.pid, 1000)
    blocked.stop()
    assert NAPPING in kit.finish(capture) and "has ended" in kit.said


def test_it_refuses_another_binary_and_bad_arguments(processes, php, kit_for, workdir):
    kit = kit_for(php.binary, "iterator")
    # Of the same size and build id.
    patched = workdir / "php"
    patched.write_bytes(
        php.binary.read_bytes().replace(b"Usage: %s [options]", b"usage: %s [options]")
    )
    patched.chmod(0o755)
    other = start_blocked(processes, [patched, "-n", "-r", BLOCKED])
    assert "does not run the binary that this kit was made for, PHP 8.2." in kit.refusal(
        other.pid, 1
    )
    assert "no process 99999999" in kit.refusal(99999999)
    for arguments in ([], ["x"], [1, "1s"], [1, 0], [1, "08"], [1, 2, 3], ["--wall"], [1, ""]):
        assert "Usage:" in kit.refusal(*arguments)
    layout = kit.folder / "layout"
    layout.write_text(layout.read_text().replace("kit_format=1", "kit_format=2"))
    assert "different kits" in kit.refusal(other.pid)


def test_it_has_bpftool_mount_a_missing_file_system(processes, php, kit_for):
    blocked = start_blocked(processes, php.command("-r", BLOCKED))
    kit = kit_for(php.binary, "timer", host=Host(processes, "tmpfs"))
    capture = kit.start(blocked.pid)
    assert capture.wait() == 0 and set(Profile.parse(capture.stdout)) == {NAPPING}, capture
    assert not [pin for pin in kit.host.pins() if "phpperf" in pin.name]


def test_a_kit_holds_no_native_program_and_needs_a_php(offline, php, workdir):
    offline.run("bpftool-kit", "--php", php.binary, "-o", "kit")
    for file in (workdir / "kit").iterdir():
        content = file.read_bytes()
        is_bpf = content[:4] == b"\x7fELF" and content[18] == 247
        assert is_bpf if file.suffix == ".o" else content.isascii() and content.startswith(b"#")
    assert "PHP" in offline.error("bpftool-kit", "--php", "/bin/sh", "-o", "none")
    assert "--php" in offline.error("bpftool-kit", "-o", "none")
    assert not (workdir / "none").exists()
    assert "cannot make" in offline.error("bpftool-kit", "--php", php.binary, "-o", "kit/layout")
