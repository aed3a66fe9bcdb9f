"""Where a model comes from, and how it travels to another process."""

import os
import warnings
from pathlib import Path
from typing import Any, TypeAlias

from . import _native
from ._errors import InvalidArgument, InvalidGraph, NoSuchFile
from ._flags import Flags

PathOrBytes: TypeAlias = str | os.PathLike[str] | bytes


class Source:
    def __init__(self, model: PathOrBytes, flags: Flags) -> None:
        self._limits = [pair for pair in flags.pairs if pair[0].startswith("max-")]
        self._origin: bytes | Path
        if isinstance(model, bytes):
            self._origin = model
        elif isinstance(model, str | os.PathLike):
            self._origin = Path(model).absolute()
            self._stamp = _stamp(self._origin)
        else:
            raise TypeError(f"a model is a path or bytes, not {type(model).__name__}")
        is_path = not isinstance(model, bytes)
        try:
            self.model = _native.Model.load(os.fsencode(model), is_path, self._limits)
        except InvalidArgument as error:
            if any(str(error).startswith(f"--{name}:") for name, _ in self._limits):
                raise
            kind = NoSuchFile if is_path and self._stamp is None else InvalidGraph
            raise kind(*error.args) from None
        for note in self.model.notes():
            warnings.warn(note, stacklevel=3)

    def configure(self, flags: Flags) -> _native.Model:
        # One SessionOptions serves several models, so it may pin dimensions that this one lacks.
        names = {size for _, _, shape, _ in self.model.inputs() for size in shape}
        pins = [("dim", f"{n}={size}") for n, size in flags.free_dimensions.items() if n in names]
        return self.model.configure(pins + flags.pairs, flags.frozen)

    def save(self, weights: dict[str, Any], path: str | os.PathLike[str]) -> None:
        is_path = isinstance(self._origin, Path)
        _native.save_with_weights(os.fsencode(self._origin), is_path, weights, os.fsencode(path))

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
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
