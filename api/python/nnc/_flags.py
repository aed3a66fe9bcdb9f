"""Spells keyword arguments as the command's flags, which the library then checks."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import SupportsIndex, cast

from . import _native
from ._options import GraphOptimizationLevel, SessionOptions

PLURALS = {name + "s": name for name in ("shape", "dim", "state", "context", "output")}


def flag_for(keyword: str) -> str | None:
    name = PLURALS.get(keyword, keyword.replace("_", "-"))
    return name if name in _native.flag_names() else None


class Flags:
    """A session's options, and then those of one call."""

    def __init__(self, session: SessionOptions, keywords: Mapping[str, object]) -> None:
        self.pairs = [("threads", str(min(max(session.intra_op_num_threads, 1), 1024)))]
        self.free_dimensions = session.free_dimensions
        self.frozen: dict[str, object] = {}
        if session.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL:
            self.pairs.append(("no-optimize", ""))
        for group in (session.limits, session.options, keywords):
            for keyword, value in group.items():
                self._add(keyword, value)

    def values(self, name: str) -> list[str]:
        return [value for flag, value in self.pairs if flag == name]

    def _add(self, keyword: str, value: object) -> None:
        if (name := flag_for(keyword)) is None:
            raise TypeError(f"unexpected keyword argument {keyword!r}")
        if isinstance(value, Mapping) and keyword + "s" in PLURALS:
            raise TypeError(f"{keyword!r} takes the command's text, and '{keyword}s' a dictionary")
        if isinstance(value, Mapping) and name == "freeze":
            self.frozen.update(value)
        else:
            self.pairs += [(name, text) for text in _spell(name, value)]


def _spell(name: str, value: object) -> list[str]:
    """The flag's value for each time that it is given."""
    if value is None or isinstance(value, bool):
        return [""] if value else []
    if isinstance(value, Mapping):
        return [f"{key}={_spell_entry(name, entry)}" for key, entry in value.items()]
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _spell_entry(name: str, entry: object) -> str:
    if isinstance(entry, str):
        return entry
    if name == "shape" and isinstance(entry, Iterable):
        return "".join(f"{_spell_entry('size', size)}," for size in entry)
    if isinstance(entry, Sequence):
        return "..".join(_spell_entry("size", bound) for bound in entry)
    return str(operator.index(cast(SupportsIndex, entry)))
