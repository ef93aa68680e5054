"""Each finding on real PHP, with its fault and without. test_findings.c has the arithmetic."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import Unavailable, builds, findings
from harness.findings import APP, SCRIPTS, Run, write_classes
from harness.page import Browser
from harness.php import MODES
from harness.processes import accepts, cpu_seconds, free_port, is_idle, on_one_cpu, wait_for
from harness.servers import Fpm, http_get, load

TRUSTING = {"opcache.validate_timestamps": 0}
WALL = ("--mode", "wall")
INCLUDE = "/include?count=300"
# Runs until it has had 0.3 s of CPU time.
SPIN = "do { for ($i = 0; $i < 1e4; $i++) md5($i); $u = getrusage(); }"
SPIN += " while ($u['ru_utime.tv_sec'] + $u['ru_utime.tv_usec'] / 1e6 < 0.3);"


@pytest.fixture
def serve(processes, workdir, php):
    """Starts FPM, by default as it should be set up, and gives it the application's `ask`."""

    def start(ini=None, methods=5, build=php, **options):
        env = {"FOLDER": write_classes(workdir, 300, methods), **options.pop("env", {})}
        options.setdefault("mode", "opcache")
        options.setdefault("workers", 4)
        return Fpm(processes, workdir, build, ini=TRUSTING | (ini or {}), env=env, **options)

    return start


def run(phpperf, fpm, uri, *flags, **options):
    fpm.request(APP, uri)
    return Run(phpperf, *flags).under_load(fpm.process, lambda: fpm.request(APP, uri), **options)


@pytest.mark.sanitized
def test_opcache_off_in_one_pool_of_two(phpperf, serve):
    fpm = serve(other_pools={"slow": {"php_admin_flag[opcache.enable]": "off"}})
    uri = INCLUDE + "&work=50000"
    fpm.request(APP, uri)
    both = Run(phpperf).under_load(
        fpm.process, lambda: [fpm.request(APP, uri, pool=pool) for pool in fpm.sockets], 1
    )
    assert both.ids() == ["opcache_off"]
    found = both.findings["opcache_off"]
    assert "opcache.enable is off" in found["evidence"] and "pool slow," in found["evidence"]
    assert not findings.of_file(phpperf, both.path, "--label", "pool=www")
    alone = findings.of_file(phpperf, both.path, "--label", "pool=slow")["opcache_off"]
    assert alone["ns"] == found["ns"] and alone["share"] > found["share"]
    twice = findings.of_file(phpperf, both.path, both.path)["opcache_off"]
    assert (twice["ns"], twice["bound"]) == (2 * found["ns"], "at_least")


def test_a_script_needs_no_opcache(phpperf, php, workdir):
    folder = write_classes(workdir, 1, 0)
    (folder / "big.php").write_text("<?php if (0) {" + "$a = [$b + 1, f($c)];" * 5000 + "}")
    code = f"for ($i = 0; $i < 100; $i++) require '{folder}/big.php';"
    script = Run(phpperf).of_command(*php.command("-r", code, "--", "-S"))
    assert "[compile]" in phpperf.run("report", script.path, "-n", 1).stdout
    assert not script.findings


FAULTS_OF_OPCACHE = {
    "sound": ("opcache", {}, "", None, None),
    "absent": ("plain", {}, "", "opcache_off", "so each request compiles every file"),
    "keys": ("opcache", {"opcache.max_accelerated_files": 200}, "", "opcache_full", "All 223 keys"),
    "memory": (
        "opcache",
        {"opcache.memory_consumption": 8, "opcache.interned_strings_buffer": 4},
        "",
        "opcache_full",
        "The 8 MiB",
    ),
    "reset": ("opcache", {}, "&reset", "opcache_restarting", "0 for lack of memory, 0 for lack of"),
}


def opcache_cases():
    yield pytest.param("8.2-zts", "absent", marks=pytest.mark.long)
    for name in builds.VERSIONS:
        for fault in FAULTS_OF_OPCACHE:
            is_quick = name == "8.2" and fault in ("keys", "reset")
            yield pytest.param(name, fault, marks=() if is_quick else pytest.mark.long)


