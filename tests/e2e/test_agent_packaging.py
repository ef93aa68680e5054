"""The systemd unit, the Dockerfile and the DaemonSet, as far as they can be checked unused."""

import dataclasses
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from harness import CASES, ROOT, Unavailable
from harness.agent import read_folder
from harness.servers import require_program
from harness.wire import merged

PACKAGING = ROOT / "packaging"
UNIT = (PACKAGING / "phpperf-agent.service").read_text()
CAPABILITIES = re.findall(r"CAP_(\w+)", re.findall(r"^AmbientCapabilities=.*", UNIT, re.M)[0])


def test_systemd_verifies_the_unit(offline, processes, workdir):
    analyze = require_program("systemd-analyze", "systemd")
    unit = workdir / "phpperf-agent.service"
    unit.write_text(UNIT.replace("/usr/bin/phpperf", f'"{offline.binary}"'))
    # An unknown setting is only a warning.
    assert unit.name not in processes.run([analyze, "verify", unit]).stderr
    processes.run([analyze, "security", "--offline=true", "--threshold=30", unit])


@pytest.mark.parametrize("without", [None, *CAPABILITIES])
def test_the_units_capabilities_are_enough_and_each_is_needed(
    phpperf, processes, php, workdir, without
):
    granted = [name.lower() for name in CAPABILITIES if name != without]
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        if without in ("BPF", "PERFMON"):
            raise Unavailable("this kernel wants SYS_ADMIN, which includes BPF and PERFMON")
        granted.append("sys_admin")
    (workdir / "private").mkdir(0o700)
    php = dataclasses.replace(php, binary=shutil.copy(php.binary, workdir / "private"))
    os.chmod(php.binary, 0o700)
    target = processes.start(php.command(CASES / "deep.php", 600, 3))
    target.wait_for_cpu(0.05)
    folder, binary = workdir / "profiles", shutil.copy(phpperf.binary, workdir)
    folder.mkdir()
    os.chown(folder, 61234, 61234)
    sets = ",".join(["-all", *(f"+{name}" for name in granted)])
    limits = [f"--{kind}={sets}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    user = ["--reuid=61234", "--regid=61234", "--clear-groups", "--no-new-privs"]
    flags = ["-p", target.pid, "-F", 500, "-d", "500ms", "--dir", folder]
    agent = processes.run(["setpriv", *user, *limits, binary, "agent", *flags], check=False)
    assert ("leaf" in merged(read_folder(folder)).frames()) == (without is None), agent


def test_the_daemonset_runs_the_agent_as_the_unit_does(offline, workdir):
    documents = yaml.safe_load_all((PACKAGING / "daemonset.yaml").read_text())
    by_kind = {document["kind"]: document for document in documents}
    pod = by_kind["DaemonSet"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert pod["hostPID"] and container["securityContext"]["capabilities"]["add"] == CAPABILITIES
    for name, text in by_kind["ConfigMap"]["data"].items():
        (workdir / name).write_text(text)
    mount = container["volumeMounts"][0]["mountPath"]
    arguments = [word.replace(mount, str(workdir)) for word in container["args"]]
    settings = offline.run(*arguments, "--check").stdout
    assert f"metrics = :{container['ports'][0]['containerPort']}\n" in settings


def test_the_image_installs_each_library_that_phpperf_needs(offline, processes):
    dynamic = processes.run(["readelf", "--dynamic", offline.binary]).stdout
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic) + ["libcurl.so.4", "libmicrohttpd.so.12"]
    owners = processes.run(["dpkg-query", "--search", *(f"*-gnu/{name}" for name in needed)]).stdout
    packages = {line.split(":")[0] for line in owners.splitlines()} - {"libc6"}
    assert packages <= set((PACKAGING / "Dockerfile").read_text().split("FROM")[-1].split())
