"""--all and --cgroup: every PHP process, in any container. Other PHP may be running meanwhile."""

import os
import re
import shlex
import shutil
import signal
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import CASES, Unavailable, builds, fastcgi, servers
from harness.agent import read_folder
from harness.blocked import wait_until_asleep
from harness.privileges import after_mounting
from harness.processes import cpu_seconds, descendants, is_idle, on_one_cpu, wait_for
from harness.profiler import Recording
from harness.wire import label_values

SPIN = "<?php function %s() { for ($i = 0; $i < 1e5; $i++); } while (true) %s();"
CONTAINER_ID = "0123456789ab" + "c" * 52


def spinner(workdir, name):
    script = workdir / f"{name}.php"
    script.write_text(SPIN % (name, name))
    return script


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:8]}"


@contextmanager
def cgroup(kind, *names):
    """A new cgroup, and a chain of others below it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == kind and (kind == "cgroup2" or "pids" in m[3])]
    if not roots:
        raise Unavailable(f"no {kind} file system is mounted")
    top = Path(roots[0]) / unique("phpperf")
    leaf = top.joinpath(*names)
    leaf.mkdir(parents=True)
    try:
        yield top, leaf
    finally:
        for pid in (leaf / "cgroup.procs").read_text().split():
            os.kill(int(pid), 9)
        wait_for(lambda: not (leaf / "cgroup.procs").read_text(), "the cgroup to empty")
        for folder in [leaf, *leaf.parents][: len(names) + 1]:
            folder.rmdir()


def test_short_scripts_yield_their_samples(phpperf, processes, workdir, php):
    """Each spends 30 ms of CPU time in one function, by PHP's own account."""
    name = unique("brief")
    (workdir / "brief.php").write_text(
        f"""<?php
        function used() {{ $u = getrusage(); return ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec'])
            * 1e6 + $u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']; }}
        function {name}() {{
            for ($end = used() + 30000; used() < $end;) for ($i = 0; $i < 20000; $i++); }}
        {name}();"""
    )
    with phpperf.recording("--all", "-F", 499, "--by", "pid") as recording:
        started = [processes.run(php.command(workdir / "brief.php")).pid for _ in range(200)]
    ours = recording.profile.under(name)
    assert ours.total() >= 0.9 * 200 * 0.030 * 499
    seen = {stack[0] for stack in ours}
    assert seen <= {f"[pid {pid}]" for pid in started} and len(seen) >= 195


def test_pools_in_containers_beside_the_hosts(phpperf, processes, start_fpm, workdir):
    name = unique("work")
    (workdir / "index.php").write_text(
        f"<?php function {name}() {{ for ($i = 0; $i < 2e6; $i++); }} {name}();"
    )
    host = start_fpm()
    pools = {"8.2": (host.process, host.socket, workdir / "index.php", "www")}

    def start_contained(version):
        php, pool = builds.get(version), f"shop{version[0]}"
        # The 8.4 pool is also chrooted, so that PHP's own files are out of its sight.
        jail = "chroot = /app" if version == "8.4" else ""
        (workdir / f"{pool}.conf").write_text(
            f"[global]\nerror_log = /dev/stderr\n[{pool}]\nlisten = /app/{pool}.socket\n"
            f"pm = static\npm.max_children = 1\n{jail}\n"
        )
        flags = ("-n", "--nodaemonize", "--allow-to-run-as-root", "-y", f"/app/{pool}.conf")
        process = processes.start(php.in_container(workdir, php.inside(php.fpm), *flags))
        process.wait_for_output("ready to handle connections")
        script = "/index.php" if jail else "/app/index.php"
        pools[version] = (process, workdir / f"{pool}.socket", script, pool)

    start_contained("8.4")
    with phpperf.recording("--all", "-F", 999, "--by", "php_version,pool,endpoint,pid") as run:
        start_contained("7.4")
        for version, (_, socket, script, _) in list(pools.items()) * 10:
            params = {"REQUEST_METHOD": "GET", "REQUEST_URI": f"/v{version}"}
            fastcgi.request(socket, params | {"SCRIPT_FILENAME": str(script)}, b"")
    found = {(stack[0][:16], *stack[1:4]) for stack in run.profile.under(name)}
    assert found == {
        (
            f"[php_version {version}",
            f"[pool {pool}]",
            f"[endpoint GET /v{version}]",
            f"[pid {descendants(process.pid)[-1]}]",
        )
        for version, (process, _, _, pool) in pools.items()
    }


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["cgroup", "cgroup2"])
def test_a_cgroup_and_its_labels(phpperf, processes, workdir, php, kind):
    early, late, outside = (
        processes.start(php.command(spinner(workdir, name))) for name in ("early", "late", "out")
    )
    pod = "kubepods-pod11111111_2222_3333_4444_555555555555.slice"
    with cgroup(kind, "shop.service", pod, f"docker-{CONTAINER_ID}.scope") as (top, leaf):
        (leaf / "cgroup.procs").write_text(str(early.pid))
        arguments = ("--cgroup", top, "-F", 999, "--by", "container,pod,unit,script")
        with phpperf.recording(*arguments) as recording:
            (leaf / "cgroup.procs").write_text(str(late.pid))
            late.wait_for_cpu(0.3)
        late.kill()
        early.kill()
    assert outside.returncode is None
    labels = ("[container 0123456789ab]", "[pod 11111111-2222-3333-4444-555555555555]")
    in_php = recording.profile.where(lambda stack: len(stack) > 5)
    assert {(*stack[:2], stack[3], stack[5]) for stack in in_php} == {
        (*labels, f"[script {workdir}/{name}.php]", name) for name in ("early", "late")
    }
    # A unit of the machine's own, in another hierarchy, may have the last word.
    assert kind == "cgroup" or {stack[2] for stack in in_php} == {"[unit shop.service]"}


