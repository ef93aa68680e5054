"""What the finder learns of a runtime, against its symbols and what the program itself says."""

import errno
import json
import platform
import re

import pytest

from harness import CASES, ROOT, builds, source_builds
from harness.cache import run_tool
from harness.discovery import compile_pretender, inspect, inspect_all, start_ready, symbols_of
from harness.processes import descendants
from harness.servers import require_program

WAIT = 'echo "ready\\n"; sleep(600);'
ARM64 = "aarch64-linux-gnu-gcc"
LIBRARY = "-DZTS -shared -fPIC"
OTHER_DIALECT = "-mtls-dialect=" + ("gnu2" if platform.machine() == "x86_64" else "trad")
TLS_MODELS = {
    "pie": "-DZTS -fPIE -pie",
    "no-pie": "-DZTS -fno-PIE -no-pie",
    "unoptimized": "-DZTS -O0",
    "relaxed-initial-exec": "-DZTS -fPIC -ftls-model=initial-exec",
    "relaxed-dynamic": '-DZTS -fPIC -DCACHE_VISIBILITY="default"',
    "library-initial-exec": f"{LIBRARY} -ftls-model=initial-exec",
    "library-local-dynamic": LIBRARY,
    "library-global-dynamic": f'{LIBRARY} -DCACHE_VISIBILITY="default"',
    "library-other-dialect": f'{LIBRARY} -DCACHE_VISIBILITY="default" {OTHER_DIALECT}',
}
TLS_CASES = [
    (compiler, model)
    for compiler in ("gcc", "musl-gcc")
    for model in TLS_MODELS
    if (compiler, model) != ("musl-gcc", "library-initial-exec")  # musl cannot dlopen() that
] + [("clang", model) for model in ("pie", "library-initial-exec", "library-local-dynamic")]


@pytest.mark.parametrize("compiler, model", TLS_CASES)
def test_each_threads_globals_are_reached_in_every_tls_model(processes, workdir, compiler, model):
    argv = [compile_pretender(workdir / "engine", TLS_MODELS[model], compiler)]
    if model.startswith("library"):
        argv.insert(0, compile_pretender(workdir / "host", compiler=compiler))
    process = start_ready(processes, argv)
    told = {tid: int(pointer) for tid, pointer in re.findall(r"(\d+) (\d+)", process.stdout)}
    assert len(told) == 3
    # A thread's pointer is given only if the path leads from it to that thread's own globals.
    assert inspect(processes, process.pid)["thread_pointers"] == told


def test_threads_are_told_apart_in_a_pid_namespace(processes, workdir):
    engine = compile_pretender(workdir / "engine", TLS_MODELS["pie"])
    contained = [require_program("bwrap", "bubblewrap"), "--dev-bind", "/", "/", "--unshare-pid"]
    process = start_ready(processes, [*contained, "--as-pid-1", engine])
    (pid,) = descendants(process.pid)
    told = [int(pointer) for pointer in re.findall(r"\d+ (\d+)", process.stdout)]
    found = inspect(processes, pid)["thread_pointers"]
    assert found[str(pid)] == told[0] and sorted(found.values()) == sorted(told)


def test_a_static_stripped_binary_gets_its_symbols_from_debuginfo(processes, workdir):
    whole = compile_pretender(workdir / "whole", "-static")
    run_tool("strip", "-o", workdir / "stripped", whole)
    table = ROOT / f"offsets/8.2-nts-{platform.machine()}.json"
    found = inspect(processes, workdir / "stripped", {"DEBUGINFO": whole, "OFFSETS": table})
    assert found["executor_globals"] == symbols_of(whole)["executor_globals"]


@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM64])
@pytest.mark.parametrize("flags", ["-fPIE -pie", "-fno-PIE -no-pie -O1", "-shared -fPIC", LIBRARY])
def test_private_variables_are_decoded_from_code(processes, workdir, compiler, flags):
    binary = compile_pretender(workdir / "engine", flags, compiler)
    found, symbols = inspect(processes, binary), symbols_of(binary)
    assert found["module_initialized"] == symbols["module_initialized"]
    assert found["current_frame_offset"] in ((0, 488) if "ZTS" in flags else (488,))
    if "ZTS" in flags:
        assert found["gc_globals"] == symbols["collector_offset"]
        assert symbols["thread_table"] in found["thread_table"]
    elif "collector" in symbols:  # clang splits it up, and then no answer is the right one
        assert found["gc_globals"] == symbols["collector"]


@pytest.mark.parametrize("model", [name for name in TLS_MODELS if "dialect" not in name])
def test_arm64_code_shows_its_thread_local_variable(processes, workdir, model):
    binary = compile_pretender(workdir / "engine", TLS_MODELS[model], ARM64)
    found = inspect(processes, binary)
    if model.startswith("library"):
        relocations = run_tool("readelf", "-rW", binary)
        assert re.search(f"^0*{found['tls_slot']:x} .*R_AARCH64_TLS", relocations, re.M), found
    else:  # the ABI puts a program's variables 16 bytes past the thread pointer
        assert found["tls_offset"] == 16 + symbols_of(binary)["ls_cache"]


@pytest.mark.parametrize("php", ["7.3", "8.0", "8.1", "8.2-zts"], indirect=True)
def test_a_stripped_binary_gives_what_its_symbols_did(processes, workdir, php):
    run_tool("strip", "-o", workdir / "stripped", php.binary)
    found, symbols = inspect(processes, workdir / "stripped"), symbols_of(php.binary)
    assert found["gc_globals"] == symbols.get("gc_globals_offset", symbols.get("gc_globals"))
    assert found["allocator"] == symbols.get("alloc_globals_offset", symbols.get("alloc_globals"))
    for name in ("alloc_pages", "alloc_huge", "alloc_small_slow"):
        assert found[name] == symbols[f"zend_mm_{name}"]
    assert found["module_initialized"] == symbols["module_initialized"]


