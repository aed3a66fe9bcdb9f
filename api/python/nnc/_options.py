"""What a caller can say about a model in ONNX Runtime's terms."""

import enum
from dataclasses import dataclass, field
from typing import Any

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
    """Threads, level, limits and options matter to nnc. The rest is for ONNX Runtime's scripts."""

    intra_op_num_threads: int = 0  # 0 means 1
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1
    enable_cpu_mem_arena: bool = True
    limits: dict[str, int] = field(default_factory=dict)  # such as {"max-memory": 2**30}
    options: dict[str, Any] = field(default_factory=dict)  # such as {"weights": "f16"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(SessionOptions()) | state)  # An older pickle has fewer fields.

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Does nothing, since the entries tune ONNX Runtime's own workings."""


@dataclass
class RunOptions:
    """Accepted for ONNX Runtime's scripts."""

    log_severity_level: int = -1
