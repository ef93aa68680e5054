"""An address is not an identity: code that is freed and replaced never lends its name."""

import itertools
import os
import re
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, FOREVER, builds
from harness.oracle import LEAF_MARKERS
from harness.servers import load

WITH_FPM = pytest.mark.parametrize("php", ["7.4", "8.2", "8.4"], indirect=True)
SPIN = "for ($i = 0, $x = 1; $i < 20000; $i++) { $x = ($x * 3 + $i) & 1023; }"

# Every name has the same length in each application, so they get the same addresses.
APPLICATION = f"""<?php
class Page_APP {{
    function show_APP() {{ {SPIN} return helper_APP(); }}
    function __call($name, $arguments) {{ {SPIN} return $this->show_APP(); }}
}}
function helper_APP() {{
    {SPIN}
    return (include __DIR__ . '/view_APP.php')();
}}
function main_APP() {{ return (new Page_APP)->magic_APP(); }}
"""
VIEW = f"<?php {SPIN} return function () {{ {SPIN} return 'APP'; }};"


def write_application(folder, app, ending=""):
    folder.mkdir(exist_ok=True)
    (folder / f"view_{app}.php").write_text(VIEW.replace("APP", app))
    (folder / "index.php").write_text(
        f"{APPLICATION} echo main_APP(); {ending}".replace("APP", app)
    )
    return folder / "index.php"


def without_markers(stack):
    return tuple(name for name in stack if name not in LEAF_MARKERS)


def assert_apart(profile, apps):
    """No stack mixes the names of two applications, and each has its share."""

    def owners(stack):
        return set(re.findall(r"_(app\d+)", ";".join(stack)))

    mixed = profile.where(lambda stack: len(owners(stack)) > 1)
    assert not mixed, str(mixed)
    marked = profile.where(lambda stack: any(name[0] == "[" for name in without_markers(stack)))
    assert marked.total() <= 0.01 * profile.total(), str(marked)
    named = profile.where(owners)
    for app in apps:
        share = named.where(lambda stack: owners(stack) == {app}).total() / named.total()
        assert share == pytest.approx(1 / len(apps), rel=0.3), str(profile)
        deepest = named.under(f"Page_{app}::show_{app}").under(f"helper_{app}")
        assert any(stack[-1].startswith("{closure:") for stack in deepest), str(profile)


@pytest.fixture
def record_requests(phpperf):
    def record(fpm, send, env=None):
        with phpperf.recording("-F", 4999, "-p", fpm.pid, env=env) as recording, load(send):
            fpm.process.wait_for_cpu(0.5)
        return recording.profile

    return record


def in_turn(fpm, scripts):
    """Asks for the next of {application: script}, and checks who answers."""
    turns = itertools.cycle(scripts.items())

    def send():
        app, script = next(turns)
        assert fpm.request(script) == app

    return send


@pytest.mark.parametrize("php", builds.VERSIONS, indirect=True)
def test_templates_that_take_turns_at_one_address(phpperf, php):
    command = php.command(CASES / "template_churn.php", FOREVER)
    profile = phpperf.profile("-F", 4999, "--", *command, samples=1200)
    pages = profile.where(lambda stack: ".tpl.php" in ";".join(stack)).mapped(
        lambda stack: tuple(re.sub(r"/.*/", "", name) for name in without_markers(stack))
    )
    shares = {}
    for page in ("cart", "home", "user"):
        template = ("template_churn.php", f"show_{page}", f"{page}.tpl.php")
        shares |= {template: 1 / 6, (*template, f"{{closure:{page}.tpl.php:2}}"): 1 / 6}
    found = {stack: count / pages.total() for stack, count in pages.items()}
    assert found == pytest.approx(shares, abs=0.06)


@pytest.mark.parametrize("php", ["7.4", "8.0", "8.2"], indirect=True)
def test_closures_that_are_copied_to_one_address(phpperf, php, workdir):
    """Each closure starts on a line of its own, and calls the function that is named after it."""
    script = workdir / "bound.php"
    script.write_text(
        f"""<?php function line2() {{ {SPIN} }} function line3() {{ {SPIN} }}
        $closures[] = function () {{ line2(); }};
        $closures[] = function () {{ line3(); }};
        class Host {{}}
        for ($object = new Host; true;) foreach ($closures as $each) $each->call($object);"""
    )
    profile = phpperf.profile("-F", 999, "--", *php.command(script, mode="opcache"), samples=200)
    assert {stack[-2:] for stack in profile if stack[-1].startswith("line")} == {
        (f"{{closure:{script}:{line}}}", f"line{line}") for line in (2, 3)
    }


