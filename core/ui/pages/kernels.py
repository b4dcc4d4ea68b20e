"""Fits, heatmaps of J and slices through it, which follow the sliders."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ...catalog import DEPTH_FAMILY, DEPTHS
from ...diagnostics.kernel import GRID_POINTS, distance, entries
from ...errors import InputError
from ...formatting import percent
from ...inputs import Array
from ...learners.base import Learner
from ...tasks import Prompt
from ...views.plots import kernels as plots
from ...views.plots import theme
from ...views.plots.kernels import Span
from .. import calls, figures, live, text, url
from ..calls import Call
from ..service.limits import require_affordable
from ..view import View

Arrays = dict[str, Array]


def weights(learner: Learner, prompt: Prompt, queries: Any = None) -> Array:
    """J at the prompt's own x, or its row for each query."""
    J: Array = sl.jacobian(
        learner, prompt.x, prompt.y, None if queries is None else np.ravel(queries)
    )
    return J[0] if np.isscalar(queries) else J


def fit(learner: Learner, prompt: Prompt, span: Span | None = None) -> Array:
    """On a grid over `span`, or at the prompt's own x."""
    grid = None if span is None else np.linspace(*span, GRID_POINTS)
    fitted: Array = sl.predict(learner, prompt.x, prompt.y, grid)
    return fitted


def fits_table(curves: Arrays, span: Span) -> pd.DataFrame:
    return pd.DataFrame({"x": np.linspace(*span, GRID_POINTS)} | curves)


def fits_figure(prompt: Prompt, curves: Arrays, span: Span, **style: Any) -> go.Figure:
    return plots.fits(prompt, np.linspace(*span, GRID_POINTS), curves, **style)


def heatmaps_figure(prompt: Prompt, matrices: Arrays, **style: Any) -> go.Figure:
    return plots.heatmaps(prompt.x, matrices, **style)


def slices_table(prompt: Prompt, rows: Arrays) -> pd.DataFrame:
    return pd.DataFrame({"x": prompt.x[:, 0]} | rows)


def slices_figure(prompt: Prompt, rows: Arrays, **style: Any) -> go.Figure:
    return plots.slices(prompt.x, rows, under_heatmaps=True, **style)


def truth_table(prompt: Prompt, fitted: Arrays) -> pd.DataFrame:
    return pd.DataFrame({"f": prompt.f} | fitted)


def truth_figure(prompt: Prompt, fitted: Arrays, reference: str) -> go.Figure:
    return plots.against(prompt.f, fitted, "noiseless value f", "fit", reference, 270)


def agreement_figure(matrices: Arrays, reference: str) -> go.Figure:
    ours = {name: J for name, J in matrices.items() if name != reference}
    return plots.against(matrices[reference], ours, f"weight in {reference}", "entry of J", "", 270)


def prompt_sliders(view: View) -> dict[str, Any]:
    """The sliders that need a new J, as `live.plot` takes them."""
    return {"noise": view.noise, "n": view.n}


def depth_slider(view: View) -> dict[str, int]:
    return {"depth": DEPTHS[DEPTH_FAMILY.index(view.name)]} if view.name in DEPTH_FAMILY else {}


def views_near(view: View) -> Callable[[float, int], View]:
    """The view at another noise and n, within the same limit of cost."""

    @cache
    def at(noise: float, n: int) -> View:
        require_affordable(view.learner, n, view.task.d, "")
        return view if (noise, n) == (view.noise, view.n) else replace(view, noise=noise, n=n)

    return at


def query_span(view: View) -> Span:
    """Where a query may lie: among the prior's x, or for a forecaster beyond them."""
    span = view.task.x_range
    low, high = plots.forecast_span(span) if view.learner.traits.forecasts else span
    step = theme.round_step((high - low) / 300)
    return round(math.ceil(low / step - 1e-9) * step, 12), round(
        math.floor(high / step + 1e-9) * step, 12
    )


