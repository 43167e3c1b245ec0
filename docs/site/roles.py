"""Show the docstrings' references, such as :func:`agents.train`, as code."""

import inspect
import re
from typing import Any

import griffe


class Roles(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.name == "__doc__" and obj.parent is not None:  # a class that puts its docstring together
            text = inspect.cleandoc(griffe.dynamic_import(obj.parent.path).__doc__)
            obj = obj.parent
            obj.docstring = griffe.Docstring(text, parent=obj)
        if obj.docstring is not None:
            obj.docstring.value = re.sub(r":(?:func|class|meth|attr|mod):(?=`)", "", obj.docstring.value)
