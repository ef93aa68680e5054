"""`./dev test packages` runs these tests. They need root."""

import pytest

from harness.processes import Processes


@pytest.fixture
def processes():
    with Processes() as started:
        yield started
