"""phpperf top, in tmux and without a terminal."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import CASES, FIXTURES, servers
from harness.processes import descendants, wait_for

FAST = ("-F", 999, "--interval", "200ms")


class Terminal:
    """A tmux window whose shell runs `top`, and then shows how that left the terminal."""

    def __init__(self, phpperf, processes, arguments, env):
        self._processes, self._folder = processes, phpperf.folder
        program = servers.require_program("tmux", "tmux")
        self._tmux = [program, "-u", "-f", "/dev/null", "-S", self._folder / "tmux"]
        processes.start([*self._tmux, "-D"], {"LC_ALL": "C.UTF-8"})
        wait_for((self._folder / "tmux").exists, "tmux")
        top = shlex.join(map(str, ["env", *env, phpperf.binary, "top", *FAST, *arguments]))
        script = f"""trap : INT QUIT; ulimit -c 0; read go; echo before; modes=$(stty -g); {top}
            status=$?; [ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; read end"""
        self.tmux("new-session", "-d", "-x", 120, "-y", 30, "-c", self._folder, "sh", "-c", script)
        self.tmux("pipe-pane", f"cat > {self._folder}/raw")
        self.press("Enter")

    def tmux(self, *arguments):
        return self._processes.run([*self._tmux, *arguments]).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def raw(self):
        return (self._folder / "raw").read_bytes()

    def shows(self, pattern, absent=r"\A\Z"):
        def matches():
            screen = self.screen()
            return not re.search(absent, screen, re.M) and re.search(pattern, screen, re.M)

        try:
            return wait_for(matches, pattern, timeout=60)
        except TimeoutError:
            pytest.fail(f"no {pattern} in:\n{self.screen()}")

    def top_pid(self):
        return descendants(int(self.tmux("display", "-p", "#{pane_pid}")))[0]

    def assert_restored(self, status):
        self.shows(rf"^before$[\s\S]*restored, status {status}$", absent="q quit")
        flags = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        assert flags == "0 1 0\n"


@pytest.fixture
def top(phpperf, processes):
    return lambda *arguments, env=(): Terminal(phpperf, processes, arguments, env)


@pytest.fixture
def shop_file(workdir):
    """A copy, as rows show its path and the filter matches that: the checkout's could be any."""
    return shutil.copy(FIXTURES / "live" / "shop.php", workdir)


@pytest.fixture
def shop(processes, php, shop_file):
    process = processes.start(php.command(shop_file))
    process.wait_for_output("ready")
    return process


def rows(*names):
    """Matches a table that starts with these rows."""
    return r"(FUNCTION|LINE|ENDPOINT|PID)\n" + "".join(rf".*  {name}( .*)?\n" for name in names)


@pytest.mark.sanitized
def test_sorts_filters_and_opens_a_function(top, shop):
    terminal = top(shop.pid)
    terminal.shows(r"^ +7\d\.\d% .* heavy +\S*shop.php:4\n +2\d\.\d% .* light ")
    terminal.shows(rf"^largest heap: pid {shop.pid} uses [\d.]+ KiB, peak [\d.]+ KiB, limit ")
    terminal.press("s")
    terminal.shows(rows(".*(shop.php|checkout)", ".*(shop.php|checkout)", "heavy"))
    terminal.press("s")
    terminal.shows(rows(".*shop.php", "checkout", "heavy", "light"))

    terminal.press("/", "shop.php:5", "Enter")
    terminal.shows(rows("light") + "\n")
    terminal.press("Escape")
    terminal.shows(rows(".*shop.php", "checkout", "heavy", "light"))
    terminal.press("/", "CHECKOQ", "BSpace", "u", "Enter")
    terminal.shows(rows("checkout") + "\n")
    terminal.press("Enter")
    terminal.shows(r"Called by\n.*shop.php\nCalls\n.* heavy .*\n.* light .*\nLines\n.*shop.php:6$")
    terminal.press("Down", "Down", "Enter")
    terminal.shows(rows("heavy") + "Called by\n.* checkout ")
    terminal.press("Left", "Left", "Escape")
    terminal.shows(rows(".*shop.php", "checkout", "heavy", "light"))
    terminal.press("s", "2")
    terminal.shows(r"LINE\n.* heavy +\S*shop.php:4$")
    terminal.press("q")
    terminal.assert_restored(0)


def test_pause_holds_the_screen_and_reset_forgets(top, shop):
    terminal = top("--window", "1h", shop.pid)
    terminal.shows(rows("heavy"))
    terminal.press("p")
    held = terminal.shows("PAUSED").string
    shop.wait_for_cpu(0.5)
    assert terminal.screen() == held
    terminal.press("p")
    terminal.shows(rows("heavy"), absent="PAUSED")
    os.kill(shop.pid, signal.SIGSTOP)
    wait_for(lambda: "stopped" in Path(f"/proc/{shop.pid}/status").read_text(), "PHP to stop")
    terminal.press("r")
    terminal.shows("No PHP has been seen running")


def test_follows_resizes(top, shop, shop_file):
    terminal = top(shop.pid)
    terminal.shows(rows("heavy"))
    for width, height in (3, 2), (60, 8), (200, 50):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.shows(rf"\A(.*\n){{{height - 1}}}q.*\n\Z")
    terminal.shows(rf"heavy +{re.escape(shop_file)}:4$")


@pytest.mark.parametrize(
    "way, status",
    [("C-c", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0), ("C-\\", 131), (signal.SIGABRT, 134)],
)
def test_restores_the_terminal(top, shop, way, status):
    terminal = top(shop.pid)
    terminal.shows("q quit")
    if isinstance(way, str):
        terminal.press(way)
    else:
        os.kill(terminal.top_pid(), way)
    terminal.assert_restored(status)


def test_leaves_the_last_table_when_the_target_ends(top, shop):
    terminal = top(shop.pid)
    terminal.shows(rows("heavy"))
    shop.stop()
    terminal.assert_restored(0)
    terminal.shows(rows("heavy"))


@pytest.mark.parametrize("locale, letters", [("C.UTF-8", "é日"), ("C", "?????")])
def test_control_characters_stay_text(top, processes, php, workdir, locale, letters):
    script = workdir / "\x1b]2;owned\x07\x1b[31m\x9b\r\n\u202eé日.php"
    script.write_text("<?php echo 'ready'; for (;;);")
    target = processes.start(php.command(script))
    target.wait_for_output("ready")
    terminal = top(target.pid, env=[f"LC_ALL={locale}"])
    terminal.shows(re.escape(rf"\x1b[31m\xc2\x9b\x0d\x0a\xe2\x80\xae{letters}.php"))
    terminal.press("2", "Enter")
    terminal.shows("^Lines")
    terminal.press("C-c")
    terminal.assert_restored(0)
    wait_for(lambda: b"restored" in terminal.raw(), "tmux's copy")
    assert not re.search(b"\x1b]|\x07|\xc2\x9b|\xe2\x80\xae", terminal.raw())


def test_endpoints_and_workers_in_wall_mode(top, start_fpm):
    fpm = start_fpm(workers=2)
    terminal = top("--mode", "wall", "-p", fpm.pid)
    terminal.shows("RUNNING +WAITING")

    def visit():
        fpm.request(CASES / "front_controller.php", "/checkout", "POST")
        fpm.request(CASES / "front_controller.php", "/products")

    with servers.load(visit, 2):
        terminal.shows(rows("usleep"))
        terminal.press("4")
        for worker in fpm.workers():
            terminal.shows(rf"  {worker}  www, \d+% in usleep$")
        terminal.press("3")
        terminal.shows(rows(r"POST /checkout  \d+% in usleep", "GET /products"))
        terminal.press("Down", "Enter")
        terminal.shows(r"in GET /products$[\s\S]* list_products ", absent="usleep")


def test_a_dumb_terminal_gets_plain_tables(top, shop):
    top(shop.pid, env=["TERM=dumb"]).shows(rows("heavy") + r"[\s\S]*" + rows("heavy"))


def test_prints_plain_tables_without_a_terminal(phpperf, shop, shop_file):
    process = phpperf.start("top", *FAST, "--view", "lines", "--rows", 1, shop.pid)
    table = rows(re.escape(f"heavy ({shop_file}:4)")) + "\n"
    process.wait_until(lambda: len(re.findall(table, process.stdout)) >= 3, "three tables")
    assert process.stop() == 0
    assert "\x1b" not in process.stdout


def test_ends_quietly_when_its_reader_leaves(phpperf, shop):
    process = phpperf.start("top", *FAST, shop.pid, stdout=subprocess.PIPE)
    assert b"cpu time" in process.popen.stdout.readline()
    process.popen.stdout.close()
    assert (process.wait(), process.stderr) == (0, "")


@pytest.mark.parametrize(
    "option, value, fix",
    [("--view", "x", "endpoints"), ("--interval", "1ms", "100ms"), ("--rows", "0", "from 1")],
)
def test_a_bad_option_names_the_fix(offline, option, value, fix):
    assert fix in offline.error("top", option, value, os.getpid())
