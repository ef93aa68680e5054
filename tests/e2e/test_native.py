"""--native: C frames between the PHP leaf and the kernel's."""

import re
import shutil

import pytest

from harness import CASES, FIXTURES, servers
from harness.discovery import start_ready

SCRIPT = FIXTURES / "live" / "native.php"
MISSING = "[native frames missing]"
NATIVE = ("--native", "-F", 999)


@pytest.fixture
def sample(phpperf, processes):
    """Records a command that runs the script, for a while."""

    def run(command, *flags):
        process = start_ready(processes, command)
        profile = phpperf.profile(*flags, "-p", process.pid, samples=100)
        process.kill()
        return profile

    return run


@pytest.fixture
def work(sample, php):
    def run(name, *flags, **options):
        return sample(php.command(SCRIPT, name, **options), *NATIVE, *flags).under(name)

    return run


def share(profile, *frames):
    """Of the stacks that hold these frames in this order; each is a regular expression."""
    pattern = re.compile("(;.*)?;".join(["", *frames]) + ";")
    return profile.where(lambda stack: pattern.search(f";{';'.join(stack)};")).total() / (
        profile.total()
    )


@pytest.mark.sanitized
def test_c_frames_lead_from_the_vm_to_the_leaf(work):
    profile = work("calling_back")
    assert share(profile.under("md5"), "hashing", "md5;execute_ex", "PHP_MD5Update") > 0.9, profile
    # The C frames under array_map() belong to an outer call of the VM.
    assert "zend_call_function" not in profile.under("hashing").frames(), profile
    assert all(stack.count("execute_ex") <= 1 for stack in profile), profile


def test_without_the_flag_there_are_none(sample, php):
    profile = sample(php.command(SCRIPT, "reading"), "-F", 999).under("fread")
    assert {stack[-1] for stack in profile} == {"fread"}


def test_kernel_frames_go_on_top(work):
    profile = work("reading")
    frames = ("fread;execute_ex", "_php_stream_read", "read", r"vfs_read_\[k\]")
    assert share(profile, *frames) > 0.5, profile


def test_a_page_fault_shows(work):
    profile = work("faulting")
    assert share(profile, "str_repeat;execute_ex", r"handle_mm_fault_\[k\]") > 0.1, profile


def test_a_wait_shows_its_system_call_and_not_our_tracing(phpperf, processes, php):
    process = start_ready(processes, php.command(SCRIPT, "napping"))
    recording = phpperf.record(*NATIVE, "--mode", "wall", "-d", "400ms", process.pid)
    profile = recording.profile.under("napping")
    frames = ("usleep;execute_ex", "clock_nanosleep", r"__schedule_\[k\];\[waiting\]")
    assert share(profile.under("[waiting]"), *frames) > 0.9, profile
    assert not [frame for frame in profile.frames() if "bpf" in frame], profile


def test_pcre_jit_is_named_and_its_callers_are_not_guessed(work):
    compiled = work("matching")
    assert share(compiled, re.escape(f"preg_match;{MISSING};[pcre jit]")) > 0.8, compiled
    interpreted = work("matching", ini={"pcre.jit": 0})
    assert share(interpreted, "preg_match;execute_ex", "pcre2_match_8") > 0.8, interpreted


def test_opcache_jit_stands_for_the_vm(work):
    profile = work("hashing", mode="jit-function")
    assert share(profile, r"\[opcache jit\]", "PHP_MD5Update") > 0.8, profile
    assert profile.share(MISSING) < 0.05, profile


def test_unwinding_stops_in_the_cold_part_of_a_stripped_vm(work):
    profile = work("warning")
    assert "zend_execute" not in profile.frames(), profile
    assert share(profile, r"warning;execute_ex(\.cold)?", "zend_error") > 0.3, profile


@pytest.mark.parametrize("php", ["8.4"], indirect=True)
def test_libraries_come_from_the_container(sample, php):
    command = php.contained(SCRIPT.parent, f"/app/{SCRIPT.name}", "reading")
    profile = sample(command, *NATIVE).under("fread")
    assert share(profile, "fread;execute_ex", "_php_stream_read", "read") > 0.5, profile


def test_a_launched_command_has_frames_from_its_start(phpperf, php):
    command = php.command(SCRIPT, "matching")
    with phpperf.recording(*NATIVE, "--", *command) as recording:
        recording.process.wait_for_output("ready")
        recording.process.wait_for_cpu(0.6)
    assert recording.profile.under("preg_match").share("[pcre jit]") > 0.8, recording.profile


def test_workers_that_come_and_go_keep_their_frames(phpperf, start_fpm):
    fpm = start_fpm(workers=2, pool={"pm.max_requests": 10})
    with phpperf.recording(*NATIVE, "-p", fpm.pid) as recording:
        with servers.load(lambda: fpm.request(CASES / "front_controller.php", "/products"), 2):
            fpm.process.wait_for_cpu(1)
    profile = recording.profile.under("spin")
    assert profile.share("execute_ex") > 0.8, profile


@pytest.mark.long
def test_a_short_fork_of_an_old_program_keeps_a_library_that_it_loads(phpperf, php):
    """The C library loads each character set when it is first asked for."""
    code = """
        function repeat($seconds, $work) {
            for ($end = microtime(true) + $seconds; microtime(true) < $end;) $work();
        }
        function convert() { iconv('UTF-8', 'GBK', str_repeat("\\u{4e2d}", 40000)); }
        repeat(0.2, 'time');
        sleep(3);
        for ($i = 0; $i < 6; $i++) {
            if (!pcntl_fork()) { repeat(0.15, 'time'); repeat(0.5, 'convert'); exit; }
            pcntl_wait($status);
        }
    """
    command = php.command("-r", code, ini={"extension": "iconv"})
    profile = phpperf.record("--native", "--", *command).profile.under("convert")
    assert profile.total() > 10 and profile.share(MISSING) < 0.1, profile


@pytest.mark.parametrize("php", ["8.1"], indirect=True)
def test_offsets_name_what_a_debug_file_names(sample, php, processes, workdir):
    """binutils says which function an offset is in."""
    stripped, debug = workdir / "bin" / "php", workdir / "php.debug"
    stripped.parent.mkdir()
    (workdir / "lib").symlink_to(php.binary.parent.parent / "lib")
    processes.run(["objcopy", "--strip-debug", php.binary, debug])
    processes.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", debug, stripped])
    command = [stripped, "-n", SCRIPT, "hashing"]

    bare = sample(command, *NATIVE).under("PHP_MD5Update")
    offset = bare.most_common(1)[0][0][3 + 1]
    assert re.fullmatch(r"php\+0x[0-9a-f]+", offset), bare
    named = processes.run(["addr2line", "-fe", debug, offset.partition("+")[2]]).stdout.split()[0]
    assert named not in bare.frames()

    shutil.copy(debug, stripped.parent)
    profile = sample(command, *NATIVE)
    assert share(profile, f"md5;execute_ex;{named}", "PHP_MD5Update") > 0.5, profile
