"""Where a model comes from, and how it travels to another process."""

import os
from pathlib import Path
from typing import TypeAlias

from . import _native

PathOrBytes: TypeAlias = str | os.PathLike[str] | bytes


class Source:
    def __init__(self, model: PathOrBytes, limits: dict[str, int]) -> None:
        self._limits = limits
        self._origin: bytes | Path
        if isinstance(model, bytes):
            self.model = _native.Model.from_bytes(model, limits)
            self._origin = model
        elif isinstance(model, str | os.PathLike):
            self.model = _native.Model.load(os.fsencode(model), limits)
            self._origin = Path(model).absolute()
            self._stamp = _stamp(self._origin)
        else:
            raise TypeError(f"a model is a path or bytes, not {type(model).__name__}")

    def portable(self) -> PathOrBytes:
        """The model's bytes, or its path if it has external data, which bytes cannot reach."""
        if isinstance(self._origin, bytes):
            return self._origin
        if _stamp(self._origin) != self._stamp:
            raise _native.Error(f"{self._origin}: the file has changed since it was loaded")
        contents = self._origin.read_bytes()
        try:
            _native.Model.from_bytes(contents, self._limits)
        except _native.Error:
            return self._origin
        return contents


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
