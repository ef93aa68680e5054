"""What a variable as a label adds to a sample, in BPF and in phpperf."""

import time

from harness import builds
from harness.processes import Processes

from .context import Bench
from .meters import profiler_ns

SCENARIO = "record -F 999, 32 frames"
SOURCE = """
    class App { public static $tenant = 'acme'; }
    function down($depth) { if ($depth) { down($depth - 1); } else { while (true); } }
    function handle($request) { down(29); return $request; }
    echo 'ready'; handle(['tenant' => 'acme']);"""
FLAGS = {
    "plain": (),
    "static": ("--by", "App::$tenant"),
    "local": ("--by", "handle():$request['tenant']"),
}


def run(bench: Bench) -> None:
    """µs of BPF and of phpperf for each sample, with no variable and with one"""
    with Processes() as processes:
        php = processes.start(builds.get("8.2").command("-r", SOURCE))
        php.wait_for_output("ready")
        for _ in range(bench.rounds):
            for name, flags in FLAGS.items():
                with bench.phpperf(processes).recording("-F", 999, *flags, php.pid) as recording:
                    before = profiler_ns(recording.process.pid)
                    time.sleep(2 * bench.seconds)
                    used = profiler_ns(recording.process.pid) - before
                assert all(
                    stack[0].endswith(" acme]") == bool(flags) for stack in recording.profile
                )
                bench.figures.add(SCENARIO, name, {"us": used / recording.stats["kept"] / 1000})
    bench.figures.print([SCENARIO], {"us": "µs a sample"})
