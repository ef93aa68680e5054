"""The .deb and the tarball, in roots that hold only Debian's essential packages and PHP."""

import hashlib
import platform
import re
import ssl
import tarfile
from pathlib import Path

import pytest

from harness import CASES, ROOT
from harness.cache import cached, run_tool
from harness.debian import Suite
from harness.folded import Profile
from harness.processes import descendants, stretched
from harness.profiler import BINARY
from harness.receiver import Receiver
from harness.servers import http_get
from harness.wire import merged

PHP = {"bullseye": "php7.4", "bookworm": "php8.2", "trixie": "php8.4"}
VERSION = re.findall(r"project\(phpperf VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
STACK = ("/tmp/cases/deep.php", "phase", "down", "down", "leaf")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    deb, tarball = run_tool(ROOT / "packaging/build-packages", folder).splitlines()
    assert {Path(deb), Path(tarball)} == set(folder.iterdir())
    return deb, tarball


@pytest.fixture(scope="module")
def bundle(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    with tarfile.open(packages[1]) as archive:
        archive.extractall(folder)
    (top,) = folder.iterdir()
    return top


def clean_root(suite_name, *more):
    wanted = ["?essential", f"{PHP[suite_name]}-cli", *more]

    def fill(root):
        with Suite(suite_name) as suite:
            suite.unpack(root, wanted)

    digest = hashlib.sha256(" ".join(wanted).encode()).hexdigest()[:8]
    return cached(f"clean-{suite_name}-{digest}", fill)


def inside(root, *mounts, writable=False):
    """Words to put before a command, which runs with that root and a PID namespace of its own."""
    words = ["bwrap", "--bind" if writable else "--ro-bind", root, "/", "--proc", "/proc"]
    words += ["--dev", "/dev", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp", "--chdir", "/tmp"]
    words += ["--ro-bind", CASES, "/tmp/cases", *mounts, "--cap-add", "ALL", "--unshare-pid"]
    return [*words, "--die-with-parent", "--clearenv", "--setenv", "PATH", "/usr/bin:/usr/sbin"]


def assert_profiles(processes, phpperf, php):
    flags = ("-F", 999, "-o", "-", "-f", "folded")
    result = processes.run(
        [*phpperf, "record", *flags, "--", php, "-n", STACK[0], stretched(0.3), 2]
    )
    assert Profile.parse(result.stdout).most_common(1)[0][0] == STACK, result
    assert processes.run([*phpperf, "--version"]).stdout == f"phpperf {VERSION}\n"


def assert_agent_works(processes, there, phpperf, php, folder):
    """It pushes over TLS and serves its metrics. Returns the files that it has mapped as code."""
    key, certificate, config = folder / "key", folder / "certificate", folder / "config"
    subject = ("-subj", "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1")
    run_tool("openssl", "req", "-x509", "-nodes", *subject, "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    config.write_text("version = 1\n[pyroscope]\nca_file = /tmp/agent/certificate\n")
    beside_php = ["sh", "-c", f'{php} -n {STACK[0]} 600 2 & exec "$@"', "sh"]
    with Receiver(tls).start() as receiver:
        flags = ["-F", 200, "--interval", "200ms", "--metrics", "127.0.0.1:0"]
        flags += ["--config", "/tmp/agent/config", "--pyroscope", receiver.url]
        mount = ["--ro-bind", folder, "/tmp/agent"]
        agent = processes.start([*there, *mount, *beside_php, phpperf, "agent", *flags])
        agent.wait_until(lambda: merged(receiver.uploads("pyroscope")).under("leaf"), "a profile")
        port = int(re.findall(r":(\d+)/metrics", agent.stderr)[0])
        assert "phpperf_samples_total" in http_get(port, "/metrics")
        (maps,) = [
            Path(f"/proc/{pid}/maps").read_text()
            for pid in descendants(agent.pid)
            if Path(f"/proc/{pid}/comm").read_text() == "phpperf\n"
        ]
        agent.kill()
    return set(re.findall(r" r-xp [^/\n]*(/.*)", maps))


def test_the_deb_installs_profiles_and_purges(processes, packages, tmp_path):
    deb, root = packages[0], tmp_path / "root"
    run_tool("apt-get", "install", "--simulate", deb)
    depends = [part.split()[0] for part in run_tool("dpkg-deb", "-f", deb, "Depends").split(",")]
    run_tool("cp", "-a", clean_root("bookworm", *depends), root)
    there = inside(root, "--ro-bind", deb, "/tmp/phpperf.deb", writable=True)
    # The root's packages are unpacked, but dpkg has no record of them.
    processes.run([*there, "dpkg", "--force-depends", "--install", "/tmp/phpperf.deb"])
    assert_profiles(processes, [*there, "phpperf"], "php8.2")
    assert_agent_works(processes, there, "phpperf", "php8.2", tmp_path)
    processes.run([*there, "phpperf", "agent", "--check", "--config", "/etc/phpperf/agent.conf"])
    built = BINARY.parent / "bpf/phpperf.bpf.o"
    assert (root / "usr/lib/phpperf/phpperf.bpf.o").read_bytes() == built.read_bytes()
    assert [*root.glob("usr/lib/systemd/**/phpperf*"), *root.glob("etc/systemd/**/phpperf*")] == [
        root / "usr/lib/systemd/system/phpperf-agent.service"
    ]

    processes.run([*there, "dpkg", "--remove", "phpperf"])
    assert (root / "etc/phpperf/agent.conf").exists() and not (root / "usr/bin/phpperf").exists()
    processes.run([*there, "dpkg", "--purge", "phpperf"])
    assert not list(root.rglob("*phpperf*"))


@pytest.mark.parametrize("suite", PHP)
def test_the_tarball_needs_nothing_else(processes, bundle, suite, tmp_path):
    mounts = ["--ro-bind", bundle, "/tmp/a b", "--symlink", "a b/bin/phpperf", "/tmp/phpperf"]
    there = inside(clean_root(suite), *mounts)
    assert_profiles(processes, [*there, "/tmp/phpperf"], PHP[suite])
    code = assert_agent_works(processes, there, "/tmp/phpperf", PHP[suite], tmp_path)
    assert {Path(file).parent for file in code} == {Path("/tmp/a b/lib/phpperf")}

    # glibc converts this with a module of the host's.
    (tmp_path / "wide").write_text("main;work 3\n", encoding="utf-16")
    with open(tmp_path / "wide") as wide:
        report = processes.run([*there, "/tmp/phpperf", "report", "-", "-f", "folded"], stdin=wide)
    assert report.stdout == "main;work 3\n"


def test_a_launched_command_does_not_see_the_bundle(processes, bundle):
    result = processes.run([bundle / "bin/phpperf", "record", "-ffolded", "-o-", "--", "env"])
    assert "PATH=" in result.stdout and str(bundle) not in result.stdout


def test_each_bundled_library_has_its_licence(bundle):
    licences = bundle / "share/doc/phpperf/licences"
    names = [library.name for library in (bundle / "lib/phpperf").glob("lib*")]
    assert "libcurl.so.4" in names
    lines = run_tool("dpkg-query", "--search", f"*/{platform.machine()}-linux-gnu/lib*").split("\n")
    owners = {line.rpartition("-gnu/")[2]: line.split(":")[0] for line in lines}
    for package in {owners[name] for name in names}:
        assert (licences / package).stat().st_size
        assert f"\n{package}, from" in (licences / "PACKAGES").read_text()
