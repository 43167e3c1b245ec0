from .report.page import render_report as render_report
from .report.protocol import render_protocol as render_protocol
from .reproductions.experiments import Reproduction as Reproduction
from .reproductions.experiments import reproduce as reproduce
from .runner.grid import benchmark as benchmark
from .runner.outputs import Benchmark as Benchmark

__all__ = ["Benchmark", "Reproduction", "benchmark", "render_protocol", "render_report", "reproduce"]
