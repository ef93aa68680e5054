"""Profiles in the folded format, and questions about them."""

from collections import Counter
from typing import Callable

Stack = tuple[str, ...]  # root first


class Profile(Counter[Stack]):
    """The count of each stack. total() is the sum of them all."""

    @classmethod
    def parse(cls, text: str) -> "Profile":
        profile = cls()
        for line in text.split("\n")[:-1]:
            stack, _, count = line.rpartition(" ")
            profile[tuple(stack.split(";"))] += int(count)
        assert not text or text.endswith("\n"), "the last line is cut short"
        return profile

    def frames(self) -> set[str]:
        return {frame for stack in self for frame in stack}

    def where(self, wanted: Callable[[Stack], object]) -> "Profile":
        return Profile({stack: count for stack, count in self.items() if wanted(stack)})

    def under(self, frame: str) -> "Profile":
        """The stacks that hold `frame`."""
        return self.where(lambda stack: frame in stack)

    def ending(self, *frames: str) -> "Profile":
        """The stacks whose leaf end is `frames`."""
        return self.where(lambda stack: stack[-len(frames) :] == frames)

    def mapped(self, change: Callable[[Stack], Stack]) -> "Profile":
        profile = Profile()
        for stack, count in self.items():
            profile[change(stack)] += count
        return profile

    def share(self, frame: str) -> float:
        """The inclusive share of `frame`, from 0 to 1."""
        return self.under(frame).total() / self.total()

    def self_share(self, frame: str) -> float:
        return self.ending(frame).total() / self.total()

    def __repr__(self) -> str:
        lines = [f"{';'.join(stack)[-1500:]} {count}" for stack, count in self.most_common(30)]
        return "\n".join([f"{self.total()} samples in {len(self)} stacks:", *lines])
