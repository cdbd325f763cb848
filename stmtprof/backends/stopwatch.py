"""Adds up the time for which a process is let run."""

import time


class Stopwatch:
    """It runs inside a `with` block, and any thread may read it."""

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = (0.0, None)  # the seconds so far, and since when it runs

    def read(self) -> float:
        seconds, since = self._state
        return seconds if since is None else seconds + time.perf_counter() - since

    def __enter__(self) -> None:
        self._state = (self.read(), time.perf_counter())

    def __exit__(self, *_: object) -> None:
        self._state = (self.read(), None)
