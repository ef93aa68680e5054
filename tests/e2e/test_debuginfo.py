"""With its table hidden, a version works from DWARF wherever that is kept, or from its headers."""

import functools
import json
import platform
import re
import shutil
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from harness import builds
from harness.cache import cached, run_tool
from harness.discovery import ONE_STACK, inspect, inspect_all, one_stack
from harness.discovery import record_briefly, start_spinning
from harness.processes import descendants
from harness.servers import require_program

SUPPLEMENT = "usr/lib/debug/.dwz/php.debug"
with_zts = pytest.mark.parametrize("php", ["8.2-zts"], indirect=True)


def without_table(php):
    return {"PHPPERF_SKIP_TABLES": "%d.%d" % php.version}


def assert_works(phpperf, php, *arguments, source, env=None):
    recording = record_briefly(phpperf, *arguments, env=without_table(php) | (env or {}))
    assert set(recording.profile) == {one_stack()}
    assert source in json.dumps(recording.stats)


def by_build_id(binary):
    build_id = re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", binary))[1]
    return f".build-id/{build_id[:2]}/{build_id[2:]}.debug"


def split_as_debian_does(php, *dwz_options):
    """A root with a stripped /php, its compressed debug file by build id, and a dwz supplement."""

    def split(root):
        whole = [shutil.copy(php.binary, root / name) for name in ("php", "twin")]
        debug, supplement = root / "usr/lib/debug" / by_build_id(php.binary), root / SUPPLEMENT
        debug.parent.mkdir(parents=True)
        supplement.parent.mkdir()
        dwz = require_program("dwz", "dwz")
        run_tool(dwz, *dwz_options, "-m", supplement, "-M", f"/{SUPPLEMENT}", *whole)
        run_tool("objcopy", "--only-keep-debug", "--compress-debug-sections", whole[0], debug)
        run_tool("strip", whole[0])
        whole[1].unlink()

    build = by_build_id(php.binary)[13:25]
    return cached(f"split-{php.name}{''.join(dwz_options)}-{build}", split)


def start_with_debug_folder(processes, root):
    """Only the process's own mount namespace has the files in /usr/lib/debug."""
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/usr/lib"]
    for shared in (f"{platform.machine()}-linux-gnu", "ld-linux-aarch64.so.1"):
        mounts += ["--ro-bind-try", f"/usr/lib/{shared}", f"/usr/lib/{shared}"]
    mounts += ["--ro-bind", root / "usr/lib/debug", "/usr/lib/debug"]
    bwrap = require_program("bwrap", "bubblewrap")
    return start_spinning(processes, [bwrap, *mounts, root / "php", "-n", ONE_STACK]).pid


def start_plainly(processes, root):
    return start_spinning(processes, [root / "php", "-n", ONE_STACK]).pid


@pytest.mark.parametrize("php", ["7.4-conda", "8.0", "8.1", "8.2-zts"], indirect=True)
def test_embedded_dwarf(phpperf, processes, php):
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    source = f"DWARF in {php.binary}, with what it lacks from table"
    assert_works(phpperf, php, "-p", pid, source=source)


@pytest.mark.parametrize("php", ["7.3"], indirect=True)
def test_borrowed_macros_that_do_not_fit_are_refused(phpperf, processes, php):
    """7.3 moved the flags of a string."""
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    message = phpperf.error("record", "-p", pid, env=without_table(php))
    assert "from table 7.2" in message and "phpperf offsets --headers" in message


@pytest.mark.parametrize("php", ["7.3", "7.4", "8.2", "8.4", "8.5"], indirect=True)
def test_headers_alone(phpperf, processes, php):
    pid = start_spinning(processes, php.command(ONE_STACK)).pid
    message = phpperf.error("record", "-p", pid, env=without_table(php))
    assert "phpperf offsets --headers" in message
    phpperf.run("offsets", "--headers", php.include_dir, "-o", "php.json", env=without_table(php))
    assert_works(phpperf, php, "--offsets", "php.json", "-p", pid, source="php.json")


