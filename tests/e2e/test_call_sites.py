"""--calls on real applications, against the database's log and the application's own hooks."""

import json
import re
from collections import Counter

import pytest

from harness import sql_log, wordpress
from harness.blocked import wait_until_asleep
from harness.calls import assert_same, counting, markers
from harness.mediawiki import MediaWiki


def check_site(phpperf, site, request):
    """Returns the nestings of hooks."""
    log = phpperf.folder / "hooks"
    wait_until_asleep(*site.fpm.workers())
    flags = ("--max-markers", 9999, "--mode", "wall", "-p", site.fpm.pid)
    with sql_log.statements(site.database) as logged, counting(phpperf, *flags) as run:
        for _ in range(2):
            request(HOOK_LOG=str(log))
        wait_until_asleep(*site.fpm.workers())
    run.assert_exact()

    statements, hooks = Counter(), Counter()
    for stack, count in run.counts.items():
        if stack[-1].startswith("[sql"):
            statements[sql_log.squeezed(stack[-1][len("[sql") : -1])] += count
        elif "report_hooks" in stack:
            hooks[markers(stack, "hook")] += count
    assert_same(statements, logged)
    assert len(logged) > 10

    def marker(name):
        return (
            "[hook " + re.sub(r"(?<![^\W_])((?!404)\d+|[0-9a-f]{32})(?![^\W_])", "{id}", name) + "]"
        )

    lines = log.read_text().splitlines()
    assert_same(hooks, Counter(tuple(map(marker, json.loads(line))) for line in lines))
    return hooks


def test_wordpress(phpperf, start_wordpress, own_php):
    site = start_wordpress(workers=1, php=own_php, logs_sql=True)

    def request(**params):
        params["HTTP_HOST"] = "127.0.0.1"
        assert "Post number 10" in site.fpm.request(wordpress.SCRIPTS / "index.php", params=params)

    hooks = check_site(phpperf, site, request)
    assert len(hooks) > 500 and max(map(len, hooks)) >= 4


@pytest.mark.long
def test_mediawiki(phpperf, processes, workdir, own_php):
    site = MediaWiki(processes, workdir, own_php)
    hooks = check_site(phpperf, site, site.main_page)
    assert len(hooks) > 50 and max(map(len, hooks)) >= 2
