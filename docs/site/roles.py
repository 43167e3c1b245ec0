"""Prepare docstrings for the reference: references as code, and each parameter with its own type and default."""

import inspect
import re
from typing import Any

import griffe

_SECTION = re.compile(r"((?:Parameters|Attributes)\n-+\n)((?:.+\n?)+)")
_ENTRY = re.compile(r"^(\w+(?:, \w+)*)(?: : (.*))?$\n?((?: .*\n?)*)", re.MULTILINE)


class Roles(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.name == "__doc__" and obj.parent is not None:  # a class that puts its docstring together
            text = inspect.cleandoc(griffe.dynamic_import(obj.parent.path).__doc__)
            obj = obj.parent
            obj.docstring = griffe.Docstring(text, parent=obj)
        if obj.docstring is not None:
            obj.docstring.value = re.sub(r":(?:func|class|meth|attr|mod):(?=`)", "", obj.docstring.value)
            obj.docstring.value = _SECTION.sub(
                lambda found: found[1] + _ENTRY.sub(_one_by_one, found[2]), obj.docstring.value
            )


def _one_by_one(entry: re.Match[str]) -> str:
    """griffe gives every name of a group the first one's type and default, and takes the first choice for a default."""
    kind = re.sub(r",\s*optional$", "", entry[2] or "")
    kind = re.sub(r"\{(.*?)\}", lambda choices: choices[1].replace('", "', '" or "'), kind)
    text = f"{entry[3].rstrip()}\n" * bool(entry[3])
    return "".join(f"{name}{f' : {kind}' if kind else ''}\n{text}" for name in entry[1].split(", "))
