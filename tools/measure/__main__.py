"""Choose a measurement by name."""

import argparse

from threadpoolctl import threadpool_limits

from tools.measure import (
    adaptive,
    decisions,
    following,
    generators,
    learners,
    learning,
    ordering,
    peers,
    promises,
    records,
    resources,
    selector,
    serving,
    shapes,
    speed,
    terms,
)

MEASUREMENTS = {
    "training": learning.training,
    "predictors": learning.predictors,
    "cube": adaptive.cube,
    "small-tables": learners.small_tables,
    "large-tables": learners.large_tables,
    "peers": peers.peers,
    "ablations": learners.ablations,
    "shapes": shapes.shapes,
    "puzzles": adaptive.puzzles,
    "bayes": adaptive.bayes,
    "auto": adaptive.auto,
    "selector": selector.recovery,
    "sparse": selector.sparse,
    "envs": speed.envs,
    "ppo": speed.ppo,
    "scaling": speed.scaling,
    "generator": learning.generator,
    "fidelity": generators.fidelity,
    "transfer": generators.transfer,
    "first-use": generators.first_use,
    "odin": generators.odin,
    "few-rows": generators.few_rows,
    "optimum": decisions.optimum,
    "error-costs": decisions.error_costs,
    "intervals": decisions.intervals,
    "guarantees": promises.guarantees,
    "records": records.records,
    "other-ways": records.other_ways,
    "retraining": records.retraining,
    "rounds": terms.rounds,
    "referral-and-stakes": terms.referral_and_stakes,
    "total-budget": terms.total_budget,
    "following": following.following,
    "sum-score": following.sum_score,
    "protocol": decisions.protocol,
    "rules": ordering.rules,
    "outages": ordering.outages,
    "new-prices": ordering.new_prices,
    "predict": serving.predict,
    "serve": serving.serve,
    "latency": resources.latency,
    "reading": resources.reading,
    "large": resources.large,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m tools.measure",
        epilog="\n".join(f"{name:<10} {(run.__doc__ or '').splitlines()[0]}" for name, run in MEASUREMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", choices=MEASUREMENTS)
    parser.add_argument(
        "sources", nargs="*", help="tasks in place of the usual ones; for training, each with any flags in one string"
    )
    arguments = parser.parse_args()
    with threadpool_limits(1):
        MEASUREMENTS[arguments.name](*arguments.sources)
