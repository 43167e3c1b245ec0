"""Bring what a released version saved up to the newest format. Nothing else knows the older ones."""

from __future__ import annotations

import math
from typing import Any

from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema

CASE_VERSION = 2


def upgraded_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """A model's manifest of any format, as one of the newest."""
    if manifest["format_version"] < 2:  # the codes for missing values were only among the details
        codes = manifest["details"].get("reading", {}).get("na_values", ())
        manifest = manifest | {"schema": Schema.from_json(manifest["schema"]).with_missing(codes).to_json()}
    if manifest["format_version"] < 3:
        agent = manifest["details"].get("chosen", manifest["details"].get("agent"))
        manifest = manifest | {"guarantee": _guarantee_from_details(manifest), "agent": agent}
    return manifest


def upgraded_case(record: dict[str, Any]) -> dict[str, Any]:
    """A case file of any format, as one of the newest. The earliest lack the cost weight and the terms."""
    if record["format_version"] not in range(1, CASE_VERSION + 1):
        raise ValueError(f"its format is {record['format_version']}, and this acqenv reads 1 to {CASE_VERSION}.")
    return {"cost_weight": None, "terms": None} | record | ({"have": {}} if record["format_version"] < 2 else {})


def _guarantee_from_details(manifest: dict[str, Any]) -> dict[str, Any] | None:
    """Format 2 has only a description. It dropped the promise at new prices, and its profile shows the gaps."""
    details, rules, schema = manifest["details"], manifest["rules"], Schema.from_json(manifest["schema"])
    if "promise" not in details:
        return None
    profile = zip(schema.prices.features, details.get("profile", ()), strict=False)
    terms: dict[str, Any] = {"gaps": [name for name, one in profile if one["n_present"] < one["n_rows"]]}
    terms |= {"cost_weight": rules["cost_weight"], "missing": rules["missing"], "prices": schema.price_checksum}
    if (own := manifest.get("intervals")) is not None:
        return {"measure": "coverage", "rate": own["level"], "confidence": None, "budgets": own["budgets"], **terms}
    record, budget = details["guarantee"], rules["budget"]
    highest = math.inf if budget is None else max(budget) if isinstance(budget, list) else budget
    measure = "sensitivity" if "sensitivity" in record else "specificity"
    about = {key: record[key] for key in ("confidence", "n_rows")}
    budgets = [schema.prices.budget_range(highest)[-1] / MICRO]
    return {"measure": measure, "rate": record[measure], "budgets": budgets, **about, **terms}
