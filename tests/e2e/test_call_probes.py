"""Where the probes of --calls go, when their counts are exact, and that PHP comes to no harm."""

import os
import shlex
import signal
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, Unavailable, calls
from harness.cache import run_tool
from harness.calls import MARK, SCRIPTS, count, counting
from harness.privileges import after_mounting
from harness.processes import children, is_idle, wait_for
from harness.servers import Fpm, new_folder

ROUNDS = SCRIPTS / "rounds.php"
ROUND = {MARK: 20, "[exec sleep]": 1}
# Prints "ready", runs its argument when a line comes, prints "done" and waits.
ON_CUE = "echo 'ready'; fgets(STDIN); eval($argv[1]); echo 'done'; fgets(STDIN);"


def start_on_cue(processes, command):
    process = processes.start(command, stdin=-1)
    process.wait_for_output("ready")
    return process


def give_cue(process):
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()
    process.wait_for_output("done")


def test_an_extension_in_only_one_of_two_pools(phpperf, processes, own_php, workdir):
    socket = workdir / "second"
    second = f"[second]\nlisten = {socket}\npm = static\npm.max_children = 1\n"
    (workdir / "second.conf").write_text(second + "php_admin_value[extension] = sqlite3\n")
    fpm = Fpm(processes, workdir, own_php, pool={"include": workdir / "second.conf"})
    script = workdir / "index.php"
    script.write_text(
        "<?php class_exists('SQLite3') ? (new SQLite3(':memory:'))->exec('SELECT 1')"
        " : file('/dev/null');"
    )
    first = fpm.socket

    def ask_both():
        for fpm.socket in first, socket:
            fpm.request(script)

    ask_both()
    with counting(phpperf, "-p", fpm.pid) as run:
        ask_both()
        ask_both()
    run.assert_exact()
    assert run.by_marker() == {"[sql SELECT ?]": 2, MARK: 2}


def test_a_pool_that_starts_later_is_counted_but_not_exactly(phpperf, processes, own_php, workdir):
    ini = {"extension": ["pdo", "pdo_sqlite"]}
    with counting(phpperf, "--match", workdir.name) as run:
        with run.process.paused():
            fpm = Fpm(processes, workdir, own_php, ini=ini, name=workdir.name)
            fpm.request(CASES / "queries.php")
        wait_for(lambda: "pdo.so" in calls.breakpoints(*fpm.workers()), "a probe")
        wait_for(lambda: is_idle(run.process.pid), "the other probes")
        fpm.request(CASES / "queries.php")
    assert run.by_marker()["[sql SELECT note FROM orders WHERE id = ?]"] == 40
    assert run.stats["counts"] == "at_least"


def test_a_php_that_comes_and_goes_unseen_makes_counts_inexact(phpperf, processes, own_php):
    """Its extension has no probe, and it has ended before phpperf can look."""
    query = "(new SQLite3(':memory:'))->exec('SELECT 1');"
    child = shlex.join(own_php.command("-r", query, ini={"extension": "sqlite3"}))
    parent = start_on_cue(processes, own_php.command("-r", ON_CUE, "exec($argv[2]);", child))
    with counting(phpperf, "-p", parent.pid) as run, run.process.paused():
        give_cue(parent)
    assert run.counts.total() == 1 and run.stats["counts"] == "at_least"


@pytest.mark.parametrize("php", ["8.2-zts-stripped", "8.2-zts-host-stripped"], indirect=True)
def test_threads(phpperf, processes, php, workdir):
    own = calls.private_copy(php, workdir)
    script = workdir / "threads.php"
    wait = f"while (!file_exists('{workdir}/go')) usleep(1000);"
    script.write_text(f"<?php echo 'ready'; {wait} require '{ROUNDS}';")
    threads = 3 if php.host else 1
    process = processes.start(own.command(script), {"LD_LIBRARY_PATH": own.binary.parent})
    process.wait_for_output("ready" * threads)
    with counting(phpperf, "-p", process.pid) as run:
        (workdir / "go").touch()
        assert process.wait() == 0
    run.assert_exact()
    assert run.by_marker() == {marker: n * threads for marker, n in ROUND.items()}


@pytest.mark.parametrize("php", ["8.4"], indirect=True)
def test_two_containers_of_one_image_count_each_call_once(phpperf, processes, php, workdir):
    image = new_folder(workdir, "image")
    (image / "usr/bin").mkdir(parents=True)
    run_tool("cp", php.binary, image / "usr/bin")
    work = "for ($i = 0; $i < 20; $i++) file('/dev/null');"
    started = []
    for _ in range(2):
        folder = new_folder(workdir, "container")
        layers = f"lowerdir={image}:{php.root},upperdir={folder}/upper,workdir={folder}/work"
        mount = f"cd {folder}; mkdir upper work root; mount -t overlay -o {layers} none root"
        command = php.contained(workdir, "-r", ON_CUE, work)
        command[command.index(str(php.root))] = str(folder / "root")
        started.append(start_on_cue(processes, [*after_mounting(mount), *command]))
    with counting(phpperf, "-p", started[0].pid, "-p", started[1].pid) as run:
        for container in started:
            give_cue(container)
    run.assert_exact()
    assert run.by_marker() == {MARK: 40}


HUGE_PAGES = {"mode": "opcache", "ini": {"opcache.huge_code_pages": 1, "extension": "sqlite3"}}
# Whether PHP's code fills a huge page depends on its random address. It does in half of all starts.
STARTS = 20


