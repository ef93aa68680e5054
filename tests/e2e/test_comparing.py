"""Profiles of several releases, runs and tools, in `report` and `diff`."""

import json
import re
import shutil
import time

import pytest

from harness import FIXTURES, proto
from harness.folded import Profile

pytestmark = pytest.mark.sanitized
UNCHANGED = "No function grew or shrank"


def stacks(offline, *arguments):
    return Profile.parse(offline.run("report", *arguments, "-o", "-").stdout)


def release(root, count=5):
    closure = f"{{closure:{root}/src/Cart.php:9}} ({root}/src/Cart.php:10)"
    return (
        f"{root}/index.php ({root}/index.php:3);total ({root}/src/Cart.php:8);{closure} {count}\n"
    )


@pytest.mark.parametrize(
    "old, new", [("/srv/releases/9", "/srv/releases/10"), ("/srv/blue", "/home/ci/green")]
)
def test_releases_compare_and_merge_unaided(offline, workdir, old, new):
    (workdir / "old").write_text(release(old))
    (workdir / "new").write_text(release(new))
    result = offline.run("diff", "old", "new", "-o", "diff.html")
    assert UNCHANGED in result.stdout and "--root" in result.stderr
    assert old not in (workdir / "diff.html").read_text()
    assert stacks(offline, "old", "new") == Profile.parse(release(new, 10))
    assert UNCHANGED not in offline.run("diff", "old", "new", "--root", "/").stdout


def test_a_deploy_within_one_profile(offline, workdir):
    (workdir / "usual").write_text(release("/a/releases/10") + release("/a/releases/9"))
    assert stacks(offline, "usual") == Profile.parse(release("/a/releases/10", 10))
    (workdir / "odd").write_text(release("/a/app-1") + release("/a/app-2") + release("/a/blog"))
    assert len(stacks(offline, "odd")) == 3
    joined = Profile.parse(release("/a/app-2", 10) + release("/a/blog"))
    assert stacks(offline, "odd", "--root", "/a/app-*/") == joined


def test_two_applications_with_a_file_name_in_common_stay_apart(offline, workdir):
    for app in "shop", "blog":
        files = ["index", *(f"{app}{number}" for number in range(3))]
        (workdir / app).write_text("".join(f"/{app}/{name}.php 1\n" for name in files))
    assert len(stacks(offline, "shop", "blog")) == 8


@pytest.mark.parametrize(
    "how",
    [("record", "-f", "pprof"), ("record", "-f", "html"), ("trace",), ("trace", "--json")],
    ids=" ".join,
)
def test_a_command_that_got_slower_grew(phpperf, php, how):
    for name, rounds in ("before", "1e7"), ("after", "4e7"):
        code = f"function work() {{ for ($i = 0; $i < {rounds}; $i++); }} work();"
        phpperf.run(*how, "-F", 999, "-o", name, "--", *php.command("-r", code))
    table = phpperf.run("diff", "before", "after").stdout
    assert "compared as they are" in table and re.search(r"Grew\n.*\n.*work\n", table)


def test_a_plain_recording_can_be_read_back(phpperf, php, workdir):
    code = "function work() { for ($i = 0; $i < 2e7; $i++); } work();"
    phpperf.run("record", "-F", 999, "--stats", "stats", "--", *php.command("-r", code))
    (page,) = workdir.glob("phpperf-*.html")
    profile = stacks(phpperf, page)
    assert profile.total() == json.loads((workdir / "stats").read_text())["kept"]
    assert profile.under("work")
    phpperf.run("diff", page, page, "-o", "diff.html")
    assert "holds no profile" in phpperf.error("report", "diff.html")


def test_a_page_gives_back_all_that_it_was_made_from(offline):
    stored = FIXTURES / "formats/v1.pb.gz"
    offline.run("report", stored, "-o", "page.html")
    flags = ("--lines", "--by", "endpoint,pool")
    assert stacks(offline, "page.html", *flags) == stacks(offline, stored, *flags)


def test_a_file_filter_keeps_every_function_of_the_file(offline, workdir):
    (workdir / "lines").write_text(
        "/i.php (/i.php:1);/plugins/x/x.php (/plugins/x/x.php:2) 1\n"
        "/i.php (/i.php:1);x_hook (/plugins/x/x.php:7);usleep 20\n"
        "/i.php (/i.php:1);other (/i.php:9) 300\n"
    )
    assert stacks(offline, "lines", "--file", "*plugins/x*").total() == 21
    assert "--file" in offline.run("report", "lines", "--function", "*plugins/x*").stderr
    (workdir / "bare").write_text("/i.php;/plugins/x/x.php 1\n/i.php;x_hook 20\n")
    assert "--lines" in offline.error("report", "bare", "--file", "*plugins/x*")


