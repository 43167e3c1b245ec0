"""Write two made-up tables of loans: loans.csv with the outcomes, and applicants.csv with no look-up done yet."""

import numpy as np
import pandas as pd

rng, n = np.random.default_rng(0), 1700
defaults = rng.random(n) < 0.2
loans = pd.DataFrame(
    {
        "applicant id": [f"A{number:04}" for number in range(n)],
        "amount": rng.lognormal(7.5, 1, n).round(-1) + 100,
        "income": rng.lognormal(10.4 - 0.2 * defaults, 0.4).round(-2),
        "bureau score": rng.normal(680 - 70 * defaults, 55).round(),
        "bank statements": rng.normal(2.0 * defaults).round(2),
        "employer check": np.where(rng.random(n) < np.where(defaults, 0.7, 0.04), "not confirmed", "confirmed"),
        "outcome": np.where(defaults, "default", "repaid"),
    }
)
loans[:1500].to_csv("loans.csv", index=False)
loans[1500:][["applicant id", "amount", "income"]].to_csv("applicants.csv", index=False)
print("Wrote loans.csv and applicants.csv")
