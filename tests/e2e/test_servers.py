"""Requests that block outside their script, queries in endpoints, and the other servers."""

import fcntl
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CASES, fastcgi, servers
from harness.blocked import wait_until_asleep
from harness.processes import accepts, free_port

BURN = "<?php function burn() { for ($i = 0; $i < 3e6; $i++); } burn();"


def look(phpperf, pid):
    return json.loads(phpperf.run("oneshot", "--json", "-p", pid).stdout)


def connect(fpm, script, method="GET", **params):
    """Sends a request's head, and neither its body nor reads its reply."""
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(fpm.socket))
    standard = {"REQUEST_METHOD": method, "REQUEST_URI": "/a/1", "SCRIPT_FILENAME": str(script)}
    client.sendall(fastcgi.head(standard | params))
    return client


FORM = {"CONTENT_TYPE": "application/x-www-form-urlencoded", "CONTENT_LENGTH": "9"}
BLOCKS = {
    "slow reader": ("GET", {}, {"output_buffering": "On"}, "[after script]"),
    "slow body": ("POST", FORM, {}, "[before script]"),
    "locked session": (
        "GET",
        {"HTTP_COOKIE": "PHPSESSID=a"},
        {"session.auto_start": 1},
        "[before script]",
    ),
}


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize(
    "php, mode", [("7.4", "plain"), ("8.2", "plain"), ("8.4", "opcache")], indirect=["php"]
)
def test_a_request_that_blocks_with_no_frame_is_not_idle(phpperf, start_fpm, workdir, mode, block):
    method, params, ini, phase = BLOCKS[block]
    fpm = start_fpm(workers=2, mode=mode, ini=ini | {"session.save_path": workdir})
    with open(workdir / "sess_a", "w") as session:
        fcntl.flock(session, fcntl.LOCK_EX)
        with phpperf.recording(
            "--mode", "wall", "-F", 999, "--by", "endpoint", "-p", fpm.pid
        ) as hooked:
            client = connect(fpm, CASES / "big_reply.php", method, **params)
            fpm.process.wait_until(
                lambda: [g for g in look(phpperf, fpm.pid)["groups"] if g["state"] == "blocked"],
                "it to block",
            )
            for worker in fpm.workers():
                wait_until_asleep(worker)
            seen = look(phpperf, fpm.pid)
            # Not the master, which runs once a second.
            workers = [word for pid in fpm.workers() for word in ("-p", pid)]
            late = phpperf.record(
                "--mode", "wall", "-F", 999, "--by", "endpoint", "-d", "200ms", *workers
            )
        client.close()
    stack = (f"[endpoint {method} /a/{{id}}]", "[outside php code]", phase, "[waiting]")
    assert set(late.profile) == {stack} and late.profile.total() >= 190
    assert hooked.profile[stack] >= 400, hooked.profile
    (group,) = seen["groups"]
    assert [frame["name"] for frame in group["frames"]] == [phase, "[outside php code]"]
    assert group["threads"][0]["endpoint"] == f"{method} /a/{{id}}" and seen["idle"] == 1


def test_servers_are_idle_between_requests(phpperf, start_fpm, start_apache, workdir):
    (workdir / "index.php").write_text(BURN)
    fpm, apache = start_fpm(), start_apache(workdir)
    fpm.request(workdir / "index.php")
    apache.get("/")
    for worker in fpm.workers():
        wait_until_asleep(worker)
    recording = phpperf.record("--mode", "wall", "-d", "200ms", "-p", fpm.pid, "-p", apache.pid)
    assert not recording.profile.under("[waiting]")


def test_a_script_whose_last_output_blocks(phpperf, processes, php):
    command = php.command("-r", "ob_start(); echo str_repeat('x', 1 << 20);")
    process = processes.start(command, stdout=-1)
    wait_until_asleep(process.pid)
    (group,) = look(phpperf, process.pid)["groups"]
    assert group["frames"][-1]["name"] == "[outside php code]"


def endpoints_of(profile):
    return {stack[0][len("[endpoint ") : -1] for stack in profile.under("burn")}


