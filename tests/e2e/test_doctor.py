"""`phpperf doctor` on a healthy host, and with one thing wrong at a time."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import CASES, ROOT, Unavailable, builds
from harness.privileges import OPERATOR, SMALLEST_SET, after_mounting, as_user, require_perfmon

NAP = ("-r", "function nap() { echo 'started'; sleep(600); } nap();")
ALONE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")


@pytest.fixture
def sleeper(processes, php):
    process = processes.start(php.command(*NAP))
    process.wait_for_output("started")
    return process.pid


@pytest.fixture
def doctor(phpperf, processes, workdir):
    """Returns the checks as {"ok BTF": "text and fix"}, having checked their form."""
    binary = shutil.copy(phpperf.binary, workdir)

    def run(*arguments, before=()):
        process = processes.run([*before, binary, "doctor", *arguments], check=False)
        checks = {}
        pattern = r"^(ok|warn|FAIL) +(.{1,12}?)  +(.*(\n +fix: .*)?)"
        for verdict, topic, text, fix in re.findall(pattern, process.stdout, re.M):
            assert bool(fix) == (verdict != "ok"), process.stdout
            checks[f"{verdict} {topic}"] = checks.get(f"{verdict} {topic}", "") + text + "\n"
        failed = any(key.startswith("FAIL") for key in checks)
        assert checks and process.returncode == failed and not process.stderr, process
        assert ("phpperf works here" in process.stdout) != failed
        return checks

    return run


def failures(checks):
    return {key[5:] for key in checks if key.startswith("FAIL")}


@pytest.mark.sanitized
def test_a_healthy_host(doctor, processes, php, sleeper):
    checks = doctor("-p", sleeper)
    version = processes.run(php.command("-r", "echo PHP_VERSION;")).stdout
    assert not failures(checks)
    assert Path("/proc/sys/kernel/osrelease").read_text().strip() in checks["ok kernel"]
    assert {"ok BTF", "ok lockdown", "ok capabilities", "ok CPU time", "ok wall time"} <= {*checks}
    assert checks["ok PHP"] == f"{version} cli, {php.binary}, PID {sleeper}\n"
    assert checks["ok layout"].startswith("table 8.2-nts-")
    assert checks["ok sample"] == f"PID {sleeper} is blocked in sleep, at depth 3\n"


def test_a_running_process_is_sampled_by_the_timer(doctor, processes, php):
    busy = processes.start(php.command("-r", "function spin() { echo 'on'; for (;;); } spin();"))
    busy.wait_for_output("on")
    assert "running in spin, at depth 2" in doctor(busy.pid)["ok sample"]


def test_an_idle_pool_is_one_healthy_binary(doctor, start_fpm):
    fpm = start_fpm(workers=3)
    fpm.request(CASES / "front_controller.php", "/")
    checks = doctor("-p", fpm.process.pid)
    assert re.fullmatch(r"\S+ fpm-fcgi, .* and \d more\n", checks["ok PHP"])
    assert "checked against" in checks["ok layout"] and "idle" in checks["ok sample"]


def test_all_php_is_grouped_by_binary(doctor, php):
    commands = [php.command(*NAP), php.command(*NAP), builds.get("7.4").command(*NAP)]
    started = "".join(f"({shlex.join(command)} &) | head -c 7 >/dev/null\n" for command in commands)
    checks = doctor(before=[*ALONE, "sh", "-c", started + 'exec "$@"', "sh"])
    assert re.fullmatch(r"8\.2\..* and 1 more\n7\.4\..*PID \d+\n", checks["ok PHP"])
    assert checks["ok sample"].count("blocked in sleep") == 2
    assert "hostPID" in checks["warn namespaces"]


def test_no_php_fails_only_when_a_process_is_named(doctor, processes):
    checks = doctor(before=ALONE)
    assert not failures(checks) and "none was found" in checks["warn PHP"]
    assert "does not run PHP" in doctor("-p", processes.start(["sleep", 600]).pid)["FAIL PHP"]
    assert "no process" in doctor(Path("/proc/sys/kernel/pid_max").read_text().strip())["FAIL PHP"]


def test_a_php_with_no_layout_and_its_fix(doctor, phpperf, php, sleeper, workdir):
    hidden = ("env", "PHPPERF_SKIP_TABLES=8.2")
    checks = doctor("-p", sleeper, before=hidden)
    assert failures(checks) == {"PHP"} and "phpperf offsets" in checks["FAIL PHP"]
    (workdir / "php.json").write_text(phpperf.run("offsets", php.binary).stdout)
    checks = doctor("-p", sleeper, "--offsets", workdir / "php.json", before=hidden)
    assert not failures(checks) and "php.json" in checks["ok layout"]


def test_a_layout_that_the_live_process_contradicts(doctor, phpperf, php, sleeper, workdir):
    offsets = json.loads(phpperf.run("offsets", php.binary).stdout)
    offsets["fields"]["string"]["val"] += 4
    (workdir / "php.json").write_text(json.dumps(offsets))
    checks = doctor("-p", sleeper, "--offsets", workdir / "php.json")
    assert "does not fit" in checks["FAIL layout"] and "ok sample" not in checks


def test_an_ordinary_user(doctor, sleeper):
    checks = doctor("-p", sleeper, before=as_user(OPERATOR))
    assert failures(checks) == {"capabilities", "CPU time", "PHP"}
    assert re.findall(r"CAP_\w+", checks["FAIL capabilities"]) == ["CAP_BPF", "CAP_PERFMON"]
    assert "sudo" in checks["FAIL PHP"]


def test_the_smallest_set_of_capabilities(doctor, sleeper):
    require_perfmon()
    checks = doctor("-p", sleeper, before=as_user(OPERATOR, SMALLEST_SET))
    assert not failures(checks) and "sleep" in checks["ok sample"]


def test_root_of_a_user_namespace(doctor, sleeper):
    checks = doctor("-p", sleeper, before=["unshare", "--map-root-user"])
    assert "user namespace" in checks["FAIL namespaces"] and "FAIL CPU time" in checks


def test_no_btf(doctor, sleeper):
    checks = doctor("-p", sleeper, before=after_mounting("mount -t tmpfs none /sys/kernel/btf"))
    assert failures(checks) == {"BTF", "CPU time"}
    assert "CONFIG_DEBUG_INFO_BTF" in checks["FAIL BTF"] and "ok layout" in checks


def test_no_uprobes(doctor, sleeper):
    hide = after_mounting("mount -t tmpfs none /sys/bus/event_source/devices")
    checks = doctor("-p", sleeper, before=hide)
    assert not failures(checks) and "CONFIG_UPROBE_EVENTS" in checks["warn uprobes"]


@pytest.mark.parametrize(
    "modes, key",
    [
        ("none [integrity] confidentiality", "ok lockdown"),
        ("none integrity [confidentiality]", "FAIL lockdown"),
    ],
)
def test_lockdown(doctor, sleeper, modes, key):
    folder = Path("/sys/kernel/security")
    if not folder.exists():
        raise Unavailable("this kernel has no place for securityfs")
    pretend = after_mounting(f"mount -t tmpfs none {folder}; echo '{modes}' >{folder}/lockdown")
    assert "integrity" in doctor("-p", sleeper, before=pretend)[key]


@pytest.mark.parametrize(
    "name, value, key",
    [("paranoid", 3, "warn perf events"), ("max_sample_rate", 250, "warn sample rate")],
)
def test_a_perf_limit(doctor, sleeper, workdir, name, value, key):
    (workdir / name).write_text(f"{value}\n")
    pretend = after_mounting(f"mount --bind {workdir / name} /proc/sys/kernel/perf_event_{name}")
    text = doctor("-p", sleeper, before=pretend + as_user(OPERATOR, SMALLEST_SET))[key]
    assert str(value) in text and f"sysctl kernel.perf_event_{name}=" in text


def test_an_old_kernel_and_its_memlock_limit(doctor, sleeper):
    old = ["setarch", "--uname-2.6", "prlimit", "--memlock=65536", *as_user(OPERATOR, SMALLEST_SET)]
    checks = doctor("-p", sleeper, before=old)
    assert "older than 5.10" in checks["warn kernel"]
    assert re.match(r"64 KiB.*\n.*ulimit -l", checks["warn memlock"])


@pytest.mark.parametrize("arguments", ["-p php", "-p 0", "1 2"])
def test_a_bad_flag(offline, arguments):
    assert "PID" in offline.error("doctor", *arguments.split())


def test_each_message_in_the_troubleshooting_page_is_the_programs(offline):
    program = offline.binary.read_bytes()
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quoted = [text for cell in cells for text in re.findall(r"`(.*?)`", cell)]
    assert len(quoted) > 40
    assert not [text for text in quoted if text.replace("…", "%s").encode() not in program]
