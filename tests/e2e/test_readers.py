"""`report` reads each format as people keep it, and says what is wrong with a bad file."""

import gzip
import subprocess

import pytest

from harness import FIXTURES, proto
from harness.folded import Profile

STORED = FIXTURES / "formats"
TEXT_FILES = ("v1.folded", "v1.trace", "v1.jsonl", "phpspy.txt")
ORDERS = ("[pid 41]", "[endpoint GET /orders/{id}]", "/app/index.php (/app/index.php:4)")
STORED_STACKS = {
    (*ORDERS, "Shop\\Product::index (/app/shop.php:27)", "Shop\\compare (/app/shop.php:13)"): 1,
    (*ORDERS, "Shop\\Product::index (/app/shop.php:29)", "usleep", "[waiting]"): 3,
    (
        "[pid 42]",
        '[endpoint POST /say/"hi"]',
        "/app/index.php (/app/index.php:9)",
        "{closure:/app/index.php:7} (/app/index.php:8)",
        "[gc]",
    ): 1,
}


def stacks(offline, *arguments, **options):
    return Profile.parse(offline.run("report", "-f", "folded", *arguments, **options).stdout)


@pytest.mark.sanitized
@pytest.mark.parametrize("name", ["v1.pb.gz", "v1.trace", "v1.jsonl"])
def test_one_profile_reads_the_same_from_each_format(offline, name):
    assert stacks(offline, STORED / name, "--lines", "--by", "pid,endpoint") == STORED_STACKS
    summary = offline.run("report", STORED / name).stdout
    assert summary.startswith("5 samples, 50.0 ms of wall time in 1.0 s\n")


def test_folded_with_lines_comes_back_as_it_was(offline):
    assert stacks(offline, STORED / "v1.folded") == STORED_STACKS


def test_phpspy_gets_our_names_and_loses_its_secrets(offline, workdir):
    index = ("/app/index.php", "Shop\\Product::index")
    closure = ("array_map", "{closure:/app/my shop.php:31}")
    assert stacks(offline, STORED / "phpspy.txt", "--by", "pid,endpoint") == {
        ("[pid 41]", "[endpoint /orders/7]", *index, "usleep"): 1,
        ("[pid 42]", "[no endpoint]", *index, *closure): 1,
        ("[no pid]", "[no endpoint]", *index, "usleep"): 1,
    }
    offline.run("report", STORED / "phpspy.txt", "-o", "out.pb.gz")
    assert b"secret" not in gzip.decompress((workdir / "out.pb.gz").read_bytes())


WAYS_TO_KEEP = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
    "no blank lines, no last line end": lambda data: data.replace(b"\n\n", b"\n").rstrip(),
    "spaces around": lambda data: b"  " + data.replace(b"\n", b" \t\n  "),
    "a comment": lambda data: b"# from web 3\n" + data,
    "gzip": gzip.compress,
    "two gzip members": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
}


@pytest.mark.sanitized
@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_is_read_as_people_keep_it(offline, workdir, name):
    expected = stacks(offline, STORED / name, "--lines", "--by", "endpoint")
    for way, change in WAYS_TO_KEEP.items():
        (workdir / "kept").write_bytes(change((STORED / name).read_bytes()))
        assert stacks(offline, "kept", "--lines", "--by", "endpoint") == expected, way
    (workdir / "joined").write_bytes((b"\xef\xbb\xbf" + (STORED / name).read_bytes()) * 2)
    assert stacks(offline, "joined", "--lines", "--by", "endpoint") == expected + expected


@pytest.mark.parametrize("name", [*TEXT_FILES, "v1.pb.gz"])
def test_standard_input_may_be_a_pipe(offline, processes, name):
    source = processes.start(["gzip", "-c", STORED / name], stdout=subprocess.PIPE)
    with source.popen.stdout as pipe:
        assert stacks(offline, "-", stdin=pipe) == stacks(offline, STORED / name)


def test_folded_of_other_tools(offline, workdir):
    lines = ["a;b\t2", "a;;b;  1.5", "a;b 0.5", "a;with space 1e+03", "a;f (inlined) 1", "a;x 0"]
    (workdir / "other").write_text("\n".join(lines))
    expected = {("a", "b"): 4, ("a", "with space"): 1000, ("a", "f (inlined)"): 1}
    assert stacks(offline, "other") == expected


