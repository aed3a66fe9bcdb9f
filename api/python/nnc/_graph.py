"""A model's graph, which draws itself in a notebook."""

import shutil
import subprocess
from dataclasses import dataclass, field

from ._native import Error


@dataclass(frozen=True)
class Graph:
    dot: str = field(repr=False)

    def __str__(self) -> str:
        return self.dot

    def svg(self) -> str:
        """The drawing, made by Graphviz."""
        if shutil.which("dot") is None:
            raise Error("a drawing needs Graphviz's `dot` on the PATH")
        result = subprocess.run(
            ["dot", "-Tsvg"], input=self.dot, capture_output=True, encoding="utf-8", check=False
        )
        if result.returncode != 0:
            raise Error(f"Graphviz failed with status {result.returncode}: {result.stderr}")
        return result.stdout

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        try:
            return {"image/svg+xml": self.svg()}
        except Error as error:
            return {"text/plain": f"// {error}\n{self.dot}"}
