"""What the agent sends, and how it is steered while it runs."""

import os
import resource
import signal
import socket
import urllib.error
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, FOREVER
from harness.agent import Agent, read_folder
from harness.processes import cpu_seconds
from harness.profiler import timers_of
from harness.receiver import SINKS, Receiver
from harness.servers import http_get, load, require_program
from harness.wire import label_values, merged

FAST = ("-F", 500, "--interval", "200ms", "--cpu-budget", "off")
PERIOD_NS = 2_000_000
FRONT_CONTROLLER = CASES / "front_controller.php"


@pytest.fixture
def receiver():
    with Receiver().start() as started:
        yield started


@pytest.fixture
def busy(processes, php):
    return processes.start(php.command(CASES / "deep.php", 600, 3))


@pytest.mark.sanitized
def test_every_sink_gets_each_sample_once(phpperf, start_fpm, receiver, workdir):
    fpm, folder = start_fpm(), workdir / "new" / "profiles"
    flags = ("--dir", folder, "--host", "web-1", "--label", 'x=zoné "1"')
    config = "[services]\nshop = pool w?w\n"
    agent = Agent(phpperf, "-p", fpm.pid, *FAST, *receiver.flags(), *flags, config=config)
    with load(lambda: [fpm.request(FRONT_CONTROLLER, uri) for uri in ("/products", "/orders/7")]):
        agent.wait_for("samples_total", 400)
        agent.wait_for("intervals_total", 2)
        kept = agent.stop()

    files = read_folder(folder)
    assert merged(files).total() == kept * PERIOD_NS
    assert folder.stat().st_mode & 0o007 == 0
    for before, after in zip(files, files[1:]):
        assert before.start_ns + before.duration_ns < after.start_ns + 5_000_000
    for uploads in [files, *map(receiver.uploads, SINKS)]:
        assert merged(uploads, service_name="shop", host="web-1", x='zoné "1"') == merged(files)
        assert {version[:3] for version in label_values(uploads, "php_version")} == {"8.2"}
        for endpoint, own, other in [
            ("GET /products", "list_products", "show_order"),
            ("GET /orders/{id}", "show_order", "list_products"),
        ]:
            profile = merged(uploads, endpoint=endpoint)
            assert profile == merged(files, endpoint=endpoint)
            assert profile[str(FRONT_CONTROLLER), own, "spin"] and other not in profile.frames()
    for sink in ("pyroscope", "otlp"):
        assert len({upload.id for upload in receiver.uploads(sink)}) == len(receiver.uploads(sink))

    report = phpperf.run("report", folder, "--since", "1h", "-f", "folded").stdout
    assert sum(int(line.split()[-1]) for line in report.splitlines()) == kept


def test_by_default_all_php_is_sampled_and_named(phpperf, processes, php, receiver, workdir):
    script = workdir / f"{workdir.name}.php"
    script.write_text("<?php function ours() { for (;;); } ours();")
    agent = Agent(phpperf, "--interval", "200ms", "--parca", receiver.url)
    processes.start(php.command(script))

    def ours():
        return merged(receiver.uploads("parca"), host=socket.gethostname()).under(str(script))

    assert set(agent.process.wait_until(ours, "the script")) == {(str(script), "ours")}
    assert agent.metric("wanted_rate_hertz") == 19 and agent.metric("cpu_budget_ratio") == 0.01


def test_endpoints_are_capped_across_intervals(phpperf, start_fpm, receiver):
    fpm, config = start_fpm(), "[agent]\nmax_endpoints = 3\nroute = /users/{name}\n"
    agent = Agent(phpperf, "-p", fpm.pid, *FAST, "--parca", receiver.url, config=config)
    fpm.request(FRONT_CONTROLLER, "/users/ann")
    for page in "abcdefghijkl":
        for uri in ("/users/bob", f"/{page}", f"/{page}{page}", f"/{page}"):
            fpm.request(FRONT_CONTROLLER, uri)
        if page in "dh":
            agent.wait_for("intervals_total", 1)
        if page == "f":
            agent.reload(config.replace("3", "50"))
    agent.stop()
    endpoints = label_values(receiver.uploads("parca"), "endpoint")
    assert len(endpoints) == 4 and {"GET /users/{name}", "[other endpoints]"} < endpoints


