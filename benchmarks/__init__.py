"""Reports on trained models, and the measurements behind the published figures."""

from benchmarks.report import render_report

__all__ = ["render_report"]
