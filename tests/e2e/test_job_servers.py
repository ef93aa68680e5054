"""Requests and jobs of other long-running PHP: stand-ins for servers, WordPress, the console."""

import shutil
import subprocess
from collections import Counter

import pytest

from harness import source_builds
from harness.laravel import library_ini
from harness.processes import is_idle
from harness.requests import ask, parse, watching
from harness.workers import JOBS

long = pytest.mark.long
SERVERS = ["roadrunner", "swoole", "amphp", "octane"]
SERVERS += [pytest.param(name, marks=long) for name in ("octane-roadrunner", "old-swoole")]
ORDER, CART = "GET /orders/{id}", "POST /cart"
LINES = ["GET /orders/1?hunter2, POST /cart, GET /orders/1?hunter2", "GET /orders/1?hunter2"]


class Server:
    """It prints a line each time that it waits for one."""

    def __init__(self, processes, command, env=None):
        self.process = processes.start(command, env, stdin=subprocess.PIPE)
        self.pid = self.process.pid
        self.send()

    def send(self, *lines):
        waits = max(self.process.stdout.count("waiting"), 1) + len(lines)
        self.process.popen.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.process.popen.stdin.flush()
        self.process.wait_until(
            lambda: self.process.stdout.count("waiting") == waits and is_idle(self.pid), "answers"
        )


@pytest.fixture
def start_server(processes, php, oddities):
    def start(name, mode="plain"):
        command = php.command(JOBS / "servers.php", name, mode=mode, ini=oddities)
        return Server(processes, command, {"RR_MODE": "http"} if "roadrunner" in name else {})

    return start


@pytest.mark.parametrize("mode", ["plain", pytest.param("opcache", marks=long)])
@pytest.mark.parametrize("name", SERVERS)
def test_each_request_is_listed_with_its_own_time(phpperf, start_server, name, mode):
    server = start_server(name, mode)
    with watching(phpperf, "-p", server.pid, "-o", "all.requests") as requests:
        server.send(*LINES)
    assert Counter(r["endpoint"] for r in requests) == {ORDER: 3, CART: 1}
    # Its first and its last turn begin that far apart, and what it waits for others is no CPU time.
    assert all(r["duration_ns"] >= 40e6 > r["cpu_ns"] and r["approximate"] for r in requests)
    folded = phpperf.run("report", "-f", "folded", "--by", "endpoint", "all.requests").stdout
    for line in folded.splitlines():
        if "handle_" in line:
            own = ORDER if "handle_get" in line.rpartition("turn;")[2] else CART
            assert line.startswith(f"[endpoint {own}];"), folded
    assert "handle_get" in folded and "handle_post" in folded and "fgets" not in folded


def test_a_fiber_with_no_id_keeps_its_label_and_is_not_listed(phpperf, start_server):
    server = start_server("amphp-no-ids")
    with phpperf.recording("--mode", "wall", "--by", "endpoint", "-p", server.pid) as recording:
        with watching(phpperf, "-p", server.pid) as requests:
            server.send(*LINES)
    for function, endpoint in ("handle_get", ORDER), ("handle_post", CART):
        labels = {stack[0] for stack in recording.profile.under(function)}
        assert labels == {f"[endpoint {endpoint}]"}
    assert not requests
    assert recording.stats["jobs"]["without_id"] >= 12
    assert "give their rule an id" in recording.process.stderr


@long
def test_a_script_that_only_fills_in_server_is_no_request(phpperf, processes, php):
    code = "$_SERVER += ['REQUEST_METHOD' => 'GET', 'REQUEST_URI' => '/']; usleep(9000);"
    command = php.command("-r", code)
    assert not parse(phpperf.run("requests", "--json", "--", *command).stdout)
    (request,) = parse(phpperf.run("requests", "--json", "--", *command, env={"RR_MODE": 1}).stdout)
    assert request["endpoint"] == "GET /"


@pytest.mark.parametrize("php", ["8.2-zts-host"], indirect=True)
def test_the_requests_of_a_frankenphp_worker_are_exact(phpperf, processes, php):
    host = source_builds.threaded_host(php.binary, JOBS / "worker_host.c")
    server = Server(processes, [host, JOBS / "frankenphp.php"])
    paths = ["/worker.php", *["/quick"] * 20, "/missing", "/slow/7?hunter2"]
    with watching(phpperf, "-p", server.pid) as requests:
        server.send(*(f"GET {path}" for path in paths))
    expected = [(f"GET {path}", 404 if path == "/missing" else 200) for path in paths[:-1]]
    assert [(r["endpoint"], r["status"]) for r in requests] == [*expected, ("GET /slow/{id}", 200)]
    assert not any(r.get("approximate") for r in requests)
    assert not any(r.get("peak_bytes") for r in requests[1:])  # it would be the worker's
    assert requests[-1]["duration_ns"] >= 60e6


def test_a_command_is_a_request_unless_it_runs_jobs(phpperf, processes, php):
    ini = library_ini(processes, php, "intl")

    def requests_of(name):
        command = php.command(JOBS / "own_loop.php", name, ini=ini)
        flags = ["--json", "--rules", JOBS / "own_loop.rules"]
        return parse(phpperf.run("requests", *flags, "--", *command).stdout)

    (command,) = requests_of("app:import")
    assert command["endpoint"] == "command app:import" and command["duration_ns"] >= 100e6
    assert [r["endpoint"] for r in requests_of("app:drain")] == ["job Mail"] * 20


def test_a_request_keeps_the_jobs_that_it_runs_unless_they_are_asked_for(phpperf, start_fpm):
    fpm = start_fpm()

    def labels(*flags):
        flags += ("--mode", "wall", "--by", "endpoint", "-p", fpm.pid)
        with phpperf.recording(*flags) as recording:
            ask(fpm, JOBS / "in_request.php", "/run")
        return {stack[0] for stack in recording.profile.under("usleep")}

    assert labels("--endpoint", "GET /run") == {"[endpoint GET /run]"}
    assert labels("--jobs") == {"[endpoint job shop_sync]"}


@long
def test_events_of_wordpress_are_jobs_inside_its_cron(phpperf, start_wordpress, own_php):
    site = start_wordpress(php=own_php)
    (site.content / "mu-plugins").mkdir()
    shutil.copy(JOBS / "cron.php", site.content / "mu-plugins")
    with watching(phpperf, "--jobs", "-p", site.fpm.pid, "-o", "all.requests") as requests:
        ask(site.fpm, JOBS / "wordpress_cron.php", "/wp-cron.php", HTTP_HOST="127.0.0.1")
        stored = phpperf.folder / "all.requests"
        site.fpm.process.wait_until(
            lambda: "wp-cron" in phpperf.run("requests", stored, check=False).stdout, "its end"
        )
    names = ["job shop_digest", "job shop_sync", "job shop_sync", "job action_scheduler_run_queue"]
    assert [r["endpoint"] for r in requests] == [*names, "GET /wp-cron.php"]
    digest, *_, cron = requests
    assert [call["text"] for call in digest["calls"] if call["kind"] == "sql"] == [
        "SELECT SLEEP(?)"
    ]
    assert cron["duration_ns"] >= 100e6 and not cron.get("approximate")
    assert "[hook shop_digest]" in phpperf.run("report", "-f", "folded", stored).stdout
