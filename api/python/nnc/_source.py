"""Where a model comes from, and how it travels to another process."""

import os
from pathlib import Path
from typing import TypeAlias

from . import _native
from ._flags import Flags

PathOrBytes: TypeAlias = str | os.PathLike[str] | bytes


class Source:
    def __init__(self, model: PathOrBytes, flags: Flags) -> None:
        self._limits = [pair for pair in flags.pairs if pair[0].startswith("max-")]
        self._origin: bytes | Path
        if isinstance(model, bytes):
            self.model = _native.Model.load(model, False, self._limits)
            self._origin = model
        elif isinstance(model, str | os.PathLike):
            self.model = _native.Model.load(os.fsencode(model), True, self._limits)
            self._origin = Path(model).absolute()
            self._stamp = _stamp(self._origin)
        else:
            raise TypeError(f"a model is a path or bytes, not {type(model).__name__}")

    def configure(self, flags: Flags) -> _native.Model:
        return self.model.configure(flags.pairs, flags.frozen)

    def portable(self) -> PathOrBytes:
        """The model's bytes, or its path if it has external data, which bytes cannot reach."""
        if isinstance(self._origin, bytes):
            return self._origin
        if _stamp(self._origin) != self._stamp:
            raise _native.Error(f"{self._origin}: the file has changed since it was loaded")
        contents = self._origin.read_bytes()
        try:
            _native.Model.load(contents, False, self._limits)
        except _native.Error:
            return self._origin
        return contents


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
