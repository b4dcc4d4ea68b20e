"""The sections of the page on the implied prior."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ...diagnostics.bayes import comparison, setting
from ...diagnostics.bayes.conditions import BayesTests
from ...diagnostics.bayes.coverage import LEVEL, REACH, coverage
from ...diagnostics.bayes.implied import ImpliedPrior
from ...formatting import percent
from ...inputs import Array
from ...learners.base import Learner
from ...reports import bayes as words
from ...tasks import Prompt
from ...views.plots import prior as plots
from ...views.plots.panels import padded
from .. import calls, drafts, figures, live, text, url
from ..calls import Call
from ..service.limits import require_affordable
from ..view import View
from .kernels import depth_slider, views_near

BAND_N, BAND_POINTS = 4, 61
TEST_PROMPTS, COVERAGE_PROMPTS = 32, 64
JACOBIANS = 100  # of 16 rows, which is roughly what an implied prior costs


def band(
    learner: Learner, prompt: Prompt, ends: Array, noise: float, exact: Learner | None
) -> pd.DataFrame:
    x, y, grid = prompt.x, prompt.y, np.linspace(ends[0], ends[1], BAND_POINTS)
    table: pd.DataFrame = sl.intervals(learner, x, y, grid, LEVEL, "function", noise)
    table.insert(0, "x", grid[:, 0])
    table["noise_only"] = REACH * noise * np.linalg.norm(sl.jacobian(learner, x, y, grid), axis=1)
    if exact is not None:
        bounds = sl.intervals(exact, x, y, grid, LEVEL, "function", noise)
        table["exact_lower"], table["exact_upper"] = bounds.lower, bounds.upper
    return table


def table_of(tests: BayesTests) -> pd.DataFrame:
    return tests.table


def require_a_prior(view: View) -> None:
    """Refuse at once what implies no prior, or would take too long."""
    setting.regression_part(view.learner, view.task)
    setting.noise_level(view.task, view.noise)
    code = calls.script(found=_implied(view))
    require_affordable(view.learner, 16, view.task.d, code, JACOBIANS)


def show_draws(view: View, height: int = 330) -> None:
    drafts.show_kernel_meanwhile(view.name, view.prompt, [_implied(view)], "Reading its prior")
    found = _implied(view).result
    trained = view.learner.traits.trained_n is not None and view.learner.traits.task == view.task
    style: dict[str, Any] = {
        "other": "its training prior" if trained else plots.TASK,
        "height": height,
    }
    caption = (
        "Both panels use the same random numbers, so equal priors give equal curves."
        if found.truth_is_exact
        else "Left, Gaussian draws. Right, some of the task's own functions, smoothed."
    )
    if view.task.d > 1:
        caption += " The other columns stay at their centres."
    style["x_name"] = plots.x_title(view.task.d)
    _plot(view, "draws", comparison.draws, plots.draws, caption, view.seed, **style)


def state_verdict(view: View, say: Callable[[ImpliedPrior], str] = words.in_full) -> None:
    def words_at(depth: int = 0) -> str:
        found = _implied(view, depth).result
        return f"**{text.plain(_name(view, depth))}.** {text.plain(say(found))}"

    live.finding("verdict", words_at, ahead=depth_slider(view))


def show_structure(view: View) -> None:
    found, columns = _implied(view).result, view.task.d > 1
    left, right = st.columns([3, 2], gap="medium")
    with left:
        caption = "Covariance of f at two inputs" + ", each one step along a column" * columns
        caption += ". The task's largest 2% are clipped."
        _plot(
            view, "covariances", comparison.covariances, plots.covariances, caption, columns=columns
        )
    with right:
        caption = "Prior variance ÷ σ², by direction."
        _plot(view, "eigenvalues", comparison.eigenvalues, plots.eigenvalues, caption)
    caption = "The leading eigenfunctions."
    if comparison.rotated(found):
        caption += (
            " Equal eigenvalues leave them free to rotate, so the learner's are turned, within "
            "their own span, to lie nearest to the task's."
        )
    table, figure = comparison.eigenfunctions, plots.eigenfunctions
    _plot(view, "eigenfunctions", table, figure, caption, wide=True, columns=columns)


def show_tests(view: View) -> None:
    st.header("Is it Bayesian?", anchor=False)
    text.prose(
        r"Under any prior, $\sigma^2 J$ is the posterior covariance of $f$. So $J$ is symmetric "
        "with no negative eigenvalue, the order of the rows cannot matter, and the next row is "
        "expected to leave the fit where it is (the martingale property)."
    )
    call = Call(sl.bayes_tests, view.learner, view.task, noise=view.noise, prompts=TEST_PROMPTS)
    tests = call.result
    text.finding(f"**{text.plain(view.name)}.** {text.plain(tests.verdict)}")
    shown = words.tests_table(tests)
    shown["result"] = shown.result.replace({"passes": "✓ passes", "fails": "**✗ fails**"})
    with st.container(key="wide-tests"):
        st.table(shown.rename(columns={"learner": text.plain(view.name)}), hide_index=True)
    caption = f"Means over {tests.prompts} prompts of n = {tests.n}, ± one standard error."
    caption += " Any departure beyond rounding fails, so read its size too."
    if "Bayes rule" not in shown:
        caption += " This task has no known Bayes rule to set beside them."
    with st.container(horizontal=True, horizontal_alignment="right", key="under-tests"):
        st.caption(caption, width="stretch")
        figures.export("tests", Call(table_of, call))
    if tests.gain:
        text.finding(f"{text.plain(tests.gain)} That learner is `sl.order_averaged(learner)`.")


def show_posterior(view: View) -> None:
    st.header("A posterior from a point predictor", anchor=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("$J$ also says how unsure the learner is. Give it more rows:", width="content")
        most = min(view.learner.traits.max_n or 65, view.task.max_n or 65)
        lengths = [n for n in (2, 4, 8, 16, 64) if n < most]
        url.mirror(
            st.segmented_control, "Rows", "band_n", view.n if view.n in lengths else None,
            lambda n: url.choose(n=n), options=lengths, format_func="n = {}".format,
            required=True, label_visibility="collapsed",
        )  # fmt: skip
    near, rule = views_near(view), setting.bayes_rule(view.task, view.noise)
    exact = rule if rule is not None and rule.traits.linear else None
    ends = comparison.line_along(view.task, points=2)
    typical = Call(sl.sample, view.task, n=min(64, most), noise=view.noise, seed=view.seed).result
    low, high = padded(np.append(typical.y, view.prompt.y), 0.45)

    def table_at(n: int) -> Call[pd.DataFrame]:
        return Call(band, view.learner, near(view.noise, n).sample, ends, view.noise, exact)

    def figure_at(n: int) -> Call[go.Figure]:
        prompt = near(view.noise, n).sample
        return Call(plots.posterior, table_at(n), prompt, view.name, (low, high))

    left, right = st.columns([3, 2], gap="medium")
    with left:
        caption = (
            f"{LEVEL:.0%} intervals for f. The grey band, σ‖row of J‖, counts the noise in the fit "
            "and leaves out its bias."
        )
        if missing := table_at(view.n).result.lower.isna().mean():
            caption += (
                f" At {percent(missing)} of these x, J implies no posterior, so none is drawn."
            )
        live.plot("posterior", figure_at, table_at(view.n), caption, asked={"n": view.n})
    with right:
        table = Call(coverage, view.learner, view.task, view.n, view.noise, COVERAGE_PROMPTS, 0)
        caption = f"On {COVERAGE_PROMPTS} fresh prompts of n = {view.n}, ± one standard error."
        figures.plot("coverage", Call(plots.coverage, table, view.name), table, caption)


def _name(view: View, depth: int) -> str:
    return f"depth-{depth}" if depth else view.name


def _implied(view: View, depth: int = 0) -> Call[ImpliedPrior]:
    """For the chosen learner, or for another of its depth family."""
    learner = view.family.get(_name(view, depth), view.learner)
    return Call(sl.implied_prior, learner, view.task, view.noise)


def _plot(
    view: View,
    name: str,
    tabulate: Callable[..., pd.DataFrame],
    draw: Callable[..., go.Figure],
    caption: str,
    *arguments: Any,
    wide: bool = False,
    **style: Any,
) -> None:
    """A figure of the implied prior, which follows the depth slider."""

    def table_at(depth: int = 0) -> Call[pd.DataFrame]:
        return Call(tabulate, _implied(view, depth), *arguments)

    def figure_at(depth: int = 0) -> Call[go.Figure]:
        return Call(draw, table_at(depth), _name(view, depth), **style)

    live.plot(name, figure_at, table_at(), caption, ahead=depth_slider(view), wide=wide)
