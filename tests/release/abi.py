"""All that the BPF object and user space share, as lines of text: one for each fact."""

import json
import re
import sysconfig
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness import bpftool
from harness.cache import run_tool

VERSION = "#define ABI_VERSION "


def compile_bpf(source: str, folder: Path, *includes: Path) -> Path:
    system = Path("/usr/include", sysconfig.get_config_var("MULTIARCH"))
    (folder / "source.c").write_text(source)
    flags = [f"-I{path}" for path in (*includes, system)]
    run_tool("clang", "-target", "bpf", "-O2", "-g", *flags, "-c", "source.c", cwd=folder)
    return folder / "source.o"


class Btf:
    def __init__(self, file: Path) -> None:
        dump = run_tool(bpftool.debian_12(), "--json", "btf", "dump", "file", file)
        self.types = {each["id"]: each for each in json.loads(dump)["types"]}

    def of_kind(self, *kinds: str) -> list[Any]:
        return [each for each in self.types.values() if each["kind"] in kinds]

    def target(self, reference: Any) -> Any:
        return self.types[reference["type_id"]]

    def spell(self, what: Any) -> str:
        if what["kind"] == "ARRAY":
            return f"{self.spell(self.target(what))}[{what['nr_elems']}]"
        if what["name"] == "(anon)" and "members" in what:
            return f"{{{'; '.join(self.fields(what))}}}"
        return str(what["name"])

    def fields(self, struct: Any) -> Iterator[str]:
        for field in struct["members"]:
            width = f":{field['bitfield_size']}" if "bitfield_size" in field else ""
            spelt = self.spell(self.target(field)) + width
            yield f"{field['name']} is {spelt} at {field['bits_offset'] / 8:g}"


def _of_types(btf: Btf) -> Iterator[str]:
    for struct in btf.of_kind("STRUCT", "UNION"):
        if struct["name"] != "(anon)":
            yield f"struct {struct['name']} has {struct['size']} bytes"
            yield from (f"{struct['name']}.{field}" for field in btf.fields(struct))
    for enum in btf.of_kind("ENUM"):
        yield from (f"{enum['name']}.{each['name']} = {each['val']}" for each in enum["values"])


def _of_maps(btf: Btf, opened: Sequence[str], shared: Sequence[str]) -> Iterator[str]:
    for variable in btf.of_kind("VAR"):
        if variable["name"] not in opened:
            continue
        for field in btf.target(variable)["members"]:
            what = btf.target(btf.target(field))
            if field["name"] == "type":
                yield f"map {variable['name']} has type {what['nr_elems']}"
            elif field["name"] in ("key", "value"):
                is_private = what["kind"] != "TYPEDEF" and what["name"] not in shared
                spelt = "private" if is_private else what["name"]
                yield f"map {variable['name']} has {field['name']} {spelt}"


def describe(root: Path, file: Path) -> list[str]:
    """Of the sources in `root`, and the phpperf.bpf.o that was built from them."""
    header = re.sub(r"/\*.*?\*/", "", (root / "bpf/abi.h").read_text(), flags=re.DOTALL)
    lines = [" ".join(line.split()) for line in re.findall(r"^#define .*", header, re.M)]

    # The object's own BTF lacks the enums that no variable has as its type.
    types = re.findall(r"^(struct|union|enum) (\w+) \{", header, re.M)
    source = "".join(f"{kind} {name} a_{name};\n" for kind, name in types)
    with tempfile.TemporaryDirectory() as folder:
        lines += _of_types(Btf(compile_bpf(f'#include "bpf/abi.h"\n{source}', Path(folder), root)))

    opened = re.findall(r'"(\w+)"', (root / "user/sampler/objects.c").read_text())
    lines += _of_maps(Btf(file), opened, [name for _, name in types])
    symbols = re.findall(r" F (\S+)\s+\w+ (\w+)$", run_tool("llvm-objdump", "-t", file), re.M)
    return lines + [f"program {name} is {section}" for section, name in symbols if name in opened]


def version(lines: Sequence[str]) -> int:
    [line] = [line for line in lines if line.startswith(VERSION)]
    return int(line.removeprefix(VERSION))


def objections(released: Sequence[str], now: Sequence[str]) -> list[str]:
    """A later version may add, and may use spare fields. The same version may do neither."""
    spare = re.compile(rf"{VERSION}|\w+\.unused")
    found = [f"gone: {line}" for line in released if line not in now and not spare.match(line)]
    numbers = Counter(re.findall(r"^(\w+)\.\w+ = (\d+)$", "\n".join(now), re.M))
    found += [f"{enum} has {number} twice" for (enum, number), n in numbers.items() if n > 1]
    if version(now) <= version(released):
        found += [f"needs a new ABI_VERSION: {line}" for line in sorted({*now} ^ {*released})]
    return found
