"""Show the docstrings' references, such as :func:`agents.train`, as code."""

import re
from typing import Any

import griffe


class Roles(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring is not None:
            obj.docstring.value = re.sub(r":(?:func|class|meth|attr|mod):(?=`)", "", obj.docstring.value)
