"""Which labels move a prediction? Fits, heatmaps of J, and slices through it, on one prompt."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..diagnostics import basic
from ..diagnostics.kernel import GRID_POINTS, unexplained
from ..errors import InputError
from ..formatting import share
from ..inputs import Array
from ..settings import require
from .plots import kernels as plots
from .setting import Setting
from .view import View, arrays_of, tidy
from .words import plain

SIDES = 140  # pixels, beside a row of panels


def forecasts(setting: Setting) -> bool:
    return any(learner.traits.forecasts for learner in setting.learners.values())


def span(setting: Setting) -> plots.Span:
    """Of the first column of x."""
    if setting.given is None:
        return setting.task.x_range
    return float(setting.given.x[:, 0].min()), float(setting.given.x[:, 0].max())


def query_span(setting: Setting) -> plots.Span:
    """Where a query may lie: among the x, or for a forecaster beyond them."""
    return plots.forecast_span(span(setting)) if forecasts(setting) else span(setting)


def answers(
    function: Callable[..., Array], setting: Setting, queries: Array | None
) -> tuple[dict[str, Array], list[str]]:
    """Each learner's answer on the prompt, then the reference's, and a note if that one refuses."""
    learners = setting.learners if forecasts(setting) else setting.with_reference
    rows = setting.prompt.x, setting.prompt.y, queries
    jobs = {name: partial(function, learner, *rows) for name, learner in learners.items()}
    try:
        return dict(zip(jobs, work.run_all(jobs.values()), strict=True)), []
    except InputError as error:
        own = work.run_all(jobs[name] for name in setting.learners)
        return dict(zip(setting.learners, own, strict=True)), [
            f"The reference is left out. {error}"
        ]


def _fits(setting: Setting) -> pd.DataFrame:
    prompt = setting.prompt
    if prompt.x.shape[1] > 1:
        return tidy("fit", answers(basic.predict, setting, None)[0], y=prompt.y, f=prompt.f)
    grid = np.linspace(*query_span(setting), GRID_POINTS)
    return tidy("fit", answers(basic.predict, setting, grid[:, None])[0], x=grid)


def _fits_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    fits, reference, height = arrays_of(data, "fit"), setting.reference_name, setting["height"]
    if "x" not in data:
        truth = "label y" if setting.given else "noiseless value f"
        return plots.against(setting.prompt.f, fits, truth, "fit", reference, height)
    grid = data.x.to_numpy()[:GRID_POINTS]
    return plots.fits(
        setting.prompt, grid, fits, setting.chosen, reference, setting["query"], height
    )


def _fits_caption(data: pd.DataFrame, setting: Setting) -> str:
    if "x" not in data:
        return f"**Fits.** x has {setting.prompt.x.shape[1]} columns. On the line, a fit is exact."
    if forecasts(setting):
        return "**Forecasts.** This learner answers only beyond its rows, so its queries lie there."
    if setting["query"] is None:
        return "**Fits.** The dots are the prompt's labels."
    return "**Fits.** Click any panel to move the query, the dotted line."


def _forecast_queries(setting: Setting) -> Array | None:
    return (
        np.linspace(*query_span(setting), plots.FORECASTS)[:, None] if forecasts(setting) else None
    )


def _jacobians(setting: Setting) -> pd.DataFrame:
    matrices, notes = answers(basic.jacobian, setting, _forecast_queries(setting))
    query, label = np.indices(matrices[setting.name].shape)
    data = tidy("weight", matrices, query=query, label=label)
    data.attrs["notes"] = notes
    return data


def matrices_of(data: pd.DataFrame, setting: Setting) -> dict[str, Array]:
    return arrays_of(data, "weight", -1, setting.n)


def _heatmaps(data: pd.DataFrame, setting: Setting) -> go.Figure:
    matrices = matrices_of(data, setting)
    figure = plots.heatmaps(
        setting.prompt.x,
        matrices,
        setting.chosen,
        setting["query"],
        span=span(setting),
        queries=_forecast_queries(setting),
        above_slices=setting["compact"],
    )
    return _sized(figure, len(matrices))


def _shares(data: pd.DataFrame, setting: Setting) -> str:
    matrices, reference = matrices_of(data, setting), setting.reference_name
    if reference not in matrices:
        return (
            "" if forecasts(setting) else "These prompts have no known best rule to compare J with."
        )
    S = matrices.pop(reference)
    if not matrices:
        return f"{plain(reference)} is the reference for these prompts."
    gaps = {name: unexplained(J, S) for name, J in matrices.items()}
    listed = (
        f"{plain(k)} **{share(gap) if gap >= 0 else 'has J = 0'}**" for k, gap in gaps.items()
    )
    return f"Share of J unexplained by {plain(reference)}: {', '.join(listed)}."


def _agreement(data: pd.DataFrame, setting: Setting) -> go.Figure:
    matrices, reference = matrices_of(data, setting), setting.reference_name
    require(reference in matrices, "These prompts have no known best rule to compare J with.")
    S = matrices.pop(reference)
    return plots.against(
        S, matrices or {reference: S}, f"weight in {reference}", "entry of J", "", 270
    )


def query_of(setting: Setting) -> Any:
    """A number, or an array of them for a stacked figure."""
    return sum(query_span(setting)) / 2 if setting["query"] is None else setting["query"]


def queries_of(setting: Setting) -> Array:
    d = setting.prompt.x.shape[1]
    require(d == 1, f"A slice runs along one column of x, and there are {d}. Draw 'kernels'.")
    return np.reshape(query_of(setting), (-1, 1)).astype(float)


def _rows(setting: Setting) -> pd.DataFrame:
    x, queries = setting.prompt.x, queries_of(setting)
    return tidy("weight", answers(basic.jacobian, setting, queries)[0], query=queries, x=x[:, 0])


def _slices(data: pd.DataFrame, setting: Setting) -> go.Figure:
    query = query_of(setting)
    rows = arrays_of(data, "weight", *np.shape(query), setting.n)
    style: dict[str, Any] = {"span": span(setting), "under_heatmaps": setting["compact"]}
    figure = plots.slices(setting.prompt.x, rows, setting.reference_name, query, **style)
    return _sized(figure, len(rows) if setting["compact"] else 1)


def _slices_caption(data: pd.DataFrame, setting: Setting) -> str:
    reference = setting.reference_name
    dashed = f" Dashed: {plain(reference)}." if reference in data.learner.cat.categories else ""
    return f"**Slices.** The dotted row of each heatmap.{dashed} A panel marked ÷ is scaled down."


def _sized(figure: go.Figure, panels: int) -> go.Figure:
    figure.layout.width = SIDES + panels * (190 if panels > 3 else 290)
    return figure


ON_ONE_PROMPT: dict[str, Any] = {
    "sliders": ("noise", "n"),
    "ahead": ("query", "depth"),
    "stacked": "query",
    "takes_rows": True,
}
_PANELS = {"query": None, "compact": False}  # compact: heatmaps and slices share one x axis

FITS = View(
    "fits",
    _fits,
    _fits_figure,
    None,
    _fits_caption,
    {"query": None, "height": 380},
    **ON_ONE_PROMPT,
)
KERNELS = View(
    "kernels",
    _jacobians,
    _heatmaps,
    _shares,
    f"**Heatmaps.** {plots.HOW_TO_READ}",
    _PANELS,
    **ON_ONE_PROMPT,
)
SLICES = View("slices", _rows, _slices, None, _slices_caption, _PANELS, **ON_ONE_PROMPT)
AGREEMENT = View(
    "agreement",
    _jacobians,
    _agreement,
    caption="A point for each entry of J. On the line, learner and reference agree.",
    sliders=("noise", "n"),
)
