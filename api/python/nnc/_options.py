"""What a caller can say about a model: ONNX Runtime's session options, and nnc's bindings."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from . import _native

PROVIDER = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def disable_telemetry_events() -> None:
    """Does nothing, since nnc has no telemetry."""


def set_default_logger_severity(level: int) -> None:
    """Does nothing, since nnc keeps no log."""


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Threads, level and limits matter to nnc. The rest is for ONNX Runtime's scripts."""

    intra_op_num_threads: int = 0  # 0 means 1
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1
    enable_cpu_mem_arena: bool = True
    limits: dict[str, int] = field(default_factory=dict)  # such as {"max-memory": 2**30}

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Does nothing, since the entries tune ONNX Runtime's own workings."""


@dataclass
class RunOptions:
    """Accepted for ONNX Runtime's scripts."""

    log_severity_level: int = -1


class Bindings(TypedDict, total=False):
    """Each is the command line's flag of the same name."""

    shapes: Mapping[str, Sequence[int]]
    dims: Mapping[str, int | tuple[int, int]]
    freeze: Mapping[str, Any]
    states: Mapping[str, str]
    contexts: Mapping[str, int]


def configure(model: _native.Model, options: SessionOptions, bindings: Bindings) -> _native.Model:
    for key in bindings:
        if key not in Bindings.__optional_keys__:
            known = ", ".join(sorted(Bindings.__optional_keys__))
            raise TypeError(f"unexpected keyword argument {key!r}; the bindings are {known}")
    return model.configure(
        {name: list(shape) for name, shape in bindings.get("shapes", {}).items()},
        {name: _as_range(size) for name, size in bindings.get("dims", {}).items()},
        dict(bindings.get("freeze", {})),
        dict(bindings.get("states", {})),
        dict(bindings.get("contexts", {})),
        max(options.intra_op_num_threads, 1),
        options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
        options.limits,
    )


def _as_range(size: int | tuple[int, int]) -> tuple[int, int]:
    return size if isinstance(size, Sequence) else (size, size)
