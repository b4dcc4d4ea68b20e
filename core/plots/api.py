"""The main figures, for a notebook or a paper."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import plotly.graph_objects as go

from ..diagnostics import arguments, basic, df_studies
from ..diagnostics.bayes.api import implied_prior
from ..diagnostics.kernel import GRID_POINTS
from ..diagnostics.linearity import linearity
from ..diagnostics.prompts import reference_for, reference_name, sample, task_of
from ..diagnostics.sure import sure_study
from ..errors import InputError
from ..formatting import listed, short_label
from ..inputs import Array
from ..learners.base import Learner
from ..loading import as_learner
from ..settings import checked, require, whole
from ..tasks import Prompt, Task
from . import df, kernels, prior, risk
from . import linearity as linearity_plots

DRAWS = 40  # of the noise, for each problem of a SURE study
PANEL, SIDES = 190, 140  # pixels


@dataclass(frozen=True)
class _Setting:
    learners: dict[str, Learner]
    task: Task
    prompt: Prompt  # the user's data, or the task's first prompt
    span: kernels.Span  # of the first column of x
    noise: float | None
    seed: int
    prompts: int | None
    query: float | None
    reference: str = ""

    @property
    def forecasts(self) -> bool:
        return any(learner.traits.forecasts for learner in self.learners.values())

    @property
    def query_span(self) -> kernels.Span:
        return kernels.forecast_span(self.span) if self.forecasts else self.span

    def each(self, function: Callable[..., Array], queries: Array | None) -> dict[str, Array]:
        x, y = self.prompt.x, self.prompt.y
        return {name: function(m, x, y, queries) for name, m in self.learners.items()}


def figure(
    kind: str,
    learners: Any,
    x: Any = None,
    y: Any = None,
    *,
    task: Any = None,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    prompts: int | None = None,
    query: float | None = None,
) -> go.Figure:
    """A Plotly figure of one learner, a list of them, or a dict of them by name.

    "fits", "kernels" (heatmaps of J) and "slices" (its row at `query`) show the data x and y, or
    else one prompt of the task. "df", "sure" and "linearity" study `prompts` prompts of the task,
    and "prior" draws functions from each learner's implied prior. The task defaults to the first
    learner's. On its prompts, the first four kinds also show its Bayes rule or other reference.
    """
    require(
        isinstance(kind, str) and kind in _KINDS,
        f"The first argument is the kind of figure: {listed(map(repr, _KINDS), 'or')}.",
    )
    named = _by_name(learners, x)
    shared = (
        arguments.seed(seed),
        None if prompts is None else whole(prompts, "prompts"),
        None if query is None else checked(query, float, "query"),
    )
    if x is None and y is None:
        _, source, rows, level = arguments.study(next(iter(named.values())), task, n, noise)
        if n is None:
            rows = min(rows, *(m.traits.max_n or rows for m in named.values()))
        drawn = sample(source, rows, level, seed)
        setting = _Setting(named, source, drawn, source.x_range, level, *shared)
        if kind in ("fits", "kernels", "slices", "df"):
            setting = _with_reference(setting)
    else:
        require(
            kind in ("fits", "kernels", "slices"),
            f"The figure {kind!r} draws many prompts from a task. Pass task= in place of x and y.",
        )
        require(x is not None and y is not None, "Pass both x and y, or neither.")
        require(
            task is None and n is None and noise is None,
            "task, n and noise choose a prompt to draw, so leave them out when you pass x and y.",
        )
        (first, inputs, labels), *_ = (arguments.context(m, x, y) for m in named.values())
        span = float(inputs[:, 0].min()), float(inputs[:, 0].max())
        given = Prompt(inputs, labels, labels, 0.0)
        setting = _Setting(named, task_of(first), given, span, None, *shared)
    made, width = _KINDS[kind](setting)
    # Built anew with validation on, which `update_layout` and its like need.
    return go.Figure(made.data, made.layout).update_layout(width=width)


def _by_name(learners: Any, x: Any) -> dict[str, Learner]:
    if isinstance(learners, Mapping):
        pairs = list(learners.items())
    else:
        pairs = [
            (None, m) for m in (learners if isinstance(learners, list | tuple) else [learners])
        ]
    require(pairs, "There is no learner to draw. Pass one, a list, or a dict of them by name.")
    named: dict[str, Learner] = {}
    for given, candidate in pairs:
        learner = as_learner(candidate, x, measured=x is None)
        name = short_label(learner.label) if given is None else str(given)
        named[f"{name} ({len(named) + 1})" if name in named else name] = learner
    return named


def _with_reference(s: _Setting) -> _Setting:
    reference = reference_for(next(iter(s.learners.values())), s.task, s.noise)
    if reference is None or s.forecasts:
        return s
    for name, learner in s.learners.items():
        if learner.key == reference.key:
            return replace(s, reference=name)
    try:
        basic.predict(reference, s.prompt.x, s.prompt.y)
    except InputError as error:
        warnings.warn(f"The reference is left out. {error}", stacklevel=3)
        return s
    name = reference_name(reference, s.learners)
    return replace(s, learners=s.learners | {name: reference}, reference=name)


def _fits(s: _Setting) -> tuple[go.Figure, int]:
    if s.prompt.x.shape[1] > 1:
        fitted = s.each(basic.predict, None)
        return kernels.against(s.prompt.y, fitted, "label y", "fit", s.reference, 480), 560
    grid = np.linspace(*s.query_span, GRID_POINTS)
    curves = s.each(basic.predict, grid[:, None])
    return kernels.fits(s.prompt, grid, curves, "", s.reference, s.query, 380), 800


def _kernels(s: _Setting) -> tuple[go.Figure, int]:
    queries = np.linspace(*s.query_span, kernels.FORECASTS)[:, None] if s.forecasts else None
    matrices = s.each(basic.jacobian, queries)
    made = kernels.heatmaps(s.prompt.x, matrices, query=s.query, span=s.span, queries=queries)
    return made, SIDES + len(matrices) * (PANEL if len(matrices) > 3 else 290)


def _slices(s: _Setting) -> tuple[go.Figure, int]:
    d = s.prompt.x.shape[1]
    require(d == 1, f"A slice runs along one column of x, and there are {d}. Draw 'kernels'.")
    query = sum(s.query_span) / 2 if s.query is None else s.query
    rows = {name: J[0] for name, J in s.each(basic.jacobian, np.array([[query]])).items()}
    made = kernels.slices(s.prompt.x, rows, s.reference, query, span=s.span)
    return made, SIDES + len(rows) * (PANEL if len(rows) > 3 else 290)


def _df(s: _Setting) -> tuple[go.Figure, int]:
    study = (s.task, s.prompts or 8, len(s.prompt.y), s.noise, s.seed)
    curves = {name: df_studies.df_by_length(m, *study) for name, m in s.learners.items()}
    return df.by_length(df_studies.stacked(curves), "", s.reference, s.task.df_ceiling), 800


def _sure(s: _Setting) -> tuple[go.Figure, int]:
    study = (s.prompts or 16, DRAWS, len(s.prompt.y), s.noise, s.seed)
    studies = {name: sure_study(m, *study, task=s.task) for name, m in s.learners.items()}
    return risk.sure_against_risk(studies), 60 + 380 * min(len(studies), risk.COLUMNS)


def _linearity(s: _Setting) -> tuple[go.Figure, int]:
    count, n = s.prompts or 32, len(s.prompt.y)
    tables = {
        name: linearity(learner, task=s.task, prompts=count, n=n, noise=s.noise, seed=s.seed)
        for name, learner in s.learners.items()
    }
    return linearity_plots.linearity(tables), 1050


def _prior(s: _Setting) -> tuple[go.Figure, int]:
    found = {name: implied_prior(m, s.task, s.noise, s.seed) for name, m in s.learners.items()}
    return prior.overview(found, s.seed), 80 + 280 * (len(found) + 1)


_KINDS = {
    "fits": _fits,
    "kernels": _kernels,
    "slices": _slices,
    "df": _df,
    "sure": _sure,
    "linearity": _linearity,
    "prior": _prior,
}
