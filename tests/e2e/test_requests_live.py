"""`phpperf requests` on real servers, against their logs and PHP's own figures."""

import os
import signal
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness import CASES
from harness.agent import Agent
from harness.processes import wait_for
from harness.requests import Mixed, ask, parse, visit, watching
from harness.servers import Nginx

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
QUIET = {"display_errors": 0, "log_errors": 0}


def is_done(site, count):
    return lambda: len(site.read_text().splitlines()) >= count


@pytest.mark.alone
@pytest.mark.parametrize("count", [1600, pytest.param(10_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("server", ["nginx", "apache"])
def test_every_request_is_as_the_server_and_php_saw_it(
    phpperf, processes, workdir, start_fpm, start_apache, server, count
):
    mixed = Mixed(workdir)
    if server == "nginx":
        target = start_fpm(8, "opcache", QUIET, {"pm.max_requests": 70})
        front = Nginx(processes, workdir, target, mixed.script, is_logged=True)
    else:
        target = front = start_apache(workdir, 8, is_logged=True)

    def send(number):
        headers = {"X-Request-Id": f"r{number}", "Cookie": "hunter2"}
        headers["traceparent"] = f"00-{number + 1:032x}-{SPAN}-01"
        visit(front.port, f"{mixed.path(number)}?hunter2", headers)

    with watching(phpperf, "-p", target.pid) as requests:
        with ThreadPoolExecutor(2) as clients:
            list(clients.map(send, range(count)))
        wait_for(is_done(front.log, count), "the log")

    logged = [line.split() for line in front.log.read_text().splitlines()]
    expected = [(id, f"GET /{uri.split('/')[1]}/{{id}}", int(status)) for id, uri, status in logged]
    assert Counter((r["request_id"], r["endpoint"], r["status"]) for r in requests) == Counter(
        expected
    )
    own, beyond_script = mixed.own_figures(), []
    for request in requests:
        figures = own[request["request_id"]]
        assert int(request["trace_id"], 16) == int(request["request_id"][1:]) + 1
        assert ("error" in request) == (request["endpoint"].split("/")[1] in ("throw", "fatal"))
        assert request["peak_bytes"] == pytest.approx(figures["peak"], rel=0.01)
        assert not {"approximate", "unfinished"} & {*request}
        beyond_script.append(request["duration_ns"] - figures["script_ns"])
    # The tail depends on the machine's load, so `./dev bench requests` measures it.
    assert min(beyond_script) > 0 and statistics.median(beyond_script) < 1e6


@pytest.mark.sanitized
@pytest.mark.parametrize("php", ["7.4", "8.2", "8.4"], indirect=True)
def test_how_a_request_failed_and_where_its_time_went(phpperf, workdir, start_fpm):
    mixed, fpm = Mixed(workdir), start_fpm(2, "opcache", QUIET)
    with watching(phpperf, "-p", fpm.pid, "-o", "kept.requests") as requests:
        for name in ("throw", "fatal", "memory", "time", "warning", "early", "long"):
            ask(fpm, mixed.script, f"/{name}", HTTP_X_REQUEST_ID=name)
        wait_for(lambda: "early" in mixed.own_figures(), "the work after the answer")
        ask(fpm, workdir / "absent.php", "/absent")
    assert requests == parse(phpperf.run("requests", "--json", "kept.requests").stdout)
    by_name = {request["endpoint"].removeprefix("GET /"): request for request in requests}

    def error(kind, **more):
        return {"kind": kind, "file": str(mixed.script), "line": mixed.line_of(kind), **more}

    assert {name: (each["status"], each.get("error")) for name, each in by_name.items()} == {
        "throw": (500, error("exception", **{"class": "OutOfStock"})),
        "fatal": (500, error("fatal")),
        "memory": (500, error("memory_limit")),
        "time": (500, error("time_limit")),
        "absent": (404, None),
    } | dict.fromkeys(("warning", "early", "long"), (200, None))
    assert "hoard" in [frame["name"] for frame in by_name["memory"]["last_stack"]]
    assert by_name["time"]["last_stack"][0]["name"] == "spin_for_ever"

    early, long = by_name["early"], by_name["long"]
    assert 20e6 <= early["client_ns"] <= early["duration_ns"] - 100e6
    assert long["cpu_ns"] + long["blocked_ns"] + long["runnable_ns"] == long["duration_ns"]
    # A thread can lose its CPU after its timer is set, and then waits for one while that runs.
    assert long["blocked_ns"] + long["runnable_ns"] >= 99e6
    assert long["blocked_ns"] >= 50e6 and long["cpu_ns"] >= 49e6


def test_the_queries_of_a_known_case(phpperf, start_fpm):
    fpm = start_fpm(ini=QUIET | {"extension": ["pdo", "pdo_sqlite"]})
    with watching(phpperf, "-p", fpm.pid, "-o", "kept.requests") as requests:
        printed = fpm.request(CASES / "queries.php")
        ask(fpm, CASES / "queries.php", "/fail")
    good, failed = requests
    assert good["labels"]["pool"] == "www" and not {"pid", "thread"} & {*good["labels"]}
    assert good["peak_bytes"] == pytest.approx(int(printed), rel=0.01)
    assert (good["status"], failed["status"], failed["error"]["line"]) == (200, 500, 37)
    repeated = max(good["calls"], key=lambda call: call["count"])
    assert (repeated["text"], repeated["count"], repeated["line"], good["calls_exact"]) == (
        *("SELECT note FROM orders WHERE id = ?", 40, 17, True),
    )
    rows = phpperf.run("requests", "kept.requests").stdout.partition("N+1")[2].splitlines()
    assert any("queries.php:17" in row and " 40 " in row for row in rows), rows


@pytest.mark.parametrize("how", ["by_fpm", "crash"])
def test_a_worker_that_dies_leaves_its_request_as_failed(phpperf, workdir, start_fpm, how):
    mixed = Mixed(workdir)
    fpm = start_fpm(pool={"request_terminate_timeout": 1 if how == "by_fpm" else 0})
    [worker] = wait_for(fpm.workers, "a worker")
    with watching(phpperf, "-p", fpm.pid) as requests, ThreadPoolExecutor(1) as client:
        client.submit(ask, fpm, mixed.script, "/hang")
        if how == "crash":
            wait_for(lambda: "nanosleep" in open(f"/proc/{worker}/wchan").read(), "it to hang")
            os.kill(worker, signal.SIGBUS)
    [request] = requests
    assert request["error"] == {
        "kind": "killed",
        "signal": signal.SIGTERM if how == "by_fpm" else signal.SIGBUS,
    }
    assert "hang" in [frame["name"] for frame in request["last_stack"]]


def test_without_probes_requests_are_approximate(phpperf, workdir, start_fpm):
    mixed, fpm = Mixed(workdir), start_fpm(mode="opcache")
    with watching(phpperf, "-p", fpm.pid, "--no-probes", "-F", 999) as requests:
        for number in range(3):
            fpm.request(mixed.script, "/long", params={"HTTP_X_REQUEST_ID": str(number)})
    assert [(r["endpoint"], r["approximate"], r["calls_exact"]) for r in requests] == [
        ("GET /long", True, False)
    ] * 3
    assert all(r["blocked_ns"] >= 100e6 and "status" not in r for r in requests)


def test_in_a_full_ring_detail_goes_and_every_request_stays(phpperf, start_fpm):
    fpm = start_fpm(ini=QUIET | {"extension": ["pdo", "pdo_sqlite"]})
    watcher = phpperf.start_sampling(
        "requests", "--json", "-p", fpm.pid, env={"PHPPERF_RING_KB": 128}
    )
    with watcher.paused():
        for _ in range(60):
            fpm.request(CASES / "queries.php")
    assert watcher.stop(signal.SIGINT) == 0
    requests = parse(watcher.stdout)
    assert [request["status"] for request in requests] == [200] * 60
    assert requests[0]["calls_exact"] and not requests[-1]["calls_exact"]
    assert requests[-1]["dropped_events"] >= 51


def test_a_request_past_the_cap_on_endpoints_is_found_by_its_own(phpperf, workdir, start_fpm):
    mixed, fpm, kept = Mixed(workdir), start_fpm(ini=QUIET), workdir / "kept"
    folders = ("--dir", workdir / "profiles", "--requests", kept)
    agent = Agent(phpperf, "-p", fpm.pid, *folders, config="[agent]\nmax_endpoints = 1\n")
    with watching(phpperf, "-p", fpm.pid, "--max-endpoints", 1, "--endpoint", "/throw") as watched:
        ask(fpm, mixed.script, "/plain")
        ask(fpm, mixed.script, "/throw")
    agent.process.wait_until(
        lambda: agent.metric("requests_chosen_total", reason="failed"), "the failure"
    )
    assert agent.metric("request_failures_total", endpoint="[other endpoints]") == 1
    agent.stop()
    found = parse(phpperf.run("requests", "--json", "--endpoint", "/throw", kept).stdout)
    assert [request["endpoint"] for request in watched + found] == ["GET /throw"] * 2


def test_a_command_that_a_request_runs_is_no_request(phpperf, workdir, start_fpm):
    script, fpm = workdir / "runs.php", start_fpm()
    script.write_text("<?php proc_close(proc_open(['true'], [], $pipes));")
    with watching(phpperf, "-p", fpm.pid, "-F", 999) as requests:
        for _ in range(30):
            fpm.request(script)
    assert [request.get("status") for request in requests] == [200] * 30


def test_the_agent_writes_a_request_while_it_hangs(phpperf, workdir, start_fpm):
    mixed, fpm, kept = Mixed(workdir), start_fpm(2), workdir / "kept"
    agent = Agent(phpperf, "-p", fpm.pid, "--dir", workdir / "profiles", "--requests", kept)
    ask(fpm, mixed.script, "/throw")

    def hanging():
        found = phpperf.run("requests", "--json", "--endpoint", "/hang", kept, check=False)
        return found.returncode == 0 and parse(found.stdout)

    with ThreadPoolExecutor(1) as client:
        client.submit(ask, fpm, mixed.script, "/hang")
        try:
            [request] = wait_for(hanging, "the request to be written")
            assert agent.metric("request_failures_total", endpoint="GET /throw") == 1
        finally:
            fpm.process.kill()
    assert request["unfinished"] and request["last_stack"][0]["name"] == "sleep"


@pytest.mark.parametrize("count", [40, pytest.param(5000, marks=pytest.mark.long)])
def test_one_slow_wordpress_request_is_found_afterwards(phpperf, workdir, start_wordpress, count):
    site, kept = start_wordpress(), workdir / "kept"
    (site.content / "mu-plugins").mkdir()
    (site.content / "mu-plugins/slow.php").write_text(
        "<?php if (isset($_GET['slow'])) $GLOBALS['wpdb']->query('SELECT SLEEP(1.2) AS held');"
    )
    agent = Agent(phpperf, "-p", site.fpm.pid, "--dir", workdir / "profiles", "--requests", kept)
    moments = []

    def send(number):
        is_slow = number == count // 2
        trace = TRACE if is_slow else f"{number + 1:032x}"
        moments.append(time.time()) if is_slow else None
        headers = {"traceparent": f"00-{trace}-{SPAN}-01"}
        visit(site.nginx.port, "/?slow" if is_slow else "/", headers)
        moments.append(time.time()) if is_slow else None

    with ThreadPoolExecutor(2) as clients:
        list(clients.map(send, range(count)))
    agent.stop()

    since, until = (datetime.fromtimestamp(each).astimezone().isoformat() for each in moments)
    by_time = ("--since", since, "--until", until, "--slower-than", "1.2s")
    [found] = parse(phpperf.run("requests", "--json", "--trace-id", TRACE, kept).stdout)
    assert found in parse(phpperf.run("requests", "--json", *by_time, kept).stdout)
    held = max(found["calls"], key=lambda call: call["ns"] * (call["kind"] == "sql"))
    assert (held["text"], held["count"]) == ("SELECT SLEEP(?) AS held", 1) and held["ns"] >= 1.1e9
    timeline = phpperf.run("requests", "--trace-id", TRACE, kept).stdout
    assert "SELECT SLEEP(?) AS held" in timeline
    assert len(parse(phpperf.run("requests", "--json", kept).stdout)) < max(count / 10, 40)
