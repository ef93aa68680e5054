"""What --mode memory costs: short windows with it, each between two without."""

from harness.processes import Processes

from . import calls
from .context import Bench

SITE = "`--mode memory`: CPU added to a WordPress request"
GOALS = {SITE: 4}


def run(bench: Bench) -> None:
    """--mode memory on WordPress with opcache and one worker"""
    with Processes() as processes:
        calls.measure_site(bench, processes, SITE, ("--mode", "memory"))
