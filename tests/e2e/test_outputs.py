"""-o and -f, and folded stacks in flamegraph.pl."""

import os
import pty
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import Missing

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
FOLDED = "main;a\\x3bb 30\nmain;hot 58\nmain;page\\x2012 12\n"


@pytest.fixture
def stacks(workdir):
    path = workdir / "in.folded"
    path.write_text(FOLDED)
    return path


def test_flamegraph_pl_reads_the_same_totals(offline, processes, stacks, workdir):
    if not FLAMEGRAPH_PL.exists():
        raise Missing("libdevel-nytprof-perl", "install the package libdevel-nytprof-perl")
    offline.run("report", stacks, "-o", "out.folded")
    drawn = processes.run(["perl", FLAMEGRAPH_PL, workdir / "out.folded"])
    titles = ElementTree.fromstring(drawn.stdout).iter("{http://www.w3.org/2000/svg}title")
    counts = dict(re.match(r"(.*) \((\d+) samples", title.text).groups() for title in titles)
    assert counts == {
        "all": "100",
        "main": "100",
        "a\\x3bb": "30",
        "hot": "58",
        "page\\x2012": "12",
    }
    assert not drawn.stderr


@pytest.mark.sanitized
def test_several_outputs(offline, stacks, workdir):
    run = offline.run("report", stacks, "-f", "folded", "-o", "a.svg", "-o", "-", "-o", "a.html")
    assert run.stdout == FOLDED
    assert (workdir / "a.svg").read_text().startswith("<?xml")
    assert (workdir / "a.html").read_text().startswith("<!DOCTYPE html>")


def test_format_overrides_the_ending_of_a_lone_output(offline, stacks, workdir):
    offline.run("report", stacks, "-f", "folded", "-o", "a.svg")
    assert (workdir / "a.svg").read_text() == FOLDED


@pytest.mark.parametrize(
    "options, message",
    [
        (["-o", "a.png"], "cannot tell the format of 'a.png'"),
        (["-f", "png"], "'png' is not a format; choose from folded, svg, html"),
        (["-o", "kept.svg"], "two outputs go to 'kept.svg'"),
        (["-o", "nowhere/a.svg"], "make its folder"),
        (["--by", "pid,"], "'' is not a label"),
        ([f"-o{number}.svg" for number in range(16)], "at most 16 outputs"),
    ],
)
def test_a_bad_output_changes_no_file(offline, stacks, workdir, options, message):
    (workdir / "kept.svg").write_text("old")
    assert message in offline.error("report", stacks, "-o", "kept.svg", *options)
    assert sorted(os.listdir(workdir)) == ["in.folded", "kept.svg"]
    assert (workdir / "kept.svg").read_text() == "old"


def test_a_full_disk_does_not_lose_the_other_outputs(offline, stacks, workdir):
    message = offline.error("report", stacks, "-f", "svg", "-o", "/dev/full", "-o", "out.folded")
    assert "free some space" in message
    assert (workdir / "out.folded").read_text() == FOLDED


def test_a_terminal_gets_no_binary_format(offline, stacks):
    ends = pty.openpty()
    message = offline.error("report", stacks, "-f", "pprof", "-o", "-", stdout=ends[1])
    for end in ends:
        os.close(end)
    assert "a terminal cannot show" in message
