"""`--locals`, `--var` and `record --by VARIABLE`."""

import json
import os
import re
from urllib.parse import parse_qsl

import pytest

from harness import CASES, FIXTURES, FOREVER, builds, chance, optimisable
from harness.blocked import wait_until_asleep
from harness.exported import tokens
from harness.folded import Profile


def matrix(usual, everything):
    return [
        pytest.param(*each, marks=() if each in usual else pytest.mark.long) for each in everything
    ]


EVERY_BUILD = builds.with_modes(builds.VERSIONS + ("8.2-zts", "8.2-musl"))
BUILDS = matrix([("7.4", "opcache"), ("8.2", "plain"), ("8.4", "opcache")], EVERY_BUILD)
OPTIMISED = matrix([("8.2", "opcache")], [each for each in EVERY_BUILD if each[1] != "plain"])
WAYS = {"sleep": "sleep(600);", "spin": "while (true) { for ($i = 0; $i < 999; $i++); }"}


def start(processes, command, way="sleep"):
    process = processes.start(command)
    process.wait_for_output("ready")
    if way == "sleep":
        wait_until_asleep(process.pid)
    return process


def script(workdir, source, name="a.php"):
    (workdir / name).write_text(f"<?php {source}")
    return workdir / name


def look(phpperf, process, *flags):
    return json.loads(phpperf.run("oneshot", "--json", *flags, process.pid).stdout)


def by_name(variables):
    return {
        each["name"]: " ".join(filter(None, [each["value"], each["note"] and f"[{each['note']}]"]))
        for each in variables
    }


def locals_of(group, function):
    (frame,) = (frame for frame in group["frames"] if frame["name"].endswith(function))
    return by_name(frame["locals"])


def asked(phpperf, process, *variables):
    (group,) = look(phpperf, process, *(f"--var={each}" for each in variables))["groups"]
    return by_name(group["variables"])


@pytest.mark.sanitized
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("php, mode", BUILDS, indirect=["php"])
def test_values_are_those_of_var_export(phpperf, processes, php, mode, way):
    process = start(processes, php.command(FIXTURES / "values.php", way, mode=mode), way)
    exports, stream, _ = process.stdout.splitlines()
    paths = {
        "$global['tenant']": "'acme'",
        "$GLOBALS['passed']": "'by reference'",
        "\\order::$shared": f"'changed by {way}'",
        "Lazy::$never": "'not used yet'",
        "Holder::hold():$this->own[1]": "20",
        "Holder::hold():$order->dynamic": "'added'",
        "Holder::hold():$deep": "array(0 => " * 4 + "array(... 1 more)" + ")" * 4,
        'Holder::hold():$map["a b,c=d"]': "'spaced'",
    }
    (group,) = look(phpperf, process, "--locals", *(f"--var={each}" for each in paths))["groups"]
    assert group["state"] == {"sleep": "blocked", "spin": "running"}[way]
    assert by_name(group["variables"]) == paths

    shown = locals_of(group, "Holder::hold")
    if "jit" in mode:
        shown = {name: text.removesuffix(" [may be stale]") for name, text in shown.items()}
    for name, export in parse_qsl(exports, encoding="latin-1"):
        assert tokens(shown.pop(f"${name}").encode()) == tokens(export.encode("latin-1")), name
    assert shown.pop("$later").startswith("[unset")
    assert shown == {
        "$stream": f"resource({stream})",
        "$long": f"'x{'é' * 511}'... (6001 bytes)",
        "$many": f"array({', '.join(f'{i} => {i + 1}' for i in range(32))}, ... 68 more)",
        "$deep": "array(0 => array(0 => array(... 1 more)))",
        "$cycle": "(object) array('self' => (object) array('self' => (object) array(...)))",
    }


