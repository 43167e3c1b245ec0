"""The benchmark runner, reports on trained models, and the measurements behind the published figures."""

from benchmarks.report import render_report
from benchmarks.runner.grid import Benchmark, benchmark

__all__ = ["Benchmark", "benchmark", "render_report"]
