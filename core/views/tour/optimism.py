"""Can we know a fit's error without the truth? Least squares with more and more coefficients."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...diagnostics.prompts import Design
from ...diagnostics.sure import study_problem
from ...formatting import counted, fixed
from ...learners.base import Learner
from ...loading import load_name
from ...settings import require
from ..plots import kernels as plots
from ..plots import theme
from ..setting import Setting
from ..view import View

MOST_TERMS, DRAWS = 16, 1000
FIT, TRUTH = "least squares", "true curve"


def least_squares(terms: int) -> Learner:
    return load_name(f"polynomial:degree={terms - 1}")


def _terms(setting: Setting) -> int:
    require(setting.task.d == 1, "A polynomial is fitted to one column of x. Choose such a task.")
    require(1 <= setting["terms"] <= MOST_TERMS, f"terms must be from 1 to {MOST_TERMS}.")
    return int(min(setting["terms"], setting.n))


def _curves(setting: Setting) -> pd.DataFrame:
    prompt, dense = setting.prompt, setting.at(n=200).prompt  # the same curve, at more points
    fit = work.run(basic.predict, least_squares(_terms(setting)), prompt.x, prompt.y, dense.x)
    table = pd.DataFrame({"x": dense.x[:, 0], FIT: fit, TRUTH: dense.f})
    return table.sort_values("x", ignore_index=True)


def _curves_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    curves = {name: data[name].to_numpy() for name in (FIT, TRUTH)}
    x = data.x.to_numpy()
    return plots.fits(setting.prompt, x, curves, "", TRUTH, height=290, steady=curves[TRUTH])


def _errors_by_terms(design: Design) -> pd.DataFrame:
    """On one curve, the mean over many draws of the noise at each size of fit."""
    sizes, variance = range(1, min(design.n, MOST_TERMS) + 1), design.prompt().noise ** 2
    studies = [study_problem(least_squares(terms), design, 0, DRAWS, True) for terms in sizes]
    errors = pd.DataFrame([study[["df", "loss", "sure"]].mean() for study in studies])
    training = errors.sure + variance - 2 * variance * errors.df / design.n
    return errors.assign(training=training, new_labels=errors.loss + variance)


def _errors(setting: Setting) -> pd.DataFrame:
    _terms(setting)
    return work.run(_errors_by_terms, setting.design)


def _errors_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Very stiff fits run off the top."""
    df, new, variance = data.df.to_numpy(), data.new_labels.to_numpy(), setting.prompt.noise**2
    floor = theme.rule("y", variance, "σ²", "start")
    floor["label"] |= {"yanchor": "top"}
    return theme.figure(
        [
            theme.line(df, new, "error on new labels"),
            theme.line(df, data.training.to_numpy(), "training error", theme.ORANGE),
            theme.points(df, data.sure.to_numpy() + variance, "SURE + σ²", theme.BLUE, 11),
        ],
        290,
        xaxis=theme.axis("coefficients = df"),
        yaxis=theme.axis("mean squared error", range=[0, 2 * max(variance, new.min()) or None]),
        shapes=[theme.rule("x", _terms(setting)), floor],
    )


def _best(data: pd.DataFrame, setting: Setting) -> str:
    best = data[["training", "new_labels", "sure"]].round(12).idxmin() + 1
    least = counted(best.training, "coefficient").replace(" ", "** ")
    old, new = (
        fixed(data[error].iloc[_terms(setting) - 1], 3) for error in ("training", "new_labels")
    )
    return (
        f"With {counted(_terms(setting), 'coefficient')}, the training error is **{old}**, and the "
        f"error on new labels **{new}**. "
        f"The training error is least with **{least}, and the error on new labels with "
        f"**{best.new_labels}**. SURE, which sees no new label, picks **{best.sure}**."
    )


_ALONG_TERMS: dict[str, Any] = {
    "options": {"terms": 12},
    "sliders": ("noise", "n"),
    "ahead": ("terms",),
    "learners": (),
}
POLYNOMIAL = View(
    "polynomial", _curves, _curves_figure, None, "One draw of the noise.", **_ALONG_TERMS
)
OPTIMISM = View(
    "optimism", _errors, _errors_figure, _best, f"Means of {DRAWS:,} noise draws.", **_ALONG_TERMS
)
