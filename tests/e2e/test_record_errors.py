"""Each way that `phpperf record` cannot start gives one message, with the fix, and no file."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.sanitized


@pytest.fixture
def target(processes, php):
    process = processes.start(php.command("-r", "echo 'started'; sleep(600);"))
    process.wait_for_output("started")
    return process.pid


def assert_one_message(message, *words):
    assert message.count("phpperf") >= 1 and len(message.splitlines()) <= 3, message
    for word in words:
        assert word in message


def test_no_such_process(phpperf, workdir):
    pid = Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert_one_message(phpperf.error("record", "-p", pid), "no process", pid)
    assert not list(workdir.iterdir())


def test_no_php_in_a_process_or_below_it(phpperf, processes, workdir):
    shell = processes.start(["sh", "-c", "echo started; sleep 600; true"])
    shell.wait_for_output("started")
    assert_one_message(phpperf.error("record", "-p", shell.pid), "PHP", str(shell.pid), "--all")
    assert not list(workdir.iterdir())


def test_no_such_command(phpperf, workdir):
    result = phpperf.run("record", "--", "./no-such-program", check=False)
    assert result.returncode != 0
    assert_one_message(result.stderr, "./no-such-program", "No such file")
    assert not list(workdir.iterdir())


def test_no_privileges(phpperf, workdir, target):
    phpperf.binary = shutil.copy(phpperf.binary, workdir)
    message = phpperf.error("record", "-o", "-", "-p", target, user="nobody", group="nogroup")
    assert_one_message(message, "sudo")


def test_no_btf(phpperf, processes, target):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    argv = ["unshare", "--mount", "sh", "-c", hide, "sh", phpperf.binary]
    result = processes.run([*argv, "record", "-o", "-", "-p", target], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert_one_message(result.stderr, "BTF", "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.parametrize(
    "flags",
    [("-o", "missing/a.html"), ("-f", "html", "-o", "/proc"), ("--stats", "missing/stats.json")],
)
def test_unwritable_output_is_found_before_the_command_starts(phpperf, php, workdir, flags):
    message = phpperf.error("record", *flags, "--", *php.command("-r", "touch('ran');"))
    assert_one_message(message, flags[-1])
    assert not list(workdir.iterdir())


def test_a_failed_run_leaves_an_earlier_profile_as_it_was(phpperf, workdir):
    (workdir / "a.folded").write_text("main 1\n")
    phpperf.error("record", "-o", "a.folded", "--", "./no-such-program")
    assert [file.read_text() for file in workdir.iterdir()] == ["main 1\n"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", ["-p", "--all"]),
        ("--", ["COMMAND"]),
        ("--frobnicate -p 1", ["--frobnicate", "--help"]),
        ("-p php", ["php"]),
        ("-p 0", ["0"]),
        ("-p 1 --all", ["--all"]),
        ("-p 1 -- true", ["-p"]),
        ("-p 1 -F 0", ["-F", "10000"]),
        ("-p 1 -F 10001", ["-F", "10000"]),
        ("-p 1 -F 9x", ["-F"]),
        ("-p 1 -d soon", ["soon", "30s"]),
        ("-p 1 -d -1s", ["-1s"]),
        ("-p 1 -f png", ["png", "folded", "svg", "html"]),
        ("-p 1 -o a.png", ["a.png", "-f"]),
        ("-p 1 --mode fast", ["fast", "cpu", "wall", "offcpu"]),
        ("-p 1 --by colour", ["colour", "endpoint"]),
        ("-p 1 --max-depth 0", ["--max-depth", "4096"]),
    ],
)
def test_a_bad_flag(offline, workdir, arguments, words):
    assert_one_message(offline.error("record", *arguments.split()), *words)
    assert not list(workdir.iterdir())
