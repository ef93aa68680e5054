"""Credentials, TLS and proxies, and what becomes of profiles when a sink fails."""

import base64
import re
import ssl

import pytest

from harness import CASES
from harness.agent import Agent, read_folder
from harness.receiver import HANG, SINKS, Receiver, Reply
from harness.servers import require_program
from harness.wire import merged, message_types

PERIOD_NS = 2_000_000
SECRET = "correct-horse"


@pytest.fixture
def start_agent(phpperf, processes, php):
    target = processes.start(php.command(CASES / "waits.php", 600))

    def start(*arguments, **options):
        fast = ("-F", 500, "--interval", "200ms", "--cpu-budget", "off")
        return Agent(phpperf, "-p", target.pid, *fast, *arguments, **options)

    return start


def test_all_arrives_after_every_sink_has_failed(start_agent, small_disk):
    """At once: Pyroscope is down, Parca hangs, the OTLP receiver says 429 and the disk is full."""

    def misbehave(request):
        if request.target.startswith("/bad/"):
            return HANG if request.sink == "parca" else Reply(429)

    def config(url, timeout):
        rest = f"[otlp]\nurl = {url}\n[agent]\nflush_timeout = 1m"
        return f"[parca]\nurl = {url}\ntimeout = {timeout}\n{rest}"

    (small_disk / "filler").write_bytes(b"x" * 2**20)
    with Receiver() as down, Receiver().start() as up:
        up.misbehave = misbehave
        flags = ("--pyroscope", down.url, "--dir", small_disk)
        agent = start_agent(*flags, config=config(f"{up.url}/bad", "100ms"))

        def each_failed_thrice():
            return all(agent.metric("retries_total", sink=sink) >= 3 for sink in [*SINKS, "folder"])

        agent.process.wait_until(each_failed_thrice, "three failures of each sink")
        assert agent.metric("sink_failing") == 4 and agent.metric("profiles_total") == 0
        assert agent.process.stderr.count("takes nothing for now") == 4
        attempts = [request for request in up.turned_away if request.sink == "otlp"]
        down.start()
        (small_disk / "filler").unlink()
        agent.reload(config(up.url, "5m"))
        kept = agent.stop()

    files = read_folder(small_disk)
    assert merged(files).total() == kept * PERIOD_NS
    for uploads in (down.uploads("pyroscope"), up.uploads("parca"), up.uploads("otlp")):
        assert merged(uploads) == merged(files)
    assert len(list(small_disk.iterdir())) == len(files)
    assert "No space left" in agent.process.stderr
    assert agent.process.stderr.count("takes profiles again") == 4
    assert {request.upload.id for request in attempts} == {up.uploads("otlp")[0].id}


@pytest.mark.sanitized
def test_a_full_queue_drops_the_oldest_and_counts_them(start_agent, workdir):
    with Receiver() as receiver:
        flags = ("--parca", receiver.url, "--dir", workdir / "all")
        agent = start_agent(*flags, config="[parca]\nqueue_size = 4KB\n")
        agent.wait_for("profiles_total", 2, fate="queue_full")
        assert 0 < agent.metric("queued_bytes", sink="parca") <= 4096
        receiver.start()
        agent.reload("")
        agent.wait_for("profiles_total", 1, sink="parca", fate="delivered")
        dropped = agent.metric("profiles_total", fate="queue_full")
        dropped_seconds = agent.metric("profiled_seconds_total", fate="queue_full")
        kept = agent.stop()
    arrived, files = receiver.uploads("parca"), read_folder(workdir / "all")
    assert merged(arrived).total() + round(dropped_seconds * 1e9) == kept * PERIOD_NS
    starts = [upload.start_ns for upload in files if upload.samples]
    assert [upload.start_ns for upload in arrived] == starts[-len(arrived) :]
    assert f"parca: {len(arrived)} delivered, {dropped:.0f} queue_full" in agent.process.stderr


@pytest.mark.parametrize("status, retried", [(500, SINKS[:2]), (307, [])])
def test_each_protocol_retries_its_own_statuses(start_agent, status, retried):
    def refuse_the_first(request):
        if all(before.sink != request.sink for before in receiver.turned_away):
            return Reply(status, b"not\x1b[2J today", {"Location": receiver.url + request.target})

    with Receiver().start() as receiver:
        receiver.misbehave = refuse_the_first
        agent = start_agent(*receiver.flags())
        agent.wait_for("profiles_total", 3, fate="delivered")
        kept = agent.stop()
    for request in receiver.turned_away:
        lost = 0 if request.sink in retried else merged([request.upload]).total()
        assert merged(receiver.uploads(request.sink)).total() + lost == kept * PERIOD_NS
    assert agent.process.stderr.count("1 rejected") == len(SINKS) - len(retried)
    assert len(re.findall(rf"HTTP {status}.*: not\\x1b\[2J today", agent.process.stderr)) == 3


def test_retry_after_is_honoured(start_agent):
    with Receiver().start() as receiver:
        wait = Reply(429, headers={"Retry-After": "1"})
        receiver.misbehave = lambda request: None if receiver.turned_away else wait
        start_agent("--otlp", receiver.url).wait_for("profiles_total", 1, fate="delivered")
    assert receiver.accepted[0].arrived - receiver.turned_away[0].arrived >= 1


