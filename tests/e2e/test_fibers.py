"""`phpperf oneshot --fibers`."""

import json
import re
import signal

import pytest

from harness import CASES, FIXTURES, FOREVER, builds
from harness.blocked import wait_until_asleep

USUAL = [("7.4", "plain"), ("8.2", "plain"), ("8.2", "jit-tracing"), ("8.4", "opcache")]
BUILDS = [
    pytest.param(*each, marks=() if each in USUAL else pytest.mark.long)
    for each in builds.with_modes(builds.VERSIONS + ("8.2-zts", "8.2-musl"))
]
NOTHING_MISSING = {"changing": 0, "unreadable": 0, "unread": 0, "missed_threads": 0}


def look(phpperf, process, *flags):
    run = phpperf.run("oneshot", "--fibers", "--json", *flags, process.pid)
    return json.loads(run.stdout)["suspended"]


def as_lines(suspended):
    """In the form that suspended.php prints."""
    return sorted(
        f"{object};{group['state']};"
        + ";".join(f"{frame['name']} {frame['line'] or ''}" for frame in group["frames"])
        for group in suspended["groups"]
        for thread in group["threads"]
        for object in thread["objects"]
    )


def start(processes, workdir, php, source, **options):
    (workdir / "a.php").write_text(f"<?php {source}")
    process = processes.start(php.command(workdir / "a.php", **options))
    process.wait_for_output("ready")
    return process


@pytest.mark.sanitized
@pytest.mark.parametrize("way", ["sleep", "loop"])
@pytest.mark.parametrize("php, mode", BUILDS, indirect=["php"])
def test_stacks_are_those_of_reflection(phpperf, processes, php, mode, way):
    process = processes.start(php.command(FIXTURES / "suspended.php", way, mode=mode))
    process.wait_for_output("ready")
    suspended = look(phpperf, process)
    assert as_lines(suspended) == sorted(process.stdout.splitlines()[:-1])
    assert suspended | {"groups": 0} == NOTHING_MISSING | {"groups": 0}


@pytest.mark.parametrize("php", ["8.2-zts-host-stripped"], indirect=True)
def test_each_thread_has_its_own(phpperf, processes, workdir, php):
    source = """function park() { Fiber::suspend(); }
        for ($i = 0; $i <= HOST_THREAD; $i++) ($fibers[] = new Fiber('park'))->start();
        echo 'ready', HOST_THREAD; sleep(1000);"""
    process = start(processes, workdir, php, source)
    process.wait_until(lambda: process.stdout.count("ready") == 3, "every thread")
    (group,) = look(phpperf, process)["groups"]
    assert [frame["name"] for frame in group["frames"]] == ["Fiber::suspend", "park"]
    assert sorted(len(thread["objects"]) for thread in group["threads"]) == [1, 2, 3]
    assert group["count"] == 6


def test_parked_fibers_as_text(phpperf, processes, php):
    script = CASES / "parked_fibers.php"
    process = processes.start(php.command(script, FOREVER))
    wait_until_asleep(process.pid)
    thread, many, one = phpperf.run("oneshot", "--fibers", process.pid).stdout.split("\n\n")
    assert re.match(r"1 (blocked|running)", thread)
    assert many.startswith(f"49 suspended fibers\n  pid {process.pid}: objects ")
    assert " and 41 more\n    #0  Fiber::suspend\n" in many
    assert many.endswith(f"#4  read_socket  {script}:7")
    assert one.startswith("1 suspended fiber\n") and one.endswith(f"#4  take_lock  {script}:8\n")
    assert "suspend" not in phpperf.run("oneshot", "--json", process.pid).stdout


@pytest.mark.parametrize("php", ["8.2", "8.4"], indirect=True)
def test_a_generator_is_on_the_line_of_its_yield(phpperf, processes, workdir, php):
    source = """function rows() {
        yield;
        echo 'later';
    } $rows = rows(); $rows->current(); echo 'ready'; sleep(1000);"""
    process = start(processes, workdir, php, source)
    assert as_lines(look(phpperf, process)) == ["1;suspended generator;rows 2"]


def test_fibers_that_never_rest_are_counted_and_never_shown_torn(phpperf, processes, workdir, php):
    """short() leaves the frames of b() and its callee in place, linked to where a() was."""
    variables = " ".join(f"$v{i} = 0;" for i in range(12))
    source = f"""
        function b() {{ Fiber::suspend(); }}
        function a() {{ b(); {variables} }}
        function short() {{ Fiber::suspend(); }}
        function restless() {{ while (true) {{ a(); short(); }} }}
        function resting() {{ a(); }}
        foreach (['restless', 'restless', 'restless'] as $name)
            ($fibers[] = new Fiber($name))->start();
        ($kept = new Fiber('resting'))->start();
        echo 'ready';
        while (true) foreach ($fibers as $fiber) $fiber->resume();"""
    process = start(processes, workdir, php, source)
    true = {"b a resting", "b a restless", "short restless"}
    for _ in range(5):
        suspended = look(phpperf, process)
        stacks = {
            " ".join(frame["name"] for frame in group["frames"][1:]): group["count"]
            for group in suspended["groups"]
        }
        assert set(stacks) <= true and stacks["b a resting"] == 1, suspended
        assert sum(stacks.values()) + suspended["changing"] <= 4
        assert not suspended["unreadable"]


@pytest.mark.parametrize("flag, markers", [("--jobs", []), ("--calls", ["[hook init]"])])
def test_functions_that_have_rules(phpperf, processes, workdir, php, flag, markers):
    source = r"""namespace Illuminate\Queue {
            class Worker { function process($name, $job) { \do_action('init'); } }
        }
        namespace {
            function do_action($name) { Fiber::suspend(); }
            $fiber = new Fiber([new Illuminate\Queue\Worker(), 'process']);
            $fiber->start('sync', new stdClass());
            echo 'ready'; sleep(1000);
        }"""
    (group,) = look(phpperf, start(processes, workdir, php, source), flag)["groups"]
    names = [frame["name"] for frame in group["frames"]]
    assert names == ["Fiber::suspend", *markers, "do_action", "Illuminate\\Queue\\Worker::process"]


def test_arguments_tell_fibers_apart(phpperf, processes, workdir, php):
    source = """function wait_for($key) { Fiber::suspend(); }
        foreach (['a', 'b', 'a'] as $key) ($fibers[] = new Fiber('wait_for'))->start($key);
        echo 'ready'; sleep(1000);"""
    process = start(processes, workdir, php, source)
    wait_until_asleep(process.pid)
    groups = look(phpperf, process, "--args")["groups"]
    assert [(group["count"], group["frames"][1]["args"]) for group in groups] == [
        (2, ['"a"']),
        (1, ['"b"']),
    ]


@pytest.mark.long
def test_a_signal_ends_a_long_search(phpperf, processes, workdir, php):
    source = """function rows() { yield; }
        for ($i = 0; $i < 1000000; $i++) $kept[] = rows();
        echo 'ready'; sleep(1000);"""
    process = start(processes, workdir, php, source)
    search = phpperf.start("oneshot", "--fibers", process.pid)
    search.wait_for_cpu(0.5)
    search.stop(signal.SIGINT)
    assert "1 blocked" in search.stdout and "lay past the limits" in search.stderr


def test_none_is_said_so(phpperf, processes, workdir, php):
    process = start(processes, workdir, php, "echo 'ready'; sleep(1000);")
    assert "no suspended fiber or" in phpperf.run("oneshot", "--fibers", process.pid).stderr
