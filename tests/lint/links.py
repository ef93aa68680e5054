"""links.py FILE..., run in the top folder, checks that the pages and headings they name exist."""

import re
import sys
from pathlib import Path
from typing import Iterator

CODE_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)
HEADING = re.compile(r"^#+ (.*)", re.M)
LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)\)")
PAGE_IN_SOURCE = re.compile(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?")


def _prose(page: Path) -> str:
    """The page with its code blocks emptied. Lines keep their numbers."""
    return CODE_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


def _anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = HEADING.findall(_prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def problems(source: Path) -> Iterator[str]:
    if source.suffix == ".md":
        text, pattern, folder = _prose(source), LINK, source.parent
    else:
        text, pattern, folder = source.read_text(errors="replace"), PAGE_IN_SOURCE, Path()
    for number, line in enumerate(text.split("\n"), 1):
        for link in pattern.findall(line):
            name, _, anchor = link.partition("#")
            target = folder / name if name else source
            if not target.exists():
                yield f"{source}:{number}: there is no {name}"
            elif anchor and target.suffix == ".md" and anchor not in _anchors(target):
                yield f"{source}:{number}: {target} has no heading #{anchor}"


if __name__ == "__main__":
    sys.exit("\n".join(text for name in sys.argv[1:] for text in problems(Path(name))) or None)