def test_by_splits_the_table_and_knows_its_labels(offline, workdir):
    (workdir / "spy").write_text("0 a /a.php:1\n# pid = 7\n\n" + "0 b /a.php:2\n# pid = 8\n\n" * 3)
    table = offline.run("report", "spy", "--by", "pid").stdout
    assert re.search(
        r"\[pid 8\]: 3 samples, 75.0%\n.*\n.* b\n\n\[pid 7\]: .*25.0%\n.*\n.* a\n$", table
    )
    for command in ("report", "spy"), ("diff", "spy", "spy"):
        assert "label 'pdi'; the profile has pid" in offline.error(*command, "--by", "pdi")


def test_being_blocked_and_waiting_for_a_cpu_are_apart(offline, workdir):
    (workdir / "in").write_text("a;read;[waiting] 94\na;read;[waiting for cpu] 163\n")
    heading, row = offline.run("report", "in").stdout.splitlines()[2:4]
    assert heading.endswith("waiting    for cpu  function") and row.split()[-3:] == [
        "94",
        "163",
        "read",
    ]
    picture = offline.run("report", "in", "-f", "svg").stdout
    assert "94 samples waiting, 163 samples waiting for a CPU" in picture


def test_times_as_people_type_them(offline, workdir):
    now = time.time()
    hours = (49, 25, 2, 0.5)
    zone = -(time.gmtime(now).tm_hour - 12)  # makes it about noon
    env = {"TZ": f"HERE{-zone:+}"}
    lines = ["# phpperf trace version=1 mode=cpu period_ns=1"]
    for age in hours:
        stamp = time.strftime("%FT%TZ", time.gmtime(now - age * 3600))
        lines += [f"{stamp} pid=1 tid=1 weight_ns=1 frames=1", f"    ago{age}"]
    (workdir / "trace").write_text("\n".join(lines) + "\n")
    in_paris = time.strftime("%FT%R+01:00", time.gmtime(now))
    for when, count in {
        "today": 2,
        "Yesterday": 3,
        "yesterday 16:44": 2,
        "11:15": 1,
        "16:44": 2,
        in_paris: 1,
    }.items():
        kept = offline.run("report", "trace", "--since", when, "-o", "-", env=env).stdout
        assert set(Profile.parse(kept)) == {(f"ago{age}",) for age in hours[-count:]}, when
    assert "is not a time" in offline.error("report", "trace", "--since", "2026-02-30")


def columns(path, *types, values):
    strings = [b"", b"work", *(word for pair in types for word in pair)]
    fields = [(proto.SAMPLE_TYPE, [(1, 2 + 2 * n), (2, 3 + 2 * n)]) for n in range(len(types))]
    fields += [(proto.SAMPLE, [(1, 1), *((2, value) for value in values)])]
    fields += [(proto.LOCATION, [(1, 1), (4, [(1, 1)])]), (proto.FUNCTION, [(1, 1), (2, 1)])]
    return proto.save(path, fields + [(proto.STRING, text) for text in strings])


def test_a_column_is_chosen_by_its_meaning_and_named(offline, workdir):
    cpu, lock = (b"cpu", b"milliseconds"), (b"lock_time", b"milliseconds")
    two = columns(workdir / "two", cpu, lock, values=[4000, 2100])
    result = offline.run("report", two)
    assert "4.0 s of cpu time" in result.stdout and "column cpu" in result.stderr
    assert offline.run("report", two, "--value", "lock_time").stdout.startswith(
        "2.1 s of lock_time"
    )
    empty_last = columns(workdir / "empty", lock, (b"io", b"seconds"), values=[2100, 0])
    assert offline.run("report", empty_last).stdout.startswith("2.1 s of lock_time")
    heap = columns(workdir / "heap", (b"inuse_space", b"bytes"), values=[50 << 20])
    for other in heap, empty_last:
        for command in "report", "diff":
            assert "and another" in offline.error(command, two, other)


def test_phpspy_on_one_line(offline, workdir):
    (workdir / "spy").write_text(
        "0 usleep <internal>:-1\t1 wait /a.php:3\t2 <main> /a.php:1\t# pid = 7\t\n"
        "0 work /a.php:7\t1 <main> /a.php:1\t# pid = 7\t\n"
    )
    assert stacks(offline, "spy", "--label", "pid=7") == {
        ("/a.php", "wait", "usleep"): 1,
        ("/a.php", "work"): 1,
    }


# Each sample's leaf, and the line that file-level code has.
CLOSURES = {
    "phpspy": (["Cart::{closure} /a.php:3"] * 2 + ["App\\{closure} /a.php:9"], 1),
    "phpspy 8.4": (
        ["Cart::{closure:Cart::total():3} /a.php:3"] * 2
        + ["{closure:{closure:/a.php:8}:9} /a.php:9"],
        1,
    ),
    "reli": (["Cart::{closure} /a.php:4", "Cart::{closure} /a.php:5", "{closure} /a.php:10"], 20),
    "reli 8.4": (
        [f"Cart::{{closure:Cart::total():3}} /a.php:{n}" for n in (4, 5)]
        + ["{closure:/a.php:9} /a.php:10"],
        20,
    ),
}


