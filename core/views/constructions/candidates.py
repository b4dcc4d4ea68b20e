"""Which algorithm answers, in a construction that selects, as the prompt changes?"""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...constructions.base import Construction
from ...constructions.unrolled import Unrolled, candidate_weights
from ...diagnostics.prompts import Design
from ...formatting import counted, fixed, listed, number
from ...inputs import Array
from ...settings import require
from ..plots import theme
from ..setting import Setting
from ..view import View
from .descent import now_at
from .layers import conditioned, run_of

NOISES = (0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
PROMPTS, MEAN = 24, "mean, "


def mix_by_noise(learner: Construction, design: Design, conditioning: float) -> pd.DataFrame:
    drawn = [p for noise in NOISES for p in replace(design, noise=noise).prompts(PROMPTS)]
    x, y = conditioned(np.stack([p.x for p in drawn]), conditioning), np.stack([p.y for p in drawn])
    weights = candidate_weights(learner, x, y).set_axis(np.repeat(NOISES, PROMPTS))
    groups = weights.groupby(level=0)
    table = weights.iloc[::PROMPTS].join(groups.mean().add_prefix(MEAN))
    return table.assign(diverged=PROMPTS - groups.count().iloc[:, 0]).reset_index(names="noise")


def gate_by_labels(learner: Construction, x: Array, y: Array, seed: int) -> pd.DataFrame:
    """The first labels are 0 or 1, and the others Gaussian."""
    n = len(y)
    real = np.random.default_rng(seed).standard_normal(n) if set(y) <= {0, 1} else y
    counts = np.unique(np.linspace(0, n, 17).round().astype(int))
    labels = np.where(np.arange(n) < counts[:, None], y > 0, real)
    weights = candidate_weights(learner, np.stack([x] * len(counts)), labels)
    return weights.set_axis(counts).reset_index(names="labels that are 0 or 1")


def data(setting: Setting) -> pd.DataFrame:
    run = run_of(setting)
    require(
        run.selection,
        f"{run.learner.label} runs one algorithm. Choose constructed-validation or "
        "constructed-label-test, which select among several.",
    )
    if run.gate is None:
        table = work.run(mix_by_noise, run.learner, setting.design, setting["conditioning"])
        now = setting.prompt.noise
    else:
        table = work.run(gate_by_labels, run.learner, run.x, run.y, setting.seed)
        now = float(np.isin(run.y, (0, 1)).sum())
    table = table.copy()
    table.attrs = {"now": now, "weights": run.selection, "reason": _reason(run)}
    return table


def _reason(run: Unrolled) -> str:
    if run.statistic is not None and run.gate is not None:
        return f"Ψ = {fixed(run.statistic, 2)}, so the gate is {number(run.gate, 2)}."
    if run.validation_losses is None or not run.weights.held_out:
        return "One row leaves none to hold out, so the first ridge answers."
    rows = counted(run.weights.held_out, "held-out row")
    return f"The losses on the {rows} are {listed(map(number, run.validation_losses))}."


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    across, traces = data.columns[0], []
    for index, (name, colour) in enumerate(theme.colours(list(data.attrs["weights"])).items()):
        x, marked = data[across].to_numpy(), {"size": 10, "symbol": index}
        traces.append(
            theme.line(x, data[name].to_numpy(), name, colour, mode="lines+markers", marker=marked)
        )
        if MEAN + name in data:
            traces.append(theme.line(x, data[MEAN + name].to_numpy(), MEAN + name, colour))
            traces[-1]["line"]["dash"] = "dot"
    axes = {"xaxis": theme.axis(across), "yaxis": theme.axis("weight", range=[-0.05, 1.05])}
    return theme.figure(traces, 320, shapes=[now_at(data.attrs["now"])], **axes)


def finding(data: pd.DataFrame, setting: Setting) -> str:
    shares = (f"{name}: **{fixed(share, 2)}**" for name, share in data.attrs["weights"].items())
    return f"{data.attrs['reason']} Weights: {'; '.join(shares)}."


def caption(data: pd.DataFrame, setting: Setting) -> str:
    if "diverged" not in data:
        return "Ψ is the share of labels near 0 or 1. The gate opens between Ψ = ½ and ¾."
    lines = f"Solid: this prompt with its noise scaled. Dotted: the mean of {PROMPTS} prompts"
    if diverged := data.diverged.max():
        return f"{lines}, less up to {diverged} on which descent diverges at this rate."
    return f"{lines}. More columns or fewer rows set the two ridges further apart."


CANDIDATES = View("candidates", data, figure, finding, caption, {"conditioning": 1.0})
