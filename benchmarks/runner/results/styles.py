"""One colour for an agent, in every figure."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import cycle
from typing import Any

_OURS: dict[str, dict[str, Any]] = {
    "auto": {"color": "#2b6cb0", "marker": "o"},
    "lookahead": {"color": "#90cdf4", "marker": "o"},
    "odin": {"color": "#dd6b20", "marker": "s"},
    "odin-model-free": {"color": "#f6ad55", "marker": "s"},
    "dqn": {"color": "#9b2c2c", "marker": "^"},
    "aaco": {"color": "#805ad5", "marker": "v"},
    "dime": {"color": "#2f855a", "marker": "D"},
    "gdfs": {"color": "#319795", "marker": "d"},
    "sefa": {"color": "#b7791f", "marker": "p"},
    "eddi": {"color": "#68d391", "marker": "D"},
    "protocol": {"color": "#f687b3", "marker": "*"},
    "static": {"color": "#4a5568", "marker": "P"},
    "cae": {"color": "#a3a34d", "marker": "X"},
    "composite": {"color": "#744210", "marker": "X"},
    "stopping-rule": {"color": "#7f9cf5", "marker": "P"},
    "random": {"color": "#a0aec0", "marker": "."},
    "bayes": {"color": "black", "linestyle": "--"},
}
_OTHERS = ("#e6194b", "#f032e6", "#00b5d8", "#4c1d95", "#84cc16", "#eab308", "#ff7f7f")


def styles(agents: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Ours always look the same. Any others take further colours and markers, in the order of their names."""
    others = zip(sorted({*agents} - {*_OURS}), cycle(_OTHERS), cycle("o<>hH8"), strict=False)
    found = _OURS | {agent: {"color": colour, "marker": marker} for agent, colour, marker in others}
    return {agent: {"markersize": 4, "linewidth": 1.3, **style} for agent, style in found.items()}
