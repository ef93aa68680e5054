"""Every real PHP, however it was built or started, gives the same stack for one program."""

import json
import os
import platform
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import CASES, FOREVER, ROOT, builds
from harness.cache import run_tool
from harness.discovery import ONE_STACK, inspect, one_stack, record_briefly, start_spinning
from harness.discovery import symbols_of
from harness.processes import thread_cpu_seconds

HOSTS = [name for name in builds.COMPILED if "host" in name]
PROGRAMS = [name for name in builds.ALL if name not in HOSTS]
PHP = Path("/usr/bin/php8.2")


def assert_spins(phpperf, pid, script=ONE_STACK):
    assert set(record_briefly(phpperf, "-p", pid).profile) == {one_stack(script)}


@pytest.mark.parametrize("php", PROGRAMS, indirect=True)
def test_each_build(phpperf, processes, php):
    """Debian 11's and 13's are started through their loaders."""
    assert_spins(phpperf, start_spinning(processes, php.command(ONE_STACK)).pid)


@pytest.mark.parametrize("php", ["7.3", "8.0", "8.1"], indirect=True)
def test_a_build_with_dwarf_works_stripped_from_its_table(phpperf, processes, workdir, php):
    run_tool("strip", "-o", workdir / "stripped", php.binary)
    libraries = {"LD_LIBRARY_PATH": php.binary.parent.parent / "lib"}
    process = start_spinning(processes, [workdir / "stripped", "-n", ONE_STACK], env=libraries)
    assert inspect(processes, process.pid)["source"].startswith(f"table {php.name}-nts")
    assert_spins(phpperf, process.pid)


@pytest.mark.parametrize("php", HOSTS, indirect=True)
def test_each_thread_of_a_host_has_its_own_stack(phpperf, processes, php):
    process = start_spinning(processes, php.command(ONE_STACK, threads=3))
    process.wait_until(lambda: process.stdout.count("ready") == 3, "every thread")

    def let_threads_run(seconds):
        goals = {tid: used + seconds for tid, used in thread_cpu_seconds(process.pid).items()}
        del goals[process.pid]
        process.wait_until(
            lambda: all(thread_cpu_seconds(process.pid)[tid] >= goals[tid] for tid in goals),
            "each thread to run",
        )

    let_threads_run(0.01)
    with phpperf.recording("-F", 999, "-p", process.pid) as recording:
        let_threads_run(0.03)
    assert set(recording.profile) == {one_stack(thread=n) for n in range(3)}
    pointers = inspect(processes, process.pid)["thread_pointers"]
    assert len(set(pointers.values()) - {0}) == 4  # the main thread too, but not no-php


@pytest.mark.parametrize(
    "php", ["8.2-zts-stripped", "8.2-zts-host-stripped", "8.2-musl-no-pie"], indirect=True
)
def test_a_launched_command(phpperf, php):
    script = CASES / "deep.php"
    profile = phpperf.profile("-F", 999, "--", *php.command(script, FOREVER, 2), samples=200)
    assert set(profile.under("leaf")) == {(str(script), "phase", "down", "down", "leaf")}


def test_mod_php(phpperf, workdir, start_apache):
    script = shutil.copy(ONE_STACK, workdir / "index.php")
    apache = start_apache(workdir)
    with socket.create_connection(("127.0.0.1", apache.port)) as client:
        client.sendall(b"GET /index.php HTTP/1.0\r\n\r\n")
        assert b"ready\n" in client.makefile("rb")
        apache.process.wait_for_cpu(0.02)
        assert_spins(phpperf, apache.pid, script)


def test_a_chrooted_fpm_worker(phpperf, workdir, start_fpm):
    (workdir / "jail").mkdir()
    shutil.copy(ONE_STACK, workdir / "jail/index.php")
    fpm = start_fpm(pool={"chroot": workdir / "jail"})
    (worker,) = fpm.process.wait_until(fpm.workers, "a worker")
    with ThreadPoolExecutor() as pool:
        pool.submit(fpm.request, Path("/index.php"))
        try:
            fpm.process.wait_for_cpu(0.1)
            assert_spins(phpperf, worker, "/index.php")
        finally:
            fpm.process.kill()


def test_cgi(phpperf, processes, php):
    assert_spins(phpperf, start_spinning(processes, [php.cgi, "-n", "-q", ONE_STACK]).pid)


