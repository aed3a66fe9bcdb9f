"""Sessions, streams and code generation."""

import copy
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from . import _native
from ._errors import Fail
from ._flags import Flags, flag_for
from ._graph import Graph
from ._options import PROVIDER, SessionOptions
from ._source import PathOrBytes, Source
from ._values import IOBinding, OrtValue

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]] | None
_Pickled: TypeAlias = tuple[PathOrBytes, SessionOptions, dict[str, Any]]


def _warn_of_others(providers: Providers) -> None:
    for provider in providers or []:
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"nnc has no {name}, and runs on the CPU", stacklevel=3)


def _ranges_text(file_or_text: str) -> str:
    """A session keeps the text, so that its streams and its pickles need no file."""
    is_text = '"nnc ranges"' in file_or_text
    return file_or_text if is_text else Path(file_or_text).read_text(encoding="utf-8-sig")


def _names_or(output_names: Sequence[str] | None, every: list[str]) -> list[str]:
    if isinstance(output_names, str):
        raise TypeError(f"output_names is a list of names, such as [{output_names!r}]")
    return list(output_names) if output_names else every


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str  # "tensor(float)"
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]


class _Runnable:
    def __init__(self, caller: _native.Caller, outputs: list[str]) -> None:
        self._caller = caller
        self._run = caller.run
        self._outputs = outputs

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """Returns new arrays for the named outputs, or for all if none is named."""
        names = _names_or(output_names, self._outputs)
        if run_options is not None and getattr(run_options, "terminate", False):
            raise Fail("the run options say to terminate")
        return self._run(names, input_feed if type(input_feed) is dict else dict(input_feed))


class Stream(_Runnable):
    """Runs frame by frame, with the state kept inside. One thread uses it at a time."""

    def flush(self, output_names: Sequence[str] | None = None) -> list[list[Any]]:
        """Ends a sequence under `stream`. Gives what further runs would, until all is out."""
        return self._caller.flush(list(output_names or self._outputs))

    @property
    def delay(self) -> int:
        """How many steps of the inputs the outputs lag by."""
        return self._caller.delay()

    def reset(self) -> None:
        """Returns the state and the contexts to where they start, and starts a new sequence."""
        self._caller.reset()


class Batch:
    """Makes streams that share their weights, and advances several of them in one call.

    Any number of threads may run it at once, each with other streams.
    """

    def __init__(self, model: _native.Model, outputs: list[str]) -> None:
        self._model = model
        self._outputs = outputs
        self._caller = _native.BatchCaller(model)

    def stream(self) -> Stream:
        """A new stream, which may go in any call of this batch, or run alone."""
        return Stream(_native.Caller(self._model, True), self._outputs)

    def run(
        self, output_names: Sequence[str] | None, feeds: Mapping[Stream, Mapping[str, Any]]
    ) -> dict[Stream, list[Any]]:
        """Gives what each stream's own `run` would.

        If one fails, all states stay as they were, and the exception's `stream` is that one.
        """
        names = _names_or(output_names, self._outputs)
        streams = list(feeds)
        if not all(isinstance(stream, Stream) for stream in streams):
            raise TypeError("feeds has an input feed for each stream, such as {stream: {'x': x}}")
        callers = [stream._caller for stream in streams]
        inputs = [feed if type(feed) is dict else dict(feed) for feed in feeds.values()]
        at_fault: list[int] = []
        try:
            results = self._caller.run(names, callers, inputs, at_fault)
        except Exception as error:
            vars(error)["stream"] = streams[at_fault[0]] if at_fault else None
            raise
        return dict(zip(streams, results, strict=True))