@pytest.mark.parametrize("php, fault", opcache_cases(), indirect=["php"])
def test_the_state_of_opcache(phpperf, processes, workdir, php, fault):
    """Under `php -S`, which every build has."""
    mode, ini, query, expected, evidence = FAULTS_OF_OPCACHE[fault]
    port = free_port()
    command = php.command("-q", "-S", f"127.0.0.1:{port}", APP, mode=mode, ini=TRUSTING | ini)
    server = processes.start(command, {"FOLDER": write_classes(workdir, 300, 25)})
    server.wait_until(lambda: accepts(port), "PHP to listen")
    http_get(port, INCLUDE)
    found = Run(phpperf).under_load(server, lambda: http_get(port, INCLUDE + query), requests=4)
    assert found.ids() == [expected] * bool(expected)
    assert not expected or evidence in found.findings[expected]["evidence"]


@pytest.mark.long
def test_opcache_off_under_apache(phpperf, workdir, start_apache):
    folder = write_classes(workdir, 300, 5)
    (folder / "index.php").write_text(f"<?php putenv('FOLDER={folder}');?>{APP.read_text()}")
    apache = start_apache(folder)
    found = Run(phpperf).under_load(apache.process, lambda: apache.get(INCLUDE))
    assert "not loaded" in found.findings["opcache_off"]["evidence"]


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.long)])
def test_timestamps(phpperf, serve, seconds):
    fpm = serve({"opcache.validate_timestamps": 1, "opcache.revalidate_freq": seconds})
    found = run(phpperf, fpm, INCLUDE, requests=30)
    assert found.ids() == ["timestamp_checks"] * (not seconds)
    assert seconds or found.findings["timestamp_checks"]["bound"] == "unknown"


@pytest.mark.long
def test_c_frames_tell_the_share_of_timestamps(phpperf, serve):
    fpm = serve({"opcache.validate_timestamps": 1, "opcache.revalidate_freq": 0})
    found = run(phpperf, fpm, INCLUDE + "&work=0", "--native").findings["timestamp_checks"]
    assert found["bound"] == "measured" and 0.1 < found["share"] < 1


@pytest.mark.parametrize(
    "path, expected, evidence",
    [
        ("/autoload", "autoloading", "in Loader::loadClass."),
        ("/cycles", "cycle_collector", f"in [gc], from {APP}:3"),
    ],
    ids=["autoloading", "cycle_collector"],
)
def test_work_that_stacks_show(phpperf, serve, path, expected, evidence):
    fpm = serve()
    faulty = run(phpperf, fpm, f"{path}?work=5000")
    assert faulty.ids() == [expected] and evidence in faulty.findings[expected]["evidence"]
    assert not run(phpperf, fpm, f"{path}?work=5000&sound").findings


def test_the_session_lock(phpperf, serve):
    fpm = serve(workers=8)
    options = {"cpu_seconds": 0, "requests": 9, "clients": 3}
    locked = run(phpperf, fpm, "/session?work=0", *WALL, **options)
    assert locked.ids() == ["session_lock"]
    assert f"session_start, from {APP}:" in locked.findings["session_lock"]["evidence"]
    assert not run(phpperf, fpm, "/session?work=0&sound", *WALL, **options).ids()


@pytest.mark.parametrize(
    "php, workers",
    [
        ("8.2", 2),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in [("8.2", 8), ("7.4", 2), ("8.4", 2)]
        ),
    ],
    indirect=["php"],
)
def test_a_pool_with_every_worker_busy(phpperf, serve, workers):
    fpm = serve(workers=workers, other_pools={"idle": {"pm.max_children": 3}})
    requests = 50 * min(workers, 3)  # of 50 ms each, so there is time for over ten looks
    found = run(phpperf, fpm, "/sleep?work=0", *WALL, cpu_seconds=0, requests=requests, clients=3)
    assert found.ids() == ["pool_full"] * (workers == 2)
    if workers == 2:
        full = found.findings["pool_full"]
        assert full["share"] is None and "pm.max_children=2," in full["evidence"]
        assert "pool www," in full["evidence"] and "other group" not in full["evidence"]


