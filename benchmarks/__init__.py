"""The benchmark runner, the papers' experiments, reports on trained models, and measurements."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.report.page import render_report
    from benchmarks.report.protocol import render_protocol
    from benchmarks.reproductions.experiments import Reproduction, reproduce
    from benchmarks.runner.grid import benchmark
    from benchmarks.runner.outputs import Benchmark

__all__ = ["Benchmark", "Reproduction", "benchmark", "render_protocol", "render_report", "reproduce"]

# These are imported late, so that the LightGBM yardstick runs in a process without torch.
_LATE = {
    "render_report": "report.page",
    "render_protocol": "report.protocol",
    "Reproduction": "reproductions.experiments",
    "reproduce": "reproductions.experiments",
    "Benchmark": "runner.outputs",
    "benchmark": "runner.grid",
}


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(importlib.import_module(f"{__name__}.{_LATE[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