@WITH_FPM
@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_two_applications_of_one_shape_in_one_worker(record_requests, start_fpm, workdir, mode):
    scripts = {app: write_application(workdir / f"www_{app}", app) for app in ("app1", "app2")}
    fpm = start_fpm(mode=mode)
    assert_apart(record_requests(fpm, in_turn(fpm, scripts)), scripts)


@WITH_FPM
def test_opcache_reset_after_every_request(record_requests, start_fpm, workdir):
    """Each application is then compiled into the shared memory that the other has just left."""
    reset = "for ($n = 0; $n < 9; $n++) main_APP(); opcache_reset();"
    scripts = {
        app: write_application(workdir / f"www_{app}", app, reset) for app in ("app1", "app2")
    }
    ini = {"opcache.memory_consumption": 16, "opcache.interned_strings_buffer": 1}
    fpm = start_fpm(mode="opcache", ini=ini)
    assert_apart(record_requests(fpm, in_turn(fpm, scripts)), scripts)


def test_a_file_that_is_replaced_and_invalidated(record_requests, start_fpm, workdir):
    fpm = start_fpm(mode="opcache", ini={"opcache.validate_timestamps": 0})
    apps = ("app1", "app2")
    turns = itertools.cycle(apps)

    def deploy_and_send():
        app = next(turns)
        script = write_application(workdir, app, "opcache_invalidate(__FILE__, true);")
        assert fpm.request(script) == app

    assert_apart(record_requests(fpm, deploy_and_send), apps)


@WITH_FPM
def test_preloaded_code(record_requests, start_fpm, workdir):
    scripts = {app: write_application(workdir / f"www_{app}", app) for app in ("app1", "app2")}
    preload = workdir / "preload.php"
    preload.write_text(
        "<?php " + "".join(f"opcache_compile_file('{s}');" for s in scripts.values())
    )
    for app in scripts:
        scripts[app] = workdir / f"www_{app}" / "entry.php"
        scripts[app].write_text(f"<?php echo main_{app}();")
    user = {"opcache.preload_user": "nobody"}
    fpm = start_fpm(mode="opcache", ini={"opcache.preload": preload, **user})
    assert_apart(record_requests(fpm, in_turn(fpm, scripts)), scripts)


def test_workers_that_are_replaced(record_requests, start_fpm, workdir):
    apps = ("app1", "app2", "app3")
    scripts = {app: write_application(workdir / f"www_{app}", app) for app in apps}
    fpm = start_fpm(workers=2, pool={"pm.max_requests": 20})
    first_workers = fpm.workers()
    assert_apart(record_requests(fpm, in_turn(fpm, scripts)), scripts)
    assert not set(first_workers) & set(fpm.workers())


@pytest.mark.sanitized
@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_a_tiny_name_cache(record_requests, start_fpm, workdir, mode):
    scripts = {app: write_application(workdir / f"www_{app}", app) for app in ("app1", "app2")}
    fpm = start_fpm(mode=mode)
    assert_apart(record_requests(fpm, in_turn(fpm, scripts), {"PHPPERF_NAME_CACHE": 4}), scripts)


def assert_numbers_agree(profile):
    """In endless_names.php, only the caller caller_N calls the code that is numbered N."""

    def numbers(stack):
        return re.findall(r"(?:caller|outer|inner)_(\d+)", ";".join(stack))

    wrong = profile.where(lambda stack: len(set(numbers(stack))) > 1)
    assert not wrong, str(wrong)
    assert profile.where(lambda stack: len(numbers(stack)) == 3).total() > 0.5 * profile.total()


@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_a_worker_that_keeps_making_new_code(phpperf, php, mode):
    command = php.command(FIXTURES / "endless_names.php", FOREVER, mode=mode)
    profile = phpperf.profile("-F", 4999, "--", *command, samples=2000)
    assert_numbers_agree(profile)
    assert len(profile) > 200