def test_text_is_clean_and_says_why_a_value_is_missing(phpperf, processes, php):
    process = start(processes, php.command(FIXTURES / "values.php", "sleep"))
    missing = {
        "$nothing": "[unset]",
        "$global['other'][0]": "[unset]",
        "Holder::hold():$order->gone": "[unset]",
        "wait():$typo": "[no such variable]",
        "Order::$id": "[no such variable]",
        "Absent::$x": "[class not loaded]",
        "elsewhere():$x": "[not running]",
    }
    flags = [f"--var={each}" for each in missing]
    text = phpperf.run("oneshot", "--locals", *flags, process.pid).stdout
    assert "".join(f"    {name} = {why}\n" for name, why in missing.items()) + "    #0 " in text
    assert re.search(r"    #1  wait  \S+\n          \$way = 'sleep'\n", text)
    assert r'$binary = "nul\x00 \xff\xfe \x1b[31m \"\$a\\\n\tsleep"' in text
    assert "acme" not in phpperf.run("oneshot", "--json", process.pid).stdout


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("php, mode", matrix([("8.2", "opcache")], EVERY_BUILD), indirect=["php"])
def test_sensitive_parameters_stay_hidden(phpperf, processes, workdir, php, mode, way):
    if php.version < (8, 2):
        pytest.skip("#[SensitiveParameter] came with PHP 8.2")
    script(workdir, f"$user . $password[0]; echo 'ready'; {WAYS[way]}", "included.php")
    source = """
        function fail(#[SensitiveParameter] $key) { return new Exception(); }
        function login($user, #[SensitiveParameter] $password, #[SensitiveParameter] ...$more) {
            $trace = fail($password[0])->getTrace()[0]['args'];
            include __DIR__ . '/included.php';
        }
        login('ann', ['hunter' . 2], 'hunter' . 3);"""
    ini = {"zend.exception_ignore_args": 0}
    process = start(processes, php.command(script(workdir, source), mode=mode, ini=ini), way)
    secrets = ["login():$password", "login():$password[0]", "login():$more[0]"]
    secrets += ["login():$trace[0]->value"]
    flags = [f"--var={each}" for each in secrets]
    (group,) = look(phpperf, process, "--locals", *flags)["groups"]
    assert by_name(group["variables"]) == dict.fromkeys(secrets, "[sensitive]")
    assert locals_of(group, "login") == {
        "$user": "'ann'",
        "$password": "[sensitive]",
        "$more": "[sensitive]",
        "$trace": "array(0 => [sensitive])",
    }
    assert locals_of(group, "included.php")["$password"] == "[sensitive]"
    brief = ("--mode=wall", "-d", "200ms", "-p", process.pid)
    for output in (
        phpperf.run("trace", *flags, *brief).stdout,
        phpperf.run("record", "--by", ",".join(secrets), "-o", "-", *brief).stdout,
    ):
        assert "[sensitive]" in output and "hunter" not in output + json.dumps(group)


@pytest.mark.parametrize("php, mode", matrix([], EVERY_BUILD), indirect=["php"])
def test_a_secret_left_on_the_stack_is_no_value_of_the_next_call(phpperf, workdir, php, mode):
    source = """
        function login($a, $b, $c) { return strlen($a . $b . $c); }
        function more($u, ...$rest) { $l = $u; $m = $u; return $l . $m; }
        function optional($u = 'x', $l = 'x') { return $u . $l; }
        function run($s) { login($s, $s, $s); more('x', $s, $s); login($s, $s, $s); optional(); }
        for ($secret = 'hunter' . getmypid();;) run($secret);"""
    by = "more():$l,more():$m,optional():$u,optional():$l"
    command = php.command(script(workdir, source), mode=mode)
    profile = phpperf.profile("-F", 5000, "--by", by, "--", *command, samples=10000)
    assert profile.under("optional").total()
    assert not [stack for stack in profile if "hunter" in "".join(stack[:4])]


def test_a_key_is_typed_as_it_is_shown(phpperf, processes, workdir, php):
    source = r"""$a = ['A\B' => 1, "c'd" => 2, -1 => 3, '],=' => 4]; echo 'ready'; sleep(600);"""
    process = start(processes, php.command(script(workdir, source)))
    keys = {r"$a['A\\B']": 1, r'$a["A\B"]': 1, r"$a['c\'d']": 2, "$a[-1]": 3, "$a['],=']": 4}
    flags = ("--mode=wall", "-d", "100ms", "-o", "a.pb.gz", "-p", process.pid)
    run = phpperf.run("record", "--by", ", ".join([*keys, "$typo"]), *flags)
    assert re.findall(r"--by: (\S+) had no value", run.stderr) == ["$typo"]
    flags = ("--by", ",".join(keys), "--label", "$a['],=']=4", "-f", "folded")
    roots = ";".join(f"[{key} {value}]" for key, value in keys.items())
    assert phpperf.run("report", "a.pb.gz", *flags).stdout.startswith(roots)