def query_slider(view: View, **options: Any) -> float:
    low, high = query_span(view)
    step = theme.round_step((high - low) / 300)
    middle = round(round((low + high) / 2 / step) * step, 12)
    digits = max(0, -math.floor(math.log10(step)))
    return url.slider("Query", "query", low, high, middle, step, format=f"%.{digits}f", **options)


def play_n(view: View) -> None:
    """From one row to the present n, or to the usual one, in strides that grow."""
    last = max(view.n, min(64, view.learner.traits.trained_n or 64))
    lengths = np.unique(np.geomspace(1, last, 28).round().astype(int)).tolist()
    live.play("n", lengths, "Play the rows in")


class Board:
    """The figures of one view. Each method gives a call for any values of the sliders."""

    def __init__(self, view: View) -> None:
        self.view, self.near = view, views_near(view)
        self.asked, self.reference = prompt_sliders(view), view.reference_name
        self.span = query_span(view)
        self._calls: dict[tuple[Any, ...], dict[str, Call[Array]]] = {}
        forecasts = view.learner.traits.forecasts
        self.queries = np.linspace(*self.span, plots.FORECASTS)[:, None] if forecasts else None
        self.names = list(view.family if forecasts else view.with_reference)
        if self.reference in self.names:
            try:
                calls.values(self.matrices(**self.asked)[self.reference])
            except InputError as error:
                text.left_out("The reference", error)
                self.names.remove(self.reference)

    def each(self, function: Callable[..., Array], noise: float, n: int, at: Any) -> dict[str, Any]:
        view, key = self.near(noise, n), (function, noise, n, np.asarray(at, float).tobytes())
        if key not in self._calls:  # a call remembers its key and its result
            pairs = view.learners.items()
            self._calls[key] = {k: Call(function, each, view.sample, at) for k, each in pairs}
        return {k: call for k, call in self._calls[key].items() if k in self.names}

    def matrices(self, noise: float, n: int) -> dict[str, Call[Array]]:
        return self.each(weights, noise, n, self.queries)

    def fits(self, noise: float, n: int, query: Any, depth: int = 0) -> Call[go.Figure]:
        prompt, curves = self.near(noise, n).sample, self.each(fit, noise, n, self.span)
        style = self._style(query, depth) | {"reference": self.reference}
        height = 170 if len(self.names) > 2 else 300
        return Call(fits_figure, prompt, curves, self.span, height=height, **style)

    def heatmaps(self, noise: float, n: int, query: Any = None, depth: int = 0) -> Call[go.Figure]:
        style = self._style(query, depth)
        if query is not None:
            style |= {"span": self.view.task.x_range, "queries": self.queries, "above_slices": True}
        return Call(heatmaps_figure, self.near(noise, n).sample, self.matrices(noise, n), **style)

    def slices(self, noise: float, n: int, query: Any, depth: int = 0) -> Call[go.Figure]:
        prompt, rows = self.near(noise, n).sample, self.each(weights, noise, n, query)
        style = {"reference": self.reference, "query": query}
        return Call(slices_figure, prompt, rows, span=self.view.task.x_range, **style)

    def distances(self, noise: float, n: int) -> str:
        matrices = calls.values(self.matrices(noise, n))
        S = matrices.pop(self.reference)
        listed = (f"{text.plain(k)} **{percent(distance(J, S))}**" for k, J in matrices.items())
        return f"Distance from J of {text.plain(self.reference)}: {', '.join(listed)}."

    def _style(self, query: Any, depth: int) -> dict[str, Any]:
        return {"chosen": f"depth-{depth}" if depth else self.view.name, "query": query}


def show(view: View) -> dict[str, Array]:
    """Every figure, then their captions and exports. Returns each learner's J."""
    board = Board(view)
    (_show_curves if view.task.d == 1 else _show_columns)(board)
    matrices: dict[str, Array] = calls.values(board.matrices(**board.asked))
    return matrices


