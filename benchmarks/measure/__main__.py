"""Choose a measurement by name."""

import argparse

from benchmarks.measure import learning, resources

MEASUREMENTS = {
    "odin": learning.odin,
    "generator": learning.generator,
    "sampling": learning.sampling,
    "latency": resources.latency,
    "reading": resources.reading,
    "large": resources.large,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.measure",
        epilog="\n".join(f"{name:<10} {(run.__doc__ or '').splitlines()[0]}" for name, run in MEASUREMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", choices=MEASUREMENTS)
    parser.add_argument(
        "sources", nargs="*", help="for odin and sampling: tasks, each with any flags in one quoted string"
    )
    arguments = parser.parse_args()
    MEASUREMENTS[arguments.name](*arguments.sources)
