"""bpf/abi.h, the maps and the programs change only by adding, and only with ABI_VERSION."""

import re
import shutil

import pytest

from harness import ROOT
from release import OBJECT, RELEASES, abi


@pytest.fixture(scope="module")
def today():
    return abi.describe(ROOT, OBJECT)


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_it_keeps_to_the_abi_of_a_release(today, release):
    assert abi.objections((release / "abi.txt").read_text().splitlines(), today) == []


ADDITIONS = {
    "flag": ("enum sample_flag {", "enum sample_flag { SAMPLE_NEW = 1 << 15,"),
    "record": ("struct frame {", "struct new_record { __u16 type; };\nstruct frame {"),
}
CHANGES = {
    "order": ("__u32 function, line;", "__u32 line, function;"),
    "size": ("__u64 run_ns;", "__u64 run_ns, more;"),
    "enum": ("ROOT_REACHED,", "ROOT_NEW, ROOT_REACHED,"),
    "number_in_use": ("enum sample_flag {", "enum sample_flag { SAMPLE_NEW = 1 << 2,"),
    "constant": ("ABSENT 0xffffffffU", "ABSENT 0"),
}


@pytest.mark.parametrize("name", [*ADDITIONS, *CHANGES])
def test_an_addition_needs_a_new_version_and_none_allows_a_change(today, workdir, name):
    for folder in ("bpf", "user/sampler"):
        shutil.copytree(ROOT / folder, workdir / folder)
    header = (ROOT / "bpf/abi.h").read_text()
    (workdir / "bpf/abi.h").write_text(header.replace(*(ADDITIONS | CHANGES)[name]))
    edited = abi.describe(workdir, OBJECT)
    assert abi.objections(today, edited)
    raised = [re.sub(f"{abi.VERSION}.*", f"{abi.VERSION}999", line) for line in edited]
    assert bool(abi.objections(today, raised)) == (name in CHANGES)