@pytest.mark.parametrize("fate", ["renamed", "deleted", "replaced"])
def test_a_binary_that_changed_since_it_started(phpperf, processes, workdir, fate):
    binary = shutil.copy(PHP, workdir / "worker")
    process = start_spinning(processes, [binary, "-n", ONE_STACK])
    if fate == "renamed":
        os.rename(binary, workdir / "other")
    else:
        os.unlink(binary)
    if fate == "replaced":
        shutil.copy(builds.get("8.4").binary, binary)
    assert_spins(phpperf, process.pid)


def test_a_binary_without_section_headers(phpperf, processes, workdir):
    image = bytearray(PHP.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
    (workdir / "php").write_bytes(image)
    (workdir / "php").chmod(0o755)
    assert_spins(phpperf, start_spinning(processes, [workdir / "php", "-n", ONE_STACK]).pid)


@pytest.mark.parametrize("php", ["8.1"], indirect=True)  # its code fills a whole huge page
def test_huge_code_pages(phpperf, processes, php):
    command = php.command(ONE_STACK, mode="opcache", ini={"opcache.huge_code_pages": 1})
    process = start_spinning(processes, command)
    with open(f"/proc/{process.pid}/maps") as maps:
        fields = [line.split() for line in maps]
    copies = [
        range(*(int(bound, 16) for bound in one[0].split("-")))
        for one in fields
        if one[1] == "r-xp" and one[5:6] in ([], ["/anon_hugepage"])
    ]
    if not copies:
        pytest.skip("this kernel gave PHP no huge pages")
    found, symbols = inspect(processes, process.pid), symbols_of(php.binary)
    probed = [found["bias"] + symbols[name] for name in ("php_request_startup", "zend_deactivate")]
    assert found["text_is_remapped"] == any(at in copy for at in probed for copy in copies)
    assert_spins(phpperf, process.pid)


def test_several_versions_in_one_run(phpperf, processes, workdir):
    arguments, expected = [], set()
    for name in ("7.3", "7.4", "8.2", "8.5"):
        script = shutil.copy(ONE_STACK, workdir / f"{name}.php")
        arguments += ["-p", start_spinning(processes, builds.get(name).command(script)).pid]
        expected.add(one_stack(script))
    assert set(record_briefly(phpperf, *arguments).profile) == expected


def read_table(version):
    return json.loads((ROOT / f"offsets/{version}-nts-{platform.machine()}.json").read_text())


@pytest.mark.parametrize(
    "php",
    [
        pytest.param(n, marks=() if n in ("7.4", "8.2") else pytest.mark.long)
        for n in builds.VERSIONS
    ],
    indirect=True,
)
def test_another_versions_table_is_passed_over_refused_or_right(phpperf, processes, workdir, php):
    """Each table as it is, and then relabelled as this version's."""
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    own, path = read_table("%d.%d" % php.version), workdir / "layout.json"
    for version in {file.name[:3] for file in ROOT.glob("offsets/*.json")} - {own["php"][:3]}:
        table = read_table(version)
        path.write_text(json.dumps(table))
        passed_over = inspect(processes, pid, {"OFFSETS": path})
        assert not passed_over["error"] and f"it is for {version}-nts" in str(passed_over)

        table["php"], table["fields"]["module"] = own["php"], own["fields"]["module"]
        path.write_text(json.dumps(table))
        if "does not fit" not in inspect(processes, pid, {"OFFSETS": path})["error"]:
            recording = record_briefly(phpperf, "--offsets", path, "-p", pid)
            assert set(recording.profile) == {one_stack()}, version


@pytest.mark.parametrize(
    "field",
    "eg.current_execute_data eg.vm_stack_end frame.func func.name func.scope"
    " func.opcodes func.filename class.name string.val".split(),
)
def test_a_layout_with_one_wrong_offset_is_refused(phpperf, processes, workdir, php, field):
    table = read_table("8.2")
    group, name = field.split(".")
    table["fields"][group][name] += 8
    (workdir / "layout.json").write_text(json.dumps(table))
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    flags = ("--offsets", "layout.json", "-p", pid, "-d", "1s")
    message = phpperf.error("record", *flags, env={"PHPPERF_SKIP_TABLES": "all"})
    assert "layout.json" in message and "phpperf offsets" in message
