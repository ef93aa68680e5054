"""What the end-to-end tests and the benchmarks share: real PHP builds, servers and phpperf."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
CASES = FIXTURES / "cases"


class Unavailable(Exception):
    """This machine lacks something. The message says how to get it; a test skips with it."""
