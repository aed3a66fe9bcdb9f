"""What a caller can say about a model in ONNX Runtime's terms."""

import enum
import operator
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._errors import InvalidArgument

PROVIDER = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def get_build_info() -> str:
    return f"nnc {_native.version}"


def preload_dlls(*libraries: object, **places: object) -> None:
    """Does nothing, since nnc uses no GPU."""


def disable_telemetry_events() -> None:
    """Does nothing, since nnc has no telemetry."""


def set_default_logger_severity(level: int) -> None:
    """Does nothing, since nnc keeps no log."""


set_default_logger_verbosity = set_default_logger_severity


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f"there is no entry {key!r}")
    return entries[key]


@dataclass
class SessionOptions:
    """Threads, level, limits, options and dimensions matter. The rest tunes ONNX Runtime alone."""

    intra_op_num_threads: int = 0  # 0 means 1
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1
    enable_cpu_mem_arena: bool = True
    limits: dict[str, int] = field(default_factory=dict)  # such as {"max-memory": 2**30}
    options: dict[str, Any] = field(default_factory=dict)  # such as {"weights": "f16"}
    free_dimensions: dict[str, int] = field(default_factory=dict)
    config_entries: dict[str, str] = field(default_factory=dict)
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(SessionOptions()) | state)  # An older pickle has fewer fields.

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Pins the dimension, in any model whose inputs have it."""
        self.free_dimensions[name] = operator.index(size)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.config_entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self.config_entries, key)


@dataclass
class RunOptions:
    """`terminate` refuses runs that have not begun. The rest tunes ONNX Runtime alone."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    config_entries: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self.config_entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self.config_entries, key)
