"""List the shipped models and the named learners."""

import argparse
import json

from .. import catalog
from ..assets import QUALITY


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no arguments."""


def run(arguments: argparse.Namespace) -> None:
    measured = json.loads(QUALITY.read_text(encoding="utf-8"))
    print("Trained models. `smootherlab train NAME --out DIR` trains one again.\n")
    for name, path in catalog.shipped().items():
        facts = measured.get(name, {})
        print(name)
        for key in ("task", "size", "training"):
            print(f"  {key:<9} {facts.get(key, 'not recorded')}")
        print(f"  {'recipe':<9} {path.with_suffix('.toml')}")
        print(f"  {'quality':<9} " + f"\n{'':12}".join(facts.get("quality", ["not measured"])))
    print("\nOther learners. Settings follow the name, as in spline:df=6.\n")
    width = max(map(len, catalog.NAMED))
    for name, (_, summary) in catalog.NAMED.items():
        print(f"{name:<{width}}  {summary}")
