"""Fixtures of the end-to-end tests. docs/development.md describes them."""

import functools
import shutil
from pathlib import Path

import pytest

from harness import FIXTURES, builds
from harness.cache import run_tool
from harness.calls import private_copy
from harness.processes import Processes
from harness.profiler import Phpperf, require_bpf
from harness.servers import Apache, Fpm, MariaDb, new_folder
from harness.wordpress import WordPress


def pytest_collection_modifyitems(items):
    """Tests of the builds that may still be compiling come last."""
    items.sort(key=lambda item: any(name in item.name for name in builds.COMPILED))


@pytest.fixture
def workdir():
    """Unlike tmp_path, every user can read it, and its name is short enough for a socket."""
    folder = new_folder(None, "phpperf")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def processes(workdir):
    """Ends its processes before workdir is removed."""
    with Processes() as started:
        yield started


@pytest.fixture
def small_disk(processes, workdir):
    """A file system of 1 MB, which only one process has mounted."""
    mount = "mount -t tmpfs -o size=1m none disk && echo mounted && exec sleep 600"
    (workdir / "disk").mkdir()
    holder = processes.start(["unshare", "--mount", "sh", "-c", mount], cwd=workdir)
    holder.wait_for_output("mounted")
    return Path(f"/proc/{holder.pid}/root{workdir}/disk")


@pytest.fixture
def offline(processes, workdir):
    """phpperf, for commands that need no privileges."""
    return Phpperf(processes, workdir)


@pytest.fixture
def phpperf(offline):
    """phpperf, for commands that load BPF."""
    require_bpf()
    return offline


@pytest.fixture
def php(request):
    """Debian 12's PHP, or the build named by parametrize("php", NAMES, indirect=True)."""
    return builds.get(getattr(request, "param", "8.2"))


@pytest.fixture
def own_php(php, workdir):
    """`php` in files that no other test runs, as exact counts need."""
    return private_copy(php, workdir)


@pytest.fixture
def start_fpm(processes, workdir, php):
    return functools.partial(Fpm, processes, workdir, php)


@pytest.fixture
def start_apache(processes, workdir):
    return functools.partial(Apache, processes, workdir)


@pytest.fixture
def mariadb(processes, workdir):
    return MariaDb(processes, workdir)


@pytest.fixture
def start_wordpress(processes, workdir):
    return functools.partial(WordPress, processes, workdir)


@pytest.fixture(scope="session")
def oddities(tmp_path_factory):
    extension = tmp_path_factory.mktemp("oddities") / "oddities.so"
    includes = run_tool("php-config8.2", "--includes").split()
    run_tool("cc", "-shared", "-fPIC", *includes, FIXTURES / "oddities.c", "-o", extension)
    return {"extension": extension}
