"""What a recording knows of when things happened, and of how many requests it saw."""

from harness import proto
from harness.requests import ask

SLICE_NS, FIRST_SLICE, REQUESTS, SAMPLE_SLICES = 1001, 1002, 1005, 1001


def test_a_wait_is_in_the_slices_in_which_php_slept(phpperf, php, workdir):
    script = workdir / "nap.php"
    script.write_text(
        "<?php for ($until = microtime(true) + 0.2; microtime(true) < $until;);"
        "$start = microtime(true); usleep(300000); echo $start, ' ', microtime(true);"
        "for ($until = microtime(true) + 0.2; microtime(true) < $until;);"
    )
    output = workdir / "run.pb.gz"
    run = phpperf.run("record", "--mode", "offcpu", "-o", output, "--", *php.command(script))
    start, end = map(float, run.stdout.split())
    phpperf.run("report", output, "--function", "usleep", "-o", output)

    fields = proto.load(output)
    (width,), (first,) = proto.every(fields, SLICE_NS), proto.every(fields, FIRST_SLICE)
    positions = [
        position
        for sample in proto.every(fields, proto.SAMPLE)
        for packed in proto.every(proto.decode(sample), SAMPLE_SLICES)
        for position in proto.numbers(packed)[::3]
    ]
    found_start = (first + min(positions)) * width / 1e9
    found_end = (first + max(positions) + 1) * width / 1e9
    assert start - width / 1e9 <= found_start and found_end <= end + width / 1e9
    assert found_end - found_start >= 0.29


def test_requests_too_short_for_a_sample_are_counted(phpperf, start_fpm, workdir):
    script = workdir / "empty.php"
    script.write_text("<?php ")
    fpm = start_fpm(2)
    output = workdir / "run.pb.gz"
    with phpperf.recording("--calls", "-p", fpm.pid, "-o", output):
        for _ in range(57):
            ask(fpm, script, "/")
    (requests,) = proto.every(proto.load(output), REQUESTS)
    assert proto.every(proto.decode(requests), 2) == [57]
