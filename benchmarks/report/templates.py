"""Fill a template with users' text kept as text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from acqenv.checks import printable
from acqenv.episode.summary import show
from benchmarks.report import plots


def render(template: str, **values: Any) -> str:
    """One self-contained page."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.filters |= {"show": show, "data_urls": plots.to_data_urls}
    return pages.get_template(template).render(**values)
