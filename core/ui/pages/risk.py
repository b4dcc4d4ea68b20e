"""The SURE study, which the risk page and the tour show."""

import time

import pandas as pd

from ...diagnostics.evaluation import mean_and_error
from ...diagnostics.sure import study_problem
from ...plots.risk import sure_against_risk
from ...reports.blocks import plus_minus
from .. import figures, picker, text
from ..service.compute import compute
from ..view import View

REDRAW_SECONDS = 0.4


def show_study(view: View, problems: int = 16, draws: int = 40) -> pd.DataFrame:
    """Fills in a problem at a time. Each redraw is also where a moved slider ends it."""
    place, parts, drawn = figures.placeholder("risk"), [], time.monotonic()
    for problem in range(problems):
        size = (draws, view.n, view.noise, view.seed)
        parts.append(compute(study_problem, view.learner, view.task, problem, *size, exact=False))
        if time.monotonic() - drawn > REDRAW_SECONDS and len(parts) < problems:
            draft = sure_against_risk(pd.concat(parts))
            draft.add_annotation(
                text=f"{len(parts)} of {problems} problems…",
                xref="paper",
                yref="paper",
                x=0.02,
                y=1,
            )
            figures.draft(place, draft, "risk")
            drawn = time.monotonic()
    study = pd.concat(parts, ignore_index=True)
    figures.show(
        sure_against_risk(study),
        "risk",
        study,
        f"table = sl.sure_study({picker.code(view.name)}, problems={problems}, draws={draws}, "
        f"n={view.n}, noise={view.noise}, seed={view.seed}, task={str(view.task)!r})",
        f"{problems} problems × {draws} noise draws. Bars are two standard errors of a mean.",
        place=place,
    )
    return study


def state_bias(study: pd.DataFrame) -> None:
    bias, error = mean_and_error(study.sure - study.loss)
    risk = study.loss.mean()
    agree = abs(bias) <= 2 * error + 1e-6 * risk + 1e-20
    text.finding(
        f"Mean SURE is **{study.sure.mean():.3g}** and the true risk **{risk:.3g}**: "
        f"they differ by {plus_minus(bias, error)} (one standard error), "
        + (
            "as chance allows. "
            if agree
            else "more than two standard errors. That happens on one "
            "seed in twenty, and whenever a learner jumps, which tr J cannot see. "
        )
        + f"A single draw is typically off by {(study.sure - study.loss).std():.2g}, "
        f"and {(study.sure < 0).mean():.0%} of draws are negative."
    )
