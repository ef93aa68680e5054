"""Background processes that always end with their test, and waiting for conditions."""

import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Callable, Iterator, Mapping, Sequence, TypeVar

T = TypeVar("T")
Env = Mapping[str, object]

# Seconds. Only a failing test waits this long, so it can suit a very busy machine.
PATIENCE = 120.0

# A shell's background job ignores SIGINT, and so would every process that a test sends it to.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return value


def stretched(seconds: float) -> float:
    """About how long a program must run, on a machine this busy, to get `seconds` of CPU time."""
    return round(seconds * max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1)), 2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def accepts(address: Path | int) -> bool:
    """Whether something listens on a unix socket, or on a port of the loopback address."""
    local = isinstance(address, Path)
    with socket.socket(socket.AF_UNIX if local else socket.AF_INET) as client:
        return client.connect_ex(str(address) if local else ("127.0.0.1", address)) == 0


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()


def children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(FileNotFoundError), open(f"/proc/{pid}/task/{thread}/children") as file:
                found += map(int, file.read().split())
    return found


def descendants(pid: int) -> list[int]:
    """Parents come before their children."""
    found = children(pid)
    for member in found:
        found += children(member)
    return found


def cpu_seconds(pid: int) -> float:
    """CPU time used so far by a process and all below it, living or waited for."""
    seconds = 0.0
    for member in [pid, *descendants(pid)]:
        with suppress(OSError):
            ended = sum(map(int, _stat(member)[13:15])) / os.sysconf("SC_CLK_TCK")
            # The clock of clock_getcpuclockid(), which is finer than the 10 ms of /proc.
            seconds += ended + time.clock_gettime(~member << 3 | 2)
    return seconds


def thread_cpu_seconds(pid: int) -> dict[int, float]:
    """CPU time used so far by each thread of a process."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {int(t.name): int((t / "schedstat").read_text().split()[0]) / 1e9 for t in tasks}


def is_idle(pid: int) -> bool:
    """Whether all its threads sleep. Twice, as one may wake another and then go to sleep."""
    return all(_stat(int(tid))[0] == "S" for tid in os.listdir(f"/proc/{pid}/task") * 2)


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def on_one_cpu(argv: Sequence[object]) -> list[object]:
    """Always the same one."""
    return ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), *argv]


def _text(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="surrogateescape")


class Process:
    """A program in a process group of its own. Its output can be read while it runs."""

    def __init__(self, argv: Sequence[object], env: Env | None = None, **options: Any) -> None:
        self.argv = [str(word) for word in argv]
        self._stdout, self._stderr = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        stdio: dict[str, Any] = {"stdout": self._stdout, "stderr": self._stderr}
        options.setdefault("stdin", subprocess.DEVNULL)
        environment = os.environ | {key: str(value) for key, value in (env or {}).items()}
        self.popen = subprocess.Popen(
            self.argv, env=environment, start_new_session=True, **(stdio | options)
        )
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return _text(self._stdout)

    @property
    def stderr(self) -> str:
        return _text(self._stderr)

    @property
    def returncode(self) -> int | None:
        return self.popen.poll()

    def __repr__(self) -> str:
        return f"{' '.join(self.argv)[:1000]} (status {self.returncode})\n{self.stderr[-6000:]}"

    def wait_until(self, condition: Callable[[], T | None], what: str) -> T:
        """Like wait_for(), but gives up as soon as the process has ended."""

        def check() -> T | None:
            ended = self.returncode is not None
            value = condition()
            assert value or not ended, f"ended while waiting for {what}: {self}"
            return value

        try:
            return wait_for(check, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self}") from None

    def wait_for_output(self, text: str) -> None:
        self.wait_until(lambda: text in self.stdout or text in self.stderr, repr(text))

    def wait_for_cpu(self, seconds: float) -> None:
        """Waits until it and its descendants have used that much more CPU time."""
        goal = cpu_seconds(self.pid) + seconds
        self.wait_until(lambda: cpu_seconds(self.pid) >= goal, f"{seconds} s of CPU time")

    def wait(self, timeout: float = PATIENCE) -> int:
        if self.returncode is None:
            # Popen.wait() with a timeout polls, and notices the end up to 50 ms late.
            with open(os.pidfd_open(self.pid), "rb", buffering=0) as end:
                poller = select.poll()
                poller.register(end, select.POLLIN)
                if not poller.poll(timeout * 1000):
                    raise TimeoutError(f"still running after {timeout} s: {self}")
        return self.popen.wait()

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        """Signals this one process and waits for its end."""
        self.popen.send_signal(signal_number)
        return self.wait()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.popen.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        """Ends it, its process group and its descendants."""
        has_ended = self.returncode is not None
        if has_ended and Path(f"/proc/{self.pid}").exists():
            return  # its group is empty, and the number has gone to another process
        strays = [] if has_ended else descendants(self.pid)
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        for pid in strays:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.popen.wait()


class Processes:
    """Starts processes, and ends them all when its `with` block ends."""

    def __init__(self) -> None:
        self._started: list[Process] = []

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *exception: object) -> None:
        while self._started:
            self._started.pop().kill()

    def start(self, argv: Sequence[object], env: Env | None = None, **options: Any) -> Process:
        """`env` adds to the environment; other options are those of subprocess.Popen."""
        self._started.append(Process(argv, env, **options))
        return self._started[-1]

    def run(
        self, argv: Sequence[object], env: Env | None = None, check: bool = True, **options: Any
    ) -> Process:
        process = self.start(argv, env, **options)
        status = process.wait()
        assert not (check and status), process
        return process
