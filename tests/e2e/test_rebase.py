"""`rebase` mends the profile of a real position-independent Go program."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import FIXTURES, proto, readers
from harness.cache import run_tool

SOURCE = FIXTURES / "formats" / "spin.go"
SPIN = "main\\.spin"
ID, START, LIMIT, OFFSET, FILE, BUILD_ID = range(1, 7)  # of a mapping
MAPPING_ID, ADDRESS, LINE = 2, 3, 4  # of a location
UNKNOWN = (1000, b"from a later pprof")


@dataclass
class Run:
    binary: Path
    fields: proto.Fields
    spin_samples: int


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    name = f"spin-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:8]}"
    binary = readers.go_build(name, "-ldflags=-B=gobuildid", SOURCE)
    path = tmp_path_factory.mktemp("go") / "cpu.pb.gz"
    run_tool(binary, path)
    spinning = readers.pprof_stacks(path).where(lambda stack: stack[-1] == "main.spin").total()
    assert spinning > 10
    return Run(binary, proto.load(path), spinning)


def changed(fields, kind, change):
    return [
        (number, proto.encode(change(proto.decode(value))) if number == kind else value)
        for number, value in fields
    ]


def with_added(fields, kind, amounts):
    return changed(
        fields, kind, lambda old: [(n, v + amounts[n] if n in amounts else v) for n, v in old]
    )


def loaded_elsewhere(fields):
    fields = with_added(fields, proto.MAPPING, {START: 1 << 32, LIMIT: 1 << 32})
    return with_added(fields, proto.LOCATION, {ADDRESS: 1 << 32})


def blanked(fields):
    """As Go leaves them on macOS: one mapping, empty, that every location is in."""
    fields = changed(
        fields, proto.LOCATION, lambda old: proto.without(old, MAPPING_ID) + [(MAPPING_ID, 1)]
    )
    return proto.without(fields, proto.MAPPING) + [(proto.MAPPING, [(ID, 1), (7, 1)])]


def unmapped(fields):
    fields = changed(fields, proto.LOCATION, lambda old: proto.without(old, MAPPING_ID))
    return proto.without(fields, proto.MAPPING)


def anonymous(fields):
    return changed(fields, proto.MAPPING, lambda old: proto.without(old, FILE, BUILD_ID))


def messages(path, kind):
    return [dict(proto.decode(message)) for message in proto.every(proto.load(path), kind)]


def assert_disassembles(run, path, times=1):
    assert readers.pprof_instructions(SPIN, path) == [("main.spin", times * run.spin_samples)]


@pytest.mark.sanitized
@pytest.mark.parametrize("damage", [blanked, unmapped, list], ids=["blank", "none", "mapped"])
def test_disassembly_works_after_rebase_and_a_second_run_changes_nothing(
    offline, workdir, run, damage
):
    before, after = proto.save(workdir / "before", damage(run.fields)), workdir / "after"
    if damage is not list:
        assert readers.pprof_instructions(SPIN, run.binary, before) == []
    assert "moved " in offline.run("rebase", before, run.binary, "-o", after).stderr
    assert_disassembles(run, after)
    assert readers.pprof_stacks(after) == readers.pprof_stacks(before)
    assert messages(after, proto.MAPPING)[0][7], "pprof would name its locations again"
    once = after.read_bytes()
    assert "needed to move" in offline.run("rebase", after, run.binary, "-o", after).stderr
    assert after.read_bytes() == once


def test_addresses_become_the_symbol_tables(offline, workdir, run):
    """Whichever way the slide is found."""
    symbols = [line.split() for line in run_tool("nm", "-S", run.binary).splitlines()]
    start, size = next([int(n, 16) for n in row[:2]] for row in symbols if row[-1] == "main.spin")
    mapped = proto.save(workdir / "mapped", run.fields)
    nameless = changed(blanked(run.fields), proto.LOCATION, lambda old: proto.without(old, LINE))
    mapping = messages(mapped, proto.MAPPING)[0]
    load_address = ("--load-address", hex(mapping[START] - mapping.get(OFFSET, 0)))
    results = []
    for fields, options in [
        (run.fields, ()),
        (blanked(run.fields), ()),
        (anonymous(run.fields), ()),
        (nameless, load_address),
    ]:
        offline.run("rebase", proto.save(workdir / "in", fields), run.binary, "-o", "out", *options)
        results.append(
            [location[ADDRESS] for location in messages(workdir / "out", proto.LOCATION)]
        )
    assert all(result == results[0] for result in results)
    assert any(start <= address < start + size for address in results[0])
    assert "--load-address" in offline.error(
        "rebase", proto.save(workdir / "in", nameless), run.binary
    )


def test_all_else_is_preserved(offline, workdir, run):
    library = [(ID, 77), (START, 0x7F0000000000), (LIMIT, 0x7F0000001000)]
    in_library = [(ID, 9999), (MAPPING_ID, 77), (ADDRESS, 0x7F0000000123)]
    fields = run.fields + [(proto.MAPPING, proto.encode(library)), UNKNOWN]
    fields += [(proto.LOCATION, proto.encode(in_library))]
    for kind in (proto.SAMPLE, proto.MAPPING, proto.LOCATION, proto.FUNCTION):
        fields = changed(fields, kind, lambda old: old + [UNKNOWN])
    before, after = proto.save(workdir / "before", fields), workdir / "after"
    offline.run("rebase", before, run.binary, "-o", after)

    assert UNKNOWN in proto.load(after)
    assert all(message[1000] == UNKNOWN[1] for message in messages(after, proto.SAMPLE))
    for kind in (proto.STRING, proto.FUNCTION, proto.PERIOD, proto.START_TIME, proto.DURATION):
        assert proto.every(proto.load(after), kind) == proto.every(fields, kind)
    old, new = messages(before, proto.MAPPING), messages(after, proto.MAPPING)
    slide = old[0][START] - new[0][START]
    assert new == [{**old[0], START: new[0][START], LIMIT: old[0][LIMIT] - slide}, *old[1:]]
    assert messages(after, proto.LOCATION) == [
        {**location, ADDRESS: location[ADDRESS] - slide * (location[MAPPING_ID] == old[0][ID])}
        for location in messages(before, proto.LOCATION)
    ]


@pytest.mark.sanitized
def test_two_processes_become_one(offline, workdir, run):
    """Each location is there twice, the second time as another process had it."""
    second = with_added(loaded_elsewhere(run.fields), proto.MAPPING, {ID: 1000})
    second = with_added(second, proto.LOCATION, {ID: 1000, MAPPING_ID: 1000})
    second = [field for field in second if field[0] in (proto.MAPPING, proto.LOCATION)]
    both, after = proto.save(workdir / "both", run.fields + second), workdir / "after"
    offline.run("rebase", both, run.binary, "-o", after)
    assert_disassembles(run, after)
    locations = messages(after, proto.LOCATION)
    own = [(each[ID] % 1000, each[ADDRESS]) for each in locations if each[MAPPING_ID] == 1]
    assert len(own) == 2 * len(set(own)) > 0


def test_report_writes_one_mapping_for_all_processes(offline, workdir, run):
    first = proto.save(workdir / "first", run.fields)
    second = proto.save(workdir / "second", loaded_elsewhere(run.fields))
    offline.run("report", first, second, "-o", "out.pb.gz")
    assert_disassembles(run, workdir / "out.pb.gz", times=2)


@pytest.mark.sanitized
def test_a_wrong_binary_is_refused(offline, workdir, run):
    other = shutil.copy(offline.binary, workdir / run.binary.name)
    mapped = proto.save(workdir / "mapped", run.fields)
    for binary in (other, offline.binary):
        assert "but the profile's" in offline.error("rebase", mapped, binary, "-o", "out")
    # It has the Go runtime's symbols, at other addresses.
    other_go = readers.go_build("pprof", "cmd/pprof")
    for damage in (blanked, anonymous):
        path = proto.save(workdir / "damaged", damage(run.fields))
        assert "that was profiled" in offline.error("rebase", path, other_go, "-o", "out")
        assert "that was profiled" in offline.error("rebase", path, other, "-o", "out")
    blank = proto.save(workdir / "blank", blanked(run.fields))
    assert "holds none" in offline.error("rebase", blank, run.binary, "--load-address", "0x1000")
    (workdir / "mac").write_bytes(b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01" + bytes(100))
    assert "mac is a Mach-O file" in offline.error("rebase", mapped, "mac", "-o", "out")
    assert "is not a pprof profile" in offline.error("rebase", "mac", run.binary, "-o", "out")
    php_only = SOURCE.with_name("v1.pb.gz")
    assert "--native" in offline.error("rebase", php_only, run.binary, "-o", "out")
    assert not (workdir / "out").exists()
