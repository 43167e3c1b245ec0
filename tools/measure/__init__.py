"""The measurements behind the published figures: ``python -m tools.measure NAME``.

Each prints a Markdown table. Whatever is timed runs on one thread.
"""