@pytest.mark.sanitized
def test_a_full_ring_loses_samples_but_no_names(phpperf, processes, php):
    target = processes.start(php.command(FIXTURES / "endless_names.php", 600))
    target.wait_for_output("started")
    flags = ("-F", 4999, "-p", target.pid)
    with phpperf.recording(*flags, env={"PHPPERF_RING_KB": 16}) as recording:
        for _ in range(4):
            target.wait_for_cpu(0.1)
            with recording.process.paused():
                target.wait_for_cpu(0.15)
    stats = recording.stats
    assert stats["lost"]["ring_full"] > 100
    assert stats["kept"] + sum(stats["lost"].values()) == stats["ticks"]
    assert_numbers_agree(recording.profile)
    assert {name for name in recording.profile.frames() if name[0] == "["} <= LEAF_MARKERS


def test_closures_from_eval_that_differ_only_in_their_line(phpperf, php, workdir):
    script = workdir / "evals.php"
    script.write_text(
        f"""<?php
        function make($line) {{ return eval(str_repeat("\\n", $line - 1) . 'return function () {{
            {SPIN} }};'); }}
        function at_1() {{ make(1)(); }}
        function at_2() {{ make(2)(); }}
        for (;;) {{ at_1(); at_2(); }}"""
    )
    profile = phpperf.profile("-F", 4999, "--", *php.command(script), samples=500)
    closures = {stack[1:] for stack in profile if stack[-1].startswith("{closure")}
    source = f"{script}(2) : eval()'d code"
    assert closures == {(f"at_{line}", f"{{closure:{source}:{line}}}") for line in (1, 2)}


def profile_of_calls(phpperf, php, folder, names, *flags):
    """Each name is declared as a function, or is a path of a file, and gets some CPU time."""
    functions = [name for name in names if not name.startswith(b"/")]
    source = b"<?php " + b"".join(b"function %s() { %s }\n" % (f, SPIN.encode()) for f in functions)
    calls = [b"%s();" % name for name in functions]
    for path in set(names) - set(functions):
        Path(os.fsdecode(path)).write_text(f"<?php {SPIN}")
        calls.append(b"include hex2bin('%s');" % path.hex().encode())
    (folder / "main.php").write_bytes(source + b"for (;;) {%s}" % b"".join(calls))
    command = php.command(folder / "main.php")
    return phpperf.profile("-F", 4999, *flags, "--", *command, samples=100 * len(names))


def test_long_names_stay_whole_and_distinct(phpperf, php, workdir):
    names = ["f" * at + "X" + "f" * (999 - at) for at in (0, 255, 256, 500, 998, 999)]
    folder = workdir.joinpath(*["d" * 200] * 5)
    folder.mkdir(parents=True)
    names += [f"{folder}/a.php", f"{folder}/b.php"]
    profile = profile_of_calls(phpperf, php, workdir, [name.encode() for name in names])
    assert {name for name in profile.frames() if len(name) > 100} == set(names)


@pytest.mark.sanitized
def test_any_bytes_in_a_name_or_path_stay_one_frame_of_plain_text(phpperf, php, workdir):
    shown = {
        "größe".encode(): "größe",
        b"bad\xff\xfeutf8": r"bad\xff\xfeutf8",
        b"bad\xfe\xffutf8": r"bad\xfe\xffutf8",
        "turn\u202eover".encode(): r"turn\xe2\x80\xaeover",
    }
    files = {
        b"semi;colon": r"semi\x3bcolon",
        b"new\nline 5\n": r"new\x0aline 5\x0a",
        b"\x1b[31mred\x07": r"\x1b[31mred\x07",
        b"count 12": r"count\x2012",
        b"<b>&\"'": "<b>&\"'",
    }
    shown |= {bytes(workdir) + b"/" + name: f"{workdir}/{text}" for name, text in files.items()}
    profile = profile_of_calls(phpperf, php, workdir, list(shown))
    assert {stack[1] for stack in profile if len(stack) > 1} - LEAF_MARKERS - {"hex2bin"} == set(
        shown.values()
    )
