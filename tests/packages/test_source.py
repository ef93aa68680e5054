"""`cmake --install` of a fresh clone: the program, its manual and its completions."""

import re
import shutil

import pytest

from harness import CASES, ROOT
from harness.cache import run_tool
from harness.folded import Profile
from harness.processes import stretched


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Of the last commit. The clone is gone by the time that a test runs."""
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    folder = tmp_path_factory.mktemp("source")
    clone, build = folder / "clone", folder / "clone/build"
    (folder / "gitconfig").write_text("[safe]\ndirectory = *\n")
    run_tool("env", f"GIT_CONFIG_GLOBAL={folder}/gitconfig", "git", "clone", ROOT.as_uri(), clone)
    run_tool("cmake", "-S", clone, "-B", build, "-G", "Ninja")
    run_tool("cmake", "--build", build)
    run_tool("cmake", "--install", build, "--prefix", folder / "usr")
    assert not run_tool("git", "-C", clone, "status", "--porcelain")
    shutil.rmtree(clone)
    return folder / "usr"


@pytest.fixture(scope="module")
def options(prefix):
    """Each command's long options. They come from --usage, and those under test from --help."""
    phpperf = prefix / "bin/phpperf"
    commands = re.findall(r"^  (\S+)", run_tool(phpperf, "--help"), re.M)
    assert {"record", "bpftool-kit", "doctor"} <= set(commands)
    usages = {name: run_tool(phpperf, name, "--usage") for name in commands}
    return {name: set(re.findall(r"\[(--[a-z-]+)", usage)) for name, usage in usages.items()}


def test_it_profiles_php(processes, prefix):
    php = ["php8.2", "-n", CASES / "deep.php", stretched(0.3), 1]
    flags = ["-F", 999, "-o", "-", "-f", "folded"]
    result = processes.run([prefix / "bin/phpperf", "record", *flags, "--", *php], cwd="/")
    assert Profile.parse(result.stdout).most_common(1)[0][0][1:] == ("phase", "down", "leaf")


def test_the_manual_is_valid_and_has_every_option(prefix, options):
    manual = prefix / "share/man/man1/phpperf.1"
    run_tool("mandoc", "-Tlint", "-Wwarning", manual)
    text = re.sub(".\b", "", run_tool("mandoc", "-Tascii", manual))
    sections = dict(re.findall(r"^   (\S+)\n((?:    .*\n|\n)*)", text, re.M))
    assert sections.keys() == options.keys()
    for command, section in sections.items():
        listed = set(re.findall(r"^ {7}(?:-., )?(--[a-z-]+)", section, re.M))
        assert listed >= options[command] - {"--help", "--usage"}, command


# Each prints the completions of the line in $LINE. For zsh, its helpers are replaced by echoes.
SHELLS = {
    "bash": """source "$SHARE/bash-completion/completions/phpperf"
        read -ra COMP_WORDS <<<"$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _phpperf phpperf "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}"
        """,
    "zsh": """fpath=($SHARE/zsh/site-functions); autoload -U _phpperf
        words=(${=LINE}); CURRENT=$#words; PREFIX=$words[-1]
        _describe() { print -l -- ${(M)${${(P)2}%%:*}:#$PREFIX*} }; _phpperf""",
    "fish": 'source $SHARE/fish/vendor_completions.d/phpperf.fish; complete -C "$LINE"',
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completions_offer_every_command_and_option(processes, prefix, options, shell):
    def complete(line):
        env = {"LINE": line, "SHARE": prefix / "share", "PATH": f"{prefix}/bin:/usr/bin"}
        result = processes.run([shell, "-c", SHELLS[shell]], env | {"HOME": prefix.parent})
        assert not result.stderr, result
        return {line.split("\t")[0] for line in result.stdout.splitlines()}

    assert complete("phpperf re") == {name for name in options if name.startswith("re")}
    for command, expected in options.items():
        assert complete(f"phpperf {command} --") == expected
