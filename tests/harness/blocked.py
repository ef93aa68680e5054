"""PHP processes that wait, for tests and benchmarks of what a timer cannot see."""

import fcntl
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from . import FIXTURES
from .php import Php
from .processes import Process, Processes, wait_for
from .servers import MariaDb

SCRIPT = FIXTURES / "blocked.php"
# Each way of blocked.php: the internal function, the line of its call, and the system call.
WAYS = {
    "flock": ("flock", 8, ("flock",)),
    "sleep": ("sleep", 13, ("clock_nanosleep",)),
    "query": ("PDO::query", 18, ("poll", "ppoll")),
    "read": ("fread", 25, ("poll", "ppoll")),
}


def wait_until_asleep(pid: int) -> None:
    """Until it has stayed in one interruptible sleep for a tenth of a second."""
    history: list[str] = []

    def is_settled() -> bool:
        status = Path(f"/proc/{pid}/status").read_text()
        history.append(status[status.index("voluntary_ctxt") :] if "\tS (" in status else "")
        return bool(history[-1]) and history[-11:] == [history[-1]] * 11

    wait_for(is_settled, f"process {pid} to block")


@contextmanager
def blocked(processes: Processes, folder: Path, php: Php, way: str) -> Iterator[Process]:
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        database = MariaDb(processes, folder) if way == "query" else None
        ini = {"extension": ["mysqlnd", "pdo", "pdo_mysql"]} if database else {}
        target = database.socket if database else lock.name
        process = processes.start(php.command(SCRIPT, way, target, ini=ini))
        if database:
            query = (
                "foreach ((new PDO($argv[1]))->query('SHOW PROCESSLIST') as $r) echo $r['Info'];"
            )
            ask = php.command("-r", query, f"mysql:unix_socket={database.socket}", ini=ini)
            process.wait_until(lambda: "SLEEP" in processes.run(ask).stdout, "the query")
        wait_until_asleep(process.pid)
        yield process
