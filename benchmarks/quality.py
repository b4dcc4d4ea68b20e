"""Measure every shipped model on fresh prompts: `python benchmarks/quality.py [NAME…]`.

It writes checkpoints/quality.json, which `smootherlab list` shows, and the table of
docs/models.md.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import learned_smoother
import numpy as np
import torch
from timing import replace_table

import smootherlab as sl
from smootherlab import catalog
from smootherlab.assets import QUALITY, ROOT
from smootherlab.checkpoints import container
from smootherlab.diagnostics import selection
from smootherlab.learners.base import checkpoint_of
from smootherlab.statistics import Estimate, mean_and_error, ratio_and_error
from smootherlab.tasks import Task

SEED, PROMPTS = 0, 4000
Measure = tuple[str, Estimate]
evaluate = cache(sl.evaluate)  # the rules are asked again for each model


def over(name: str, rule: str, column: str, **study: Any) -> Estimate:
    ours, theirs = (evaluate(each, seed=SEED, **study)[column] for each in (name, rule))
    return ratio_and_error(ours, theirs)


def depth_family(name: str) -> Iterator[Measure]:
    yield "loss ÷ Bayes floor", over(name, "bayes", "error", prompts=PROMPTS, sequential=True)
    yield "risk ÷ Bayes risk at n = 64", over(name, "bayes", "risk", prompts=PROMPTS)
    prompts = [sl.sample(seed=seed) for seed in range(32)]
    yield (
        "df at n = 64",
        mean_and_error(np.array([sl.degrees_of_freedom(name, p.x, p.y) for p in prompts])),
    )


def linear_attention(name: str) -> Iterator[Measure]:
    bayes = sl.describe(name).reference
    assert bayes is not None
    study = {"task": sl.describe(name).task, "n": 24, "prompts": PROMPTS}
    yield "risk ÷ Bayes risk", over(name, bayes.label, "risk", **study)


def adaptive(name: str) -> Iterator[Measure]:
    for noise in (0.05, 0.1, 0.3, 1.0):
        study = {"prompts": PROMPTS // 4, "noise": noise, "sequential": True}
        yield (
            f"loss ÷ mixture rule's at σ = {noise:g}",
            over(name, "bayes-mixture", "error", **study),
        )


def general(name: str) -> Iterator[Measure]:
    predict, ratios = partial(sl.predict, sl.rescaled(name)), []
    for _, x, y, fold, theirs in learned_smoother.real_tables("cross_validation.json"):
        ratios.append(np.mean((learned_smoother.held_out(predict, x, y, fold) - y) ** 2) / theirs)
    yield "error ÷ mgcv's, one column", learned_smoother.over_data_sets(ratios)


def smoother(name: str) -> Iterator[Measure]:
    yield from learned_smoother.headlines(sl.rescaled(name))[0].items()


def linear_tasks(name: str) -> Iterator[Measure]:
    """On its own task, and on the other part of its experiment's mixture if it has one."""
    learner = sl.load(name)
    own, n = learner.traits.task, learner.traits.trained_n or 0
    assert own is not None
    experiment = next((e for e in selection.EXPERIMENTS.values() if name in e.models), None)
    task = own if experiment is None else experiment.task
    if own.known_noise == 0:
        error, se = mean_and_error(selection.errors(learner, own, n, PROMPTS, SEED)[0])
        yield (
            "error ÷ the labels' variance",
            Estimate(error / own.label_scale**2, se / own.label_scale**2),
        )
        return
    rivals = selection.baselines(task) if len(own.components) > 1 else catalog.baselines_of(task)
    found = {label: _errors(rival.label, task, n) for label, rival in rivals.items()}
    scores = selection.scores(found | {name: _errors(name, task, n)}, list(rivals))
    rows = scores[scores.learner == name].itertuples()
    for part, row in sorted(
        zip(task.components, rows, strict=True), key=lambda pair: pair[0] not in own.components
    ):
        where = "" if part in own.components else ", untrained"
        what = f"error ÷ {row.target} ({selection.part_name(part)}{where})"
        yield what, Estimate(row.ratio, row.ratio_se)


@cache
def _errors(spec: str, task: Task, n: int) -> Any:
    return selection.errors(sl.load(spec), task, n, PROMPTS, SEED)


def entry(name: str) -> dict[str, Any]:
    weights, header = checkpoint_of(sl.load(name))
    design, recipe = header["architecture"], header["recipe"]
    by_name = {"adaptive": adaptive, "general": general, "smoother": smoother}
    by_name |= {"depth": depth_family, "linear-attention": linear_attention}
    measure = by_name.get(name.rstrip("-0123456789"), linear_tasks)
    measures = list(measure(name))
    batches = "" if design["layout"] == "cells" else f" of {recipe['batch']} prompts"
    count = sum(weight.numel() for weight in weights.values())
    seconds = header["log"]["seconds"]
    time = f"{seconds:.0f} s" if seconds < 60 else f"{seconds / 60:.0f} min"
    return {
        "sha256": container.read(catalog.shipped()[name])[1]["sha256"],
        "task": f"{sl.describe(name).task}, n = {header['trained_n']}",
        "size": (
            f"{design['layout']} layout, depth {design['depth']}, width {design['width']}, "
            f"{count / 1000:.{0 if count > 9500 else 1}f}k weights"
        ),
        "training": f"{recipe['steps']:,} steps{batches}, {time} on one core",
        "quality": [
            f"{what}: {value:.{places}f} ± {se:.{places}f}"
            for what, (value, se) in measures
            for places in [4 if value < 0.01 else 3]
        ],
    }


def main() -> None:
    torch.set_num_threads(1)
    known = json.loads(QUALITY.read_text(encoding="utf-8")) if QUALITY.exists() else {}
    for name in sys.argv[1:] or catalog.shipped():
        known[name] = entry(name)
        print(name, *known[name]["quality"], sep="\n  ", flush=True)
    known = {name: known[name] for name in catalog.shipped() if name in known}
    QUALITY.write_text(json.dumps(known, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    page = ROOT / "docs" / "models.md"
    rows = [
        [f"[`{name}`](../checkpoints/{name}.toml)", e["task"], "<br>".join(e["quality"])]
        for name, e in known.items()
        if not name.startswith(("encoder-", "decoder-"))  # `smootherlab list` has theirs
    ]
    replace_table(page, ["Model and recipe", "Task", "Measured"], rows)


if __name__ == "__main__":
    main()
