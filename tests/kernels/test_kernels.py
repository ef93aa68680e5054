"""One binary on Debian's kernels, and the same sources on the other architecture."""

import json
import re
from pathlib import Path

import guest
import pytest

from harness import chance
from harness.folded import Profile
from harness.requests import parse

KERNELS = ["5.10-amd64", "6.1-amd64", "6.12-amd64", "6.1-arm64", "5.10-arm64"]
VERIFIER_LIMIT = 1_000_000


@pytest.fixture(scope="module", params=KERNELS)
def out(request, tmp_path_factory):
    version, architecture = request.param.split("-")
    folder = tmp_path_factory.mktemp(request.param)
    results = guest.run(version, architecture, Path(__file__).with_name("init"), folder)
    release, machine = (results / "release").read_text().split()
    assert release.startswith(f"{version}.") and guest.TRIPLES[architecture].startswith(machine)
    return results


def profile(out, name):
    assert (out / f"{name}.folded").exists(), (out / f"{name}.err").read_text()
    return Profile.parse((out / f"{name}.folded").read_text())


def test_stacks_are_those_of_the_backtrace(out):
    seen = set()
    for stack in profile(out, "control_flow").under("burn"):
        named = ";".join(stack[1 : stack.index("burn") + 1])
        seen.add(re.sub(r":/cases/control_flow.php:\d+", "", named))
    assert seen == set((out / "oracle").read_text().splitlines())
    stats = json.loads((out / "control_flow.json").read_text())
    assert stats["kept"] >= 0.99 * stats["ticks"]


def test_the_running_line_comes_from_its_register(out):
    hot = profile(out, "hot_lines").where(lambda stack: stack[-1].startswith("hot ("))
    assert hot.self_share("hot (/cases/hot_lines.php:13)") > 0.5


def test_wall_time_agrees_with_the_program(out):
    sampled = profile(out, "waits").under("/cases/waits.php")
    printed = re.findall(r"^(\w+) ([\d.]+)$", (out / "waits.out").read_text(), re.MULTILINE)
    measured = {step: float(percent) / 100 for step, percent in printed}
    counts = {step: sampled.under(step).total() for step in ("compute", "nap", "wait_for_socket")}
    assert measured.keys() == counts.keys()
    chance.assert_shares(counts, sum(counts.values()), measured, within=0.06)
    waits = sampled.where(lambda stack: {"nap", "wait_for_socket"} & set(stack))
    assert waits.self_share("[waiting]") > 0.7


def test_a_paused_machine_is_a_wait_for_the_cpu(out):
    spin = profile(out, "stalled").under("spin")
    measured = float((out / "stalled.out").read_text().split()[-1])
    assert spin.total() / 99 == pytest.approx(measured, abs=0.5), spin
    assert spin.under("[waiting for cpu]").total() / 99 > 2.7 * guest.PAUSE_SECONDS, spin


def test_running_on_a_cpu_with_no_timer_is_no_wait(out):
    late = profile(out, "late_cpu")
    assert late.under("[waiting]"), late
    assert late.under("busy").under("[waiting for cpu]").total() / 99 < 0.5, late


def test_a_cpu_that_comes_online_is_sampled(out):
    assert profile(out, "late_cpu").under("later").total() > 80


def test_a_cgroup_holds_only_the_process_blocked_in_it(out):
    assert set(profile(out, "blocked")) == {("Command line code", "nap", "sleep", "[waiting]")}


def test_deep_and_native_frames_with_a_cpu_offline(out):
    assert (out / "online").read_text() == "0\n"
    deep = profile(out, "deep").under("leaf")
    assert deep and deep.share("[979 frames omitted]") == 1
    assert deep.share("execute_ex") > 0.8


def test_calls_are_counted_exactly(out):
    assert profile(out, "calls").mapped(lambda stack: stack[-2:]) == {
        ("file_get_contents", "[file /proc/uptime]"): 25,
        ("file_put_contents", "[file /tmp/note-{id}]"): 25,
        ("fopen", "[file /tmp/note-{id}]"): 25,
    }
    assert json.loads((out / "calls.json").read_text())["calls"]["counts"] == "exact"


def test_without_cap_sys_admin_calls_are_at_least_timed(out):
    assert profile(out, "uncounted").ending("exec", "[exec sleep]", "[waiting]").total() > 90
    is_refused = "CAP_SYS_ADMIN" in (out / "uncounted.err").read_text()  # by only some kernels
    counts = json.loads((out / "uncounted.json").read_text())["calls"]["counts"]
    assert counts == ("unknown" if is_refused else "exact")


def test_requests_have_their_outcomes(out):
    requests = parse((out / "requests.jsonl").read_text())
    assert [(r["endpoint"], r["status"], r.get("error", {}).get("class")) for r in requests] == [
        ("GET /a", 200, None),
        ("GET /b", 200, None),
        ("GET /fail", 500, "DomainException"),
    ]
    for request in requests:
        assert [(call["text"], call["count"]) for call in request["calls"]] == [("/proc/uptime", 1)]
        assert request["peak_bytes"] > 300_000 and "approximate" not in request


def test_growth_is_what_the_program_measures(out):
    grown = profile(out, "growth")
    printed = dict(re.findall(r"(make_\w+) (\d+)", (out / "growth.out").read_text()))
    for step in ("make_rows", "make_pages", "make_blob"):
        assert grown.under(step).total() == pytest.approx(int(printed[step]), rel=0.1), grown
    (reached,) = json.loads((out / "exhausted.json").read_text())["limits_reached"]
    assert [frame["name"] for frame in reached["frames"][:2]] == ["str_repeat", "f"]


def test_variables_label_the_samples(out):
    labels = {stack[:2] for stack in profile(out, "variables").under("work")}
    assert ("[handle():$request['tenant'] acme]", "[App::$tenant acme]") in labels
    assert all(local.split(" ", 1)[1] == static.split(" ", 1)[1] for local, static in labels)


def test_a_fixed_memlock_limit_works_or_is_explained(out):
    if (out / "release").read_text().startswith("5.10."):
        assert "ulimit -l" in (out / "memlock.err").read_text()
    else:
        assert profile(out, "memlock").under("a1")


def test_doctor_takes_a_trial_sample(out):
    report = (out / "doctor.out").read_text()
    assert report.endswith("status 0\n"), report
    ((name, depth),) = re.findall(r" in (\S+), at depth (\d+)", report)
    stack = ["/cases/deep.php", "phase", *["down"] * 2000, "leaf"]  # one sample can be anywhere
    assert name == stack[int(depth) - 1] or (name, depth) == ("microtime", "2"), report


def verified(log):
    found = re.findall(r"prog '(\w+)': -- BEGIN.*?processed (\d+) insns", log, re.DOTALL)
    return {program: int(count) for program, count in found}


def test_programs_with_variables_are_too(out, capsys):
    counts = verified((out / "variables.err").read_text())
    with capsys.disabled():
        print("\ninstructions verified with variables", counts)
    assert {"on_tick", "on_switch", "on_call"} <= set(counts)
    assert max(counts.values()) < VERIFIER_LIMIT / 10


def test_programs_are_far_below_the_verifier_limit(out, capsys):
    log = (out / "growth.err").read_text() + (out / "verifier.err").read_text()
    counts = verified(log)
    with capsys.disabled():
        print("\ninstructions verified on", (out / "release").read_text().strip(), counts)
    assert {"on_tick", "on_switch", "on_call", "on_curl_option", "on_uncaught"} <= set(counts), log[
        -2000:
    ]
    assert "on_growth" in counts
    assert max(counts.values()) < VERIFIER_LIMIT / 10
