"""What the end-to-end tests and the benchmarks share: real PHP builds, servers and phpperf."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
CASES = FIXTURES / "cases"

# The seconds to give a program that the test will end.
FOREVER = 600


class Unavailable(Exception):
    """This machine cannot do something. A test skips with the message."""


class Missing(Unavailable):
    """Something that can be had is not here. A test fails, unless PHPPERF_WITHOUT names it."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name

    def is_waived(self) -> bool:
        return self.name in os.environ.get("PHPPERF_WITHOUT", "").split(",")
