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
from ..formatting import number, percent, share
from ..learners.base import Learner
from . import prior_tables as tables
from .plots import prior as plots
from .setting import Setting
from .view import View
from .words import plain

JACOBIANS = 100  # roughly what an implied prior costs
_TABLES = (tables.draws, tables.covariances, tables.eigenvalues, tables.eigenfunctions)
_FIELDS = (
    *("headline", "qualifications", "unexplained", "explains", "exact", "bounded", "rough"),
    *("signal_to_noise", "covariance_error", "correlation_error", "sampling_error"),
)


def read(
    learner: Learner, design: Design, rough: bool
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Every table of the implied prior, and its numbers, so that four views share one job."""
    found = (
        implied.implied_prior(learner, design, True) if rough else parts.prior_of(learner, design)
    )
    numbers = {name: getattr(found, name) for name in _FIELDS} | {
        "against": found.against.source,
        "rule_unexplained": getattr(found.truth, "unexplained", 0.0),
        "task_signal_to_noise": found.truth.signal_to_noise,
        "rotated": tables.rotated(found),
    }
    return {table.__name__: table(found) for table in _TABLES[: 1 if rough else None]}, numbers


def _table(which: str, setting: Setting) -> pd.DataFrame:
    """`attrs["priors"]` has each learner's numbers. They depend on neither n nor the seed."""
    jobs = []
    for learner in setting.learners.values():
        design = replace(setting.design, n=implied.usual_length(learner), seed=0)
        jobs.append(partial(read, learner, for_regression(learner, design)))
    finals = [partial(job, False) for job in jobs]
    drafted = which == "draws" and len(jobs) == 1
    results = work.run_pieces(finals, partial(jobs[0], True)) if drafted else work.run_all(finals)
    found = dict(zip(setting.learners, results, strict=True))
    chosen = {name: frames[which] for name, (frames, _) in found.items()}
    data = pd.concat(chosen, names=["learner"]).reset_index("learner").reset_index(drop=True)
    data.attrs["priors"] = {name: numbers for name, (_, numbers) in found.items()}
    return data


def _draws(setting: Setting) -> pd.DataFrame:
    shown = (tables.SHOWN * setting.seed + np.arange(tables.SHOWN)) % tables.DRAWN
    data = _table("draws", setting)
    return data[data.draw.isin(shown)].reset_index(drop=True)


def _finding(data: pd.DataFrame, setting: Setting) -> str:
    found, name = data.attrs["priors"][setting.name], plain(setting.name)
    if setting["brief"]:
        return _for_a_student(found, name)
    below = [*map(plain, found["qualifications"]), _comparison(found)]
    return f"**{name}.** {plain(found['headline'])}\n\n{' '.join(below)}"


def _comparison(found: dict[str, Any]) -> str:
    other = {
        "exact": "the task's prior",
        "rule": "the prior read from the task's exact rule (which is not linear either, and has "
        f"{share(found['rule_unexplained'])} of its J unexplained)",
        "draws": f"the task's draws, whose own error is {percent(found['sampling_error'])}",
    }[found["against"]]
    shape = f"Against {other}, its shape (the correlation) is {_off(found['correlation_error'])}"
    if not found["bounded"]:
        return f"{shape}."
    return (
        f"{shape}. Its scale, Var f ÷ σ², is {number(found['signal_to_noise'])} against "
        f"{number(found['task_signal_to_noise'])}. In all, its covariance is "
        f"**{_off(found['covariance_error'])}**."
    )


def _off(error: float) -> str:
    return f"{percent(error)} off" if error < 2 else "far off"


def _for_a_student(found: dict[str, Any], name: str) -> str:
    left = f"**{share(found['unexplained'])}** of J unexplained"
    if not found["explains"]:
        return (
            f"{name} does not act on any prior of this kind. Even the nearest leaves {left}, so "
            "its curves are only a rough guide."
        )
    error = found["covariance_error" if found["bounded"] else "correlation_error"]
    return (
        f"The prior read from {name} is **{_off(error)}** the true one.\n\nA Bayesian with that "
        f"prior would weigh the labels much as {name} does, leaving {left}."
    )


def _draws_caption(data: pd.DataFrame, setting: Setting) -> str:
    found = data.attrs["priors"][setting.name]
    caption = (
        "Gaussian draws, and in the last panel some of the task's own functions, smoothed."
        if found["against"] == "draws"
        else "The panels use the same random numbers, so equal priors give equal curves."
    )
    caption += " A prior whose scale is not identified is drawn at the task's." * (
        not found["bounded"]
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
