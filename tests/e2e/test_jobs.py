"""The jobs of real Laravel and Messenger workers, against what the jobs log of themselves."""

import random
from collections import Counter
from datetime import datetime

import pytest

from harness import chance
from harness.agent import Agent
from harness.requests import parse, watching
from harness.workers import JOBS, WORKERS, LaravelWorker, MessengerWorker

long = pytest.mark.long
MODES = ["plain", pytest.param("opcache", marks=long), pytest.param("jit-tracing", marks=long)]
OTHERS = ["7.3", "7.4", "8.0", "8.4", "8.5", "8.2-zts"]


def workers_with_default(default):
    names = [pytest.param(name, marks=() if name == default else long) for name in WORKERS]
    return pytest.mark.parametrize("start_worker", names, indirect=True)


@pytest.fixture(params=WORKERS)
def start_worker(request, processes, workdir, own_php):
    return lambda mode="plain": WORKERS[request.param](processes, workdir, own_php, mode)


def mixture(**counts_and_costs):
    jobs = [(name, ms) for name, (count, ms) in counts_and_costs.items() for _ in range(count)]
    random.Random(1).shuffle(jobs)
    return jobs


def span(request):
    start = datetime.fromisoformat(request["start"]).timestamp()
    return start, start + request["duration_ns"] / 1e9


@workers_with_default("messenger")
def test_each_kind_of_job_has_its_share(phpperf, start_worker):
    worker = start_worker()
    with phpperf.recording("-F", 9000, "--by", "endpoint", "-p", worker.process.pid) as recording:
        runs = worker.run(mixture(SendInvoice=(6, 200), ResizeImage=(4, 150), Ping=(2, 100)))
    labels = recording.profile.mapped(lambda stack: stack[:1])
    in_jobs = Counter({label: count for (label,), count in labels.items()})
    assert in_jobs.pop("[no endpoint]", 0) < 0.05 * labels.total()
    cpu = Counter()
    for run in runs:
        cpu[f"[endpoint {run.endpoint}]"] += run.cpu
    assert set(in_jobs) == set(cpu), recording.profile
    shares = {label: seconds / cpu.total() for label, seconds in cpu.items()}
    chance.assert_shares(in_jobs, in_jobs.total(), shares, within=0.02)
    assert not any(frame.startswith(("[sql", "[event")) for frame in recording.profile.frames())


@workers_with_default("laravel")
@pytest.mark.parametrize("mode", MODES)
def test_every_job_is_listed_once_and_the_slow_one_has_its_queries(phpperf, start_worker, mode):
    worker = start_worker(mode)
    jobs = mixture(SendInvoice=(8, 50), ResizeImage=(3, 70), Broken=(1, 50), BuildReport=(1, 400))
    with watching(phpperf, "-p", worker.process.pid) as requests:
        runs = worker.run(jobs)
    assert [r["endpoint"] for r in requests] == [run.endpoint for run in runs]
    for index, request in enumerate(requests):
        start, end = span(request)
        assert index == 0 or start > runs[index - 1].end
        assert index == len(runs) - 1 or end < runs[index + 1].start
        assert request["approximate"] and not request.get("unfinished")
        assert ("error" in request) == request["endpoint"].endswith("Broken")

    (slow,) = [r for r in requests if r["endpoint"].endswith("BuildReport")]
    assert slow["duration_ns"] >= 400e6 and slow["blocked_ns"] >= 350e6
    (query,) = [call for call in slow["calls"] if "orders" in call["text"]]
    assert (query["text"], query["count"]) == ("SELECT note FROM orders WHERE id = ?", 12)
    assert slow["calls_exact"]
    (error,) = [r["error"] for r in requests if "error" in r]
    assert error["kind"] == "exception"
    if error["class"] != "Symfony\\Component\\Messenger\\Exception\\HandlerFailedException":
        lines = (JOBS / "work.php").read_text().splitlines()
        assert error["class"] == "DomainException" and error["file"].endswith("/work.php")
        assert lines[error["line"] - 1].endswith("// fails")


