"""Judges the stacks of `record --lines` by the backtraces that fixtures/truth/oracle.php logs."""

import linecache
import re
from typing import NamedTuple

from .folded import Profile, Stack

LEAF_MARKERS = {
    "[gc]",
    "[compile]",
    "[jit]",
    "[jit trace start]",
    "[outside php code]",
    "[before script]",
    "[after script]",
}


class Frame(NamedTuple):
    name: str
    file: str = ""
    line: int = 0

    @classmethod
    def parse(cls, text: str) -> "Frame":
        """Reads `name (file:line)`, `name (file)` or `name`."""
        parts = re.fullmatch(r"(.+) \((.+?)(?::(\d+))?\)", text)
        return cls(parts[1], parts[2], int(parts[3] or 0)) if parts else cls(text)


Frames = tuple[Frame, ...]


def _comparable(stack: Stack) -> Frames:
    """The frames as a backtrace knows them: no markers, and no line for the leaf."""
    known = stack[1:] if _is_partial(stack) else stack
    texts = [re.sub(r"^(\{closure:.*):\d+\}", r"\1}", text) for text in known]
    while texts and (texts[-1] in LEAF_MARKERS or texts[-1].startswith("[jit side trace ")):
        texts.pop()
    frames = [Frame.parse(text) for text in texts]
    return tuple(frames[:-1] + [Frame(leaf.name) for leaf in frames[-1:]])


def _source_shows_call(callers: Frames, callee: str) -> bool:
    """Whether the innermost line calls or includes `callee`, or names it as a callback."""
    caller = next((frame for frame in reversed(callers) if frame.line), Frame(""))
    name = re.escape(re.split(r"::|\\|/", callee)[-1])
    is_direct = callers[-1].line and not callee.startswith("/")
    call = "new " if name == "__construct" else rf"{name}\(" if is_direct else rf"{name}\b"
    return bool(re.search(rf"\b{call}", linecache.getline(caller.file, caller.line)))


class Oracle:
    def __init__(self, log: str) -> None:
        stacks = [tuple(line.split(";")) for line in log.splitlines()]
        self.seen = {_comparable(stack) for stack in stacks}
        self._callers = {frames[:depth] for frames in self.seen for depth in range(len(frames))}
        self._existing = {
            _comparable(stack[:depth]) for stack in stacks for depth in range(len(stack) + 1)
        }

    def _exists(self, frames: Frames) -> bool:
        """It was seen, or is one that exists plus a call that the source shows.

        The second kind has a leaf that cannot call burn(): an internal function, a trampoline,
        a generator that is only being created, or a file of declarations.
        """
        if frames in self._existing:
            return True
        callers, leaf = frames[:-1], frames[-1]
        if not callers or not _source_shows_call(callers, leaf.name):
            return False
        up_to_caller = (*callers[:-1], Frame(callers[-1].name))
        return up_to_caller in self._existing if callers[-1].line else self._exists(up_to_caller)

    def _can_exist(self, stack: Stack) -> bool:
        known = _comparable(stack)
        roots = self._callers if _is_partial(stack) else {()}
        return any(self._exists(root + known) for root in roots)

    def impossible(self, profile: Profile) -> Profile:
        return profile.where(lambda stack: not self._can_exist(stack))

    def missing(self, profile: Profile) -> set[Frames]:
        return self.seen - {_comparable(stack) for stack in profile}

    def incomplete(self, profile: Profile) -> Profile:
        """The stacks that lack callers which PHP's backtrace has."""
        return profile.where(
            lambda stack: _comparable(stack) not in self._existing and _is_partial(stack)
        )


def _is_partial(stack: Stack) -> bool:
    """Whether a marker stands for the frames towards the root."""
    return bool(stack) and stack[0].startswith("[") and stack[0] not in LEAF_MARKERS