def test_the_memory_of_a_cgroup_follows_its_members(phpperf, processes, workdir, php):
    leaver, joiner = (processes.start(php.command(spinner(workdir, name))) for name in "ab")
    with cgroup("cgroup2", "shop") as (top, leaf):
        (leaf / "cgroup.procs").write_text(str(leaver.pid))
        flags = ("--memory", "--interval", "1m", "-F", 999, "--cgroup", top)
        viewer = phpperf.start_sampling("top", *flags)
        (leaf / "cgroup.procs").write_text(str(joiner.pid))
        (top.parent / "cgroup.procs").write_text(str(leaver.pid))
        leaver.wait_for_cpu(0.2)
        joiner.wait_for_cpu(0.2)
        viewer.stop(signal.SIGINT)
        joiner.kill()
    assert re.findall(r"iB  (\d+)", viewer.stdout) == [str(joiner.pid)], viewer


def test_the_agent_labels_a_pod_with_its_namespace(phpperf, processes, workdir, php):
    uid = "11111111-2222-3333-4444-555555555555"
    logs = f"mount -t tmpfs none /var/log; mkdir -p /var/log/pods/shop_web-0_{uid}"
    target = processes.start(php.command(spinner(workdir, "spin")))
    with cgroup("cgroup2", f"kubepods-pod{uid.replace('-', '_')}.slice") as (top, leaf):
        (leaf / "cgroup.procs").write_text(str(target.pid))
        flags = ("--cgroup", top, "-F", 499, "-d", "1s", "--dir", workdir / "out")
        processes.run([*after_mounting(logs), phpperf.binary, "agent", *flags])
    files = read_folder(workdir / "out")
    assert [label_values(files, key) for key in ("namespace", "service_name")] == [
        {"shop"},
        {"web"},
    ]


def test_inside_a_pid_namespace_it_shows_those_pids_and_no_others(phpperf, processes, workdir, php):
    processes.start(php.command(spinner(workdir, "outside"))).wait_for_cpu(0.1)
    nested = shlex.join(php.command(spinner(workdir, "nested")))
    script = (
        f"unshare -pf {nested} & until pid=$(pgrep -x {php.binary.name}); do sleep 0.05; done; "
        'echo $pid; exec "$0" record --all -F 999 -d 1 --mode wall --by pid -o -'
    )
    pid, *folded = processes.run(
        ["unshare", "-pf", "--mount-proc", "sh", "-c", script, phpperf.binary]
    ).stdout.splitlines()
    assert folded and all(line.startswith(f"[pid {pid}];") for line in folded)
    assert any(";nested" in line for line in folded)


