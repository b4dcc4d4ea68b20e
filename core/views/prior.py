"""Which prior did it learn? Functions from it, and its covariance, beside the task's."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import work
from ..diagnostics.bayes import implied, parts
from ..diagnostics.bayes.designs import for_regression
from ..diagnostics.prompts import Design
from ..formatting import number, percent
from ..learners.base import Learner
from . import prior_tables as tables
from .plots import prior as plots
from .setting import Setting
from .view import View
from .words import plain

JACOBIANS = 100  # roughly what an implied prior costs
_TABLES = (tables.draws, tables.covariances, tables.eigenvalues, tables.eigenfunctions)
_FIELDS = (
    *("verdict", "unexplained", "standard_error", "explains", "rank", "bounded", "noise"),
    *("signal_to_noise", "covariance_error", "truth_is_exact"),
)


def read(learner: Learner, design: Design) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Every table of the implied prior, and its numbers, so that four views share one job."""
    found = parts.prior_of(learner, design)
    numbers = {name: getattr(found, name) for name in _FIELDS} | {
        "task_signal_to_noise": found.truth.signal_to_noise,
        "eigenvalues": found.eigenvalues[:32].tolist(),
        "by_length": found.by_length.to_dict("records"),
        "rotated": tables.rotated(found),
    }
    return {table.__name__: table(found) for table in _TABLES}, numbers


def _table(which: str, setting: Setting) -> pd.DataFrame:
    """`attrs["priors"]` has each learner's numbers. They depend on neither n nor the seed."""
    jobs = []
    for learner in setting.learners.values():
        design = replace(setting.design, n=implied.usual_length(learner), seed=0)
        jobs.append(partial(read, learner, for_regression(learner, design)))
    found = dict(zip(setting.learners, work.run_all(jobs), strict=True))
    data = pd.concat(
        {name: frames[which] for name, (frames, _) in found.items()}, names=["learner"]
    )
    data = data.reset_index("learner").reset_index(drop=True)
    data.attrs["priors"] = {name: numbers for name, (_, numbers) in found.items()}
    return data


def _draws(setting: Setting) -> pd.DataFrame:
    shown = (tables.SHOWN * setting.seed + np.arange(tables.SHOWN)) % tables.DRAWN
    data = _table("draws", setting)
    return data[data.draw.isin(shown)].reset_index(drop=True)


def _finding(data: pd.DataFrame, setting: Setting) -> str:
    found = data.attrs["priors"][setting.name]
    verdict = f"**{plain(setting.name)}.** {found['verdict']}"
    if not found["bounded"]:
        return verdict
    error = found["covariance_error"]
    gap = f"{percent(error)} from" if error < 2 else "far from"
    estimated = "" if found["truth_is_exact"] else ", as estimated from its draws"
    scale = (
        f" The ratio of prior to noise variance is {number(found['signal_to_noise'])}, where the "
        f"task's is {number(found['task_signal_to_noise'])}."
    )
    return (
        f"{verdict} Its covariance is {gap} the task's{estimated}.{scale * (not setting['brief'])}"
    )


def _draws_caption(data: pd.DataFrame, setting: Setting) -> str:
    caption = (
        "The panels use the same random numbers, so equal priors give equal curves."
        if data.attrs["priors"][setting.name]["truth_is_exact"]
        else "Gaussian draws, and in the last panel some of the task's own functions, smoothed."
    )
    return caption + " The other columns stay at their centres." * (setting.task.d > 1)


def _covariance_caption(data: pd.DataFrame, setting: Setting) -> str:
    steps = ", each one step along a column" * (setting.task.d > 1)
    return f"Covariance of f at two inputs{steps}. The task's largest 2% are clipped."


def _eigenfunctions_caption(data: pd.DataFrame, setting: Setting) -> str:
    return "The leading eigenfunctions." + data.attrs["priors"][setting.name]["rotated"] * (
        " Equal eigenvalues leave them free to rotate, so the learner's are turned, within "
        "their own span, to lie nearest to the task's."
    )


_view = partial(View, ahead=("depth",), jacobians=lambda setting: JACOBIANS)

PRIOR = _view(
    "prior", _draws, plots.draws, _finding, _draws_caption, {"height": 330, "brief": False}
)
COVARIANCE = _view(
    "prior-covariance", partial(_table, "covariances"), plots.covariances, None, _covariance_caption
)
EIGENVALUES = _view(
    "prior-eigenvalues",
    partial(_table, "eigenvalues"),
    plots.eigenvalues,
    caption="Prior variance ÷ σ², by direction.",
)
EIGENFUNCTIONS = _view(
    "prior-eigenfunctions",
    partial(_table, "eigenfunctions"),
    plots.eigenfunctions,
    caption=_eigenfunctions_caption,
)
