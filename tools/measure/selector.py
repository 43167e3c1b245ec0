"""The composite-hypothesis selector: what it recovers, and what it costs."""

from __future__ import annotations

import warnings

import numpy as np

from tools.measure.harness import header, row, run_python

_SPARSE = """
import json, sys, time
import theory
counts, _ = theory.planted_family(L=10_000, n=1000, r=20, m=1_000_000, eta=0.9e-6, seed=0)
start = time.process_time()
theory.CompositeHypothesisSelector(**json.loads(sys.argv[1])).fit(counts)
print(json.dumps({"seconds": time.process_time() - start}))
"""


def recovery() -> None:
    """Exact recoveries in 20 runs at m = 500, r = 20, n = 100 and eta = 0.9 / m, and false alarms in 200."""
    import theory

    warnings.simplefilter("ignore", theory.AssumptionWarning)
    n, r, m, eta = 100, 20, 500, 0.9 / 500
    selectors = {
        "`eta`": theory.CompositeHypothesisSelector("uniform", eta=eta),
        "`n_features`": theory.CompositeHypothesisSelector("uniform", n_features=r),
        "`alpha`": theory.CompositeHypothesisSelector("uniform", alpha=0.05),
        "chi-square, best r": theory.ChiSquareSelector("uniform", n_features=r),
    }
    header("L", "f", "planner's chance", *selectors)
    for L in (500, 2000, 4000, 16_000):
        samples = [theory.planted_family(L, n, r, m, eta, seed=seed) for seed in range(20)]
        hits = (
            sum(np.array_equal(one.fit(x).get_support(), truth) for x, truth in samples) for one in selectors.values()
        )
        row(
            f"{L:,}",
            f"{theory.limit(L, n, r, m, eta):.0f}",
            f"{theory.recovery_probability(L, n, r, m, eta):.2f}",
            *hits,
        )
    rng = np.random.default_rng(0)
    normal = (rng.multinomial(n, np.full(m, 1 / m), size=2000) for _ in range(200))
    alarms = sum(selectors["`alpha`"].fit(counts).get_support().any() for counts in normal)
    print(f"\nAt alpha = 0.05, {alarms} of 200 runs on 2,000 normal sequences selected any symbol.")


def sparse() -> None:
    """Fitting sparse counts with m = 1,000,000, L = 10,000 and n = 1,000. The peak includes making them."""
    header("rule", "CPU s", "peak MB")
    for name, arguments in {
        "`n_features`": '{"null": "uniform", "n_features": 20}',
        "`alpha`": '{"null": "uniform"}',
        "`alpha`, with an estimated null and the unbiased score": '{"statistic": "unbiased"}',
    }.items():
        run = run_python("-c", _SPARSE, arguments)
        row(name, f"{run['seconds']:.1f}", f"{run['peak_mb']:.0f}")
