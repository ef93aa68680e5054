"""Each format is opened by its real reader, which must find what the folded file holds."""

import gzip
import html
import json
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, readers
from harness.cache import run_tool
from harness.folded import Profile

ENDINGS = ("pb.gz", "speedscope.json", "callgrind")
EVERY_FORMAT = [word for ending in ENDINGS for word in ("-o", f"out.{ending}")]


def assert_readers_agree(workdir, expected):
    """With `expected`, a Profile of counts. Times differ from counts only by rounding."""
    assert readers.pprof_stacks(workdir / "out.pb.gz") == expected
    times = readers.pprof_stacks(workdir / "out.pb.gz", "cpu")
    period = times.total() // expected.total()
    assert times == {stack: count * period for stack, count in expected.items()}
    for name in ("out.speedscope.json", "out.pb.gz"):
        assert readers.speedscope_stacks(workdir / name) == ("nanoseconds", times)

    everything = {"PROGRAM TOTALS": expected.total()}
    own = {leaf: count for (leaf,), count in expected.mapped(lambda stack: stack[-1:]).items()}
    assert callgrind_by_name(workdir, False) == {**own, **everything}
    totals = {name: expected.under(name).total() for name in expected.frames()}
    assert callgrind_by_name(workdir, True) == {**totals, **everything, "[all]": expected.total()}
    return period


def callgrind_by_name(workdir, inclusive):
    by_name = Counter()
    for name, count in readers.callgrind_samples(workdir / "out.callgrind", inclusive).items():
        by_name[name.split(":", 1)[-1]] += count
    return by_name


@pytest.fixture
def record(phpperf, php, processes):
    def record_script(script, *options):
        target = processes.start(php.command(script, 600))
        with phpperf.recording("-p", target.pid, "-F", 500, *options) as recording:
            target.wait_for_cpu(0.6)
        target.kill()
        return recording.profile

    return record_script


def test_a_recording_is_the_same_in_every_reader(record, workdir):
    profile = record(CASES / "call_chains.php", *EVERY_FORMAT)
    assert len(profile) > 3
    assert assert_readers_agree(workdir, profile) == 2_000_000
    raw = readers.pprof("-raw", workdir / "out.pb.gz")
    assert "samples/count cpu/nanoseconds" in raw and "Period: 2000000\n" in raw
    assert re.search(r"^Time: 20\d\d-.*\nDuration: ", raw, re.MULTILINE)
    assert re.search(r"pid:\[\d+\]", raw) and "Comment: phpperf format 1\n" in raw


@pytest.mark.sanitized
def test_any_name_stays_text_in_every_reader(offline, workdir):
    names = {
        b"Shop\\Product::index": "Shop\\Product::index",
        b"{closure:/a<b>(c).php:5}": "{closure:/a<b>(c).php:5}",
        b"class@anonymous:/a(1).php:3::run": "class@anonymous:/a(1).php:3::run",
        b"[gc]": "[gc]",
        b"</script>": "</script>",
        b"a;b": "a;b",
        b'say "\\"': 'say "\\"',
        b"(1) fn=x": "(1) fn=x",
        b"new\nline\x1b[2J": "new\\x0aline\\x1b[2J",
        b"bad\xff\xc3": "bad\\xff\\xc3",
        "größe".encode(): "größe",
    }
    header = {"format": "phpperf trace", "version": 1, "mode": "cpu", "period_ns": 1000}
    lines, expected = [json.dumps(header)], Profile()
    for count, (raw, clean) in enumerate(names.items(), 1):
        name = raw.decode(errors="ignore") if b"\xff" not in raw else "bad??"
        frames = [{"name": part} for part in (name, "walk", "step", "walk", "main")]
        sample = {"time": "2026-03-01T14:05:09Z", "weight_ns": 1000 * count, "frames": frames}
        lines.append(json.dumps(sample))
        expected["main", "walk", "step", "walk", clean] = count
    (workdir / "trace").write_text("\n".join(lines))
    # JSON cannot hold bytes that are not UTF-8; a pprof file can.
    offline.run("report", "trace", "-o", "first.pb.gz")
    content = gzip.decompress((workdir / "first.pb.gz").read_bytes())
    (workdir / "second").write_bytes(content.replace(b"bad??", b"bad\xff\xc3"))

    offline.run("report", "second", *EVERY_FORMAT, "-o", "out.folded")
    assert_readers_agree(workdir, expected)
    offline.run("report", "out.folded", "-o", "again.pb.gz")
    assert readers.pprof_stacks(workdir / "again.pb.gz") == expected
    table = offline.run("report", "second").stdout
    assert all(f"  {clean}\n" in table for clean in names.values())


def test_counts_with_no_rate_stay_counts(offline, workdir):
    (workdir / "a").write_text("a;b 3\na 2\n")
    offline.run("report", "a", *EVERY_FORMAT)
    expected = {("a", "b"): 3, ("a",): 2}
    assert readers.pprof_stacks(workdir / "out.pb.gz") == expected
    assert readers.speedscope_stacks(workdir / "out.speedscope.json") == ("none", expected)
    assert callgrind_by_name(workdir, False) == {"PROGRAM TOTALS": 5, "b": 3, "a": 2}
    assert offline.run("report", "out.pb.gz").stdout.startswith("5 samples\n")


