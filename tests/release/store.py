"""Makes a release's folder with this checkout's build. As root, once on each architecture:

    cd tests && /usr/bin/python3 -m release.store

What is there stays as it is, so the second run adds only that architecture's files.
"""

import dataclasses
import platform
import shutil
import tempfile
from pathlib import Path

from harness import ROOT, bpftool, builds
from harness.cache import run_tool
from harness.processes import Processes
from harness.profiler import Phpperf
from harness.servers import Fpm, load

from . import HERE, OBJECT, abi, content, interface
from .shop import stuck_checkout

# The pool sees this folder as /srv, so that no path of the checkout is stored.
AS_SRV = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", str(HERE), "/srv"]
SCRIPT = Path("/srv/shop.php")


def store_profiles(phpperf: Phpperf, host: bpftool.Host, fpm: Fpm, binary: Path) -> None:
    target = ("-p", fpm.pid, "--mode", "wall")
    files = ("-o", "run.pb.gz", "-o", "run.folded", "--stats", "stats.json")
    phpperf.run(
        "record", *target, "-d", "1s", "--slower-than", "1ms", *content.BY_EVERY_LABEL, *files
    )
    phpperf.run("trace", *target, "-d", "200ms", "-o", "run.trace")
    phpperf.run("trace", *target, "-d", "200ms", "-o", "run.jsonl", "--json")
    settings = ("--host", "web-1", "--label", "region=eu-west", "--interval", "500ms", "-F", 99)
    phpperf.run(
        "agent", *target, "-d", "1200ms", *settings, "--cpu-budget", "off", "--dir", "agent"
    )
    snapshot = phpperf.run("oneshot", "--json", "--args", fpm.pid).stdout
    (phpperf.folder / "oneshot.json").write_text(snapshot)
    with tempfile.TemporaryDirectory() as kit:
        phpperf.run("bpftool-kit", "--php", binary, "-o", kit)
        captured = host.run(["sh", f"{kit}/capture", "--wall", fpm.pid, 1]).stdout
    (phpperf.folder / "kit.folded").write_text(captured)


def store_shared(processes: Processes, scratch: Phpperf, release: Path) -> None:
    php, phpperf = builds.get("8.2"), Phpperf(processes, release)
    assert php.fpm
    fpm = Fpm(processes, scratch.folder, dataclasses.replace(php, loader=AS_SRV), workers=2)
    with stuck_checkout(fpm, SCRIPT):
        lines = {*interface.of_outputs(scratch, fpm.pid, php.binary)}
        lines |= {*interface.of_agent(scratch, fpm.pid)}
        with load(lambda: fpm.request(SCRIPT, "/orders/7")):
            store_profiles(phpperf, bpftool.Host(processes), fpm, php.fpm)
    lines |= {*interface.of_commands(scratch, release / "run.pb.gz")}
    (release / "interface.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))

    (release / "abi.txt").write_text("".join(f"{line}\n" for line in abi.describe(ROOT, OBJECT)))

    (release / "expected").mkdir()
    for name in content.PROFILES:
        read = content.as_pprof(scratch, release / name)
        text = "".join(f"{line}\n" for line in read.lines(read.label_names()))
        (release / f"expected/{name}.txt").write_text(text)
        (release / f"expected/{name}.folded").write_text(content.as_folded(scratch, release / name))

    settings = ("--check", "--config", HERE / "every_setting.conf")
    checked = phpperf.run("agent", *settings, env=content.SECRETS).stdout
    (release / "agent.conf").write_text(checked)
    phpperf.run("offsets", "--format", "bpftool", php.binary, "-o", "load-layout")


def store_for_machine(scratch: Phpperf, folder: Path) -> None:
    php = builds.get("8.2")
    scratch.run("offsets", php.binary, "-o", folder / "layout.json")
    scratch.run("bpftool-kit", "--php", php.binary, "-o", "kit")
    shutil.copy(OBJECT, scratch.folder)
    archive = ("-cJf", folder / "programs.tar.xz", "--sort=name", "--numeric-owner")
    run_tool("tar", *archive, "phpperf.bpf.o", "kit", cwd=scratch.folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Processes() as processes:
        scratch = Phpperf(processes, Path(folder))
        release = HERE / scratch.run("--version").stdout.split()[-1]
        if not release.exists():
            release.mkdir()
            store_shared(processes, scratch, release)
        (release / platform.machine()).mkdir()
        store_for_machine(scratch, release / platform.machine())


if __name__ == "__main__":
    main()
