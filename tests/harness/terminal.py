"""A pseudo-terminal, for what programs show only to a person."""

import os
import select


class Terminal:
    """Pass `device` as a process's stderr, or as any other stream, within a `with` block."""

    def __enter__(self) -> "Terminal":
        self._screen, self.device = os.openpty()
        self._shown = b""
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.device)
        os.close(self._screen)

    def shown(self) -> str:
        """All that has been written to it so far."""
        while select.select([self._screen], [], [], 0)[0]:
            self._shown += os.read(self._screen, 65536)
        return self._shown.decode(errors="replace")
