"""Whose code it is, in real applications."""

import json
import shutil
import signal

import pytest

from harness import FIXTURES
from harness.mediawiki import MediaWiki

PLUGINS = ["queries", "loops", "formats.php"]


def record(phpperf, fpm, request, times, *flags):
    recording = phpperf.start_sampling("record", "-p", fpm.pid, "-F", 999, *flags)
    for _ in range(times):
        request()
    recording.stop(signal.SIGINT)
    assert recording.wait() == 0, recording
    return recording


def packages(phpperf, path):
    report = json.loads(phpperf.run("report", path, "--by", "package", "-f", "json").stdout)
    return {row["name"]: row for row in report["rows"]}


@pytest.mark.alone
def test_three_plugins_are_ranked_within_two_points(phpperf, workdir, start_wordpress):
    site = start_wordpress(workers=1)
    shutil.copytree(FIXTURES / "wordpress/known-costs", site.content, dirs_exist_ok=True)
    site.front_page()
    log = site.content / "spent.jsonl"
    log.unlink()
    recording = record(phpperf, site.fpm, site.front_page, 10, "--mode", "wall", "--by", "package")
    spent = [json.loads(line) for line in log.read_text().splitlines()]
    whole = sum(request["request"] for request in spent)
    truth = {f"plugins/{name}": sum(each[name] for each in spent) / whole for name in PLUGINS}

    rows = packages(phpperf, next(workdir.glob("phpperf-*.html")))
    shares = {name: row["self_share"] for name, row in rows.items() if name in truth}
    print("PHP's clock:", truth, "phpperf:", shares)
    assert shares == pytest.approx(truth, abs=0.02), rows
    assert list(shares) == sorted(truth, key=truth.get, reverse=True)
    assert rows["wordpress"]["self_share"] == pytest.approx(1 - sum(truth.values()), abs=0.04)
    assert rows["plugins/queries"]["waiting"] > 0.5 * rows["plugins/queries"]["self"]
    printed = [line.split()[-1] for line in recording.stderr.splitlines() if "  plugins/" in line]
    assert printed[:3] == list(shares)


@pytest.mark.long
def test_mediawiki_keeps_what_its_skin_did_not_ask_for(phpperf, processes, workdir, php):
    wiki = MediaWiki(processes, workdir, php)
    wiki.main_page()
    record(phpperf, wiki.fpm, wiki.main_page, 20, "-o", "wiki.pb.gz")
    rows = packages(phpperf, "wiki.pb.gz")
    assert set(rows) <= {"mediawiki", "skins/Vector", "application", "autoloader", None}
    assert rows["mediawiki"]["self_share"] > 0.3 and rows["skins/Vector"]["self_share"] > 0.01
    assert rows.get("application", {"self_share": 0})["self_share"] < 0.1
