"""The benchmark runner, the papers' experiments, reports on trained models, and measurements."""

from benchmarks.report.page import render_report
from benchmarks.reproductions.experiments import Reproduction, reproduce
from benchmarks.runner.grid import Benchmark, benchmark

__all__ = ["Benchmark", "Reproduction", "benchmark", "render_report", "reproduce"]
