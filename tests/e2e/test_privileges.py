"""What docs/security.md says of capabilities and of sudo."""

import ctypes
import errno
import json
import os
import platform
import pwd
import re
import shutil
import struct

import pytest

from harness import CASES, Unavailable
from harness.folded import Profile
from harness.privileges import OPERATOR, SMALLEST_SET, after_mounting, as_user, require_perfmon
from harness.servers import require_program

WEB_USER = OPERATOR + 1
NAP = ("-r", "function nap() { echo 'started'; sleep(600); } nap();")
NAPPING = ("Command line code", "nap", "sleep", "[waiting]")
NO_TRACEFS = "for f in tracing debug; do mount -t tmpfs none /sys/kernel/$f 2>&- || :; done"


@pytest.fixture
def binary(phpperf, workdir):
    """Where any user may run it."""
    return shutil.copy(phpperf.binary, workdir)


@pytest.fixture
def run_with(processes, binary):
    """Runs phpperf as a user with only these capabilities, no tracefs and no locked memory."""
    require_perfmon()
    memlock = ["prlimit", "--memlock=0"] if not os.uname().release.startswith("5.10.") else []

    def run(capabilities, *arguments):
        limited = [*after_mounting(NO_TRACEFS), *memlock, *as_user(OPERATOR, capabilities)]
        return processes.run([*limited, binary, *arguments], check=False, cwd="/")

    return run


@pytest.fixture
def start_sleeper(processes, php):
    def start(uid, program=php.binary):
        process = processes.start([*as_user(uid), program, *php.command(*NAP)[1:]], cwd="/")
        process.wait_for_output("started")
        return process.pid

    return start


def wall_time_of(pid):
    return ("record", "--mode", "wall", "-d", "100ms", "-o", "-", "-f", "folded", "-p", pid)


@pytest.mark.parametrize("without", [None, *SMALLEST_SET])
def test_four_capabilities_are_enough_and_each_is_needed(
    run_with, start_sleeper, php, workdir, without
):
    home = workdir / "home"
    home.mkdir(0o700)
    private = shutil.copy(php.binary, home)
    os.chmod(private, 0o700)
    for path in (home, private):
        os.chown(path, WEB_USER, WEB_USER)
    granted = [name for name in SMALLEST_SET if name != without]
    pid = start_sleeper(WEB_USER, private)
    result, doctor = run_with(granted, *wall_time_of(pid)), run_with(granted, "doctor", pid)
    assert set(Profile.parse(result.stdout)) == (set() if without else {NAPPING}), result
    assert "there is no PHP" not in result.stderr
    assert doctor.returncode == bool(without), doctor.stdout
    assert re.findall(r"without CAP_(\w+)", doctor.stdout) == ([without.upper()] if without else [])


def test_they_sample_another_users_running_process(run_with, processes, php, workdir):
    script = shutil.copy(CASES / "deep.php", workdir)
    target = processes.start([*as_user(WEB_USER), *php.command(script, 600, 2)], cwd="/")
    target.wait_for_cpu(0.05)
    result = run_with(SMALLEST_SET, "oneshot", "--json", target.pid)
    assert '"running"' in result.stdout and '"phase"' in result.stdout, result


def test_two_are_enough_for_a_command_of_ones_own(run_with, php):
    work = "function work() { for ($i = 0; $i < 2e7; $i++); } work();"
    flags = ("-F", 999, "-o", "-", "-f", "folded", "--")
    result = run_with(("bpf", "perfmon"), "record", *flags, *php.command("-r", work))
    assert Profile.parse(result.stdout).under("work"), result


def test_a_deleted_binary_needs_no_more(run_with, start_sleeper, php, workdir):
    copy = shutil.copy(php.binary, workdir)
    pid = start_sleeper(WEB_USER, copy)
    os.unlink(copy)
    result = run_with(SMALLEST_SET, *wall_time_of(pid))
    assert set(Profile.parse(result.stdout)) == {NAPPING}, result


