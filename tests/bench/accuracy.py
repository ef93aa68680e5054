"""The programs of fixtures/cases, whose right answers are known, under each profiler."""

import re
from functools import partial
from pathlib import PurePath
from typing import Callable, NamedTuple

from harness import CASES, builds
from harness.folded import Profile, Stack
from harness.php import Ini
from harness.processes import Env, Process, Processes

from .contenders import EXCIMER, OTEL, OURS, PHPSPY, WALL, choose
from .context import Bench, progress
from .figures import Round, print_table, summary

SCENARIO, HZ = "accuracy", 999
# Excimer leaves internal functions out, so nobody is judged on them.
INTERNAL = {"mt_rand", "microtime", "usort", "array_map", "Fiber::start", "Fiber::resume"}
INTERNAL |= {"<internal>"}  # phpspy's name for the frame at the root of a fiber


class Frame(NamedTuple):
    name: str
    file: str
    line: int


class Run(NamedTuple):
    profile: Profile
    output: str  # what the program printed, and what its oracle logged


def parse(text: str) -> Frame:
    match = re.fullmatch(r"(.*) \((.*):(-?\d+)\)", text)
    return Frame(match[1], match[2], int(match[3])) if match else Frame(text, "", 0)


def plain_names(stack: Stack) -> Stack:
    """The user functions, spelt the same whichever profiler named them."""
    names = ("{closure}" if "{closure" in each else parse(each).name for each in stack)
    functions = (re.sub(r"@anonymous.*(?=::)", "@anonymous", name) for name in names)
    return tuple(name for name in functions if name[:1] not in "/[" and name not in INTERNAL)


def percent(profile: Profile, wanted: Callable[[Stack], object]) -> float:
    return 100 * profile.where(wanted).total() / profile.total() if profile else float("nan")


def call_chains(run: Run) -> Round:
    chains = [(f"{letter}1", f"{letter}2", f"{letter}3") for letter in "abc"]
    possible = {chain[:length] for chain in chains for length in range(4)}
    stacks = run.profile.mapped(plain_names)
    return {"stacks that never existed, %": percent(stacks, lambda each: each not in possible)}


def control_flow(run: Run) -> Round:
    true = {plain_names(tuple(line.split(";"))) for line in run.output.splitlines()}
    stacks = run.profile.mapped(plain_names).where(lambda stack: stack[-1:] == ("burn",))
    return {"not PHP's own backtrace, %": percent(stacks, lambda stack: stack not in true)}


def deep(run: Run) -> Round:
    whole = ("phase", *["down"] * 1000, "leaf")
    stacks = run.profile.mapped(plain_names).under("leaf")
    return {"1,003 frames cut short, %": percent(stacks, lambda stack: stack != whole)}


def hot_lines(run: Run) -> Round:
    in_hot = run.profile.where(lambda stack: plain_names(stack) == ("hot",))
    on_lines = percent(in_hot, lambda stack: parse(stack[-1]).line in (13, 14))
    return {"on the two hot lines (over 80 is right), %": on_lines}


def template_churn(run: Run) -> Round:
    def is_wrong(stack: Stack) -> bool:
        page = parse(stack[1]).name.removeprefix("show_")
        files = {PurePath(parse(each).file).name for each in stack[2:] if each != "[compile]"}
        return bool(files - {f"{page}.tpl.php"})

    stacks = run.profile.where(lambda stack: len(stack) > 2 and stack[1].startswith("show_"))
    return {"wrong or nameless template, %": percent(stacks, is_wrong)}


def waits(run: Run) -> Round:
    stacks = run.profile.mapped(plain_names)
    errors = (
        abs(100 * stacks.share(step) - float(share))
        for step, share in map(str.split, run.output.splitlines())
    )
    return {"largest error in wall time, points": max(errors)}


CPU_CASES, WALL_CASES = (call_chains, control_flow, deep, hot_lines, template_churn), (waits,)
# OpenTelemetry's profiler has no wall mode. phpspy and Excimer use the wall clock throughout.
CASES_OF = {
    OURS: CPU_CASES,
    WALL: WALL_CASES,
    EXCIMER: CPU_CASES + WALL_CASES,
    PHPSPY: CPU_CASES + WALL_CASES,
    OTEL: CPU_CASES,
}


def profile_cases(bench: Bench, name: str) -> None:
    cases, started, oracle = CASES_OF[name], {}, bench.folder / "oracle.log"
    oracle.write_text("")
    with Processes() as processes:

        def launch(case: str, ini: Ini, env: Env) -> Process:
            command = builds.get("8.2").command(CASES / f"{case}.php", 2 * bench.seconds, ini=ini)
            started[case] = processes.start(
                command, {**env, "ORACLE": oracle, "TMPDIR": bench.folder}
            )
            return started[case]

        profiler = choose(bench, [name], "--lines")[name](bench, processes, HZ)
        profiles = profiler.profiles([partial(launch, case.__name__) for case in cases])
    for case, profile in zip(cases, profiles):
        output = oracle.read_text() if case is control_flow else started[case.__name__].stdout
        for question, answer in case(Run(profile, output)).items():
            subject = OURS if name == WALL else name
            bench.figures.add(SCENARIO, subject, {f"{case.__name__}.php: {question}": answer})


def run(bench: Bench) -> None:
    """one run of each case, without opcache, at 999 Hz"""
    for name in choose(bench, CASES_OF):
        progress(f"accuracy: {name}")
        profile_cases(bench, name)
    answers = bench.figures.get(SCENARIO, {})
    questions = dict.fromkeys(question for each in answers.values() for question in each)
    rows = [[ask, *(summary(each.get(ask, [])) for each in answers.values())] for ask in questions]
    print_table([["", *answers], *rows])