@pytest.mark.parametrize("php", ["8.0"], indirect=True)
def test_a_debug_link_with_no_build_id(phpperf, processes, workdir, php):
    debug = workdir / ".debug/php.debug"
    debug.parent.mkdir()
    run_tool("objcopy", "--only-keep-debug", php.binary, debug)
    run_tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", php.binary, workdir / "php")
    libraries = {"LD_LIBRARY_PATH": php.binary.parent.parent / "lib"}
    pid = start_spinning(processes, [workdir / "php", "-n", ONE_STACK], env=libraries).pid
    assert_works(phpperf, php, "-p", pid, source=f"DWARF in {debug}")

    with debug.open("ab") as file:
        file.write(b"now the checksum differs")
    assert inspect(processes, pid)["source"].startswith("table 8.0")

    other = builds.get("8.1").binary
    assert "is of another build" in phpperf.error("record", "--debuginfo", other, "-p", pid)


@with_zts
@pytest.mark.parametrize("dwz_options", [(), ("--dwarf-5",)])
def test_by_build_id_with_a_supplement_in_the_targets_root(phpperf, processes, php, dwz_options):
    pid = start_with_debug_folder(processes, split_as_debian_does(php, *dwz_options))
    assert_works(phpperf, php, "-p", pid, source="DWARF in /usr/lib/debug/.build-id/")


@with_zts
def test_one_roots_debug_files_do_not_serve_another(processes, php):
    root = split_as_debian_does(php)
    (inside,) = descendants(start_with_debug_folder(processes, root))
    first, second, again = inspect_all(processes, inside, start_plainly(processes, root), inside)
    assert first["source"].startswith("DWARF") and second["source"].startswith("table")
    assert again["id"] == first["id"]


@with_zts
def test_debuginfo_names_the_debug_file_or_the_supplement(phpperf, processes, php):
    root = split_as_debian_does(php)
    pid = start_plainly(processes, root)
    debug = root / "usr/lib/debug" / by_build_id(php.binary)
    assert_works(phpperf, php, "--debuginfo", debug, "-p", pid, source=f"DWARF in {debug}")
    assert_works(phpperf, php, root / SUPPLEMENT, pid, source=f"DWARF in {root / SUPPLEMENT}")


@with_zts
def test_debuginfo_that_does_not_fit_is_refused(phpperf, processes, workdir, php):
    root = split_as_debian_does(php)
    pid = start_plainly(processes, root)
    library = builds.get("8.2-zts-host").binary
    assert "is of another build" in phpperf.error("record", "--debuginfo", library, "-p", pid)
    assert "has no DWARF" in phpperf.error("record", "--debuginfo", root / "php", "-p", pid)
    alone = shutil.copy(root / "usr/lib/debug" / by_build_id(php.binary), workdir)
    assert "needs its dwz supplement" in phpperf.error("record", "--debuginfo", alone, "-p", pid)

    for name in ("7.4", "8.4", "8.5"):  # no id ties a supplement to a stripped binary
        pid = start_spinning(processes, builds.get(name).command(ONE_STACK)).pid
        assert "does not fit" in phpperf.error("record", root / SUPPLEMENT, pid)


@with_zts
def test_debuginfod_is_asked_only_when_turned_on(phpperf, processes, workdir, php):
    root, asked = split_as_debian_does(php), []
    for file in (root / "usr/lib/debug" / by_build_id(php.binary), root / SUPPLEMENT):
        folder = workdir / "buildid" / "".join(re.findall(r"/(\w+)", by_build_id(file)))
        folder.mkdir(parents=True)
        (folder / "debuginfo").symlink_to(file)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=workdir)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        env |= {"DEBUGINFOD_CACHE_PATH": workdir / "cache"}
        pid = start_plainly(processes, root)
        try:
            assert "no table" in phpperf.error("record", "-p", pid, env=env | without_table(php))
            assert not asked
            source = f"DWARF in {workdir}/cache"
            assert_works(phpperf, php, "--debuginfod", "-p", pid, source=source, env=env)
        finally:
            server.shutdown()
    assert len(asked) == 2


@with_zts
def test_a_slow_debuginfod_holds_up_no_native_sample(phpperf, processes, workdir, php):
    pid = start_plainly(processes, split_as_debian_does(php))
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}", "no_proxy": "*"}
        env |= {"DEBUGINFOD_CACHE_PATH": workdir / "cache", "DEBUGINFOD_RETRY_LIMIT": "0"}
        run = phpperf.start("trace", "--native", "--debuginfod", "-p", pid, env=env)
        # The request for a layout is reset, which is not cached. That for symbols gets no answer.
        with server.accept()[0] as connection:
            connection.recv(1)
        run.wait_for_output("on their way")
        run.wait_until(lambda: run.stdout.count("execute_ex") > 20, "samples meanwhile")
        assert run.stop() == 0
