"""A session that gives gradients, and holds the weights that they improve."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ._options import SessionOptions
from ._session import InferenceSession
from ._source import PathOrBytes


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class GradientSession:
    """Differentiates the outputs `grad` with respect to the inputs and weights `wrt`.

    The model may be a session, as from `nnc.ops`. It brings its options, unless others are given.
    """

    def __init__(
        self,
        path_or_bytes: PathOrBytes | InferenceSession,
        grad: str | Sequence[str],
        wrt: str | Sequence[str],
        sess_options: SessionOptions | None = None,
        **options: object,
    ) -> None:
        self._wrt = _as_list(wrt)
        flags: dict[str, Any] = {"grad": _as_list(grad), "wrt": self._wrt, **options}
        if isinstance(path_or_bytes, InferenceSession):
            sess_options = sess_options or path_or_bytes.get_session_options()
            path_or_bytes = path_or_bytes._source.portable()
        self._session = InferenceSession(path_or_bytes, sess_options, **flags)
        stored = {name: self._session._model.default_value(name) for name in self._wrt}
        self.weights: dict[str, Any] = {
            name: value for name, value in stored.items() if value is not None
        }

    def run(self, input_feed: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Gives the model's outputs and the gradients, each by name, at the current weights.

        The feed holds the inputs, and OUT_grad for each differentiated output that is no scalar.
        """
        values = self._session.run(None, {**self.weights, **input_feed})
        outputs = dict(zip(self._session._outputs, values, strict=True))
        return outputs, {name: outputs.pop(f"{name}_grad") for name in self._wrt}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model with the current weights, as one file."""
        self._session._source.save(self.weights, path)
