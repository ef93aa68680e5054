"""A real application: WordPress under nginx and FPM, against an independent sampler."""

import re

import pytest

from harness.servers import load, require_program

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def user_code(profile):
    """Named functions and files, which both samplers name alike."""
    named = profile.mapped(lambda stack: tuple(name for name in stack if name[:1] not in "[{"))
    # Excimer sees nothing outside index.php, and not all of the code that drives it.
    return named.where(lambda stack: stack and not {"lead_in", "write_samples"} & set(stack))


@pytest.mark.alone
@pytest.mark.long
def test_large_shares_agree_with_excimer(phpperf, start_wordpress):
    site = start_wordpress(workers=1, excimer_hz=250)
    site.put_first()
    site.take_excimer_profile()
    with phpperf.recording("-F", 999, "-p", site.fpm.pid) as recording, load(site.front_page):
        site.fpm.process.wait_for_cpu(40)
    ours, theirs = user_code(recording.profile), user_code(site.take_excimer_profile())
    large = {name: theirs.share(name) for name in theirs.frames() if theirs.share(name) > 0.1}
    assert theirs.total() > 4000 and len(large) > 10
    assert {name: ours.share(name) for name in large} == pytest.approx(large, abs=0.05)
    stats = recording.stats
    assert stats["kept"] >= 0.99 * stats["ticks"], stats
    assert sum(stats["partial"].values()) <= 0.001 * stats["kept"], stats


@pytest.mark.sanitized
def test_flamegraph_pl_reads_the_folded_file(phpperf, processes, start_wordpress):
    perl = require_program("perl", "libdevel-nytprof-perl")
    site = start_wordpress()
    with phpperf.recording("-F", 999, "-p", site.fpm.pid) as recording, load(site.front_page):
        site.fpm.process.wait_for_cpu(0.5)
    drawn = processes.run([perl, FLAMEGRAPH, recording.path])
    assert drawn.stderr == ""
    titles = re.findall(r"<title>(.*?) \(([\d,]+) samples", drawn.stdout)
    counts = {name: int(count.replace(",", "")) for name, count in titles}
    assert counts["all"] == recording.profile.total()
    assert "WP_Hook::apply_filters" in counts