@pytest.mark.long
@pytest.mark.parametrize("php", ["8.2-zts"], indirect=True)
@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM64])
@pytest.mark.parametrize("flags", ["-O1", "-O2", "-O3", "-Os", "-O2 -finline-limit=3000"])
def test_the_allocators_slow_paths_are_right_or_unknown(processes, workdir, php, compiler, flags):
    parts = (php.include_dir / part for part in ("", "main", "Zend", "TSRM"))
    allocator = f"{source_builds.sources()}/Zend/zend_alloc.c -I{' -I'.join(map(str, parts))}"
    flags += f" {LIBRARY} -w -D_GNU_SOURCE -Wl,--allow-multiple-definition {allocator}"
    binary = compile_pretender(workdir / "engine", flags, compiler)
    run_tool("llvm-strip", "-o", workdir / "stripped", binary)
    found, symbols = inspect(processes, workdir / "stripped"), symbols_of(binary)
    is_inlined = "inline" in flags and compiler != "clang"
    for name in ("alloc_pages", "alloc_huge", "alloc_small_slow"):
        assert found[name] == (0 if is_inlined else symbols[f"zend_mm_{name}"]), name


@pytest.mark.parametrize("php", builds.VERSIONS, indirect=True)
def test_version_and_opcache_are_as_php_reports_them(processes, php):
    script = f"""$status = opcache_get_status(false);
        printf("%s %d %d ", PHP_VERSION, $status["opcache_statistics"]["start_time"],
            $status["jit"]["enabled"] ?? 0); {WAIT}"""
    mode = "jit-tracing" if "jit-tracing" in php.modes else php.modes[-1]
    if mode == "plain":
        pytest.skip(f"PHP {php.name} has no opcache")
    command = php.command("-r", script, mode=mode, ini={"opcache.memory_consumption": 64})
    process = start_ready(processes, command)
    version, start_time, has_jit, _ = process.stdout.split()
    found = inspect(processes, process.pid)
    assert (found["error"], found["version"], found["sapi"]) == ("", version, "cli")
    assert found["opcache_start_time"] == int(start_time)
    assert 64 << 20 <= found["opcache_size"] < 66 << 20
    assert found["has_jit"] == int(has_jit)
    assert bool(found["frameless_functions"]) == (php.version >= (8, 4))


def test_an_opcache_reset_shows_in_the_counters(processes, workdir, start_fpm):
    fpm = start_fpm(mode="opcache")
    (workdir / "reset.php").write_text("<?php opcache_reset();")
    (workdir / "status.php").write_text("<?php echo json_encode(opcache_get_status(false));")
    fpm.request(workdir / "reset.php")
    status = json.loads(fpm.request(workdir / "status.php"))
    found = inspect(processes, fpm.pid)
    assert found["opcache_manual_restarts"] == status["opcache_statistics"]["manual_restarts"] == 1
    assert not found["has_jit"]


def test_idle_workers_pass_the_live_check_and_share_a_runtime(processes, workdir, start_fpm):
    fpm = start_fpm(workers=2)
    (workdir / "index.php").write_text("<?php echo 1;")
    fpm.request(workdir / "index.php")  # so one has served a request, and the other none
    found = inspect_all(processes, fpm.pid, *fpm.workers())
    expected = [("", found[0]["id"], 0)] * 3
    assert [(one["error"], one["id"], one["opcache_size"]) for one in found] == expected


@pytest.mark.parametrize(
    "path, sapi, has_server",
    [
        ("/usr/bin/php8.2", "cli", True),  # php -S
        ("/usr/bin/php-cgi8.2", "cgi-fcgi", True),
        ("/usr/sbin/php-fpm8.2", "fpm-fcgi", True),
        ("/usr/lib/apache2/modules/libphp8.2.so", "apache2handler", True),
        ("/usr/lib/libphp8.2.so", "embed", False),
    ],
)
def test_the_sapi_is_told_by_content(processes, workdir, path, sapi, has_server):
    run_tool("cp", path, workdir / "renamed")
    found = inspect(processes, workdir / "renamed")
    assert (found["sapi"], bool(found["server"])) == (sapi, has_server)


@pytest.mark.parametrize("php", ["7.3", "8.2", "8.5"], indirect=True)
@pytest.mark.parametrize("case", ["control_flow.php", "template_churn.php"])
def test_a_right_layout_is_never_refused_while_php_runs(processes, php, case):
    process = processes.start(php.command(CASES / case, 600))
    process.wait_for_cpu(0.1)
    assert {found["error"] for found in inspect_all(processes, *[process.pid] * 200)} == {""}


def test_a_name_does_not_make_a_program_php(processes, workdir):
    run_tool("cp", "/bin/sh", workdir / "php-fpm8.2")
    process = start_ready(processes, [workdir / "php-fpm8.2", "-c", "echo ready; sleep 600"])
    assert inspect(processes, process.pid)["errno"] == errno.ENOEXEC


@pytest.mark.parametrize(
    "flags, reason",
    [
        ('-DVERSION="5.6.40"', "needs PHP 7.0 or later"),
        ('-DVERSION="9.9.0"', "no table for 9.9-nts"),
        ('-DAPI="20220101"', "it is for API 20220829, and this binary has API 20220101"),
        ("-static -s", "static and stripped"),
        ("", "does not fit process"),
    ],
)
def test_a_refusal_names_its_reason(processes, workdir, flags, reason):
    process = start_ready(processes, [compile_pretender(workdir / "engine", flags)])
    found = inspect(processes, process.pid)
    assert found["errno"] == errno.ENOTSUP and reason in found["error"], found
