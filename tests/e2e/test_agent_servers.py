"""The agent against real receivers, named by the variables in docs/development.md."""

import base64
import ctypes
import datetime
import gzip
import json
import os
import urllib.parse

import pytest

from harness import CASES, Unavailable, wire
from harness.agent import Agent, read_folder
from harness.processes import accepts
from harness.servers import http_get, load

CLONE_NEWNET = 0x40000000
PORT = 7070
URL = f"http://127.0.0.1:{PORT}"
ENDPOINTS = {"/products": "GET /products", "/orders/7": "GET /orders/{id}"}


@pytest.fixture
def start_server(phpperf, processes, workdir):
    """From then on this thread, and all that it starts, has no network but its own loopback."""
    libc = ctypes.CDLL(None)

    def start(variable, *arguments):
        if variable not in os.environ:
            raise Unavailable(f"set {variable} to the receiver's program")
        assert libc.unshare(CLONE_NEWNET) == 0
        processes.run(["ip", "link", "set", "lo", "up"])
        server = processes.start([os.environ[variable], *arguments], cwd=workdir)
        server.wait_until(lambda: accepts(PORT), "the receiver to listen")
        return server

    with open("/proc/thread-self/ns/net") as network:
        yield start
        assert libc.setns(network.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def push(phpperf, start_fpm, workdir):
    """Profiles a pool to the sink and to a folder, and returns what the folder got."""

    def run(sink, host, mode="cpu"):
        fpm, folder = start_fpm(), workdir / host
        flags = ("-F", 500, "--interval", "300ms", "--service", "shop", "--host", host)
        flags += ("--cpu-budget", "off", "--mode", mode)
        agent = Agent(phpperf, "-p", fpm.pid, *flags, f"--{sink}", URL, "--dir", folder)
        with load(lambda: [fpm.request(CASES / "front_controller.php", uri) for uri in ENDPOINTS]):
            agent.wait_for("samples_total", 300)
        agent.stop()
        assert "rejected" not in agent.process.stderr and "abandoned" not in agent.process.stderr
        return read_folder(folder)

    return run


def assert_same(arrived, sent):
    assert wire.merged(arrived, service_name="shop", host="web-1") == wire.merged(sent)
    for endpoint in ENDPOINTS.values():
        expected = wire.merged(sent, endpoint=endpoint)
        assert "spin" in expected.frames() and wire.merged(arrived, endpoint=endpoint) == expected


def query_parca(kind, **labels):
    now, hour = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(hours=1)
    selector = ",".join(f'{name}="{value}"' for name, value in labels.items())
    name = "process_cpu" if kind == "cpu" else kind
    query = {
        "mode": "MODE_MERGE",
        "report_type": "REPORT_TYPE_PPROF",
        "merge.start": (now - hour).isoformat(),
        "merge.end": (now + hour).isoformat(),
        "merge.query": f"{name}:{kind}:nanoseconds:{kind}:nanoseconds:delta{{{selector}}}",
    }
    reply = json.loads(http_get(PORT, f"/api/profiles/query?{urllib.parse.urlencode(query)}"))
    data = gzip.decompress(base64.b64decode(reply["pprof"]))
    profile = wire.message_types()["wire.Pprof"].FromString(data)
    return wire.merged([wire.pprof_upload(profile)], kind)


def test_parca_merges_two_hosts(start_server, push, workdir):
    bucket = {"type": "FILESYSTEM", "config": {"directory": "data"}}
    (workdir / "parca.yaml").write_text(json.dumps({"object_storage": {"bucket": bucket}}))
    flags = ["--debuginfod-upstream-servers=", f"--profile-share-server=127.0.0.1:{PORT}"]
    start_server("PHPPERF_PARCA", f"--http-address=127.0.0.1:{PORT}", *flags)
    sent = push("parca", "web-1") + push("parca", "web-2")
    selections = [{}, {"host": "web-1"}, {"host": "web-2"}]
    for labels in selections + [{"endpoint": endpoint} for endpoint in ENDPOINTS.values()]:
        expected = wire.merged(sent, **labels)
        assert "spin" in expected.frames()
        assert query_parca("cpu", service_name="shop", **labels) == expected
    wall = wire.merged(push("parca", "web-3", "wall"), "wall")
    assert wall and query_parca("wall", host="web-3") == wall


def test_the_opentelemetry_collector(start_server, push, workdir):
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{PORT}"}}}},
        "exporters": {"file": {"path": "exported.json"}},
        "service": {"pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}}},
    }
    (workdir / "collector.yaml").write_text(json.dumps(config))
    flags = ("--config=file:collector.yaml", "--feature-gates=service.profilesSupport")
    collector = start_server("PHPPERF_OTELCOL", *flags)
    sent = push("otlp", "web-1")
    collector.stop()
    lines = (workdir / "exported.json").read_text().splitlines()
    assert_same([wire.read_otlp_json(line) for line in lines], sent)


def test_pyroscopes_handler(start_server, push, workdir):
    start_server("PHPPERF_PYROSCOPE_HANDLER", f"127.0.0.1:{PORT}", "requests.json")
    sent, arrived = push("pyroscope", "web-1"), []
    for line in (workdir / "requests.json").read_text().splitlines():
        [series] = json.loads(line)["series"]
        labels = [(label["name"], label["value"]) for label in series["labels"]]
        arrived += [wire.read_pprof(base64.b64decode(series["samples"][0]["rawProfile"]), labels)]
    assert_same(arrived, sent)
