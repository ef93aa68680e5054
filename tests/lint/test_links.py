"""The check of links finds each page or heading that is missing, and nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest

# In two parts, or the check would look for this page in the project.
PAGE = "docs/" + "a.md"


@pytest.fixture
def check(tmp_path):
    def run(source, text):
        (tmp_path / "docs").mkdir()
        (tmp_path / PAGE).write_text("# `top`, and more\n```sh\n# comment\n```\n")
        (tmp_path / source).write_text(f"# Own\n```\n[code](gone.md)\n```\n{text}\n")
        argv = [sys.executable, Path(__file__).with_name("links.py"), source]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "source, text",
    [
        ("README.md", f"[a]({PAGE}#top-and-more), [b](#own), [c](docs), [d](https://example.com)"),
        (PAGE.replace("a.md", "b.md"), "[a](a.md)"),
        ("a.c", f"/* See {PAGE}. */"),
    ],
)
def test_found(check, source, text):
    result = check(source, text)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "source, text",
    [
        ("README.md", "[a](a.md)"),
        ("README.md", "![a](a.png)"),
        ("README.md", "[a](#top-and-more)"),
        ("README.md", f"[a]({PAGE}#comment)"),
        ("a.c", f"/* See {PAGE.replace('a.md', 'b.md')}. */"),
        ("a.c", f"/* See {PAGE}#gone. */"),
    ],
)
def test_missing(check, source, text):
    result = check(source, text)
    assert result.returncode == 1 and result.stderr.startswith(f"{source}:5: ")