def test_a_200_that_stored_nothing_is_no_delivery(start_agent):
    response = message_types()["wire.ExportProfilesServiceResponse"]
    partial = response(partial_success={"rejected_profiles": 1, "error_message": "too old"})
    replies = {
        "otlp": Reply(200, partial.SerializeToString()),
        "parca": Reply(200, b"<html>Log in</html>", {"Content-Type": "text/html"}),
        "pyroscope": Reply(400, b"x" * 10**6),
    }
    with Receiver().start() as receiver:
        receiver.misbehave = lambda request: replies[request.sink]
        agent = start_agent(*receiver.flags())
        for sink in SINKS:
            agent.wait_for("profiles_total", 1, sink=sink, fate="rejected")
        assert agent.metric("profiles_total", fate="delivered") == 0
    assert "too old" in agent.process.stderr and "a web page answered" in agent.process.stderr


@pytest.mark.sanitized
def test_a_hanging_receiver_does_not_hold_up_the_exit(start_agent):
    with Receiver().start() as receiver:
        receiver.misbehave = lambda request: HANG
        config = "[agent]\nflush_timeout = 200ms\n[parca]\ntimeout = 5m\n"
        agent = start_agent("--parca", receiver.url, config=config)
        agent.wait_for("queued_profiles", 2)
        agent.stop()
    assert re.search(r"warning: profiles for parca: 0 delivered, \d+ aban", agent.process.stderr)


@pytest.mark.sanitized
def test_secrets_are_sent_and_never_logged(start_agent, workdir):
    def quote_credentials(request):
        return Reply(401, f"{request.headers['Authorization']} or {SECRET}".encode())

    token = workdir / "token"
    token.write_text(f"{SECRET}\r\n")
    with Receiver().start() as receiver:
        receiver.misbehave = quote_credentials
        config = f"""
            [pyroscope]
            url = {receiver.url}/behind/a/gateway/?key=1
            user = 1234
            password_env = PASSWORD
            tenant = shop
            [otlp]
            url = {receiver.url}/v1development/profiles
            token_file = {token}
        """
        agent = start_agent(config=config, env={"PASSWORD": SECRET})
        for sink in ("pyroscope", "otlp"):
            agent.wait_for("profiles_total", 1, sink=sink, fate="rejected")
        (workdir / "next").write_text("rotated")
        (workdir / "next").replace(token)
        receiver.misbehave = lambda request: None
        agent.wait_for("profiles_total", 2, sink="otlp", fate="delivered")
        agent.stop()

    basic = base64.b64encode(f"1234:{SECRET}".encode()).decode()
    seen = {
        (request.target, request.headers["Authorization"], request.headers["X-Scope-OrgID"])
        for request in receiver.turned_away + receiver.accepted
    }
    assert seen == {
        ("/behind/a/gateway/push.v1.PusherService/Push?key=1", f"Basic {basic}", "shop"),
        ("/v1development/profiles", f"Bearer {SECRET}", None),
        ("/v1development/profiles", "Bearer rotated", None),
    }
    log = agent.process.stderr
    assert "Basic [secret] or [secret]" in log and SECRET not in log and basic not in log


def test_tls_is_verified(start_agent, processes, workdir):
    key, certificate = workdir / "key.pem", workdir / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    openssl = require_program("openssl", "openssl")
    processes.run([openssl, *request.split(), "-keyout", key, "-out", certificate])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Receiver(tls).start() as receiver:
        other_name = receiver.url.replace("127.0.0.1", "localhost")
        flags = ("--pyroscope", receiver.url, "--parca", receiver.url, "--otlp", other_name)
        config = f"[pyroscope]\nca_file = {certificate}\n[otlp]\nca_file = {certificate}\n"
        agent = start_agent(*flags, config=config)
        agent.wait_for("profiles_total", 1, fate="delivered")
        agent.process.wait_until(lambda: agent.metric("sink_failing") == 2, "two refusals")
    assert {request.sink for request in receiver.accepted} == {"pyroscope"}
    assert agent.process.stderr.count("set ca_file") == 2


def test_proxies(start_agent):
    with Receiver().start() as proxy, Receiver() as closed:
        with_password = proxy.url.replace("//", f"//me:{SECRET}@")
        tunnelled = closed.url.replace("http", "https")
        flags = ("--parca", closed.url, "--otlp", closed.url, "--pyroscope", tunnelled)
        config = f"[parca]\nproxy = {with_password}\n[pyroscope]\nproxy = {with_password}\n"
        agent = start_agent(*flags, config=config, env={"http_proxy": proxy.url, "no_proxy": ""})
        for sink in ("parca", "otlp"):
            agent.wait_for("profiles_total", 1, sink=sink, fate="delivered")
        agent.wait_for("retries_total", 1, sink="pyroscope")
        assert proxy.tunnels and agent.metric("profiles_total", sink="pyroscope") == 0
    for request in proxy.accepted:
        assert request.target.startswith(closed.url)
        assert ("Proxy-Authorization" in request.headers) == (request.sink == "parca")
    assert SECRET not in agent.process.stderr
