"""The data files that each built-in task needs, so that they can be gathered for a machine with no network."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from acqenv.checks import check_choice
from acqenv.datasets import BUILDERS, california, fashion, medical, uci

_FILES = {
    "Boston": [uci.BOSTON],
    "Energy": [uci.ENERGY],
    "Heart": [medical.HEART],
    "Thyroid": [medical.THYROID_TRAIN, medical.THYROID_TEST],
    "Hepatitis": [medical.HEPATITIS],
    "Liver": [medical.LIVER],
    "Spambase": [uci.SPAMBASE],
    "Actg175": [uci.ACTG175],
    "Bank": [uci.BANK],
    "PhysioNet": [medical.PHYSIONET],
    "Letter": [uci.LETTER],
    "Splice": [uci.SPLICE],
    **{name: list(fashion.FILES.values()) for name in ("Fashion20", "Fashion", "FashionPatches")},
}


def files_of(names: Iterable[str]) -> dict[str, Callable[[], bytes]]:
    """For each file that these tasks need: its path under ``ACQENV_DATA``, and a function that gets its content."""
    files: dict[str, Callable[[], bytes]] = {}
    for name in names:
        check_choice("The task", name, BUILDERS)
        files |= {file.path: file.content for file in _FILES.get(name, ())}
        if BUILDERS[name].__module__ == california.__name__:
            files[california.PATH] = california.content
    return files