TRACE, JSON = ((STORED / name).read_bytes() for name in ("v1.trace", "v1.jsonl"))
PPROF = (STORED / "v1.pb.gz").read_bytes()
BAD_FILES = {
    "no count": (b"a;b 1\r\n\r\na;c\r\n", "bad:3: a folded stack must end in a space and a count"),
    "negative count": (b"a;b -1\n", "bad:1: a folded stack must end"),
    "not a number": (b"a;b 1\na;b nan\n", "bad:2: a folded stack must end"),
    "overflow": (b"a 1e30\n", "bad:1: its values add up to more than can be counted"),
    "too deep": (b"a;" * 65537 + b" 1\n", "bad:1: a stack is deeper than the limit of 65536"),
    "nul": (b"a;b 1\n" * 9 + b"\0\0\0", "bad:10: a NUL byte"),
    "empty": (b"", "holds no samples"),
    "a picture": (b'<?xml version="1.0"?>\n<svg/>\n', "bad: this is a picture"),
    "phpspy gap": (b"0 a /a.php:1\n2 b /a.php:1\n", "bad:2: the depth does not follow"),
    "phpspy noise": (b"0 a /a.php:1\ncopy_proc_mem: Failed\n", "bad:2: a frame of phpspy's"),
    "newer trace": (TRACE.replace(b"version=1", b"version=2"), "bad:1: this trace has format"),
    "newer json": (JSON.replace(b'"version":1', b'"version":2'), "version 2, and we read up to 1"),
    "no header": (TRACE.split(b"\n", 1)[1], "bad:1: a sample comes before the trace's header"),
    "lost frame": (TRACE.replace(b"    usleep\n", b""), "bad:12: the sample of line 7 lacks 1"),
    "bad weight": (TRACE.replace(b"=30000000", b"=3x"), "bad:7: a sample's weight_ns"),
    "bad time": (TRACE.replace(b"-03-01T14:05:10", b"-13-01T"), "bad:13: a sample's time must"),
    "two modes": (TRACE + TRACE.replace(b"=wall", b"=cpu"), "bad:18: a cpu trace follows a wall"),
    "broken json": (JSON.replace(b'"pid":42', b'"pid":'), "bad:4: this is not a line of JSON"),
    "other json": (b'{"a": 1}\n', "bad:1: this is not a trace's sample"),
    "cut gzip": (PPROF[:-20], "bad: its gzip data is cut short"),
    "damaged gzip": (PPROF[:-8] + bytes(8), "bad: its gzip data is damaged"),
    "cut pprof": (gzip.decompress(PPROF)[:-3], "bad: it is not a pprof profile, or is cut short"),
    "newer pprof": (
        gzip.decompress(PPROF).replace(b"format 1", b"format 2"),
        "bad: it has format version 2, and we read up to 1; upgrade phpperf",
    ),
    "dangling id": (
        gzip.decompress(PPROF) + proto.encode([(proto.SAMPLE, [(1, 99), (2, 1), (2, 1)])]),
        "its sample number 4 needs something that it lacks",
    ),
    "negative value": (
        gzip.decompress(PPROF) + proto.encode([(proto.SAMPLE, [(1, 1), (2, -1), (2, -1)])]),
        "bad: it has negative values",
    ),
}


@pytest.mark.sanitized
def test_a_bad_file_is_named_with_its_line_and_nothing_is_overwritten(offline, workdir):
    (workdir / "out.folded").write_text("kept 1\n")
    for case, (content, message) in BAD_FILES.items():
        (workdir / "bad").write_bytes(content)
        assert message in offline.error("report", "bad", "-o", "out.folded"), case
    assert (workdir / "out.folded").read_text() == "kept 1\n"
    assert sorted(path.name for path in workdir.iterdir()) == ["bad", "out.folded"]
    assert "absent: cannot read it: No such file" in offline.error("report", "absent")


@pytest.mark.parametrize("content", [TRACE[:-50], JSON[:-50]], ids=["text", "json"])
def test_a_trace_that_is_cut_short_loses_only_its_last_sample(offline, workdir, content):
    (workdir / "cut").write_bytes(content)
    run = offline.run("report", "cut")
    assert run.stdout.startswith("4 samples") and "the last sample is cut short" in run.stderr


def test_bombs_are_refused_at_a_limit_that_can_be_raised(offline, workdir):
    mebibyte = gzip.compress(b"\n" * 2**20)
    (workdir / "bomb").write_bytes(mebibyte * 20_000)
    assert f"bomb: it expands to more than {512 << 20} bytes" in offline.error("report", "bomb")
    (workdir / "large").write_bytes(mebibyte + gzip.compress(b"a 1\n"))
    assert "raise --max-size" in offline.error("report", "large", "--max-size", 1)
    assert stacks(offline, "large", "--max-size", 2) == {("a",): 1}


def test_a_small_pprof_cannot_ask_for_much_memory_or_time(offline, workdir):
    whole = gzip.decompress(PPROF)
    (workdir / "empty samples").write_bytes(whole + proto.encode([(proto.SAMPLE, b"")]) * 400_000)
    assert "bytes of memory" in offline.error("report", "empty samples", "--max-size", 1)
    inlined = (proto.LOCATION, [(1, 99), *[(4, [(1, 1)])] * 5000])
    sample = (proto.SAMPLE, [(1, 99), (2, 1), (2, 1)])
    (workdir / "inlined").write_bytes(whole + proto.encode([inlined, *[sample] * 5000]))
    assert "hold more than 262144 frames" in offline.error("report", "inlined", "--max-size", 1)


def test_pprof_of_another_producer(offline, workdir):
    """Scattered ids, an inlined call, a bare address, a numeric label, counts with a period."""
    strings = [b"", b"samples", b"count", b"wall", b"milliseconds", b"in", b"out", b"/l/z.so", b"n"]
    fields = [
        (proto.SAMPLE_TYPE, [(1, 1), (2, 2)]),
        (proto.PERIOD_TYPE, [(1, 3), (2, 4)]),
        (proto.PERIOD, 20),
        (proto.SAMPLE, [(1, 7), (1, 2**40), (2, 3), (3, [(1, 8), (3, 12)])]),
        (proto.MAPPING, [(1, 9), (2, 0x7000), (3, 0x9000), (4, 0x1000), (5, 7)]),
        (proto.LOCATION, [(1, 2**40), (4, [(1, 50)]), (4, [(1, 30)])]),
        (proto.LOCATION, [(1, 7), (2, 9), (3, 0x7123)]),
        (proto.FUNCTION, [(1, 50), (2, 5)]),
        (proto.FUNCTION, [(1, 30), (3, 6)]),
        *[(proto.STRING, string) for string in strings],
    ]
    path = proto.save(workdir / "other", fields)
    assert stacks(offline, path, "--by", "n") == {("[n 12]", "out", "in", "z.so+0x1123"): 3}
    assert offline.run("report", path).stdout.startswith("3 samples, 60.0 ms of wall time\n")
