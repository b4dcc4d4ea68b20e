"""The tests of linearity, and what they found."""

import math

import pandas as pd

import smootherlab as sl

from ...diagnostics.linearity import comparisons, offset_share, one_prompt, r_squared
from ...formatting import fixed, listed, percent
from ...plots.linearity import linearity
from .. import drafts, text
from ..calls import Call
from ..view import View

CLOSE, ROUGHLY = 0.99, 0.95  # the R² from which a test is passed, or nearly


def show_tests(view: View, prompts: int) -> pd.DataFrame:
    size = {"n": view.n, "noise": view.noise, "seed": view.seed}
    table = Call(sl.linearity, view.learner, task=view.task, prompts=prompts, **size)
    drafts.require_affordable(view, table, prompts)
    draft = drafts.Draft("linearity", table, lambda part: Call(linearity, {view.name: part}), True)
    pieces = [(view.learner, view.task, index, *size.values()) for index in range(prompts)]
    found = draft.fill(one_prompt, pieces)
    tests = comparisons(found)
    caption = f"The rows of {prompts} prompts. R² is about the dashed line; no line is fitted."
    if "new noise" not in tests and not view.noise:
        caption += " These labels have no noise to draw again."
    if "new function" not in tests:
        caption += " This prior cannot draw a new function at the same x."
    draft.finish(caption)
    return found


def state_result(view: View, table: pd.DataFrame) -> None:
    scores = {test: r_squared(*pair) for test, pair in comparisons(table).items()}
    scores = {test: score for test, score in scores.items() if not math.isnan(score)}
    name = text.plain(view.name)
    if not scores:
        text.finding(f"The fit of {name} is the same on all these prompts, so R² is undefined.")
        return
    missed = [f"{test} (R² = {fixed(r2, 3)})" for test, r2 in scores.items() if r2 < CLOSE]
    if missed:
        kind = "roughly a" if min(scores.values()) >= ROUGHLY else "not one"
        verdict = f"is **{kind} linear smoother**: R² is under {CLOSE} for {listed(missed)}"
    elif "new function" in scores:
        verdict = f"is **close to a linear smoother** here: R² is at least {CLOSE} in every test"
    else:
        verdict = f"is **close to linear near these labels**: R² is at least {CLOSE}"
    text.finding(
        f"{name} {verdict}. The offset b is {percent(offset_share(table))} of the fit's size."
    )
