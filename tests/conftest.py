"""What skips a test, in every folder."""

import pytest

from harness import Missing, Unavailable


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    reason = call.excinfo and call.excinfo.value
    if isinstance(reason, Missing) and not reason.is_waived():
        report.longrepr = f"{reason}\nTo skip what needs it, set PHPPERF_WITHOUT={reason.name}"
    elif isinstance(reason, Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(reason))