class InferenceSession(_Runnable):
    """A loaded model. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: PathOrBytes,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        read_config_from_model: object = None,
        **options: object,
    ) -> None:
        _warn_of_others(providers)
        self._options = copy.deepcopy(sess_options or SessionOptions())
        for keyword, value in options.items():
            if flag_for(keyword):
                self._options.options[keyword] = copy.deepcopy(value)
            else:  # ONNX Runtime takes any, and so clients pass their own along.
                warnings.warn(f"nnc has no option {keyword!r}, and ignores it", stacklevel=2)
        if self._options.optimized_model_filepath:
            warnings.warn("nnc writes no optimized model", stacklevel=2)
        flags = Flags(self._options, {})
        if any(flags.values(name) for name in ("state", "context", "stream", "stft")):
            raise TypeError("a session carries no state: give that option to its stream()")
        self._source = Source(path_or_bytes, flags)
        self._model = self._source.configure(flags)
        for file in flags.values("ranges")[-1:]:
            self._options.options["ranges"] = _ranges_text(file)
        super().__init__(_native.Caller(self._model, False), self._model.output_names())

        # Private in ONNX Runtime, but its clients read them.
        self._providers = [PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {PROVIDER: {}}
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)

    def __getstate__(self) -> _Pickled:
        rebuilt = {"_options", "_source", "_model", "_caller", "_run", "_outputs"}
        added = {name: value for name, value in vars(self).items() if name not in rebuilt}
        return self._source.portable(), self._options, added

    def __setstate__(self, state: _Pickled) -> None:
        model, options, added = state
        InferenceSession.__init__(self, model, options)
        vars(self).update(added)

    def get_inputs(self) -> list[NodeArg]:
        return [self._describe(*port[:3]) for port in self._model.inputs() if not port[3]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [self._describe(*port[:3]) for port in self._model.inputs() if port[3]]

    def get_outputs(self) -> list[NodeArg]:
        return [self._describe(*port[:3]) for port in self._model.outputs()]

    def _describe(self, name: str, type_name: str, shape: list[int | str | None]) -> NodeArg:
        pins = self._options.free_dimensions
        sizes = [pins.get(size, size) if isinstance(size, str) else size for size in shape]
        return NodeArg(name, type_name, sizes)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        iobinding._run(self, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def disable_fallback(self) -> None:
        """Does nothing, since there is one provider."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """The name of a new trace with no events, if profiling is on."""
        if not self._options.enable_profiling:
            return ""
        folder, prefix = os.path.split(self._options.profile_file_prefix)
        with tempfile.NamedTemporaryFile(
            "w", prefix=prefix, suffix=".json", dir=folder or ".", delete=False
        ) as trace:
            trace.write("[]\n")
        return trace.name

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def set_providers(self, providers: Providers = None, provider_options: object = None) -> None:
        _warn_of_others(providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._options)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._model.metadata())

    def stream(self, **options: object) -> Stream:
        """A new stream. Unless it is asked for them, it leaves out the outputs that are state."""
        model, outputs = self._with_state(options)
        return Stream(_native.Caller(model, True), outputs)

    def batch(self, streams: int, **options: object) -> Batch:
        """For up to that many streams a call, each as `stream(**options)` would be."""
        return Batch(*self._with_state({**options, "streams": streams}))

    def _with_state(self, options: Mapping[str, object]) -> tuple[_native.Model, list[str]]:
        """The model under these options, and those of its outputs that are not state."""
        model = self._source.configure(Flags(self._options, options))
        carried = set(model.states().values())
        return model, [name for name in model.output_names() if name not in carried]

    def graph(
        self, stage: Literal["imported", "optimized"] = "optimized", **options: object
    ) -> Graph:
        """Where inference stops short, this is the imported graph, which says why."""
        if stage not in ("imported", "optimized"):
            raise ValueError(f"stage is 'imported' or 'optimized', not {stage!r}")
        return Graph(
            self._source.configure(Flags(self._options, options)).dot(stage == "optimized")
        )


def compile(
    model: PathOrBytes | InferenceSession,
    directory: str | os.PathLike[str],
    *,
    name: str = "model",
    embed_params: bool = False,
    with_main: bool = False,
    with_c: bool = False,
    limits: Mapping[str, int] | None = None,
    **options: object,
) -> None:
    """Writes the model as standalone C++, as `nnc compile` does. A session brings its options."""
    if isinstance(model, InferenceSession):
        configured = model._source.configure(Flags(model._options, {**(limits or {}), **options}))
    else:
        flags = Flags(SessionOptions(limits=dict(limits or {})), options)
        configured = Source(model, flags).configure(flags)
    configured.generate(os.fsencode(directory), name, embed_params, with_main, with_c)
