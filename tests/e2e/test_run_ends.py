"""When a run ends, which processes it takes, and what it says when it has little to show."""

import json
import os
import re
import shutil
import signal

import pytest

from harness import CASES, FOREVER, builds
from harness.blocked import wait_until_asleep
from harness.chance import assert_part
from harness.discovery import ONE_STACK, one_stack, start_spinning
from harness.folded import Profile
from harness.processes import descendants
from harness.profiler import timers_of

WAITING = "waiting for what it left running"


def test_a_daemon_is_followed_to_its_end_and_the_status_stays(phpperf, php, workdir):
    script = workdir / "daemon.php"
    script.write_text(
        "<?php function consume() { for ($i = 0; $i < 3e7; $i++); }\n"
        "if (pcntl_fork()) exit(3);\n"
        "posix_setsid(); while (!file_exists('go')) usleep(1000); consume();"
    )
    run = phpperf.start(
        "record", "-F", 999, "-o", "-", "--", *php.command(script, ini={"extension": "posix"})
    )
    run.wait_for_output(WAITING)
    (workdir / "go").touch()
    assert run.wait() == 3 and Profile.parse(run.stdout).under("consume").total() > 20


def test_a_duration_ends_the_wait_for_a_daemon(phpperf, php):
    recording = phpperf.record(
        "-F", 999, "-d", "1s", "--", *php.command(CASES / "daemon.php", FOREVER)
    )
    assert recording.profile.under("consume") and WAITING in recording.process.stderr


def test_a_command_that_is_ended_is_not_ended_in_silence(phpperf, php):
    assert (
        "sent SIGTERM"
        in phpperf.record("-d", "100ms", "--", *php.command("-r", "sleep(600);")).process.stderr
    )
    said = phpperf.record("--", *php.command("-r", "")).process.stderr
    assert "SIGTERM" not in said and WAITING not in said


def test_a_command_that_only_waits_gets_the_hint(phpperf, php):
    assert (
        "--mode wall"
        in phpperf.record("-F", 999, "--", *php.command("-r", "sleep(1);")).process.stderr
    )


def test_a_run_with_no_sample_says_why_while_it_goes_on(phpperf, processes, php, start_fpm):
    sleeper, fpm = processes.start(php.command("-r", "sleep(600);")), start_fpm()
    wait_until_asleep(sleeper.pid)
    for worker in fpm.workers():
        wait_until_asleep(worker)
    waiting = phpperf.start("trace", "-p", sleeper.pid)
    idle = phpperf.start("record", "-o", "-", "-p", fpm.workers()[0])
    for run in waiting, idle:
        run.wait_for_output("no sample so far")
        assert run.stop() == 0
    assert waiting.stderr.count("--mode wall") == 2
    assert idle.stderr.count("idle, between requests") == 2 and "--mode wall" not in idle.stderr


def test_a_refused_php_beside_an_idle_one_is_not_the_reason(phpperf, processes, start_fpm):
    refused = start_spinning(processes, builds.get("8.4").command(ONE_STACK))
    (worker,) = start_fpm().workers()
    wait_until_asleep(worker)
    env = {"PHPPERF_SKIP_TABLES": "8.4"}
    recording = phpperf.record("-d", "100ms", "-p", refused.pid, "-p", worker, env=env)
    assert recording.stats["refusals"] and "idle" in recording.stats["empty_reason"]


def test_a_limit_of_samples(phpperf, processes, php):
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    recording = phpperf.record("-F", 999, "--limit", 25, "-p", pid)
    assert recording.profile == {one_stack(): 25}
    assert recording.ticks_accounted_for() == recording.stats["ticks"]
    assert len(phpperf.run("trace", "--json", "--limit", 3, "-p", pid).stdout.splitlines()) == 1 + 3


def test_a_pattern_chooses_processes_and_later_ones_too(phpperf, processes, php, workdir):
    def start(name):
        return start_spinning(
            processes, php.command(shutil.copy(ONE_STACK, workdir / name), "queue=mail")
        )

    start("other.php")
    first = start("worker-1.php")
    pattern = rf"{workdir}/worker-[0-9]\.php queue=mail$"
    with phpperf.recording("-F", 999, "--match", pattern) as recording:
        start("worker-2.php").wait_for_cpu(0.2)
    assert set(recording.profile.under("Shop\\spin")) == {
        one_stack(workdir / f"worker-{n}.php") for n in (1, 2)
    }
    assert recording.stats["processes"] == 2 and recording.stats["filtered"]
    groups = json.loads(phpperf.run("oneshot", "--json", "--match", f"{workdir}/worker-1").stdout)[
        "groups"
    ]
    assert [thread["pid"] for group in groups for thread in group["threads"]] == [first.pid]


