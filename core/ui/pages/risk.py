"""The SURE study, which the risk page and the tour show."""

import pandas as pd
import streamlit as st

import smootherlab as sl

from ...diagnostics.prompts import Design
from ...diagnostics.sure import study_problem
from ...formatting import counted, number, percent, plus_minus
from ...statistics import mean_and_error
from ...views.plots.risk import sure_against_risk
from .. import drafts, figures, text
from ..calls import Call
from ..view import View

PREVIEW_DRAWS = 6


def show_study(
    view: View, problems: int = 16, draws: int = 40, close_up: bool = False
) -> pd.DataFrame:
    """It fills in a problem at a time. `close_up` adds a second figure, of the means alone."""
    size = {"n": view.n, "noise": view.noise, "seed": view.seed}
    table = Call(sl.sure_study, view.learner, problems, draws, **size, task=view.task)
    drafts.require_affordable(view, table, 2 * problems)

    def piece(problem: int, count: int) -> drafts.Piece:
        return view.learner, Design(view.task, *size.values()), problem, count

    left, *right = st.columns(2) if close_up else [st.container()]
    with left:
        draft = drafts.Draft("risk", table, lambda part: Call(sure_against_risk, {view.name: part}))
        pieces = [piece(problem, draws) for problem in range(problems)]
        study = draft.fill(study_problem, pieces, preview=piece(0, PREVIEW_DRAWS))
        draft.finish(f"{counted(problems, 'function')}, {draws} noise draws each.")
    for column in right:
        with column:
            means = Call(sure_against_risk, {view.name: table}, draws=False)
            figures.plot("risk-means", means, table, "The same means, close up.")
    return study


def state_bias(study: pd.DataFrame) -> None:
    gaps, risk = study.sure - study.loss, study.loss.mean()
    bias, error = mean_and_error(gaps)
    if gaps.abs().max() <= 1e-6 * risk + 1e-20:
        text.finding(f"With no noise, SURE is the true risk itself, **{number(risk)}**.")
        return
    if abs(bias) <= 2 * error:
        verdict = "as chance allows."
    elif abs(bias) <= 3.5 * error:
        verdict = "over two standard errors, as one seed in twenty gives. Try New prompt."
    else:
        verdict = "too much for chance. The fit may jump as labels move, which tr J cannot see."
    negative = (study.sure < 0).mean()
    text.finding(
        f"Mean SURE is **{number(study.sure.mean())}** and the true risk **{number(risk)}**. "
        f"They differ by {plus_minus(bias, error)}, {verdict} "
        f"One draw is typically off by {number(gaps.std(), 2)}"
        + (f", and {percent(negative)} of draws are negative." if negative else ".")
    )