def test_idle_intervals_count_in_a_folder_and_are_not_pushed(phpperf, start_fpm, receiver, workdir):
    flags = ("--dir", workdir / "profiles", *receiver.flags())
    agent = Agent(phpperf, "-p", start_fpm().pid, "-F", 1, "--interval", "200ms", *flags)
    agent.wait_for("intervals_total", 5)
    kept = agent.stop()
    assert sum(file.duration_ns for file in read_folder(workdir / "profiles")) > 4 * 190_000_000
    assert all(len(receiver.uploads(sink)) <= kept for sink in SINKS)


def test_wall_mode_gives_both_profiles(phpperf, processes, php, receiver, workdir):
    target = processes.start(php.command(CASES / "waits.php", 600))
    flags = ("--mode", "wall", "--dir", workdir / "profiles", *receiver.flags())
    agent = Agent(phpperf, "-p", target.pid, *FAST, *flags)
    agent.wait_for("waits_total", 60)
    kept = agent.stop()
    files = read_folder(workdir / "profiles")
    assert {upload.kind for upload in files} == {"wall"}
    for uploads in map(receiver.uploads, SINKS):
        wall, cpu = merged(uploads, "wall"), merged(uploads, "cpu")
        assert wall == merged(files, "wall") and wall.share("nap") > 0.15
        assert cpu == wall.where(lambda stack: not stack[-1].startswith("[waiting"))
        assert cpu.total() == kept * PERIOD_NS and cpu.share("compute") > 0.8


def test_a_deep_stack_keeps_both_ends(phpperf, processes, php, receiver):
    target = processes.start(php.command(CASES / "deep.php", 600, 3000))
    agent = Agent(phpperf, "-p", target.pid, *FAST, "--pyroscope", receiver.url)
    agent.wait_for("samples_total", 20)
    agent.stop()
    [(stack, _)] = merged(receiver.uploads("pyroscope")).most_common(1)
    assert stack[:2] == (str(CASES / "deep.php"), "phase") and stack[-1] == "leaf"
    assert any(frame.endswith("frames omitted]") for frame in stack)


def test_names_from_a_target_stay_within_limits(phpperf, start_fpm, receiver, workdir):
    """The receiver refuses invalid UTF-8, long values and large profiles."""
    fpm = start_fpm(env={"SCRATCH": workdir})
    flags = ("-F", 2000, "--interval", "5m", "--cpu-budget", "off", "--dir", workdir / "profiles")
    agent = Agent(phpperf, "-p", fpm.pid, *flags, *receiver.flags())
    script = FIXTURES / "agent" / "unique_names.php"
    with load(lambda: fpm.request(script, f"/é\"\n{'y' * 3000}?names=200&spin=500&padding=400")):
        agent.wait_for("samples_total", 4000)
        agent.stop()
    for uploads in map(receiver.uploads, SINKS):
        assert merged(uploads) == merged(read_folder(workdir / "profiles"))
        assert sum(len(upload.samples) > 200 for upload in uploads) > 1


@pytest.mark.sanitized
def test_reload_applies_a_good_file_and_outlives_a_bad_one(phpperf, busy, receiver, workdir):
    def config(release, rate):
        settings = f"[agent]\ninterval = 200ms\ncpu_budget = off\nrate = {rate}\n"
        return f"{settings}[labels]\nrelease = {release}\n[parca]\nurl = {receiver.url}\n"

    def wait_for_release(release):
        seen = len(receiver.accepted)
        agent.process.wait_until(
            lambda: release in label_values(receiver.uploads("parca")[seen:], "release"), release
        )

    agent = Agent(phpperf, "-p", busy.pid, config=config("one", 100))
    wait_for_release("one")
    agent.reload(config("two", "fast"))
    assert f"{agent.config}:5: rate must be" in agent.process.stderr
    assert agent.metric("reloads_total", result="refused") == 1
    wait_for_release("one")
    agent.reload(config("three", 250) + f"[folder]\npath = {workdir}/profiles\n")
    wait_for_release("three")
    assert agent.metric("rate_hertz") == 250 and "restart" not in agent.process.stderr
    agent.reload(f"[agent]\nmode = wall\n[folder]\npath = {workdir}/profiles\n")
    assert "change only with a restart" in agent.process.stderr
    agent.stop()
    assert label_values(read_folder(workdir / "profiles"), "release") == {"three"}
    assert label_values(receiver.uploads("parca"), "release") == {"one", "three"}