def test_a_pattern_finds_a_title_that_is_set_later(phpperf, php):
    code = (
        "function work($s) { for ($end = microtime(true) + $s; microtime(true) < $end;); }"
        "work(0.3); cli_set_process_title('mailer'); work(3);"
    )
    recording = phpperf.record("--match", "^mailer", "--", *php.command("-r", code))
    assert recording.profile.under("work") and recording.stats["filtered"]


@pytest.mark.parametrize("command", ["record", "oneshot"])
@pytest.mark.parametrize(
    "option, cause", [("--match=(", "no regular expression"), ("--route=/?", "has a bad query")]
)
def test_a_bad_pattern_is_a_bad_command_line(phpperf, command, option, cause):
    process = phpperf.run(command, "--all", option, check=False)
    assert process.returncode == os.EX_USAGE and cause in process.stderr


def test_a_loop_in_step_with_the_rate_is_seen(phpperf, php, workdir):
    """Each step works 2 ms of each 10. With one periodic timer, it would have all ticks or none."""
    steps = "".join(
        f"function step{n}() {{ while (intdiv(hrtime(true), 2000000) % 5 == {n}); }} "
        for n in range(5)
    )
    code = steps + "for (;;) { step0(); step1(); step2(); step3(); step4(); }"
    profile = phpperf.profile("-F", 100, "--", *php.command("-r", code), samples=200)
    for number in range(5):
        assert_part(profile.under(f"step{number}"), profile, 0.2, within=0.17)


@pytest.mark.parametrize("hz, timers", [(1000, 2), (1001, 1)])
def test_timers_that_could_chase_each_other_are_not_paired(phpperf, processes, php, hz, timers):
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    with phpperf.recording("-F", hz, "-p", pid) as recording:
        assert timers_of(recording.process.pid) == timers * os.cpu_count()


def test_a_wait_ends_with_its_process(phpperf, processes, php):
    parent = processes.start(
        php.command("-r", "function child() { sleep(600); } pcntl_fork() ? sleep(600) : child();")
    )
    (child,) = parent.wait_until(lambda: descendants(parent.pid), "the fork")
    wait_until_asleep(child)
    with phpperf.recording("--mode", "wall", "-F", 999, "-p", parent.pid) as recording:
        processes.run(["kill", f"-{signal.SIGKILL}", child])
        processes.run(["sleep", 1])
    in_child = recording.profile.under("child").total()
    assert 0 < in_child < recording.profile.total() - in_child - 900


def test_a_wait_that_is_read_from_outside_says_that_it_has_no_native_frames(
    phpperf, processes, php
):
    process = processes.start(php.command("-r", "sleep(600);"))
    wait_until_asleep(process.pid)
    profile = phpperf.record("--mode", "wall", "--native", "-d", "100ms", "-p", process.pid).profile
    assert set(profile) == {("Command line code", "sleep", "[native frames missing]", "[waiting]")}


def test_arguments_of_a_running_thread_are_explained(phpperf, processes, php):
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    assert "nothing of 1 running thread," in phpperf.run("oneshot", "--args", pid).stderr


def test_one_slow_request_is_singular(phpperf, start_fpm):
    fpm = start_fpm()
    with phpperf.recording("-F", 999, "--slower-than", "100ms", "-p", fpm.pid) as recording:
        fpm.request(CASES / "front_controller.php", "/checkout", "POST")
    assert "1 request took" in recording.process.stderr


def test_help_is_consistent(offline):
    summaries = re.findall(r"^  [a-z-]+ +(\S)", offline.run("--help").stdout, re.MULTILINE)
    assert len(summaries) > 10 and all(letter.islower() for letter in summaries)
    assert "speedscope" not in offline.run("diff", "--help").stdout
    assert "speedscope" in offline.run("report", "--help").stdout