@pytest.mark.parametrize("flag", ["--calls", "--slower-than=1ms"])
def test_a_command_may_copy_its_code_to_huge_pages(phpperf, own_php, flag):
    code = r"echo preg_match('/r-xp \S+ \S+ 0 +$/m', file_get_contents('/proc/self/maps'));"
    command = shlex.join(own_php.command("-r", code, **HUGE_PAGES))
    loop = f"for i in $(seq {STARTS}); do {command} || exit; done"
    process = phpperf.record(flag, "--", "sh", "-c", loop).process
    assert len(process.stdout) == STARTS and "huge_code_pages is on" in process.stderr
    if "1" not in process.stdout:
        raise Unavailable("this kernel gave PHP no huge pages")


def test_a_binary_that_is_copied_to_huge_pages_gets_no_probe(phpperf, processes, own_php):
    """Or the next PHP to start from it would die, such as an FPM that is reloaded."""
    work = f"require '{ROUNDS}'; (new SQLite3(':memory:'))->exec('SELECT 1');"
    process = start_on_cue(processes, own_php.command("-r", ON_CUE, work, **HUGE_PAGES))
    with counting(phpperf, "--mode", "wall", "-F", 999, "-p", process.pid) as run:
        assert calls.breakpoints(process.pid) == {"sqlite3.so"}
        give_cue(process)
        for _ in range(STARTS):
            processes.run(own_php.command("-r", "file('/dev/null');", **HUGE_PAGES))
    assert run.profile.under("[exec sleep]") and run.by_marker() == {"[sql SELECT ?]": 1}
    assert run.stats["counts"] == "at_least" and "huge_code_pages is on" in run.process.stderr


def test_a_php_that_is_no_target_may_start_with_huge_pages(phpperf, processes, own_php):
    process = start_on_cue(processes, own_php.command("-r", ON_CUE, ""))
    with counting(phpperf, "-p", process.pid) as run:
        assert calls.breakpoints(process.pid)
        other = processes.run(own_php.command("-r", "file('/dev/null'); echo 1;", **HUGE_PAGES))
    assert other.stdout == "1" and "huge_code_pages is on" in run.process.stderr


@pytest.mark.alone
def test_a_hot_loop_loses_only_its_own_probe(phpperf, own_php):
    code = """$db = new SQLite3(':memory:');
        for ($i = 0; $i < 10; $i++) {
            for ($j = 0; $j < 20000; $j++) $db->exec('SELECT 1');
            file('/dev/null');
        }"""
    run = count(phpperf, "--", *own_php.command("-r", code, ini={"extension": "sqlite3"}))
    assert run.stats["counts"] == "at_least"
    assert "SQLite3::exec() over 5000 times a second" in run.process.stderr
    found = run.by_marker()
    assert found[MARK] == 10 and found["[sql SELECT ?]"] >= 5000
    assert found["[sql SELECT ?]"] + run.stats["lost"] < 100_000, "the probe stayed"
    assert "10+" in phpperf.run("report", "--calls", run.path).stdout


def test_fibers_may_suspend_inside_a_counted_call(phpperf, own_php, workdir):
    rules = workdir / "rules"
    rules.write_text(
        "version = 1\n[own]\nfunction = preg_replace_callback\ntext = $1\ncount = yes\n"
    )
    run = count(phpperf, "--rules", rules, "--", *own_php.command(CASES / "parked_fibers.php", 0.3))
    assert run.process.stdout == "done\n"
    run.assert_exact()
    # Each fiber parks when it starts, and again when it is resumed.
    parks = run.counts.ending("park", "preg_replace_callback", "[own /a/]")
    assert (parks.under("read_socket").total(), parks.under("take_lock").total()) == (98, 2)


def test_sigkill_leaves_no_probe_behind(phpperf, processes, own_php):
    process = start_on_cue(processes, own_php.command("-r", ON_CUE, f"require '{ROUNDS}';"))
    profiler = phpperf.start_sampling("record", "--calls", "-p", process.pid)
    assert calls.breakpoints(process.pid)
    profiler.stop(signal.SIGKILL)
    wait_for(lambda: not calls.breakpoints(process.pid), "the probes to go")
    give_cue(process)


def test_a_command_that_is_held_goes_on_when_phpperf_is_killed(phpperf, own_php, workdir):
    """PHP reads its php.ini from a pipe, so that phpperf can be stopped before the request."""
    os.mkfifo(workdir / "php.ini")
    command = (own_php.binary, "-c", workdir / "php.ini", "-r", "echo 'went on';")
    profiler = phpperf.start("record", "--calls", "--", *command, env={"PHP_INI_SCAN_DIR": ""})
    with open(workdir / "php.ini", "w"):
        (pid,) = children(profiler.pid)
        profiler.wait_until(lambda: calls.breakpoints(pid), "the probes on requests")
        profiler.popen.send_signal(signal.SIGSTOP)
    wait_for(lambda: "\nState:\tT" in Path(f"/proc/{pid}/status").read_text(), "it to be held")
    profiler.stop(signal.SIGKILL)
    wait_for(lambda: profiler.stdout == "went on", "the command to go on")


def test_a_forged_handler_gets_no_probe(phpperf, processes, own_php, workdir):
    library = workdir / "forger.so"
    includes = run_tool("php-config8.2", "--includes").split()
    source = FIXTURES / "forged_handlers.c"
    run_tool("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", *includes, source, "-o", library)
    forge = f"$forger = FFI::cdef('void forge(); int probed();', '{library}'); $forger->forge();"
    work = "file('/dev/null'); echo 'probed ', $forger->probed(), ' ';"
    command = own_php.command("-r", forge + ON_CUE, work, ini={"extension": "ffi"})
    process = start_on_cue(processes, command)
    with counting(phpperf, "-p", process.pid) as run:
        give_cue(process)
    assert process.stdout == "readyprobed 0 done"
    assert run.by_marker() == {MARK: 1} and run.stats["counts"] == "at_least"
    assert "some calls are not counted" in run.process.stderr