def test_an_include_leaves_no_dead_copy_in_its_includer(phpperf, processes, workdir, php):
    script(workdir, "$name = 'new'; echo 'ready'; sleep(600);", "view.php")
    source = """function render() {
            $name = str_repeat('old', 2); extract(['extra' => 5]); include __DIR__ . '/view.php';
        } render();"""
    process = start(processes, php.command(script(workdir, source)))
    expected = {"render():$name": "'new'", "render():$extra": "5"}
    assert asked(phpperf, process, *expected) == expected


def test_a_fiber_shows_its_variables(phpperf, processes, php):
    process = processes.start(php.command(CASES / "parked_fibers.php", FOREVER))
    wait_until_asleep(process.pid)
    groups = look(phpperf, process, "--fibers", "--locals")["suspended"]["groups"]
    assert [group["count"] for group in groups] == [49, 1]
    assert locals_of(groups[1], "take_lock") == {"$key": "'invoice-17'"}
    for flags in (["--fibers"], []):
        text = phpperf.run("oneshot", *flags, "--var", "take_lock():$key", process.pid).stdout
        assert re.search(r"\n1 suspended fiber\n.*\n    take_lock\(\):\$key = 'invoice-17'\n", text)
        assert ("49 suspended" in text) == bool(flags)


@pytest.mark.parametrize("php", ["7.4", "8.2", "8.4"], indirect=True)
def test_an_optimised_variable_says_so(phpperf, processes, workdir, php):
    source = """
        function work(string $live, string $dead) {
            $folded = 5; echo $dead, $folded; $dead = 'dropped'; sleep(600); echo $live;
        }
        work('kept', 'ready');"""
    process = start(processes, php.command(script(workdir, source), mode="opcache"))
    expected = {
        "work():$live": "'kept'",
        "work():$dead": "'ready' [may be stale]",
        "work():$folded": "[optimised out, or no such variable]",
    }
    assert asked(phpperf, process, *expected) == expected


@pytest.mark.parametrize("php, mode", OPTIMISED, indirect=["php"])
def test_optimised_code_shows_no_wrong_value_as_right(phpperf, processes, workdir, php, mode):
    """The same generators, stopped at the same places, with opcache and without."""
    count = 100 * int(os.environ.get("PHPPERF_SEEDS", 1))
    (workdir / "a.php").write_text(optimisable.program(seed=1, functions=count))

    def variables(mode):
        process = start(processes, php.command(workdir / "a.php", mode=mode))
        return {
            (group["frames"][0]["name"], stop, name): value
            for group in look(phpperf, process, "--fibers", "--locals")["suspended"]["groups"]
            for found in [by_name(group["frames"][0]["locals"])]
            for stop in [found["$stop"].split()[0]]
            for name, value in found.items()
        }

    truth, shown = variables("plain"), variables(mode)
    doubted = {
        key for key, value in shown.items() if value.endswith(("stale]", "out]", "register]"))
    }
    assert {key: shown[key] for key in shown.keys() - doubted} == {
        key: truth[key] for key in shown.keys() - doubted
    }
    assert len(shown) - len(doubted) > count // 2  # the JIT leaves few
    assert any(shown[key].removesuffix(" [may be stale]") != truth[key] for key in doubted)


@pytest.mark.parametrize("scope", ["churn():", pytest.param("", marks=pytest.mark.long)])
@pytest.mark.parametrize("php, mode", matrix([("8.2", "plain")], EVERY_BUILD), indirect=["php"])
def test_values_that_keep_changing_are_never_torn(phpperf, processes, workdir, php, mode, scope):
    loop = """
        while (true) {
            foreach ($all as $next) {
                $mixed = $next;
                $text = str_repeat('ab', count($all) + 33); $text .= $text; $text .= 'ab';
                $list = [7, count($all)]; $list[] = 7; $list['k'] = 7;
                see($mixed, $text, $list);
                $text = str_repeat('#', 162);
            }
        }"""
    source = """
        function see($a, $b, $c) { $GLOBALS['count'] = count([$a, $b, $c]); }
        $all = [1, 2.5, 'three', [4], null, 1 << 40, new stdClass()];"""
    source += f"function churn($all) {{ {loop} }} churn($all);" if scope else loop
    flags = [f"--var={scope}${name}" for name in ("mixed", "text", "list")]
    command = php.command(script(workdir, source), mode=mode)
    run = phpperf.run("trace", "--json", "-F5000", "--limit=4000", *flags, "--", *command)
    seen = {name: set() for name in ("mixed", "text", "list")}
    for line in run.stdout.splitlines()[1:]:
        for name, values in seen.items():
            value = json.loads(line)["labels"][f"{scope}${name}"].removesuffix(" [may be stale]")
            if "[" not in value:
                values.add(value)
    mixed = {"1", "2.5", "'three'", "array(0 => 4)", "NULL", str(1 << 40), "(object) array()"}
    texts = {f"'{'ab' * count}'" for count in (40, 80, 81)} | {f"'{'#' * 162}'"}
    items = ["0 => 7", "1 => 7", "2 => 7", "'k' => 7"]
    assert seen["mixed"] and seen["mixed"] <= mixed
    assert seen["text"] and seen["text"] <= texts
    assert seen["list"] and seen["list"] <= {f"array({', '.join(items[:n])})" for n in (2, 3, 4)}


