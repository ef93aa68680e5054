"""`phpperf offsets`, and the embedded tables against real builds' own DWARF and headers."""

import json
import platform
import random
import shutil
import subprocess

import pytest

from harness import FIXTURES, ROOT, Missing, builds
from harness.cache import cached, run_tool
from harness.debian import Suite

WITH_DWARF = ("7.3", "7.4-conda", "8.0", "8.1", "8.2-zts")
NO_TABLES = {"PHPPERF_SKIP_TABLES": "all"}
# Installed headers do not have these.
PRIVATE = {"fcgi", "apache", "gc", "smm", "accel", "worker", "closure"}
PRIVATE |= {"fixedarray", "dllist", "splheap", "storage"}


def table(version, zts=False, arch=platform.machine()):
    name = f"{version[0]}.{version[1]}-{'zts' if zts else 'nts'}-{arch}.json"
    return json.loads((ROOT / "offsets" / name).read_text())["fields"]


def table_of(php):
    return table(php.version, zts="zts" in php.name)


def public(fields):
    return {group: values for group, values in fields.items() if group not in PRIVATE}


def offsets(offline, *arguments, **options):
    return json.loads(offline.run("offsets", *arguments, **options).stdout)


def compile_with_dwarf(source, output, *flags):
    folder = builds.get("8.2").include_dir
    includes = [f"-I{folder / part}" for part in ("", "main", "Zend", "TSRM")]
    flags = ("-D_GNU_SOURCE", "-g", "-fno-eliminate-unused-debug-types", *flags)
    run_tool("gcc", *flags, "-shared", "-fPIC", *includes, source, "-o", output)


@pytest.fixture(scope="module")
def debug_files(tmp_path_factory):
    """8.2's types and no macros, as packages have them: in DWARF 4, 5, and split by dwz."""
    folder = tmp_path_factory.mktemp("debug")
    source = folder / "types.c"
    headers = ("php", "SAPI", "zend_generators", "zend_attributes")
    source.write_text("".join(f'#include "{name}.h"\n' for name in headers) + "int code(){}")
    for name, flag in (("dwarf4", "-gdwarf-4"), ("dwarf5", "-gdwarf-5")):
        compile_with_dwarf(source, folder / name, flag)
    for name in ("split", "twin"):
        shutil.copy(folder / "dwarf5", folder / name)
    run_tool("dwz", "-m", "supplement", "split", "twin", cwd=folder)
    shutil.copy(folder / "dwarf5", folder / "compressed")
    for name in ("dwarf4", "dwarf5", "split"):
        run_tool("objcopy", "--only-keep-debug", folder / name)
    run_tool("objcopy", "--only-keep-debug", "--compress-debug-sections", folder / "compressed")
    return folder


@pytest.mark.parametrize("php", WITH_DWARF, indirect=True)
def test_a_table_agrees_with_a_real_builds_dwarf(offline, php):
    layout = offsets(offline, php.binary)
    assert layout["origin"] == str(php.binary)
    assert layout["zts"] == ("zts" in php.name)
    assert layout["fields"] == table_of(php)