def test_source_views_show_the_hot_lines(phpperf, record, workdir):
    script = workdir / "hot_lines.php"
    script.write_bytes((CASES / script.name).read_bytes())
    record(script, *EVERY_FORMAT)
    lines = readers.pprof_lines(workdir / "out.pb.gz", "^hot$")
    source = script.read_text().split("\n")
    first, second = lines[13, source[12]], lines[14, source[13]]
    assert first > second > 0 and first + second > 0.8 * lines.total()

    readers.pprof("-weblist", "^hot$", "-output", workdir / "list.html", workdir / "out.pb.gz")
    page = html.unescape((workdir / "list.html").read_text())
    assert re.search(r" 13</span>.*\dms +\+\+\$a;", page)
    annotated = run_tool("callgrind_annotate", "--show=Samples", workdir / "out.callgrind")
    assert re.search(rf"^ *{first} \(.*%\) +\+\+\$a;", annotated.replace(",", ""), re.MULTILINE)
    listing = phpperf.run("report", "out.pb.gz", "--annotate", "hot").stdout
    share = 100 * first / readers.pprof_stacks(workdir / "out.pb.gz").total()
    assert re.search(rf"^ *{share:.1f}% .* 13 +\+\+\$a;", listing, re.MULTILINE)


@pytest.mark.parametrize("php", ["8.1"], indirect=True)
def test_disassembly_of_two_processes_with_different_load_addresses(
    phpperf, php, processes, workdir
):
    """This build has a symbol table, which pprof needs."""
    pair = [processes.start(php.command(CASES / "hot_lines.php", 600)) for _ in range(2)]
    for process in pair:
        process.wait_for_cpu(0.05)
    assert len({load_address(process.pid, php.binary) for process in pair}) == 2
    targets = [word for process in pair for word in ("-p", process.pid)]
    with phpperf.recording(*targets, "--native", "--by", "pid", "-o", "out.pb.gz") as recording:
        for process in pair:
            process.wait_for_cpu(0.4)
    in_vm = recording.profile.where(lambda stack: stack[-1] == "execute_ex")
    assert all(in_vm.under(f"[pid {process.pid}]").total() > 5 for process in pair)

    phpperf.run("rebase", "out.pb.gz", php.binary, "-o", "rebased.pb.gz")
    for name in ("out.pb.gz", "rebased.pb.gz"):
        routines = readers.pprof_instructions("execute_ex", workdir / name)
        assert [count for routine, count in routines if routine == "execute_ex"] == [in_vm.total()]


def load_address(pid, binary):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return next(line.split("-")[0] for line in lines if line.endswith(str(binary.resolve())))


def test_a_stripped_php_is_disassembled_from_a_copy(phpperf, php, record, workdir):
    profile = record(CASES / "hot_lines.php", "--native", "-o", "out.pb.gz")
    in_vm = profile.where(lambda stack: stack[-1] == "execute_ex").total()
    assert in_vm, profile
    assert f"File: {php.binary.name}\n" in readers.pprof("-top", workdir / "out.pb.gz")
    assert not readers.pprof_instructions("execute_ex", workdir / "out.pb.gz")
    phpperf.run("rebase", "out.pb.gz", php.binary, "--copy-binary", "php", "-o", "out.pb.gz")
    assert readers.pprof_instructions("execute_ex", workdir / "out.pb.gz") == [
        ("execute_ex", in_vm)
    ]
    assert "the binary itself" in phpperf.error(
        "rebase", "out.pb.gz", "php", "--copy-binary", "php"
    )


@pytest.mark.parametrize("form", [(), ("--json",)], ids=["text", "json"])
def test_report_reads_what_trace_prints(phpperf, php, processes, workdir, form):
    script = CASES / "hot_lines.php"
    target = processes.start(php.command(script, 600))
    trace = phpperf.start_sampling("trace", "-p", target.pid, *form)
    trace.wait_until(lambda: trace.stdout.count("weight_ns") >= 20, "20 samples")
    assert trace.stop(signal.SIGINT) == 0
    (workdir / "trace").write_text(trace.stdout)
    profile = Profile.parse(phpperf.run("report", "trace", "--by", "pid", "-o", "-").stdout)
    assert profile.total() == trace.stdout.count("weight_ns")
    assert profile.most_common(1)[0][0] == (f"[pid {target.pid}]", str(script), "hot")


def test_each_column_of_a_go_heap_profile(offline, processes, workdir):
    heap = workdir / "heap.pb.gz"
    processes.run([readers.go_build("heap-1", FIXTURES / "formats/heap.go"), heap])
    known = {
        "alloc_objects": (1, 5),
        "alloc_space": (8 << 20, 5 << 20),
        "inuse_objects": (1, 0),
        "inuse_space": (8 << 20, 0),
    }
    for column, amounts in known.items():
        offline.run("report", heap, "--value", column, "-o", "out.folded", "-o", "out.pb.gz")
        ours = Profile.parse((workdir / "out.folded").read_text())
        assert (ours.under("main.keep").total(), ours.under("main.drop").total()) == amounts
        tops = (
            readers.pprof("-top", f"-sample_index={column}", f)
            for f in (heap, workdir / "out.pb.gz")
        )
        theirs, again = (re.search(r"^.* main\.keep$", top, re.MULTILINE)[0] for top in tops)
        assert again == theirs

    assert re.search(r"8\.0 MiB .* 8\.0 MiB +main\.keep\n", offline.run("report", heap).stdout)
    assert "one of: " + " ".join(known) in offline.error("report", heap, "--value", "cpu")
    assert "only a pprof file" in offline.error("report", "out.folded", "--value", "cpu")
    for command in ("report", "diff"):
        assert "inuse_space (bytes) and another" in offline.error(command, heap, "out.folded")
