"""`phpperf record`: its targets, its outputs and its tally."""

import json
import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from harness import CASES, FIXTURES, FOREVER
from harness.folded import Profile
from harness.oracle import LEAF_MARKERS
from harness.processes import stretched
from harness.servers import load
from harness.terminal import Terminal

CALL_CHAINS = CASES / "call_chains.php"
CHAINS = [("a1", "a2", "a3", "mt_rand"), ("b1", "b2", "b3", "mt_rand"), ("c1", "c2", "c3")]
PREFIXES = {(str(CALL_CHAINS), *chain[:depth]) for chain in CHAINS for depth in range(5)}
ENDLESS = 'function spin() { for (;;); } echo "started\\n"; spin();'


def assert_call_chains(profile):
    stacks = {stack for stack in profile if stack[-1] not in LEAF_MARKERS}
    assert stacks - {(str(CALL_CHAINS), "microtime")} == PREFIXES


@pytest.fixture
def busy(processes, php):
    """A PHP that is in spin() until the test ends."""
    process = processes.start(php.command("-r", ENDLESS))
    process.wait_for_output("started")
    return process


@pytest.mark.sanitized
def test_call_chains_has_no_impossible_stack_and_keeps_its_ticks(phpperf, processes, php):
    target = processes.start(php.command(CALL_CHAINS, 600))
    target.wait_for_cpu(0.1)
    with phpperf.recording("-F", 9973, "-p", target.pid) as recording:
        target.wait_for_cpu(1)
    assert_call_chains(recording.profile)
    stats = recording.stats
    assert stats["format_version"] == 1
    assert stats["ticks"] > 5000 and stats["kept"] >= 0.99 * stats["ticks"]
    assert stats["kept"] + sum(stats["lost"].values()) == stats["ticks"]
    assert recording.profile.total() == pytest.approx(stats["kept"], rel=0.01)


@pytest.mark.parametrize(
    "php, elf_type",
    [("8.2", "DYN"), ("8.1", "DYN"), ("8.2-musl-no-pie", "EXEC")],
    indirect=["php"],
)
def test_with_and_without_pie(phpperf, processes, php, elf_type):
    assert re.search(rf"Type:\s+{elf_type}", processes.run(["readelf", "-h", php.binary]).stdout)
    command = php.command(CALL_CHAINS, FOREVER)
    assert_call_chains(phpperf.profile("-F", 9973, "--", *command, samples=3000))


@pytest.mark.parametrize("flags, hz", [((), 99), (("-F", 499), 499)])
def test_a_count_is_cpu_time_times_the_rate(phpperf, php, flags, hz):
    recording = phpperf.record(*flags, "--", *php.command(FIXTURES / "split.php", 1))
    assert recording.profile.total() == pytest.approx(hz, rel=0.25)


# Targets


def test_an_fpm_master_means_its_pool_and_nothing_else(phpperf, start_fpm, busy):
    fpm = start_fpm(workers=2)

    def send():
        fpm.request(CASES / "front_controller.php", "/products")

    with phpperf.recording("-F", 999, "--by", "pid", "-p", fpm.pid) as recording, load(send, 2):
        fpm.process.wait_for_cpu(0.4)
    working = recording.profile.under("list_products")
    assert {stack[0] for stack in working} == {f"[pid {pid}]" for pid in fpm.workers()}
    assert f"[pid {busy.pid}]" not in recording.profile.frames()


def test_descendants_that_start_later(phpperf, processes, php):
    script = 'echo started; read -r line; sh -c \'"$@"; true\' sh "$@" & wait'
    argv = ["sh", "-c", f'"$@" 600 & set -- "$@" 0.3 7; {script}', "sh"]
    shell = processes.start([*argv, *php.command(CASES / "deep.php")], stdin=subprocess.PIPE)
    shell.wait_for_cpu(0.1)
    later = (str(CASES / "deep.php"), "phase", *["down"] * 7, "leaf")
    with phpperf.recording("-F", 999, "-p", shell.pid) as recording:
        shell.wait_for_cpu(0.1)
        shell.popen.stdin.close()
        shell.wait_for_cpu(0.6)
    assert recording.profile[later] > 10, recording.profile


def test_a_bare_pid_and_several_pids(phpperf, processes, php, busy):
    other = processes.start(php.command(CALL_CHAINS, 600))
    other.wait_for_cpu(0.1)
    with phpperf.recording("-F", 999, "-p", busy.pid, "-p", other.pid) as both:
        with phpperf.recording("-F", 999, busy.pid) as one:
            busy.wait_for_cpu(0.1)
            other.wait_for_cpu(0.1)
    assert {"spin", "a1"} <= both.profile.frames()
    assert set(one.profile) == {("Command line code", "spin")}


def test_the_run_ends_with_its_target_and_names_outlive_it(phpperf, busy):
    with phpperf.recording("-F", 999, "-p", busy.pid) as recording:
        busy.wait_for_cpu(0.1)
        with recording.process.paused():
            busy.wait_for_cpu(0.3)
            busy.kill()
        recording.process.wait()
    assert recording.profile[("Command line code", "spin")] > 250


