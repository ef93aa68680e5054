"""PHP as people run it: stock settings, encoders, coroutines, phpdbg, and several layouts."""

import json
import re
import shutil

import pytest

from harness import CASES, FOREVER, ROOT, builds
from harness.discovery import ONE_STACK, one_stack, record_briefly, start_spinning
from harness.servers import require_program

JIT_OFF = CASES / "jit_off.php"


@pytest.mark.parametrize("php", ["8.0", "8.2", "8.4", "8.5"], indirect=True)
def test_a_jit_buffer_with_no_jit_costs_no_line(phpperf, php):
    ini = {"opcache.jit": "off", "opcache.jit_buffer_size": "64M"}
    command = php.command(JIT_OFF, FOREVER, mode="opcache", ini=ini)
    profile = phpperf.profile("-F", 4999, "--lines", "--", *command, samples=2000)
    assert "[jit]" not in profile.frames()
    lines = sum(profile.self_share(f"index_keys ({JIT_OFF}:{line})") for line in (8, 12))
    assert lines > 0.5, profile


def test_a_jit_that_is_turned_on_later_is_noticed(phpperf, php, workdir):
    script = workdir / "late.php"
    script.write_text(
        '<?php function warm() { for ($i = 0; $i < 1e6; $i++) $a = "x$i"; }\n'
        "warm(); ini_set('opcache.jit', 'tracing'); require __DIR__ . '/hot.php';"
    )
    (workdir / "hot.php").write_text(
        '<?php function hot() { for ($i = 0; ; $i++) $a = "x$i"; } hot();'
    )
    ini = {"opcache.jit": "off", "opcache.jit_buffer_size": "64M"}
    recording = phpperf.record_samples(
        "-F", 4999, "--lines", "--", *php.command(script, mode="opcache", ini=ini), samples=2000
    )
    hot = recording.profile.where(lambda stack: any(name.startswith("hot (") for name in stack))
    marked = hot.under("[jit trace start]").total()
    assert marked and hot.share(f"hot ({workdir}/hot.php)") + marked / hot.total() > 0.95, hot


SPIN = 'function spin() { echo "ready\\n"; for (;;); }'


@pytest.mark.parametrize("odd", ["false", "true"], ids=["no file", "no opcodes"])
def test_an_odd_function_does_not_condemn_its_php(phpperf, processes, php, oddities, odd):
    code = f"{SPIN} function encoded() {{ encode_caller({odd}); spin(); }} encoded();"
    process = start_spinning(processes, php.command("-r", code, ini=oddities))
    recording = record_briefly(phpperf, "-p", process.pid)
    assert set(recording.profile) == {("Command line code", "encoded", "spin")}
    assert not recording.stats["refusals"]


@pytest.mark.parametrize("base", range(3), ids=["no function", "nameless", "its creator"])
def test_a_coroutine_has_a_whole_stack(phpperf, processes, php, oddities, base):
    code = f"{SPIN} function job() {{ spin(); }} run_coroutine('job', {base});"
    process = start_spinning(processes, php.command("-r", code, ini=oddities))
    recording = record_briefly(phpperf, "-p", process.pid)
    assert set(recording.profile) == {("job", "spin")}
    assert not any(recording.stats["partial"].values())


def test_a_coroutine_is_not_called_by_its_known_creator(phpperf, php, oddities, workdir):
    script = workdir / "creator.php"
    script.write_text(
        """<?php function work() { for ($i = 0; $i < 1e5; $i++); }
        function job() { work(); }
        function creator() { while (true) { work(); run_coroutine('job', 2); } }
        creator();"""
    )
    command = php.command(script, mode="opcache", ini=oddities)
    profile = phpperf.profile("-F", 999, "--", *command, samples=200)
    assert set(profile.under("work")) == {(str(script), "creator", "work"), ("job", "work")}


def test_phpdbg(phpperf, processes):
    command = [require_program("phpdbg8.2", "php8.2-phpdbg"), "-n", "-qrr", ONE_STACK]
    process = start_spinning(processes, command)
    recording = record_briefly(phpperf, "-p", process.pid)
    assert set(recording.profile) == {one_stack()}
    assert recording.stats["runtimes"][0]["sapi"] == "phpdbg"
    assert phpperf.profile("-F", 999, "--", *command, samples=100)[one_stack()]


def test_each_offsets_file_serves_the_builds_that_it_fits(phpperf, processes, workdir):
    arguments, expected = [], set()
    for name in ("8.0", "8.2", "8.4"):
        script = shutil.copy(ONE_STACK, workdir / f"{name}.php")
        arguments += ["-p", start_spinning(processes, builds.get(name).command(script)).pid]
        expected.add(one_stack(script))
    for name in ("8.2", "8.4"):
        phpperf.run("offsets", builds.get(name).binary, "-o", f"{name}.json")
        arguments += ["--offsets", f"{name}.json"]
    recording = record_briefly(phpperf, *arguments)
    assert set(recording.profile) == expected
    sources = {php["version"][:3]: php["layout_source"] for php in recording.stats["runtimes"]}
    assert re.match(r"DWARF in .* \(--offsets 8.2.json does not fit", sources.pop("8.0"))
    assert sources == {"8.2": "offsets file 8.2.json", "8.4": "offsets file 8.4.json"}


@pytest.mark.parametrize("api, fits", [(b"20220830", True), (b"20220828", False)])
def test_a_table_serves_a_later_api_number_and_no_earlier(offline, php, workdir, api, fits):
    (workdir / "php").write_bytes(php.binary.read_bytes().replace(b"API20220829", b"API" + api))
    result = offline.run("offsets", workdir / "php", check=False)
    assert (result.returncode == 0) == fits and ("has API" in result.stderr) != fits


def test_there_are_tables_for_php_8_6():
    tables = [json.loads(path.read_text()) for path in ROOT.glob("offsets/8.6-*.json")]
    assert len({(table["zts"], table["arch"]) for table in tables}) == 4