@pytest.mark.parametrize("tool", CLOSURES)
def test_closures_of_other_tools_are_ours(offline, workdir, tool):
    leaves, line = CLOSURES[tool]
    leaves = [*leaves, "class@anonymous::run /a.php:15"]
    (workdir / "theirs").write_text(
        "".join(f"0 {leaf}\n1 <main> /a.php:{line}\n\n" for leaf in leaves)
    )
    ours = {"{closure:/a.php:3}": 2, "{closure:/a.php:9}": 1, "class@anonymous:/a.php:14::run": 1}
    (workdir / "ours").write_text("".join(f"/a.php;{name} {n}\n" for name, n in ours.items()))
    assert UNCHANGED in offline.run("diff", "theirs", "ours").stdout
    assert len(stacks(offline, "theirs")) == (2 if tool == "reli" else 3)


FOREIGN = {
    "difffolded.pl": b"main;work 10 30\nmain;idle 5 5\n",
    "speedscope": b'{\n  "shared": {"frames": []},\n  "profiles": []\n}\n',
    "callgrind": b"version: 1\ncreator: callgrind-3.19\npid: 1\nevents: Ir\n",
    "Xdebug": b"version: 1\ncreator: xdebug 3.2.0 (PHP 8.2.7)\nevents: Time_(10ns)\n",
    "reli's output with opcodes": b"0 f /a.php:3:ZEND_ADD\n1 <main> /a.php:9:ZEND_DO_UCALL\n",
    "reli with": b"0 <VM>::ZEND_ADD <VM>:-1\n1 f /a.php:3:ZEND_ADD\n",
    "old text": b"heap profile: 1: 2 [3: 4] @ heap/1048576\n",
    "old binary": b"".join(n.to_bytes(8, "little") for n in (0, 3, 0, 10000, 0, 0, 1, 0)),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_file_that_cannot_be_read_is_named(offline, workdir, name):
    (workdir / "file").write_bytes(FOREIGN[name])
    assert name in offline.error("report", "file")


def test_a_nul_near_the_start_does_not_make_a_file_binary(offline, workdir):
    (workdir / "class").write_bytes(b"class@anonymous\0/a.php:3$0::run;f 2\n")
    assert stacks(offline, "class") == {("class@anonymous:/a.php:3$0::run", "f"): 2}
    (workdir / "other").write_bytes(b"main;a\0b 2\n")
    assert "other:1: a NUL byte" in offline.error("report", "other")


def sampled_source(offline, workdir, *frames):
    text = "".join(f"0 {name} {place}\n1 <main> /none.php:99\n\n" for name, place in frames)
    (workdir / "reli").write_text(text)
    result = offline.run("report", "reli", "--embed-source", "-f", "html")
    files = json.loads(re.search(r'"sources":(.*)\}</script>', result.stdout)[1])
    return {line[0]: line[1] for file in files for line in file["lines"]}, result.stderr


def test_a_page_holds_only_sampled_source(offline, workdir):
    lines = [
        "<?php",
        "define('DB_PASSWORD', 'hunter2');",
        "$run = function () {",
        "    first();",
        "    second();",
        "};",
        "$near = 'hunter2';",
        "require 'rest.php';",
    ]
    config = workdir / "wp-config.php"
    config.write_text("\n".join(lines))
    frames = [
        ("<main>", f"{config}:2"),
        ("<main>", f"{config}:8"),
        (f"{{closure:{config}:3}}", f"{config}:5"),
    ]
    shown, said = sampled_source(offline, workdir, *frames)
    assert "secret" in shown.pop(2) and shown == {n: lines[n - 1] for n in (3, 4, 5, 8)}
    assert "5 lines of source from 1 file" in said


@pytest.mark.parametrize("compression", ["NONE", "GZ"])
def test_source_is_read_from_a_phar(offline, processes, php, workdir, compression):
    build = (
        "$phar = new Phar('made.phar'); $phar['first.php'] = str_repeat('<?php //', 99);"
        "$phar['src/a.php'] = \"<?php\\nhot();\"; $phar->setMetadata([1]);"
        f"Phar::{compression} && $phar->compressFiles(Phar::{compression});"
    )
    processes.run(
        php.command("-r", build, ini={"phar.readonly": 0, "extension": "phar"}), cwd=workdir
    )
    path = f"phar://{shutil.copy(workdir / 'made.phar', workdir / 'composer')}/src/a.php"
    assert sampled_source(offline, workdir, ("f", f"{path}:2"))[0] == {2: "hot();"}
    assert " 2  hot();" in offline.run("report", "reli", "--annotate", "f").stdout
    archive = workdir / "composer"
    archive.write_bytes(archive.read_bytes()[:-45])
    assert "archive is damaged" in offline.run("report", "reli", "--annotate", "f").stderr