@pytest.mark.parametrize("php", ("7.3", "8.1"), indirect=True)
def test_offsets_agree_with_gdb(offline, php):
    """Another reader of DWARF, on members that are nested, in unions and private."""
    members = {
        ("eg", "current_execute_data"): "_zend_executor_globals*)0)->current_execute_data",
        ("frame", "call_info"): "_zend_execute_data*)0)->This.u1.type_info",
        ("class", "line_start"): "_zend_class_entry*)0)->info.user.line_start",
        ("generator", "parent"): "_zend_generator*)0)->node.parent",
        ("fcgi", "hash_table"): "_fcgi_request*)0)->env.hash_table",
        ("gc", "active"): "_zend_gc_globals*)0)->gc_active",
        ("eg", "objects_free"): "_zend_executor_globals*)0)->objects_store.free_list_head",
        ("pg", "error_line"): "_php_core_globals*)0)->last_error_lineno",
        ("pdo", "dbh_driver"): "_pdo_dbh_t*)0)->driver",
    }
    cgi = php.binary.with_name("php-cgi")
    commands = [f"-ex=output/d (long)&((struct {member}\n" for member in members.values()]
    commands = [word for command in commands for word in (command.strip(), r"-ex=echo \n")]
    expected = subprocess.check_output(["gdb", "-batch", "-nx", *commands, cgi], text=True)
    # With its own table hidden, a value that the DWARF did not give would be another version's.
    skip = {"PHPPERF_SKIP_TABLES": "%d.%d" % php.version}
    fields = offsets(offline, cgi, env=skip)["fields"]
    assert [str(fields[group][key]) for group, key in members] == expected.split()


@pytest.mark.parametrize("php", (*builds.VERSIONS, "8.2-zts"), indirect=True)
def test_a_table_agrees_with_a_real_builds_headers(offline, php):
    if not php.include_dir:
        raise Missing("headers", f"PHP {php.name} came with no headers")
    layout = offsets(offline, "--headers", php.include_dir, env=NO_TABLES)
    assert "borrowed_from" not in layout
    assert layout["zts"] == ("zts" in php.name)
    expected = public(table_of(php))
    if not (php.include_dir / "ext/pdo").exists():
        del expected["pdo"]
    assert public(layout["fields"]) == expected


def test_the_other_architectures_table_agrees_with_debians_headers(offline):
    arch, debian = ("aarch64", "arm64") if platform.machine() == "x86_64" else ("x86_64", "amd64")

    def unpack(root):
        with Suite("bookworm", architecture=debian) as suite:
            suite.unpack(root, [], alone=["php8.2-dev", "libc6-dev", "linux-libc-dev"])

    root = cached(f"php-8.2-headers-{debian}", unpack)
    flags = f"--target={arch}-linux-gnu --sysroot={root} -fuse-ld=lld"
    folder = next(root.glob("usr/include/php/20*"))
    layout = offsets(offline, "--headers", folder, env={"CC": "clang", "CFLAGS": flags} | NO_TABLES)
    assert layout["arch"] == arch
    assert public(layout["fields"]) == public(table((8, 2), arch=arch))
    assert layout["fields"]["sg"] != table((8, 2))["sg"]  # struct stat differs


def test_headers_are_found_by_php_config_and_private_structs_borrowed(offline, workdir):
    scratch = workdir / "scratch"
    scratch.mkdir()
    offline.run("offsets", "--headers", "-o", "layout.json", env={"TMPDIR": str(scratch)})
    layout = json.loads((workdir / "layout.json").read_text())
    assert layout["borrowed_from"] == f"8.2-nts-{platform.machine()}"
    assert layout["fields"] == table((8, 2))
    assert not list(scratch.iterdir())


@pytest.mark.sanitized
@pytest.mark.parametrize("name", ("dwarf4", "dwarf5", "compressed", "split", "supplement"))
def test_a_debug_file_alone_gives_the_layout_and_its_version(offline, debug_files, name):
    process = offline.run("offsets", debug_files / name)
    layout = json.loads(process.stdout)
    assert "looks like 8.2-nts" in process.stderr
    assert (layout["php"], layout["fields"]) == ("8.2.0", table((8, 2)))


def test_a_new_release_gets_its_macros_from_the_nearest_table(offline, debug_files):
    layout = offsets(offline, debug_files / "supplement", "--php-version=8.99.1", "--zts")
    newest = max(path.name for path in (ROOT / "offsets").glob(f"8*-zts-{platform.machine()}.*"))
    assert (layout["php"], layout["borrowed_from"] + ".json") == ("8.99.1", newest)
    assert layout["fields"]["eg"] == table((8, 2))["eg"]
    assert not {"module", "pdo"} & set(layout["fields"])
    assert "error_text_at" not in layout["fields"]["pg"]