def test_past_its_budget_the_rate_falls_and_weights_stay_right(phpperf, processes, php, workdir):
    target = processes.start(php.command(CASES / "deep.php", 600, 900))
    target.wait_for_cpu(0.05)
    target.popen.send_signal(signal.SIGSTOP)
    flags = ("-F", 5000, "--interval", "1s", "--cpu-budget", "1%", "--dir", workdir / "out")
    agent = Agent(phpperf, "-p", target.pid, *flags)
    before = cpu_seconds(target.pid)
    target.popen.send_signal(signal.SIGCONT)
    agent.process.wait_for_output("lowering the rate from 5000 Hz")
    assert agent.metric("rate_hertz") < 5000
    target.wait_for_cpu(1)
    used = cpu_seconds(target.pid) - before
    kept = agent.stop()
    seconds = merged(read_folder(workdir / "out")).total() / 1e9
    assert seconds == pytest.approx(used, rel=0.2) and kept < 0.9 * 5000 * seconds


@pytest.mark.sanitized
def test_metrics_and_health(phpperf, processes, busy, receiver, workdir):
    folders = ("--dir", workdir / "out", "--requests", workdir / "requests")
    agent = Agent(phpperf, "-p", busy.pid, *FAST, *folders, *receiver.flags())
    with socket.create_connection(("127.0.0.1", agent.port)) as silent_client:
        silent_client.sendall(b"GET /met")
        agent.wait_for("profiles_total", 2, sink="otlp", fate="delivered")
    assert http_get(agent.port, "/healthz") == "ok\n"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        http_get(agent.port, "/")
    assert agent.metric("requests_dropped_total") == 0
    assert {upload.kind for upload in read_folder(workdir / "out")} == {"cpu"}
    page = workdir / "metrics"
    page.write_text(http_get(agent.port, "/metrics"))
    with page.open() as text:
        processes.run([require_program("promtool", "prometheus"), "check", "metrics"], stdin=text)

    taken = f"127.0.0.1:{agent.port}"
    message = phpperf.error("agent", "-p", busy.pid, "--dir", workdir, "--metrics", taken)
    assert f"{taken}: Address already in use" in message
    agent.stop()


def test_nothing_listens_and_no_http_library_loads_unasked(phpperf, busy, workdir):
    process = phpperf.start("agent", "-p", busy.pid, "--dir", workdir / "out")
    process.wait_for_output("a profile goes to")
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    assert "libc.so" in maps and "libcurl" not in maps and "libmicrohttpd" not in maps


def test_the_budget_counts_the_hook_on_processes_that_are_not_php(
    phpperf, processes, start_fpm, workdir
):
    agent = Agent(phpperf, "-p", start_fpm().pid, "--mode", "wall", "--dir", workdir / "profiles")
    before, switches = agent.metric("cpu_seconds_total", **{"in": "bpf"}), 20_000
    processes.run(["python3", "-c", f"import time; [time.sleep(1e-6) for _ in range({switches})]"])
    least_cost = 5e-9  # the call of a BPF program, and two look-ups
    assert agent.metric("cpu_seconds_total", **{"in": "bpf"}) - before > switches * least_cost


def test_sampling_goes_on_when_the_rate_cannot_be_changed(phpperf, processes, php, receiver):
    target = processes.start(php.command(CASES / "call_chains.php", FOREVER))
    flags = ("-F", 500, "--interval", "200ms", "--parca", receiver.url)
    agent = Agent(phpperf, "-p", target.pid, *flags, config="[agent]\ncpu_budget = off")
    agent.wait_for("samples_total", 1)
    timers = timers_of(agent.process.pid)
    # Room for the configuration's file, but not for a second set of timers.
    taken = {int(fd) for fd in os.listdir(f"/proc/{agent.process.pid}/fd")}
    free = [fd for fd in range(max(taken) + 4) if fd not in taken]
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (free[1] + 1, free[1] + 1))
    agent.config.write_text("version = 1\n[agent]\ncpu_budget = 0.001%\n")
    agent.process.popen.send_signal(signal.SIGHUP)
    agent.process.wait_for_output("the rate stays at")
    assert timers and timers_of(agent.process.pid) == timers


def test_metrics_with_no_host_are_served_over_both_ip_versions(
    phpperf, processes, start_fpm, workdir
):
    script = f"""
        ip link set lo up
        {phpperf.binary} agent -p {start_fpm().pid} --dir {workdir}/profiles --metrics :9464 &
        for host in 127.0.0.1 ::1; do
            until (exec 3<>/dev/tcp/$host/9464) 2>/dev/null; do sleep 0.05; done
        done
        echo both answer; wait"""
    processes.start(["unshare", "--net", "bash", "-c", script]).wait_for_output("both answer")