@pytest.fixture
def caller():
    return pwd.getpwnam("daemon")


@pytest.fixture
def sudo(processes, workdir, binary, caller):
    """Real sudo, with a sudoers file that only this run sees, in a folder of the caller's."""
    program = require_program("sudo", "sudo")
    if "NoNewPrivs:\t1" in open("/proc/self/status").read():
        raise Unavailable("sudo cannot work under no_new_privs")
    rules, home = workdir / "sudoers", workdir / "home"
    rules.write_text(f"Defaults !fqdn\n{caller.pw_name} ALL=(root) NOPASSWD: {binary}\n")
    rules.chmod(0o440)
    home.mkdir()
    os.chown(home, caller.pw_uid, caller.pw_gid)
    user = ["setpriv", f"--reuid={caller.pw_uid}", f"--regid={caller.pw_gid}", "--init-groups"]
    before = [*after_mounting(f"mount --bind {rules} /etc/sudoers"), *user, program, "-n", binary]
    return lambda *arguments: processes.run([*before, *arguments], check=False, cwd=home)


def test_under_sudo_the_command_and_the_output_are_the_callers(sudo, caller, php, workdir):
    script = """function work() { for ($i = 0; $i < 2e7; $i++); } work(); touch('made');
        echo json_encode([getenv('HOME'), file_get_contents('/proc/self/status')]); exit(3);"""
    files = ("-o", "a.folded", "-o", "a.html", "--stats", "stats.json")
    result = sudo("record", "-F", 999, *files, "--", *php.command("-r", script))
    assert result.returncode == 3, result
    home, text = json.loads(result.stdout)
    status = {line.split(":")[0]: line.split()[1:] for line in text.splitlines()}
    assert home == caller.pw_dir
    assert status["Uid"] == [str(caller.pw_uid)] * 4 and status["Gid"] == [str(caller.pw_gid)] * 4
    assert {*map(int, status["Groups"])} == {*os.getgrouplist(caller.pw_name, caller.pw_gid)}
    assert int(status["CapPrm"][0], 16) == int(status["CapAmb"][0], 16) == 0
    folder = workdir / "home"
    owners = {file.name: (file.stat().st_uid, file.stat().st_gid) for file in folder.iterdir()}
    names = ("a.folded", "a.html", "stats.json", "made")
    assert owners == dict.fromkeys(names, (caller.pw_uid, caller.pw_gid))
    assert Profile.parse((folder / "a.folded").read_text()).under("work")


def test_the_command_inherits_no_descriptor_of_phpperf(sudo):
    result = sudo(
        "record", "-o", "a.folded", "--stats", "a.json", "--", "sh", "-c", "ls /proc/$$/fd"
    )
    assert result.stdout.split() == ["0", "1", "2"], result


def test_the_command_inherits_no_capability(run_with):
    flags = ("-o", "-", "-f", "folded", "--")
    result = run_with(SMALLEST_SET, "record", *flags, "cat", "/proc/self/status")
    for kind in ("Prm", "Eff", "Amb"):
        assert f"Cap{kind}:\t{0:016x}\n" in result.stdout, result


@pytest.mark.parametrize("call", ["bpf", "perf_event_open"])
def test_a_seccomp_profile_is_named_as_the_cause(phpperf, call):
    numbers = {
        "x86_64": {"bpf": 321, "perf_event_open": 298},
        "aarch64": {"bpf": 280, "perf_event_open": 241},
    }
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    refuse, allow, set_seccomp, filter_mode = 0x50000 | errno.EPERM, 0x7FFF0000, 22, 2
    rules = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, numbers[platform.machine()][call]),
        (give, 0, 0, refuse),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    said = phpperf.error(
        "record",
        "--all",
        preexec_fn=lambda: ctypes.CDLL(None).prctl(set_seccomp, filter_mode, program),
    )
    assert f"a seccomp profile forbids {call}" in said
