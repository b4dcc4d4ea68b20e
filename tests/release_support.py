"""Describe the public surface and compute a sample of its numbers.

To record a release: `python tests/release_support.py > tests/data/release.json`.
"""

import argparse
import dataclasses
import importlib
import inspect
import json

import numpy as np
import pandas as pd

import smootherlab as sl
from smootherlab.cli import COMMANDS

TASKS = [
    "legendre",
    "legendre:terms=3,noise=0.3",
    "legendre-unknown-noise",
    "curves",
    "linear:d=3",
    "sparse",
    "classification:d=2",
    "linear:d=2,noise=0.1+linear:d=2,noise=0.5",
    "linear:d=2+classification:d=2",
]


def arguments(name):
    """Each argument's name, kind and default."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(getattr(sl, name)).parameters.values()
    ]


def flags(command):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"smootherlab.cli.{COMMANDS[command]}").configure(parser)
    return sorted(name for action in parser._actions for name in action.option_strings)


def prompt(task):
    drawn = sl.sample(task, n=4, seed=7)
    return [*drawn.x.ravel(), *drawn.y, *drawn.f, drawn.noise]


def numbers(name):
    """Three predictions and a row of J, on a prompt of the learner's own task."""
    about = sl.describe(name)
    task = about.task or ("classification:d=2" if about.binary else "legendre")
    drawn = sl.sample(task, n=min(about.trained_n or 12, 12), seed=3)
    x, y = drawn.x, drawn.y
    return [*sl.predict(name, x, y, x[:3]), *sl.jacobian(name, x, y, x[:1])[0]]


def fields(result):
    """A table's columns, or an object's public attributes."""
    if isinstance(result, pd.DataFrame):
        return list(result.columns)
    stored = [field.name for field in dataclasses.fields(result)]
    return sorted({*stored, *(name for name in dir(result) if not name.startswith("_"))})


def _small():
    drawn = sl.sample(n=12, seed=1)
    return drawn.x, drawn.y


RESULTS = {
    "sample": sl.sample,
    "describe": lambda: sl.describe("bayes"),
    "sure_study": lambda: sl.sure_study("bayes", 2, 2, 8),
    "linearity": lambda: sl.linearity("bayes", prompts=2, n=8),
    "evaluate": lambda: sl.evaluate("bayes", prompts=2, n=8),
    "training_log": lambda: sl.training_log("depth-1"),
    "pool_study": sl.pool_study,
    "match": lambda: sl.match("bayes", *_small()),
    "trace_estimate": lambda: sl.trace_estimate("bayes", *_small()),
    "covariance_df": lambda: sl.covariance_df("bayes", *_small(), draws=8),
    "inspect": lambda: sl.inspect("bayes", *_small()),
    "check": lambda: sl.check("bayes", *_small()),
    "unroll": lambda: sl.unroll("constructed-ridge:steps=2", *_small()),
}

if __name__ == "__main__":
    from smootherlab.catalog import names

    def rounded(values):
        return [float(f"{value:.10g}") for value in np.ravel(values)]

    record = {
        "arguments": {name: arguments(name) for name in sl.__all__ if name != "InputError"},
        "flags": {command: flags(command) for command in COMMANDS},
        "fields": {name: fields(make()) for name, make in RESULTS.items()},
        "prompts": {task: rounded(prompt(task)) for task in TASKS},
        "numbers": {name: rounded(numbers(name)) for name in names()},
    }
    parts = (
        f'"{part}": {{\n' + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in rows.items()) + "\n}"
        for part, rows in record.items()
    )
    print("{\n" + ",\n".join(parts) + "\n}")