def test_a_stripped_binary_and_its_process_give_the_table(offline, processes, php):
    running = processes.start(php.command("-r", 'echo "ready"; sleep(600);'))
    running.wait_for_output("ready")
    for target in ([php.binary], ["-p", running.pid]):
        assert offsets(offline, *target)["fields"] == table_of(php)


@pytest.mark.sanitized
def test_damaged_dwarf_is_refused_or_read_and_never_crashes(offline, debug_files, workdir):
    whole = (debug_files / "dwarf5").read_bytes()
    outcomes = set()
    for seed in range(24):
        dice, damaged = random.Random(seed), bytearray(whole)
        for _ in range(4 ** (seed % 6)):
            damaged[dice.randrange(4096, len(whole) - 4096)] = dice.randrange(256)
        (workdir / "damaged").write_bytes(damaged)
        process = offline.run("offsets", "damaged", check=False)
        outcomes.add(process.returncode)
        assert process.returncode == 0 or "damaged" in process.stderr, process
    assert outcomes == {0, 1}


@pytest.mark.sanitized
def test_dwarf_that_contains_itself_is_given_up_on(offline, workdir):
    run_tool("gcc", "-shared", "-nostdlib", FIXTURES / "offsets/cyclic.s", "-o", workdir / "cyclic")
    run_tool("objcopy", "--only-keep-debug", workdir / "cyclic")
    assert "corrupt or too large" in offline.error("offsets", "cyclic")


def test_each_failure_names_its_cause_and_keeps_the_old_file(offline, debug_files, php, workdir):
    kept = workdir / "kept.json"
    kept.write_text("old")
    shutil.copy(debug_files / "split", workdir / "orphan")
    (workdir / "other.c").write_text("struct other { int member; } other;")
    compile_with_dwarf(workdir / "other.c", workdir / "other")
    run_tool("objcopy", "--only-keep-debug", workdir / "other")
    (workdir / "tree/main").mkdir(parents=True)
    (workdir / "tree/main/php.h").touch()
    headers = ["--headers", php.include_dir]
    for arguments, env, words in (
        ([], {}, "give a PHP binary"),
        (["-p", "x"], {}, "process id"),
        (["-p", "1", "--headers"], {}, "only one of"),
        (["missing"], {}, "No such file"),
        (["other.c"], {}, "ELF"),
        (["/bin/true"], {}, "PHP"),
        (["other"], {}, "does not describe the Zend engine"),
        (["orphan"], {}, "supplement"),
        ([debug_files / "dwarf5"], NO_TABLES, "--headers"),
        ([php.binary, "--zts"], {}, "not a debug file"),
        (["--headers", "/"], {}, "php-config --include-dir"),
        (["--headers", "tree"], {}, "./configure"),
        (["--headers"], {"PATH": "/nowhere"}, "install PHP's headers"),
        (headers, {"CC": "/nowhere/cc"}, "no C compiler"),
        (headers, {"CC": "false"}, "do not compile"),
        (headers, {"CC": "true"}, "no DWARF"),
    ):
        assert words in offline.error("offsets", *arguments, "-o", kept, env=env)
        assert kept.read_text() == "old"


def test_a_stored_file_with_a_mistyped_field_works_and_warns(phpperf, php, workdir):
    layout = json.loads((FIXTURES / "offsets/format-1.json").read_text())
    layout["arch"] = platform.machine()
    layout["fields"]["gc"] = {"activ": 9}
    (workdir / "php.json").write_text(json.dumps(layout))
    command = php.command("-r", "function spin() { for ($i = 0; $i < 2e7; $i++); } spin();")
    recording = phpperf.record("-F", 999, "--offsets", "php.json", "--", *command)
    assert "does not know and ignores, such as gc.activ" in recording.process.stderr
    assert recording.profile.share("spin") > 0
