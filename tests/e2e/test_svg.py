"""The SVG flame graph, in an XML parser."""

import pytest

from harness.page_profiles import AWKWARD_NAMES, FASTER_SHOP, SHOP, compare, render, svg_frames


def test_widths_follow_time(offline, workdir):
    render(offline, SHOP)
    frames = svg_frames(workdir / "page.svg")
    whole = frames[0][2]
    places = [
        (name, round((float(box["x"]) - float(whole["x"])) / float(whole["width"]), 2), facts)
        for name, facts, box in frames
        if box["y"] == frames[2][2]["y"]
    ]
    assert places == [
        ("boot", 0.0, "100.0 ms, 10.00%"),
        ("checkout", 0.1, "600.0 ms, 60.00%, 400.0 ms waiting"),
        ("render", 0.7, "300.0 ms, 30.00%"),
    ]


@pytest.mark.sanitized
def test_names_stay_text(offline, workdir):
    render(offline, b"".join(b"main;%s 1\n" % name for name in AWKWARD_NAMES))
    names = {name for name, _, _ in svg_frames(workdir / "page.svg")}
    assert names == {"all", "main", *AWKWARD_NAMES.values()}


@pytest.mark.sanitized
def test_difference(offline, workdir):
    twice_as_long = [(frames, 2 * count, "") for frames, count, _ in SHOP]
    compare(offline, twice_as_long, FASTER_SHOP)
    facts = {name: facts for name, facts, _ in svg_frames(workdir / "page.svg")}
    assert (facts["boot"], facts["cache"]) == ("10 → 0 samples, gone", "0 → 25 samples, new")
    compare(offline, twice_as_long, FASTER_SHOP, "--absolute")
    assert svg_frames(workdir / "page.svg")[0][1] == "200 → 100 samples, -50.0%"
