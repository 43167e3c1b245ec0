"""Feature selection for composite hypothesis testing with small samples (Huang and Meyn, 2012).

Normal sequences draw their `n` symbols from a known null over `m` symbols. Each of `L` anomalous sequences departs
from it in its own way, but only on the same `r` symbols, by `eta` on average. The task is to find those symbols.
"""

from theory.agent import CompositeHypothesisAgent
from theory.detection import detect
from theory.families import hard_family, planted_family
from theory.limits import limit, recovery_probability, sequences_needed, simulate_recovery
from theory.selectors import AssumptionWarning, ChiSquareSelector, CompositeHypothesisSelector

__all__ = [
    "AssumptionWarning",
    "ChiSquareSelector",
    "CompositeHypothesisAgent",
    "CompositeHypothesisSelector",
    "detect",
    "hard_family",
    "limit",
    "planted_family",
    "recovery_probability",
    "sequences_needed",
    "simulate_recovery",
]