def test_a_reused_pid_inherits_nothing(phpperf, processes, workdir, php):
    """In a PID namespace of our own, every one of these is given PID 500."""
    other = builds.get("8.0")
    steps = []
    for name, build in [("first", php), (None, None), ("second", other), ("third", php)]:
        (workdir / f"{name}.php").write_text(
            f"<?php function {name}() {{ for ($i = 0; $i < 3e7; $i++); }} {name}();"
        )
        busy = "awk 'BEGIN { while (i++ < 2e6); }'"
        command = shlex.join(build.command(workdir / f"{name}.php")) if build else busy
        steps.append(f"echo 499 >/proc/sys/kernel/ns_last_pid; {command}")
    arguments = "-F 999 --by pid,php_version,script -o - --stats stats.json --"
    argv = ["unshare", "-pf", "--mount-proc", phpperf.binary, "record", *arguments.split()]
    text = processes.run([*argv, "sh", "-c", "; ".join([*steps, "true"])], cwd=workdir).stdout
    stacks = [line.rpartition(" ")[0].split(";") for line in text.splitlines()]
    assert {
        (s[0], s[1][:16], Path(s[2][:-1]).stem, s[4])
        for s in stacks
        if len(s) == 5 and "[" not in s[4]
    } == {
        ("[pid 500]", f"[php_version {version}", name, name)
        for name, version in [("first", "8.2"), ("second", "8.0"), ("third", "8.2")]
    }
    assert '"wrong_layout": 0' in (workdir / "stats.json").read_text()


def test_the_kernel_alone_follows_an_exec_of_a_known_binary(phpperf, php, workdir):
    """The timer keeps a copy of what it knew of the process, whose addresses have all changed."""
    script = workdir / "twice.php"
    script.write_text(
        """<?php function after() { while (!file_exists(__DIR__ . '/end')); }
        if ($argc > 1) exit(after() ?? 0);
        echo getmypid(), " is ready\\n";
        while (!file_exists(__DIR__ . '/go'));
        pcntl_exec(PHP_BINARY, ['-n', __FILE__, 'again']);"""
    )
    recording = Recording(phpperf, "-F", 999, "--", *on_one_cpu(php.command(script)))
    process = recording.process
    process.wait_for_output("ready")
    pid = int(process.stdout.split()[0])
    wait_for(lambda: cpu_seconds(pid) > 0.3 and is_idle(process.pid), "PHP to be sampled")
    with process.paused():
        (workdir / "go").touch()
        goal = cpu_seconds(pid) + 0.3
        wait_for(lambda: cpu_seconds(pid) > goal, "PHP to run again")
        (workdir / "end").touch()
    assert recording.finish().profile.under("after").total() > 50


def test_past_the_limit_of_processes_it_warns_and_counts(phpperf, start_fpm):
    fpm = start_fpm(workers=6)
    recording = phpperf.record("--max-processes", 4, "-d", "100ms", "-p", fpm.pid)
    assert recording.stats["processes_over_limit"] >= 3
    assert "more than 4 processes" in recording.process.stderr


def test_a_rescan_repairs_what_a_full_ring_dropped(phpperf, processes, workdir, php):
    """A new binary starts and blocks while nothing can be reported. It never ticks again."""
    shutil.copy(php.binary, workdir / "unseen")
    name, tiny_ring = unique("nap"), {"PHPPERF_RING_KB": 4}
    busy = processes.start(php.command(spinner(workdir, "busy")))
    with phpperf.recording("--all", "--mode", "wall", "-F", 4999, env=tiny_ring) as recording:
        with recording.process.paused():
            busy.wait_for_cpu(0.2)
            code = f"function {name}() {{ sleep(1000); }} {name}();"
            wait_until_asleep(processes.start([workdir / "unseen", "-n", "-r", code]).pid)
            busy.kill()
        holds_it = ["find", f"/proc/{recording.process.pid}/fd", "-lname", workdir / "unseen"]
        wait_for(lambda: processes.run(holds_it, check=False).stdout, "phpperf to open it")
        wait_for(lambda: is_idle(recording.process.pid), "phpperf to examine it")
    assert recording.stats["events_lost"] and recording.profile.under(name).under("sleep")


def test_apache_is_followed_through_a_reload(phpperf, start_apache, workdir):
    shutil.copy(CASES / "front_controller.php", workdir / "index.php")
    apache = start_apache(workdir)
    with phpperf.recording("-F", 1999, "-p", apache.pid) as recording:
        old_workers = set(descendants(apache.pid))
        os.kill(apache.pid, signal.SIGUSR1)
        apache.process.wait_until(
            lambda: apache.process.stderr.count("resuming normal") == 2
            and not old_workers & set(descendants(apache.pid)),
            "the reload",
        )
        with servers.load(lambda: apache.get("/products")):
            apache.process.wait_for_cpu(0.5)
    assert recording.profile.under("list_products").total() > 0.3 * recording.stats["ticks"]


def test_bad_cgroup(phpperf):
    assert "is not a cgroup" in phpperf.error("record", "--cgroup", "/etc", "-o", "-")
