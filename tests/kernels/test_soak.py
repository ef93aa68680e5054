"""Overload, in a guest whose kernel panics at a lockup, a hung task or an RCU stall."""

import json
import shutil
from pathlib import Path

import guest
import pytest

from harness import FIXTURES
from harness.servers import require_program

# The guest's clock counts instructions, so its speed is not the emulator's or this machine's.
# A second CPU would take turns with the first on that clock, and make it jump.
ONE_INSTRUCTION_A_NANOSECOND = ["-icount", "shift=0,sleep=off", "-smp", "1"]
# A notice, printed once, when one interrupt keeps finding timers that are due.
TIMERS_RAN_IN_A_ROW = "hrtimer: interrupt took"


@pytest.fixture(scope="module", params=["5.10", "6.12"])
def out(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"soak-{request.param}")
    fpm = Path(require_program("php-fpm8.2", "php8.2-fpm"))
    guest.install(fpm, "bin/php-fpm", Path("/"), guest.TRIPLES[guest.HOST], folder / "image")
    shutil.copytree(FIXTURES / "soak", folder / "image/soak")
    script = Path(__file__).with_name("soak-init")
    options = ["-m", "2048", *ONE_INSTRUCTION_A_NANOSECOND]
    return guest.run(request.param, guest.HOST, script, folder, options)


def test_the_kernel_was_watched_and_its_log_is_clean(out, capsys):
    settings = (out / "fatal").read_text().splitlines()
    assert len(settings) == 6 and all(line.startswith("kernel.") for line in settings), settings
    log = (out / "kernel.log").read_text().splitlines()
    assert [line for line in log if TIMERS_RAN_IN_A_ROW not in line] == []
    with capsys.disabled():
        print("\nthe longest run of timers took", (out / "hangs").read_text().strip(), "ns")


def test_every_request_is_answered(out):
    assert (out / "requests").read_text() == "200 of 200\n" * 3
    assert (out / "fpm.log").read_text().count("exited with code 0") >= 200


@pytest.mark.parametrize("name", ["wall", "cpu", "agent"])
def test_the_tally_accounts_for_every_tick(out, name, capsys):
    stats = json.loads((out / f"{name}.json").read_text())
    lost = {cause: count for cause, count in stats["lost"].items() if count}
    with capsys.disabled():
        print(f"\n{name}:", stats["ticks"], "ticks,", stats["kept"], "kept, lost", lost)
    lost.pop("waits", None)
    assert stats["kept"] + stats["filtered"] + sum(lost.values()) == stats["ticks"]
    assert stats["kept"] and stats["processes"] > 200


def test_the_profilers_were_overloaded_and_ended_well(out):
    assert (out / "statuses").read_text().split() == ["0"] * 3
    assert json.loads((out / "wall.json").read_text())["lost"]["ring_full"]
    assert json.loads((out / "cpu.json").read_text())["lost"]["too_costly"]
    assert "No space left" in (out / "agent.err").read_text()
    assert all(int((out / f"{name}.deep").read_text()) for name in ("wall", "cpu"))