@long
def test_jobs_that_are_shorter_than_a_period_never_add_up_to_a_slow_one(phpperf, start_worker):
    """In cpu mode nothing is seen between them, and they run at the same address."""
    worker = start_worker()
    with phpperf.recording("--slower-than", "150ms", "-p", worker.process.pid) as recording:
        runs = worker.run([("Ping", 3)] * 150 + [("SendInvoice", 250)])
    slow = Counter(request["endpoint"] for request in recording.stats["slowest_requests"])
    assert slow.pop("job App\\Jobs\\SendInvoice") == 1
    # A busy machine can hold one up; a job lasts at most from the one before it to the one after.
    held_up = sum(after.start - before.end >= 0.15 for before, after in zip(runs, runs[2:]))
    assert slow.total() <= held_up


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "php", ["8.2", *(pytest.param(v, marks=long) for v in OTHERS)], indirect=True
)
def test_a_loop_alone_tells_its_jobs_apart(phpperf, php, mode):
    flags = ["--json", "-F", 999, "--no-probes", "--rules", JOBS / "own_loop.rules"]
    command = php.command(JOBS / "back_to_back.php", mode=mode)
    requests = parse(phpperf.run("requests", *flags, "--", *command).stdout)
    assert [r["endpoint"] for r in requests] == ["job Mail"] * 20


def test_the_wait_between_jobs_is_idle(phpperf, processes, workdir, php):
    worker = MessengerWorker(processes, workdir, php)
    with phpperf.recording(
        "--jobs", "--mode", "wall", "--by", "endpoint", "-p", worker.process.pid
    ) as recording:
        worker.run([("BuildReport", 100)])
    waits = recording.profile.ending("[waiting]")
    assert {stack[0] for stack in waits} == {"[endpoint job App\\Jobs\\BuildReport]"}
    # One that is stuck there must still be found.
    assert "usleep" in phpperf.run("oneshot", "--jobs", "-p", worker.process.pid).stdout


@long
def test_growth_is_that_of_the_job_that_leaks(phpperf, processes, workdir, own_php):
    worker = LaravelWorker(processes, workdir, own_php)
    flags = ["--mode", "memory", "--by", "endpoint", "-p", worker.process.pid]
    with phpperf.recording(*flags) as recording:
        worker.run(mixture(FillCache=(10, 20), Ping=(10, 1)))
    leaked = recording.profile.under("[endpoint job App\\Jobs\\FillCache]").total()
    assert leaked == pytest.approx(200 * 102400, rel=0.05), recording.profile
    assert leaked > 0.95 * recording.profile.total()


@long
def test_a_fatal_error_is_its_jobs(phpperf, processes, workdir, own_php):
    worker = LaravelWorker(processes, workdir, own_php)
    with watching(phpperf, "-p", worker.process.pid) as requests:
        worker.app.dispatch([("App\\Jobs\\FillCache", 20_000)])
        assert worker.process.wait()
    (request,) = requests
    assert (request["endpoint"], request["error"]["kind"]) == (
        "job App\\Jobs\\FillCache",
        "memory_limit",
    )


@long
def test_the_agent_labels_jobs_and_records_the_slow_one(phpperf, processes, workdir, own_php):
    worker = LaravelWorker(processes, workdir, own_php)
    target, folder = ("-p", worker.process.pid, "-F", 99), workdir / "requests"
    plain = Agent(phpperf, *target, "--jobs", "--dir", workdir / "profiles")
    recorder = Agent(phpperf, *target, "--requests", folder, "--dir", workdir / "other")
    worker.run([("SendInvoice", 200), ("BuildReport", 1200)])
    assert plain.stop() and recorder.stop()
    folded = phpperf.run("report", "-f", "folded", "--by", "endpoint", workdir / "profiles").stdout
    assert "[endpoint job App\\Jobs\\SendInvoice]" in folded
    (slow,) = parse(phpperf.run("requests", "--json", "--endpoint", "*Report", folder).stdout)
    assert slow["duration_ns"] >= 1.2e9 and 12 in [call["count"] for call in slow["calls"]]
