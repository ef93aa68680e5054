"""shop.php under FPM, with one request that is stuck."""

from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Iterator

from harness.processes import wait_for
from harness.servers import Fpm

from . import HERE

SCRIPT = HERE / "shop.php"


@contextmanager
def stuck_checkout(fpm: Fpm, script: Path = SCRIPT) -> Iterator[None]:
    """Ends the pool afterwards."""

    def ask() -> None:
        with suppress(ConnectionError):
            fpm.request(script, "/checkout", "POST")

    def is_stuck(worker: int) -> bool:
        return "nanosleep" in Path(f"/proc/{worker}/wchan").read_text()

    client = Thread(target=ask)
    client.start()
    try:
        wait_for(lambda: any(map(is_stuck, fpm.workers())), "the checkout to block")
        yield
    finally:
        fpm.process.kill()
        client.join()