@pytest.mark.long
def test_dns(phpperf, processes, workdir, php):
    (workdir / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    (workdir / "nsswitch.conf").write_text("hosts: dns\n")
    mounts = "for f in resolv.conf nsswitch.conf; do mount --bind $f /etc/$f; done"
    inside = ["unshare", "--net", "--mount", "sh", "-ec", f'ip link set lo up; {mounts}; exec "$@"']
    resolver = processes.start([*inside, "sh", *php.command(SCRIPTS / "resolver.php")], cwd=workdir)
    resolver.wait_for_output("listening")
    entering = ["nsenter", "--net", "--mount", "--target", resolver.pid]
    for host, expected in [("shop.test.", ["dns"]), ("127.0.0.1", [])]:
        code = f"for ($i = 0; $i < 8; $i++) {{ gethostbyname('{host}'); usleep(30000); }}"
        assert Run(phpperf, *WALL).of_command(*entering, *php.command("-r", code)).ids() == expected


@pytest.mark.long
def test_connecting(phpperf, php, mariadb):
    connect = f"new mysqli(null, 'root', '', 'app', 0, '{mariadb.socket}')"
    for assign, rounds, expected in [("=", 1500, ["connecting"]), ("??=", 20000, [])]:
        code = f"for ($i = 0; $i < {rounds}; $i++) ($db {assign} {connect})->query('DO 1');"
        command = php.command("-r", code, ini={"extension": ["mysqlnd", "mysqli"]})
        assert Run(phpperf, *WALL).of_command(*command).ids() == expected


@pytest.mark.long
@pytest.mark.parametrize("php", ["7.4", "8.2", "8.4"], indirect=True)
def test_xdebug(phpperf, php, serve):
    loaded = {"zend_extension": ["opcache.so", findings.xdebug_for(php)]}
    fpm = serve(loaded)
    unseen = run(phpperf, fpm, "/")
    assert unseen.ids() == ["xdebug"] and unseen.findings["xdebug"]["bound"] == "unknown"
    seen = run(phpperf, fpm, "/", "--native").findings["xdebug"]
    assert seen["bound"] == "at_least" and seen["share"] < 1
    assert not run(phpperf, serve(loaded, env={"XDEBUG_MODE": "off"}), "/").findings


def test_waiting_for_a_cpu(phpperf, processes, php):
    processes.start(on_one_cpu(["sh", "-c", "while :; do :; done"]))
    found = Run(phpperf, *WALL).of_command(*on_one_cpu(php.command("-r", SPIN))).findings
    assert list(found) == ["cpu_wait"]


@pytest.mark.long
def test_sleeping_is_no_wait_for_a_cpu(phpperf, php):
    assert not Run(phpperf, *WALL).of_command(*php.command("-r", "sleep(3);")).findings


@contextmanager
def limited_to(percent):
    """The words that run a command in a cgroup below one with that much of a CPU."""
    v1 = Path("/sys/fs/cgroup/cpu")
    top = (v1 if v1.exists() else v1.parent) / f"phpperf-{os.getpid()}"
    limit = top / ("cpu.cfs_quota_us" if v1.exists() else "cpu.max")
    try:
        (top / "php").mkdir(parents=True)
    except OSError as error:
        raise Unavailable(f"no cgroup can be made: {error}") from None
    try:
        if not limit.exists():
            raise Unavailable("cgroups have no CPU limit here")
        limit.write_text(str(percent * 1000))
        yield ["sh", "-c", f'echo $$ >{top}/php/cgroup.procs && exec "$@"', "sh"]
    finally:
        wait_for(lambda: not (top / "php/cgroup.procs").read_text(), "the cgroup to empty")
        (top / "php").rmdir()
        top.rmdir()


@pytest.mark.long
@pytest.mark.parametrize("mode, bound", [("wall", "at_most"), ("cpu", "unknown")])
def test_throttling(phpperf, php, mode, bound):
    with limited_to(5) as entering:
        found = Run(phpperf, "--mode", mode).of_command(*entering, *php.command("-r", SPIN))
    assert list(found.findings) == ["cpu_throttled"]
    assert found.findings["cpu_throttled"]["bound"] == bound
    with limited_to(200) as entering:
        command = php.command("-r", SPIN.replace("0.3", "1.5"))
        assert not Run(phpperf, "--mode", mode).of_command(*entering, *command).ids()


SQLITE = {"extension": ["pdo", "pdo_sqlite"]}


@pytest.mark.long
def test_n_plus_one_in_a_profile(phpperf, serve, own_php):
    fpm = serve(SQLITE, build=own_php)
    found = run(phpperf, fpm, "/notes", "--calls")
    assert found.ids() == ["n_plus_one"]
    assert "makes 20 calls of [sql SELECT" in found.findings["n_plus_one"]["evidence"]
    assert not run(phpperf, fpm, "/notes?sound", "--calls").findings


@pytest.mark.sanitized
def test_requests_and_its_files_end_with_the_same_findings(phpperf, serve, own_php, workdir):
    fpm = serve(SQLITE, build=own_php, mode="plain", workers=8)
    kept, page = workdir / "run.requests", workdir / "run.html"
    fpm.request(APP, "/notes")
    live = phpperf.start_sampling("requests", "-F", 999, "-p", fpm.pid, "-o", kept, "-o", page)
    uris = ["/include?count=200&work=0", *["/notes?work=0"] * 4]
    with load(lambda: [fpm.request(APP, uri) for uri in uris]):
        fpm.process.wait_for_cpu(0.8)
    live.wait_until(lambda: all(map(is_idle, fpm.workers())), "the last request to end")
    assert live.stop(signal.SIGINT) == 0
    ids = findings.printed_ids(live)
    assert {*ids} - {"cpu_wait"} == {"opcache_off", "n_plus_one"}
    assert "makes 20 calls of" in live.stderr and "What to change" not in live.stdout
    for again in (["requests", kept], ["requests", kept, "--json"], ["report", kept]):
        assert findings.printed(phpperf.run(*again)) == findings.printed(live)
    chosen = phpperf.run("requests", kept, "--endpoint", "/include")
    assert {*findings.printed_ids(chosen)} - {"cpu_wait"} == {"opcache_off"}
    assert all(f'"id":"{name}"' in page.read_text() for name in ids)


@pytest.mark.long
def test_the_page_of_requests_shows_them(phpperf, serve, workdir):
    fpm = serve(mode="plain")
    live = phpperf.start_sampling("requests", "-F", 999, "-p", fpm.pid, "-o", workdir / "run.html")
    with load(lambda: fpm.request(APP, INCLUDE)):
        fpm.process.wait_for_cpu(0.4)
    assert live.stop(signal.SIGINT) == 0
    browser = Browser()
    try:
        browser.open(workdir / "run.html")
        assert "Opcache is off" in browser.text("#findings") and not browser.errors()
        assert not browser.text("#findings-scope")
        browser.click("Failed")
        assert "whole recording" in browser.text("#findings-scope")
    finally:
        browser.close()


@pytest.mark.long
@pytest.mark.parametrize(
    "flags",
    [(), ("--native",), pytest.param(("--calls", *WALL), marks=pytest.mark.alone)],
    ids=["cpu", "native", "wall"],
)
def test_a_healthy_wordpress_has_none(phpperf, start_wordpress, flags):
    site = start_wordpress(workers=4)
    found = Run(phpperf, *flags).under_load(site.fpm.process, site.front_page, cpu_seconds=2)
    assert not found.ids()


@pytest.mark.alone
@pytest.mark.long
def test_the_share_of_opcache_off_against_what_it_saves(phpperf, start_wordpress, monkeypatch):
    """No profile of PHP without opcache can show what the optimizer would save."""
    sites = [start_wordpress(workers=4, mode=mode) for mode in ("plain", "opcache")]
    monkeypatch.setitem(MODES, "opcache", {**MODES["opcache"], "opcache.optimization_level": 0})
    sites.append(start_wordpress(workers=4))
    for site in sites * 8:
        site.front_page()
    before = [cpu_seconds(site.fpm.pid) for site in sites]
    for site in sites * 60:
        site.front_page()
    off, on, unoptimized = (cpu_seconds(site.fpm.pid) - ago for site, ago in zip(sites, before))
    found = Run(phpperf).under_load(sites[0].fpm.process, sites[0].front_page, cpu_seconds=10)
    assert found.ids()[0] == "opcache_off"
    share = found.findings["opcache_off"]["share"]
    print(f"{share=:.1%}, saved {1 - on / off:.1%}, unoptimized {1 - unoptimized / off:.1%}")
    assert share < 1 - on / off
    assert share == pytest.approx(1 - unoptimized / off, abs=0.05)
