"""`phpperf oneshot`."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CASES, FOREVER, builds
from harness.blocked import SCRIPT, WAYS, blocked, wait_until_asleep
from harness.processes import wait_for


def look(phpperf, *arguments):
    return json.loads(phpperf.run("oneshot", "--json", *arguments).stdout)


def sleeping(processes, workdir, php, source):
    (workdir / "a.php").write_text(f"<?php {source}")
    process = processes.start(php.command(workdir / "a.php"))
    wait_until_asleep(process.pid)
    return process


@pytest.mark.parametrize("way", WAYS)
def test_a_blocked_process(phpperf, processes, workdir, php, way):
    function, line, system_calls = WAYS[way]
    with blocked(processes, workdir, php, way) as process:
        switches = open(f"/proc/{process.pid}/status").read().split("voluntary", 1)[1]
        (group,) = look(phpperf, process.pid)["groups"]
        text = phpperf.run("oneshot", "--args", process.pid).stdout
        assert open(f"/proc/{process.pid}/status").read().endswith(switches), "it was woken"
    assert group["state"] == "blocked" and group["syscall"] in system_calls
    assert [(thread["pid"], thread["script"]) for thread in group["threads"]] == [
        (process.pid, str(SCRIPT))
    ]
    leaf, caller, root = group["frames"]
    assert leaf["name"] == function and "args" not in leaf
    assert caller == {
        "name": f"Stuck::{way}",
        "class": "Stuck",
        "function": way,
        "file": str(SCRIPT),
        "line": line,
    }
    assert (root["name"], root["line"]) == (str(SCRIPT), 29)
    assert f"1 blocked in {group['syscall']}\n" in text and f"{SCRIPT}:{line}\n" in text
    assert way != "query" or 'PDO::query("SELECT SLEEP(1000)")' in text


@pytest.mark.sanitized
@pytest.mark.parametrize("php", ["7.4", "8.0", "8.2", "8.4"], indirect=True)
def test_arguments(phpperf, processes, workdir, php):
    source = """
        function values(&$a, $b) { $local = 1; many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10); }
        function many() { foreach (outer('out') as $_); }
        function outer($name) { yield from middle('mid'); }
        function middle($name) { yield from inner(str_repeat('x', 5000)); }
        function inner($text) { yield sleep(1000); }
        $text = "a\\n\\x1b[2J";
        values($text, null, true, 1.5, [1, 2], new stdClass(), STDIN);"""
    process = sleeping(processes, workdir, php, source)
    (group,) = look(phpperf, "--args", process.pid)["groups"]
    assert {frame["name"]: frame.get("args") for frame in group["frames"][:-1]} == {
        "sleep": ["1000"],
        "inner": [f'"{"x" * 1024}"... (5000 bytes)'],
        "middle": ['"mid"'],
        "outer": ['"out"'],
        "many": [*"12345678", "[2 more]"],
        "values": [r'"a\x0a\x1b[2J"', "null", "true", "1.5", "array(2)"]
        + ["object(stdClass)", "resource(1)"],
    }


@pytest.mark.parametrize("php", ["8.0", "8.2", "8.4"], indirect=True)
def test_sensitive_parameters_stay_hidden(phpperf, processes, workdir, php):
    source = """
        function login($user, #[SensitiveParameter] $password, $tries) { rest('a', 'b1', 'b2'); }
        function rest($first, #[SensitiveParameter] ...$keys) { sleep(1000); }
        login('ann', 'hunter2', 3);"""
    process = sleeping(processes, workdir, php, source)
    (group,) = look(phpperf, "--args", process.pid)["groups"]
    assert [frame["args"] for frame in group["frames"][1:3]] == [
        ['"a"', "[sensitive]", "[sensitive]"],
        ['"ann"', "[sensitive]", "3"],
    ]


def test_a_running_process_is_never_torn(phpperf, processes, php):
    script = CASES / "call_chains.php"
    process = processes.start(php.command(script, FOREVER))
    process.wait_for_cpu(0.1)
    chains = ["a1 a2 a3 mt_rand", "b1 b2 b3 mt_rand", "c1 c2 c3", "microtime"]
    true = {(str(script), *chain.split()[:depth]) for chain in chains for depth in range(5)}
    stacks = set()
    for _ in range(10):
        (group,) = look(phpperf, process.pid)["groups"]
        assert group["state"] == "running"
        stacks.add(tuple(frame["name"] for frame in reversed(group["frames"])))
    assert stacks <= true and stacks != {(str(script),)}

    assert not look(phpperf, "--mode", "offcpu", process.pid)["groups"]
    process.popen.send_signal(signal.SIGSTOP)
    wait_for(lambda: "\tT (" in open(f"/proc/{process.pid}/status").read(), "it to stop")
    assert [group["state"] for group in look(phpperf, process.pid)["groups"]] == ["stopped"]


@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_a_pool_is_grouped_with_the_oldest_request_first(phpperf, start_fpm, workdir, mode):
    script, release = workdir / "index.php", workdir / "release"
    script.write_text(
        f"""<?php
        function hold() {{ touch('{workdir}/' . getmypid()); fopen('{release}', 'r'); }}
        function report() {{ hold(); }}
        function order() {{ hold(); }}
        getenv('REQUEST_URI') === '/report' ? report() : order();"""
    )
    os.mkfifo(release)
    fpm = start_fpm(workers=5, mode=mode)
    with ThreadPoolExecutor(3) as pool:
        started = time.monotonic()
        for count, uri in enumerate(["/report", "/orders/1?card=4111", "/orders/2"], 1):
            pool.submit(fpm.request, script, uri)
            wait_for(lambda: len(list(workdir.glob("[0-9]*"))) == count, "the request")
            for worker in fpm.workers():
                wait_until_asleep(worker)
            if count == 1:
                surely_started = time.monotonic()
        try:
            least_age = time.monotonic() - surely_started
            snapshot = look(phpperf, fpm.pid)
            most_age = time.monotonic() - started
            text = phpperf.run("oneshot", fpm.pid).stdout
            too_young = look(phpperf, "--slower-than", "1h", fpm.pid)
            orders = look(phpperf, "--endpoint", "/orders/*", fpm.pid)
        finally:
            open(release, "w").close()

    report, order = snapshot["groups"]
    assert [thread["endpoint"] for thread in report["threads"]] == ["GET /report"]
    assert [thread["endpoint"] for thread in order["threads"]] == ["GET /orders/{id}"] * 2
    assert least_age < report["threads"][0]["request_age_ns"] / 1e9 < most_age
    assert order["threads"][0]["request_age_ns"] > order["threads"][1]["request_age_ns"]
    assert snapshot["idle"] == 2 and text.endswith("\n2 idle\n") and "4111" not in text
    assert ", pool www: GET /report for " in text
    assert not too_young["groups"] and len(orders["groups"]) == 1


def test_the_debuginfo_pid_form(phpperf, processes, workdir):
    php = builds.get("8.1")
    process = sleeping(processes, workdir, php, "sleep(1000);")
    assert "#0  sleep\n" in phpperf.run("oneshot", php.binary, process.pid).stdout


def test_a_command_is_refused(phpperf):
    assert "phpperf trace" in phpperf.error("oneshot", "--", "php", "-v")
