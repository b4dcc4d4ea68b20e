"""How many parameters does it spend? tr J against n, and against the noise."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import catalog, work
from ..diagnostics import basic, traces
from ..diagnostics.budget import exact_rows
from ..diagnostics.prompts import Design
from ..errors import InputError
from ..formatting import counted, fixed
from ..learners.base import Learner
from ..loading import load_name
from ..statistics import mean_and_error
from ..tasks.legendre import Legendre
from .plots import theme
from .plots.panels import SYMBOLS, guide
from .setting import Setting
from .view import View, gather
from .words import plain

JACOBIANS_A_CURVE = 3  # the shorter lengths together cost about two more
NOISES = (0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
KNOWS_NOISE, INFERS_NOISE = "Bayes, σ known", "Bayes, σ unknown"


def _curve(learner: Learner, design: Design, index: int) -> pd.DataFrame:
    """At every length to 8, where df moves fastest, then in steps of about a quarter."""
    steps = np.round(8 * 2 ** (np.arange(1, 30) / 3)).astype(int).tolist()
    lengths = [k for k in [*range(1, 9), *steps] if k < design.n] + [design.n]
    prompt = design.prompt(index)
    df = traces.df_curve(learner, prompt.x, prompt.y, lengths)
    return pd.DataFrame({"prompt": index, "n": lengths, "df": df})


def _by_length(setting: Setting) -> pd.DataFrame:
    data = gather(
        (name, partial(_curve, learner, setting.design, index))
        for index in range(setting["prompts"])
        for name, learner in setting.with_reference.items()
    )
    own = data[data.learner == setting.name]
    if own.prompt.nunique() == setting["prompts"] and own.df.isna().all():
        # One fit alone raises the reason, which a curve hides behind NaN.
        work.run(basic.degrees_of_freedom, setting.learner, setting.prompt.x, setting.prompt.y)
        raise InputError(f"{setting.name} can fit none of these prompts. Try other settings.")
    return data


def _by_length_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    ceiling, trained_n = setting.task.df_ceiling, setting.learner.traits.trained_n
    n, shapes = int(data.n.max()), []
    spread = data.groupby(["learner", "n"]).df.agg(["mean", "std"])
    top = 1.08 * max(spread.sum(axis=1).max(), 1.0, 1.1 * ceiling[0] if ceiling else 0.0)
    bottom = min(0.0, (spread["mean"] - spread["std"].fillna(0)).min())
    bottom, top = (
        max(bottom, -0.25 * n - 1),
        min(top, max(1.5 * n, 1.2 * ceiling[0] if ceiling else 2)),
    )
    guides = [guide([0, n], [0, n], "df = n", showlegend=False)]
    grey = {"font": {"color": "#444444"}, "xanchor": "left", "yanchor": "top", "xshift": 6}
    notes = [{"text": "df = n", "x": min(n, top), "y": min(n, top)} | grey] if top < n else []
    if ceiling is not None:
        guides.append(guide([0, 1.02 * n], [ceiling[0]] * 2, "ceiling", showlegend=False))
        guides[-1]["line"] |= {"dash": "solid", "width": 1.5}
        name = f"the true function's {counted(ceiling[0], 'coefficient')}"
        notes.append(
            {"text": name, "x": n, "y": ceiling[0]} | grey | {"xanchor": "right", "yshift": -8}
        )
    if trained_n is not None and trained_n < n:
        label = {"text": "not trained here", "textposition": "bottom right"}
        shapes.append(theme.shade(trained_n, 1.02 * n) | {"label": label})
    return theme.figure(
        [*_banded_lines(data, "n", setting.chosen, setting.reference_name), *guides],
        height=400,
        xaxis=theme.axis("context length n", range=[0, 1.02 * n + 0.1]),
        yaxis=theme.axis("df = tr J", range=[float(bottom), float(top)]),
        shapes=shapes,
        annotations=notes,
        showlegend=True,
    )


def _ordering(data: pd.DataFrame, setting: Setting) -> str:
    """The df at the full length, and whether it falls with each step in depth."""
    last = data[data.n == setting.n].pivot(index="prompt", columns="learner", values="df")
    means = last.mean()[data.learner.unique()].dropna()
    if means.empty:
        return f"No prompt of n = {setting.n} could be fitted."
    listed = ", ".join(f"{plain(name)} **{fixed(df)}**" for name, df in means.items())
    family = [name for name in catalog.depth_family(setting.name).values() if name in last]
    falls = {(a, b): mean_and_error(last[a] - last[b]) for a, b in pairwise(family)}
    unclear = [f"{a} and {b}" for (a, b), (fall, error) in falls.items() if abs(fall) <= 2 * error]
    rises = [f"{a} to {b}" for (a, b), (fall, error) in falls.items() if fall < -2 * error]
    verdict = " Each deeper model uses fewer." if falls and not unclear and not rises else ""
    if rises:
        verdict += f" It rises from {', and from '.join(rises)}."
    if unclear:
        verdict += f" These prompts do not separate {', or '.join(unclear)}."
    return f"At n = {setting.n}, mean df: {listed}.{verdict}"


def _by_length_caption(data: pd.DataFrame, setting: Setting) -> str:
    words = f"Means over {setting['prompts']} prompts, with bands of one standard deviation."
    if (data.df.abs() > 3 * setting.n).any():
        words += " A line that leaves the axes is a learner that diverges at those lengths."
    if data.df.isna().any():
        words += " A gap is a length that the learner cannot fit."
    if setting.n > (most := exact_rows(setting.learner, setting.n, setting.task.d)):
        words += f" Past n = {most}, tr J is estimated from random probes."
    return words


def _at_noises(
    learner: Learner | None, n: int, seed: int, index: int, noises: tuple[float, ...]
) -> pd.DataFrame:
    """Without a learner, the Bayes rule that is told each noise."""
    rows = []
    for noise in noises:
        prompt = Design(Legendre(), n, noise, seed).prompt(index)
        model = learner or load_name(f"bayes:noise={noise}")
        rows.append((index, noise, basic.degrees_of_freedom(model, prompt.x, prompt.y)))
    return pd.DataFrame(rows, columns=["prompt", "noise", "df"])


def _by_noise(setting: Setting) -> pd.DataFrame:
    learners = {**setting.learners, INFERS_NOISE: load_name("bayes-mixture"), KNOWS_NOISE: None}
    noises = tuple(setting["noises"])
    return gather(
        (name, partial(_at_noises, learner, setting.n, setting.seed, index, noises))
        for index in range(setting["prompts"])
        for name, learner in learners.items()
    )


def _by_noise_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    return theme.figure(
        _banded_lines(data, "noise", "", KNOWS_NOISE),
        height=setting["height"],
        xaxis=theme.axis("true noise σ", type="log", tickvals=sorted(data.noise.unique())),
        yaxis=theme.axis("df = tr J"),
        shapes=[theme.rule("x", setting.noise)] if setting["marked"] and setting.noise else [],
    )


def _changes(data: pd.DataFrame, setting: Setting) -> str:
    means, low, high = (
        data.groupby(["learner", "noise"]).df.mean(),
        data.noise.min(),
        data.noise.max(),
    )
    changes = "; ".join(
        f"{plain(name)} **{fixed(means[name, low])} → {fixed(means[name, high])}**"
        for name in data.learner.unique()
    )
    return f"As σ rises from {low:g} to {high:g}, df goes: {changes}."


def _by_noise_caption(data: pd.DataFrame, setting: Setting) -> str:
    prompts = f"{setting['prompts']} Legendre prompts of n = {setting.n}"
    return f"Mean ± one standard deviation over {prompts}."


def _banded_lines(
    table: pd.DataFrame, along: str, chosen: str, reference: str
) -> list[dict[str, Any]]:
    """Each learner's mean df, in a band of one standard deviation over the prompts."""
    colours = theme.colours([name for name in table.learner.unique() if name != reference])
    bands, lines = [], []
    for index, (name, rows) in enumerate(table.groupby("learner", sort=False)):
        by_x = rows.groupby(along).df
        x, mean, spread = (
            by_x.mean().index.to_numpy(),
            by_x.mean().to_numpy(),
            by_x.std().to_numpy(),
        )
        bands.append(theme.band(x, mean - spread, mean + spread, colours.get(name, theme.GREY)))
        line = theme.line(x, mean, name, colours.get(name))
        if name != reference or len(x) == 1:
            marker = {"symbol": SYMBOLS[index % len(SYMBOLS)], "size": 8}
            line |= {"mode": "lines+markers", "marker": marker}
        if name == chosen and len(colours) > 1:
            line["line"]["width"] = 6
        lines.append(line)
    return [*bands, *lines]


BY_LENGTH = View(
    "df",
    _by_length,
    _by_length_figure,
    _ordering,
    _by_length_caption,
    options={"prompts": 8},
    jacobians=lambda setting: JACOBIANS_A_CURVE * setting["prompts"],
)
BY_NOISE = View(
    "df-by-noise",
    _by_noise,
    _by_noise_figure,
    _changes,
    _by_noise_caption,
    options={"prompts": 8, "noises": NOISES, "height": 400, "marked": False},
    sliders=("noise",),  # for the mark
    learners=("adaptive", "depth-8"),
)