def _show_curves(board: Board) -> None:
    view, asked, many = board.view, board.asked, len(board.names) > 2
    with st.container(key="board", gap=None):
        if many:
            fit_place, controls = st.columns([9, 4] if text.presenting() else [5, 3], gap="medium")
            panels = st.container(key="wide-panels", gap=None)  # they scroll together on a phone
        else:
            fit_place, panels = st.columns([9, 11] if len(board.names) == 2 else [6, 5])
            fit_place, controls = fit_place.container(), fit_place.container()
            panels = panels.container(gap=None)
    with controls, st.container(horizontal=True, vertical_alignment="center"):
        query = query_slider(view)
        play_n(view)
    ahead: dict[str, Any] = {"query": query, **depth_slider(view)}
    span = board.span
    follows: dict[str, Any] = {"ahead": ahead, "asked": asked}
    if view.learner.traits.by_differences:  # a row of J for every query would take minutes
        follows = {"asked": asked | ahead}
    rows = board.each(weights, at=query, **asked)
    curves, matrices = board.each(fit, at=span, **asked), board.matrices(**asked)
    calls.values([*reversed(matrices.values()), curves, rows])  # at once, and the slowest first
    parts = [
        (fit_place, "fits", board.fits, Call(fits_table, curves, span), "x"),
        (panels, "kernels", board.heatmaps, Call(entries, matrices), "y"),
        (panels, "slice", board.slices, Call(slices_table, view.sample, rows), "x"),
    ]
    for place, name, figure_at, table, axis in parts:
        clickable = name != "slice" or board.queries is None
        with place:
            live.plot(
                name, figure_at, table, **follows, stacked="query", exported=False,
                click=("query", axis) if clickable else None,
            )  # fmt: skip
    with st.container() if many and text.presenting() else controls:
        _state_distances(board)
    dashed = f" Dashed: {text.plain(board.reference)}." if board.reference in board.names else ""
    captions = [
        "**Fits.** Click any panel to move the query, the dotted line."
        if board.queries is None
        else "**Forecasts.** This learner answers only beyond its rows, so its queries lie there.",
        f"**Heatmaps.** {plots.HOW_TO_READ}",
        f"**Slices.** The dotted row of each heatmap.{dashed} A panel marked ÷ is scaled down.",
    ]
    for (_, name, figure_at, table, _), caption in zip(parts, captions, strict=True):
        figures.caption_and_export(name, figure_at(**asked, **ahead), table, caption)


def _show_columns(board: Board) -> None:
    """With several columns of x, there is no curve or slice to draw."""
    view, asked, reference = board.view, board.asked, board.reference

    def against_truth(noise: float, n: int) -> Call[go.Figure]:
        fitted = board.each(fit, noise, n, None)
        return Call(truth_figure, board.near(noise, n).sample, fitted, reference)

    def agreement(noise: float, n: int) -> Call[go.Figure]:
        return Call(agreement_figure, board.matrices(noise, n), reference)

    left, right = st.columns([4, 5])
    table = Call(entries, board.matrices(**asked))
    with left:
        fitted = Call(truth_table, view.sample, board.each(fit, at=None, **asked))
        caption = f"x has {view.task.d} columns. On the line, a fit is exact."
        live.plot("fits", against_truth, fitted, caption, asked=asked)
        play_n(view)
    with right:
        live.plot("kernels", board.heatmaps, table, plots.HOW_TO_READ, asked=asked)
    _state_distances(board)
    if reference in board.names:
        caption = "A point for each entry of J. On the line, learner and reference agree."
        live.plot("weights", agreement, table, caption, asked=asked)


def _state_distances(board: Board) -> None:
    if board.reference in board.names:
        live.finding("distances", board.distances, asked=board.asked)
    elif board.queries is None:
        text.prose("These prompts have no known best rule to compare J with.")
