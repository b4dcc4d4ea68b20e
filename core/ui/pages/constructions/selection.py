"""How a construction that selects shares its answer, as the prompt changes."""

import numpy as np
import pandas as pd
import streamlit as st

from ....constructions import figures as plots
from ....constructions.base import Construction
from ....constructions.figures import MEAN
from ....constructions.unrolled import candidate_weights
from ....formatting import counted, fixed, listed, number
from ....tasks import Prompt, Task
from ... import figures, text
from ...calls import Call
from .controls import Choice, conditioned

NOISES = (0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
PROMPTS = 24


def mix_by_noise(
    learner: Construction, task: Task, n: int, first_seed: int, conditioning: int
) -> pd.DataFrame:
    seeds = range(first_seed, first_seed + PROMPTS)
    drawn = [conditioned(task, n, noise, seed, conditioning) for noise in NOISES for seed in seeds]
    x, y = np.stack([p.x for p in drawn]), np.stack([p.y for p in drawn])
    weights = candidate_weights(learner, x, y).set_axis(np.repeat(NOISES, PROMPTS))
    groups = weights.groupby(level=0)
    table = weights.iloc[::PROMPTS].join(groups.mean().add_prefix(MEAN))
    return table.assign(diverged=PROMPTS - groups.count().iloc[:, 0]).reset_index(names="noise")


def gate_by_labels(learner: Construction, prompt: Prompt, seed: int) -> pd.DataFrame:
    """The first labels are 0 or 1, and the others Gaussian."""
    n, real = len(prompt.y), prompt.y
    if set(real) <= {0, 1}:
        real = np.random.default_rng(seed).standard_normal(n)
    counts = np.unique(np.linspace(0, n, 17).round().astype(int))
    labels = np.where(np.arange(n) < counts[:, None], prompt.y > 0, real)
    weights = candidate_weights(learner, np.stack([prompt.x] * len(counts)), labels)
    return weights.set_axis(counts).reset_index(names="labels that are 0 or 1")


def show(choice: Choice) -> None:
    run = choice.run.result
    if run.selection is None:
        return
    st.subheader("Which algorithm answers?", anchor=False)
    shares = "; ".join(f"{name}: **{fixed(w, 2)}**" for name, w in run.selection.items())
    if run.statistic is not None and run.gate is not None:
        why = f"Ψ = {fixed(run.statistic, 2)}, so the gate is {number(run.gate, 2)}."
        table = Call(gate_by_labels, choice.learner, choice.prompt, choice.seed)
        now = float(choice.n if choice.task.binary else 0)
        caption = "Ψ is the share of labels near 0 or 1. The gate opens between Ψ = ½ and ¾."
    else:
        why = _losses(run.validation_losses, run.weights.held_out)
        table = Call(
            mix_by_noise, choice.learner, choice.task, choice.n, choice.seed, choice.conditioning
        )
        now, diverged = choice.noise, int(table.result["diverged"].max())
        caption = f"Solid: this prompt with its noise scaled. Dotted: the mean of {PROMPTS} prompts"
        caption += (
            f", less up to {diverged} on which descent diverges at this rate."
            if diverged
            else ". More columns or fewer rows set the two ridges further apart."
        )
    text.finding(f"{why} Weights: {shares}.")
    figures.plot("selection", Call(plots.selection, table, now), table, caption)


def _losses(losses: np.ndarray | None, held_out: int) -> str:
    if losses is None or not held_out:
        return "One row leaves none to hold out, so the first ridge answers."
    rows = counted(held_out, "held-out row")
    return f"The losses on the {rows} are {listed(map(number, losses))}."
