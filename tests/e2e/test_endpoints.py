"""Profiles by endpoint, and --slower-than."""

import itertools
import shutil
import string
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CASES, servers
from harness.blocked import wait_until_asleep

SCRIPT = CASES / "front_controller.php"
OWNERS = {
    "list_products": "[endpoint GET /products]",
    "show_order": "[endpoint GET /orders/{id}]",
    "checkout": "[endpoint POST /checkout]",
}


def shop(fpm, rounds):
    for number in range(rounds):
        fpm.request(SCRIPT, "/products?hunter2=1")
        fpm.request(SCRIPT, f"/orders/{number}?hunter2=2")
        if number % 3 == 0:
            fpm.request(SCRIPT, "/checkout", "POST")


def owners(profile):
    return {(frame, stack[0]) for stack in profile for frame in stack if frame in OWNERS}


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "php, mode",
    [("8.2", "plain"), ("8.2", "opcache"), ("7.4", "plain"), ("8.4", "opcache")],
    indirect=["php"],
)
def test_every_sample_is_under_its_own_endpoint(phpperf, start_fpm, mode):
    fpm = start_fpm(workers=16, mode=mode, pool={"pm.max_requests": 5})
    first_workers = set(fpm.workers())
    with phpperf.recording("-F", 999, "--by", "endpoint", "-p", fpm.pid) as recording:
        with servers.load(lambda: shop(fpm, 3), clients=3):
            fpm.process.wait_until(lambda: len(first_workers & set(fpm.workers())) < 4, "churn")
    in_php = recording.profile.under(str(SCRIPT))
    assert owners(in_php) == set(OWNERS.items())
    assert {stack[0] for stack in in_php} == set(OWNERS.values())
    assert "hunter2" not in recording.path.read_text()
    assert recording.stats["kept"] >= 0.99 * recording.stats["ticks"]


@pytest.mark.parametrize("mode", ["cpu", "wall", "offcpu"])
def test_slower_than_keeps_only_checkout(phpperf, start_fpm, mode):
    fpm = start_fpm(workers=16, pool={"pm.max_requests": 5})
    arguments = ("--mode", mode, "-F", 999, "--slower-than", "100ms", "--by", "endpoint")
    paths = ("/" + "".join(word) for word in itertools.product(string.ascii_lowercase, repeat=2))
    quick = set()

    def send_short():
        """On a busy machine any request may be slow. None is slower than its client finds it."""
        path, start = next(paths), time.monotonic()
        fpm.request(SCRIPT, path)
        if time.monotonic() - start < 0.1:
            quick.add(f"[endpoint GET {path}]")

    with phpperf.recording(*arguments, "-p", fpm.pid) as recording:
        for checkouts in range(1, 6):
            fpm.process.wait_until(lambda: send_short() or len(quick) >= 2 * checkouts, "quick")
            fpm.request(SCRIPT, "/checkout", "POST")
    profile, stats = recording.profile, recording.stats
    assert not quick & profile.frames(), profile
    assert owners(profile.under("checkout")) == {("checkout", OWNERS["checkout"])}
    asleep = profile.ending("usleep", "[waiting]").total()
    assert asleep == 0 if mode == "cpu" else asleep >= 5 * 148, profile

    listed = [r for r in stats["slowest_requests"] if r["endpoint"] == "POST /checkout"]
    assert len(listed) == 5 and all(request["duration_ns"] > 170e6 for request in listed)
    assert "POST /checkout (pid " in recording.process.stderr
    assert recording.ticks_accounted_for() == stats["ticks"]
    assert (stats["filtered"] > 0) == (stats["ticks"] > 0) == (mode != "offcpu")


def test_slower_than_shows_a_request_that_began_earlier_and_has_not_ended(
    phpperf, start_fpm, workdir
):
    script = workdir / "index.php"
    script.write_text(f"<?php function hang() {{ touch('{workdir}/in'); sleep(1000); }} hang();")
    fpm = start_fpm(mode="opcache")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fpm.request, script, "/hang")
        try:
            fpm.process.wait_until((workdir / "in").exists, "the request")
            wait_until_asleep(fpm.workers()[0])
            arguments = ("--mode", "wall", "--slower-than", "150ms", "-d", "100ms")
            recording = phpperf.record(*arguments, "-p", fpm.pid)
        finally:
            fpm.process.kill()
    assert set(recording.profile) == {(str(script), "hang", "sleep", "[waiting]")}
    (request,) = recording.stats["slowest_requests"]
    assert request["endpoint"] == "GET /hang" and not request["finished"]


def test_mod_php_gives_the_path_from_before_the_rewrite(phpperf, start_apache, workdir):
    shutil.copy(SCRIPT, workdir / "index.php")
    apache = start_apache(workdir)
    with phpperf.recording("-F", 1999, "--by", "endpoint", "-p", apache.pid) as recording:
        for number in range(15):
            apache.get("/products?hunter2=1")
            apache.get(f"/orders/{number}")
    assert owners(recording.profile) == set(OWNERS.items()) - {("checkout", OWNERS["checkout"])}


def test_routes_the_cap_and_the_filter(phpperf, start_fpm):
    fpm = start_fpm()
    common = ("-F", 4999, "--by", "endpoint", "--route", "/users/{name}", "-p", fpm.pid)
    with phpperf.recording("--max-endpoints", 3, *common) as capped:
        with phpperf.recording("--endpoint", "GET /users/*", *common) as filtered:
            for path in ["/users/ann", "/users/bob", "/a", "/b", "/c", "/d"] * 5:
                fpm.request(SCRIPT, path)
    names = {stack[0] for stack in capped.profile.under("show_order")}
    assert len(names) == 4 and "[endpoint [other endpoints]]" in names
    assert {stack[0] for stack in filtered.profile} == {"[endpoint GET /users/{name}]"}
    assert filtered.stats["filtered"] > filtered.stats["kept"]
