"""What finding jobs adds to each sample of a Laravel worker."""

from harness import builds
from harness.processes import Processes
from harness.workers import LaravelWorker

from .context import Bench
from .meters import bpf_use, cpu_ns

SCENARIO = "a Laravel worker with opcache, at 999 Hz"
FLAGS: dict[str, list[str]] = {"record": [], "record --jobs": ["--jobs"]}
JOB_MS = 10


def run(bench: Bench) -> None:
    """--jobs against a plain record, in turns"""
    with Processes() as processes:
        worker = LaravelWorker(processes, bench.folder, builds.get("8.2"), "opcache")
        jobs = [("SendInvoice", JOB_MS)] * int(bench.seconds * 1000 / JOB_MS)
        for _ in range(bench.rounds):
            for subject, flags in FLAGS.items():
                arguments = [*flags, "-F", 999, "-p", worker.process.pid]
                with bench.phpperf(processes).recording(*arguments) as recording:
                    pid = recording.process.pid
                    kernel, own = bpf_use(pid, on_timer=True), cpu_ns(pid)
                    worker.run(jobs)
                    used = bpf_use(pid, on_timer=True).since(kernel).ns + cpu_ns(pid) - own
                bench.figures.add(SCENARIO, subject, {"us": used / recording.stats["kept"] / 1000})
    bench.figures.print([SCENARIO], {"us": "µs a sample, in BPF and in phpperf"})
    plain, found = (bench.figures.median(SCENARIO, subject, "us") for subject in FLAGS)
    print(f"--jobs takes {found / plain:.2f} times as long")
