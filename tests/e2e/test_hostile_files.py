"""Broken and crafted files get a clear error, soon and in little memory."""

import os
import resource
import struct
import zlib

import pytest

from harness import Missing
from harness.cache import run_tool
from harness.discovery import compile_pretender, inspect, start_ready

SECTION_COUNT, SEGMENT_COUNT, MACHINE = 60, 56, 18  # offsets in Elf64_Ehdr
SHF_COMPRESSED = 0x800
MEMORY_CAP_KB = 200 << 10


def patched(image, offset, form, *values):
    changed = bytearray(image)
    struct.pack_into("<" + form, changed, offset, *values)
    return bytes(changed)


def section_header(image, name):
    """The file offset of that section's Elf64_Shdr."""
    table, count, names_index = struct.unpack_from("<Q12xHH", image, 40)
    (names,) = struct.unpack_from("<Q", image, table + 64 * names_index + 24)
    for header in range(table, table + 64 * count, 64):
        if image.startswith(name + b"\0", names + struct.unpack_from("<I", image, header)[0]):
            return header
    raise KeyError(name)


def with_section(image, name, contents, flags=0):
    header = section_header(image, name)
    image += bytes(-len(image) % 8)
    image = patched(image, header + 24, "QQ", len(image), len(contents))
    return patched(image, header + 8, "Q", flags) + contents


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return compile_pretender(tmp_path_factory.mktemp("pretender") / "engine", "-g").read_bytes()


def run_capped(offline, *arguments):
    """`phpperf offsets`, which must end by itself within the caps on memory and CPU time."""
    process, peak_kb = offline.run_measured(
        "offsets", *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    )
    assert process.returncode in (0, 1) and peak_kb < MEMORY_CAP_KB, process
    return process.returncode, process.stderr


DAMAGES = {
    "empty": (lambda image: b"", "is not an ELF file"),
    "script": (lambda image: b"#!/bin/sh\n", "is not an ELF file"),
    "mach-o": (lambda image: b"\xcf\xfa\xed\xfe" + image[4:], "is a Mach-O file"),
    "half-a-header": (lambda image: image[:32], "is truncated"),
    "half-a-file": (lambda image: image[: len(image) // 2], "is truncated"),
    "32-bit": (lambda image: patched(image, 4, "B", 1), "another architecture"),
    "risc-v": (lambda image: patched(image, MACHINE, "H", 243), "another architecture"),
    "many-sections": (lambda image: patched(image, SECTION_COUNT, "H", 60000), "claims over"),
    "extended-count": (lambda image: patched(image, SECTION_COUNT, "H", 0), "claims over"),
    "many-segments": (lambda image: patched(image, SEGMENT_COUNT, "H", 65535), "claims over"),
    "endless-section": (
        lambda image: patched(image, section_header(image, b".dynsym") + 32, "Q", 2**64 - 1),
        "is truncated or corrupt",
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_broken_binary_gets_a_clear_error(offline, workdir, image, damage):
    change, message = DAMAGES[damage]
    (workdir / "php").write_bytes(change(image))
    status, said = run_capped(offline, workdir / "php")
    assert status == 1 and message in said and str(workdir / "php") in said


def test_a_sparse_giant_is_refused_unread(offline, workdir, image):
    giant = patched(image, section_header(image, b".debug_info") + 32, "Q", 8 << 30)
    (workdir / "php").write_bytes(giant)
    os.truncate(workdir / "php", 9 << 30)
    status, said = run_capped(offline, workdir / "php")
    assert status == 1 and "has a section over 512 MiB" in said


def test_a_compression_bomb_is_not_inflated(offline, processes, workdir, image):
    size = 600 << 20
    packer = zlib.compressobj(wbits=-15)
    megabyte = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    checksum = struct.pack(">HH", size % 65521, 1)  # the Adler-32 of that many zeros
    stream = b"\x78\x9c" + megabyte * (size >> 20) + packer.flush() + checksum
    bomb = struct.pack("<IIQQ", 1, 0, size, 1) + stream
    (workdir / "php").write_bytes(with_section(image, b".debug_info", bomb, SHF_COMPRESSED))
    run_capped(offline, workdir / "php")
    assert "over the limit of 512 MiB" in inspect(processes, workdir / "php")["source"]


def test_dwarf_strings_without_an_end_are_not_overrun(offline, workdir, image):
    """It takes the sanitizers to see the overrun."""
    (size,) = struct.unpack_from("<Q", image, section_header(image, b".debug_line_str") + 32)
    (workdir / "php").write_bytes(with_section(image, b".debug_line_str", b"x" * size))
    assert run_capped(offline, workdir / "php")[0] == 0


@pytest.fixture
def jail(workdir):
    if os.geteuid() != 0:
        raise Missing("root", "chroot needs root")
    (workdir / "jail").mkdir()
    return workdir / "jail"


def test_a_target_cannot_lead_the_finder_out_of_its_root(processes, workdir, jail):
    """The debug file asks for a supplement, so the layout's source shows if it was read."""
    whole, debug = compile_pretender(workdir / "whole", "-g -static"), workdir / "php.debug"
    (workdir / "link").write_bytes(b"/never-installed.dwz\0" + bytes(20))
    run_tool("objcopy", "--only-keep-debug", whole, debug)
    run_tool("objcopy", f"--add-section=.gnu_debugaltlink={workdir}/link", debug)
    run_tool("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", whole, jail / "php")
    pid = start_ready(processes, ["chroot", jail, "/php"]).pid

    plant = jail / "php.debug"
    for put, is_read in [
        (lambda: plant.hardlink_to(debug), True),
        (lambda: plant.symlink_to(debug), False),
        (lambda: plant.symlink_to("../php.debug"), False),
        (lambda: os.mkfifo(plant), False),
    ]:
        put()
        assert ("never-installed" in inspect(processes, pid)["source"]) == is_read
        plant.unlink()


def test_a_supplement_that_is_a_fifo_does_not_block(processes, workdir):
    os.mkfifo(workdir / "fifo")
    (workdir / "link").write_bytes(bytes(workdir / "fifo") + b"\0" + bytes(20))
    binary = compile_pretender(workdir / "php", "-g")
    run_tool("objcopy", f"--add-section=.gnu_debugaltlink={workdir}/link", binary)
    found = inspect(processes, start_ready(processes, [binary]).pid)
    assert "needs its dwz supplement" in found["source"]


def test_split_dwarf_that_is_a_fifo_does_not_block(processes, workdir):
    binary = compile_pretender(workdir / "php", "-g -gsplit-dwarf")
    (split,) = workdir.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    assert inspect(processes, start_ready(processes, [binary]).pid)["source"].startswith("table")


def test_a_pretender_is_refused_by_record(phpperf, processes, workdir):
    process = start_ready(processes, [compile_pretender(workdir / "php")])
    assert "does not fit process" in phpperf.error("record", "-p", process.pid, "-o", "out.folded")
