"""What -o does with a path that already holds something."""

import os

import pytest

from harness import Missing

NOBODY = 65534


@pytest.fixture
def write(offline, workdir):
    if os.geteuid() != 0:
        raise Missing("root", "making other users' files needs root")
    (workdir / "in.folded").write_text("a;b 1\n")
    (workdir / "old").write_text("old")
    return lambda path, **options: offline.run(
        "report", "in.folded", "-f", "folded", "-o", path, check=False, **options
    )


def test_our_own_link_keeps_pointing_at_the_file(write, workdir):
    (workdir / "link").symlink_to("old")
    assert write("link").returncode == 0
    assert (workdir / "link").is_symlink() and (workdir / "old").read_text() == "a;b 1\n"


@pytest.mark.parametrize("path", ["theirs", "ours"])
def test_another_users_link_is_refused(write, workdir, path):
    (workdir / "theirs").symlink_to("old")
    os.lchown(workdir / "theirs", NOBODY, NOBODY)
    (workdir / "ours").symlink_to("theirs")
    assert "another user's link" in write(path).stderr
    assert (workdir / "old").read_text() == "old"


def test_a_replaced_file_keeps_its_owner_and_mode(write, workdir):
    os.chown(workdir / "old", NOBODY, NOBODY)
    (workdir / "old").chmod(0o640)
    write("old", env={"SUDO_UID": 1234, "SUDO_GID": 1234})
    status = (workdir / "old").stat()
    assert (status.st_uid, status.st_mode & 0o777, status.st_size) == (NOBODY, 0o640, 6)


def test_a_descriptor_is_written_in_place(write):
    assert write("/dev/stderr").stderr.endswith("a;b 1\n")


def test_a_killed_run_leaves_no_file(phpperf, workdir):
    before = set(workdir.iterdir())
    phpperf.start_sampling("record", "--all", "-o", "a.html", "--stats", "a.json").kill()
    assert set(workdir.iterdir()) == before