@pytest.mark.sanitized
def test_a_profile_splits_by_tenant_also_after_pprof(phpperf, workdir, php):
    by = ("--by", "App::$tenant,handle():$request['x, y=z']")
    command = php.command(CASES / "tenants.php", FOREVER, mode="opcache")
    live = phpperf.profile("-F", 999, *by, "-o", "a.pb.gz", "--", *command, samples=1200)
    assert Profile.parse(phpperf.run("report", "a.pb.gz", *by, "-f", "folded").stdout) == live
    work = live.under("work").mapped(lambda stack: stack[:2])
    counts = {
        share / 10: work[f"[App::$tenant {name}]", f"[handle():$request['x, y=z'] {share}]"]
        for name, share in (("acme", 6), ("globex", 3), (r"a\x3bb <c>", 1))
    }
    chance.assert_shares(counts, work.total(), {share: share for share in counts}, within=0.08)


def test_values_past_the_cap_go_together(phpperf, php):
    command = php.command(CASES / "tenants.php", FOREVER)
    flags = ("-F", 999, "--by", "$serial", "--max-values", 5)
    roots = phpperf.profile(*flags, "--", *command, samples=200).under("work")
    names = {stack[0] for stack in roots} - {"[$serial [may be torn]]"}
    assert "[$serial (others)]" in names and 1 < len(names) <= 6


@pytest.mark.parametrize("form", [["--json"], []])
def test_a_trace_keeps_its_variables_for_report(phpperf, php, form):
    variable = 'handle():$request["x, y=z"]'
    command = php.command(CASES / "tenants.php", FOREVER)
    flags = ("-F999", "--limit=300", "--var", variable, "-o", "a.trace")
    phpperf.run("trace", *form, *flags, "--", *command)
    report = phpperf.run("report", "a.trace", "--by", variable, "-f", "folded").stdout
    roots = {stack[0] for stack in Profile.parse(report).under("work")}
    assert roots == {f"[{variable} {share}]" for share in (6, 3, 1)}


def test_a_bad_variable_is_refused_with_the_fix(offline):
    assert "single quotes" in offline.error("oneshot", "--var", "take_lock():", "1")
    assert "single quotes" in offline.error("record", "--by", "App::", "1")
    assert "no method is called" in offline.error("record", "--by", "$a->b()", "1")


@pytest.mark.parametrize("php", ["8.2", pytest.param("7.4", marks=pytest.mark.long)], indirect=True)
def test_each_request_of_a_pool_has_its_own_label(phpperf, start_fpm, workdir, php):
    source = """
        class App { public static $tenant = 'none'; }
        function spin() { for ($end = microtime(true) + 0.01; microtime(true) < $end;); }
        function acme() { spin(); }
        function globex() { spin(); }
        App::$tenant = substr($_SERVER['REQUEST_URI'], 1);
        App::$tenant === 'acme' ? acme() : globex();"""
    page, fpm = script(workdir, source), start_fpm(workers=2, mode="opcache")
    by = "App::$tenant,$_SERVER['REQUEST_URI']"
    with phpperf.recording("-F", 999, "--by", by, "-p", fpm.pid) as recording:
        for tenant in ["acme", "acme", "globex"] * 15:
            fpm.request(page, f"/{tenant}")
    for tenant in ("acme", "globex"):
        labels = recording.profile.under(tenant).mapped(lambda stack: stack[:2])
        right = (f"[App::$tenant {tenant}]", f"[$_SERVER['REQUEST_URI'] /{tenant}]")
        assert labels[right] > labels.total() / 2
        assert all(a == b or "[unreadable]" in a for each in labels for a, b in zip(each, right))