def test_a_duration_ends_the_run_and_leaves_the_target_alone(phpperf, busy):
    assert "spin" in phpperf.record("-F", 999, "-d", "500ms", "-p", busy.pid).profile.frames()
    assert busy.returncode is None


def test_sigterm_writes_what_there_is(phpperf, busy):
    with phpperf.recording("-F", 999, "-p", busy.pid) as recording:
        busy.wait_for_cpu(0.1)
        recording.process.stop(signal.SIGTERM)
    assert "spin" in recording.profile.frames()


# A launched command


def test_a_command_keeps_its_stdio_and_status(phpperf, php, workdir):
    (workdir / "input").write_text("from stdin")
    code = "echo strtoupper(fgets(STDIN)); fwrite(STDERR, 'to stderr'); exit(42);"
    with open(workdir / "input") as stdin:
        command = php.command("-r", code)
        result = phpperf.run("record", "-o", "a.folded", "--", *command, stdin=stdin, check=False)
    assert (result.returncode, result.stdout) == (42, "FROM STDIN")
    assert "to stderr" in result.stderr


def test_a_command_inherits_nothing_of_the_profilers(phpperf, processes):
    report = ["sh", "-c", "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n"]
    launched = phpperf.run("record", "-o", "a.folded", "--stats", "s", "--", *report, check=False)
    assert launched.stdout == processes.run(report).stdout


def test_a_command_that_a_signal_ends(phpperf, php):
    command = php.command("-r", "posix_kill(getmypid(), 9);", ini={"extension": "posix"})
    assert phpperf.run("record", "-o", "a.folded", "--", *command, check=False).returncode == 137


def test_a_command_is_sampled_from_its_first_instruction(phpperf, php):
    code = "function first() { for ($i = 0; $i < 200000; $i++); } first();"
    recording = phpperf.record("-F", 9973, "--", *php.command("-r", code))
    assert {"first", "[outside php code]"} <= recording.profile.frames()
    assert recording.stats["kept"] == recording.stats["ticks"]


def test_a_command_that_starts_php_itself(phpperf, php):
    command = ["sh", "-c", '"$@"; true', "sh", *php.command(CALL_CHAINS, stretched(0.5))]
    assert "a1" in phpperf.record("-F", 999, "--", *command).profile.frames()


# Outputs


def test_by_default_an_html_file_and_the_top_functions(phpperf, php, workdir):
    result = phpperf.run("record", "-F", 999, "--", *php.command(CALL_CHAINS, stretched(0.3)))
    (page,) = workdir.glob("*.html")
    assert result.stdout == ""
    assert page.name in result.stderr
    assert re.search(r"\d%.* mt_rand$", result.stderr, re.MULTILINE)
    assert "mt_rand" in page.read_text()


def test_stdout_gets_data_and_nothing_else(phpperf, php, workdir):
    result = phpperf.run(
        "record", "-F", 999, "-o", "-", "--", *php.command(CALL_CHAINS, stretched(0.3))
    )
    assert "a1" in Profile.parse(result.stdout).frames()
    assert not list(workdir.iterdir())


@pytest.mark.parametrize("flags", [("-o", "out.svg"), ("-o", "out.html", "-f", "svg")])
def test_the_format_comes_from_the_ending_or_the_flag(phpperf, php, workdir, flags):
    phpperf.run("record", "-F", 999, *flags, "--", *php.command(CALL_CHAINS, stretched(0.3)))
    picture = ElementTree.parse(workdir / flags[1]).getroot()
    assert picture.tag == "{http://www.w3.org/2000/svg}svg"
    assert "mt_rand" in "".join(picture.itertext())


def test_the_tally_on_stderr_is_that_of_stats(phpperf, php):
    recording = phpperf.record("-F", 999, "--", *php.command(CALL_CHAINS, stretched(0.3)))
    assert re.search(rf"\b{recording.stats['kept']} samples", recording.process.stderr)
    assert "\r" not in recording.process.stderr and "\x1b" not in recording.process.stderr


def test_a_terminal_shows_progress(phpperf, busy):
    with Terminal() as terminal:
        with phpperf.recording("-p", busy.pid, stderr=terminal.device) as recording:

            def counts():
                return set(re.findall(r"\r[^\r\n]*?(\d+) samples", terminal.shown()))

            recording.process.wait_until(lambda: len(counts()) >= 2, "the count to grow")


def test_an_empty_profile_comes_with_its_reason(phpperf, processes, php, workdir):
    idle = processes.start(php.command("-r", "echo 'started'; sleep(600);"))
    idle.wait_for_output("started")
    flags = ("-d", "200ms", "-o", "a.folded", "--stats", "stats.json")
    result = phpperf.run("record", *flags, "-p", idle.pid)
    assert "--mode wall" in result.stderr
    assert json.loads((workdir / "stats.json").read_text())["ticks"] == 0


def test_a_command_with_no_php_in_it_says_so(phpperf):
    assert "no PHP" in phpperf.run("record", "-o", "a.folded", "--", "true", check=False).stderr