@pytest.mark.sanitized
@pytest.mark.parametrize("server", ["fpm", "apache"])
def test_routes_name_query_keys(phpperf, start_fpm, start_apache, workdir, server):
    for name in "index.php", "ajax.php":
        (workdir / name).write_text(BURN)
    target = start_fpm() if server == "fpm" else start_apache(workdir)
    routes = ["/ajax.php?action=*", "/?s", "/?p", "/wiki?action=edit&title"]
    asked = {
        "/ajax.php?nonce=hunter2&action=heartbeat": "/ajax.php?action=heartbeat",
        "/ajax.php?action=a&action=42&x=hunter2": "/ajax.php?action={id}",
        "/ajax.php?actions=hunter2": "/ajax.php",
        "/?s=hunter2": "/?s",
        f"/?long={'x' * 900}&p=1": "/?p",
        "/?secret=hunter2": "/",
        "/wiki?title=hunter2&action=edit": "/wiki?action=edit&title",
        "/wiki?title=hunter2&action=view": "/wiki",
    }
    flags = [word for route in routes for word in ("--route", route)]
    with phpperf.recording("-F", 4999, "--by", "endpoint", *flags, "-p", target.pid) as recording:
        for uri in asked:
            target.request(workdir / "index.php", uri) if server == "fpm" else target.get(uri)
    assert endpoints_of(recording.profile) == {f"GET {name}" for name in asked.values()}


def test_too_many_query_keys_are_refused(phpperf):
    many = "/?" + "&".join(f"k{number}" for number in range(17))
    assert "at most 16 query keys" in phpperf.error("record", "--all", "--route", many)


def test_plain_cgi(phpperf, php, workdir):
    (workdir / "index.php").write_text(BURN)
    env = {"GATEWAY_INTERFACE": "CGI/1.1", "REDIRECT_STATUS": 200, "REQUEST_METHOD": "GET"}
    env |= {"SCRIPT_FILENAME": workdir / "index.php", "SCRIPT_NAME": "/index.php"}
    for more, name in ({"REQUEST_URI": "/orders/7?a=b"}, "/orders/{id}"), ({}, "/index.php"):
        recording = phpperf.record(
            "-F", 4999, "--by", "endpoint", "--", php.cgi, "-n", env=env | more
        )
        assert endpoints_of(recording.profile) == {f"GET {name}"}


@pytest.mark.parametrize("path", ["/a", "/style.css"])
def test_a_router_is_the_script_of_the_built_in_server(phpperf, processes, php, workdir, path):
    (workdir / "router.php").write_text(BURN)
    (workdir / "style.css").touch()
    port = free_port()
    server = processes.start(php.command("-S", f"127.0.0.1:{port}", "router.php"), cwd=workdir)
    server.wait_until(lambda: accepts(port), "the server")
    with phpperf.recording("-F", 4999, "--by", "script", "-p", server.pid) as recording:
        servers.http_get(port, path)
    assert {stack[0] for stack in recording.profile.under("burn")} == {
        f"[script {workdir}/router.php]"
    }


@pytest.mark.parametrize("php", ["7.4", "8.4"], indirect=True)
def test_fpm_behind_its_loader_has_its_pool(phpperf, start_fpm, workdir):
    (workdir / "index.php").write_text(BURN)
    fpm = start_fpm()
    with phpperf.recording("-F", 4999, "--by", "pool", "-p", fpm.pid) as recording:
        fpm.request(workdir / "index.php")
    assert {stack[0] for stack in recording.profile.under("burn")} == {"[pool www]"}
    assert look(phpperf, fpm.pid)["idle"] == 1


@pytest.mark.parametrize("more", [0, 1])
def test_a_path_or_pool_that_is_cut_says_so(phpperf, start_fpm, workdir, more):
    (workdir / "index.php").write_text("<?php sleep(600);")
    pool, path, dots = "p" * 80, "/" + "x" * 254, "..." * more
    fpm = start_fpm(name=pool + "p" * more)
    with ThreadPoolExecutor() as threads:
        threads.submit(fpm.request, workdir / "index.php", path + "x" * more)
        try:
            groups = fpm.process.wait_until(
                lambda: [
                    g for g in look(phpperf, fpm.pid)["groups"] if g["frames"][0]["name"] == "sleep"
                ],
                "the request",
            )
        finally:
            fpm.process.kill()
    (thread,) = groups[0]["threads"]
    assert (thread["pool"], thread["endpoint"]) == (pool + dots, f"GET {path}{dots}")
