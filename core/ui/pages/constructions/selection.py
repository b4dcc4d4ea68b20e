"""How a construction that selects shares its answer, as the prompt changes."""

import numpy as np
import pandas as pd
import streamlit as st

from ....constructions import figures as plots
from ....constructions import unrolled
from ....constructions.unrolled import Unrolled
from ... import figures, text
from ...service.compute import compute
from .controls import Choice

NOISES = (0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
PROMPTS = 24
BINARY = "labels that are 0 or 1"


def show(choice: Choice, run: Unrolled) -> None:
    if run.selection is None:
        return
    st.subheader("Which algorithm answers?", anchor=False)
    shares = "; ".join(f"{text.plain(name)}: **{w:.2f}**" for name, w in run.selection.items())
    if run.validation_losses is None:
        text.finding(f"Ψ = {run.statistic:.2f}, so the gate is {run.gate:g}. Weights: {shares}.")
        _show_gate(choice)
    else:
        losses = " and ".join(f"{loss:.4f}" for loss in run.validation_losses)
        held_out = run.weights.held_out
        text.finding(f"The losses on the {held_out} held-out rows are {losses}. Weights: {shares}.")
        _show_mix(choice)


def _mix_by_noise(choice: Choice) -> pd.DataFrame:
    seeds = range(choice.seed, choice.seed + PROMPTS)
    drawn = [choice.sample(noise, seed) for noise in NOISES for seed in seeds]
    x, y = np.stack([p.x for p in drawn]), np.stack([p.y for p in drawn])
    groups = unrolled.responses(choice.learner, x, y).groupby(np.repeat(NOISES, PROMPTS))
    return groups.first().join(groups.mean().add_prefix(plots.MEAN)).reset_index(names="noise")


def _show_mix(choice: Choice) -> None:
    table = compute(_mix_by_noise, choice)
    figures.show(
        plots.responses(table, choice.noise),
        "selection",
        table,
        f"{choice.learner_code}noises, rows = {list(NOISES)}, []\n"
        f"for noise in noises:\n    for seed in range({choice.seed}, {choice.seed + PROMPTS}):\n"
        + choice.sample_code("noise", "seed", indent=" " * 8)
        + "        rows.append(sl.unroll(learner, x, y, x[:1]).selection)\n"
        f"groups = pd.DataFrame(rows).groupby(np.repeat(noises, {PROMPTS}))\n"
        f"means = groups.mean().add_prefix({plots.MEAN!r})\n"
        "table = groups.first().join(means).reset_index(names='noise')",
        f"Solid: this prompt with its noise scaled. Dotted: the mean of {PROMPTS} prompts. "
        "More columns or fewer rows set the two ridges further apart.",
    )


def _show_gate(choice: Choice) -> None:
    x, y, n = choice.prompt.x, choice.prompt.y, choice.n
    counts = np.unique(np.linspace(0, n, 17).round().astype(int))
    values, drawn = y, "y"
    if choice.task.binary:
        values = np.random.default_rng(choice.seed).standard_normal(n)
        drawn = f"np.random.default_rng({choice.seed}).standard_normal({n})"
    labels = np.where(np.arange(n) < counts[:, None], y > 0, values)
    weights = compute(unrolled.responses, choice.learner, np.stack([x] * len(counts)), labels)
    table = weights.set_axis(counts).reset_index(names=BINARY)
    figures.show(
        plots.responses(table, n if choice.task.binary else 0),
        "selection",
        table,
        f"{choice.code}counts, values = {counts.tolist()}, {drawn}\n"
        f"labels = [np.where(np.arange({n}) < k, y > 0, values) for k in counts]\n"
        "rows = [sl.unroll(learner, x, mixed, x[:1]).selection for mixed in labels]\n"
        f"table = pd.DataFrame(rows, index=counts).reset_index(names={BINARY!r})",
        "Ψ is the share of labels near 0 or 1. The gate opens between Ψ = ½ and ¾.",
    )
