"""Source files: where the debug info says they were, where they are now, and their text."""

import os
import re
from collections.abc import Sequence

SIZE_LIMIT = 256 << 20  # bytes; anything larger is not a source file

_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


def join(*parts: str) -> str:
    """Join as the compiler meant it, also for a binary that was built on Windows."""
    path = ""
    for part in parts:
        path = part if _DRIVE.match(part) else os.path.join(path, part)
    return os.path.normpath(path.replace("\\", "/") if _DRIVE.match(path) else path)


class Sources:
    """Gives each file one number, however the units spell its path."""

    def __init__(self, binary_path: str, source_map: Sequence[tuple[str, str]]) -> None:
        self.paths: list[str] = []
        self._by_path: dict[str, int] = {}
        self._by_recorded_path: dict[str, int] = {}
        self._texts: dict[int, str | None] = {}
        self._map = [(join(old), os.path.abspath(new)) for old, new in source_map]
        # -ffile-prefix-map leaves paths relative to the root of the build, which is usually above the binary.
        self._roots = [os.path.dirname(os.path.abspath(binary_path))]
        while (above := os.path.dirname(self._roots[-1])) != self._roots[-1]:
            self._roots.append(above)
        self._roots.insert(1, os.path.abspath(os.curdir))

    def number(self, recorded: str) -> int:
        if recorded not in self._by_recorded_path:
            path = self._locate(recorded)
            if path not in self._by_path:
                self._by_path[path] = len(self.paths)
                self.paths.append(path)
            self._by_recorded_path[recorded] = self._by_path[path]
        return self._by_recorded_path[recorded]

    def remap(self, path: str) -> str:
        for old, new in self._map:
            if old == os.curdir and not os.path.isabs(path):
                return join(new, path)
            if path == old or path.startswith(old.rstrip(os.sep) + os.sep):
                return join(new, path[len(old) :].lstrip(os.sep))
        return path

    def _locate(self, recorded: str) -> str:
        path = self.remap(recorded)
        if os.path.isabs(path) or _DRIVE.match(path):
            return path
        places = [join(root, path) for root in self._roots]
        return next((place for place in places if os.path.isfile(place)), places[0])

    def text(self, number: int) -> str | None:
        if number not in self._texts:
            self._texts[number] = _read(self.paths[number])
        return self._texts[number]


def _read(path: str) -> str | None:
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > SIZE_LIMIT:
            return None
        with open(path, "rb") as file:
            text = file.read().decode("utf-8-sig", errors="replace")
    except OSError:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")
