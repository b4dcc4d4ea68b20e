"""The tour's first steps: a column of J, a row of J, and all of J beside the Bayes rule's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....diagnostics.kernel import GRID_POINTS, distance, entries
from ....formatting import fixed, percent
from ....inputs import Array
from ....learners.base import Learner
from ....tasks import Prompt
from ....tasks.legendre import Legendre
from ....views.plots import tour as tour_plots
from ....views.plots.kernels import CLIPPING, Span
from ... import calls, live, picker, text
from ...calls import Call
from ...view import View
from .. import kernels
from ..kernels import fit, heatmaps_figure, weights
from . import drag
from . import layout as tour


def move_a_label() -> None:
    view = tour.view(usual_n=12)  # few enough that each label can be seen to matter
    tour.try_this("Drag a point up or down, and let go. Then make it an outlier.")
    with st.container():
        scene = drag.scene(view)
    points, column = st.columns([3, 2])
    with points:
        drag.show_points(scene, tour.SHORT - 30)
    with column:
        drag.show_column(scene, tour.SHORT - 30)
    text.finding(drag.statement(scene))
    with st.container(horizontal=True, vertical_alignment="center"):
        tour.onward("linearity.py", "Linearity: how far can J be trusted?", view)
        drag.export_fit(scene)


def prediction(learner: Learner, prompt: Prompt, query: Any) -> Array:
    values: Array = sl.predict(learner, prompt.x, prompt.y, np.ravel(query))
    return values.reshape(np.shape(query))


def row_table(prompt: Prompt, row: Array) -> pd.DataFrame:
    return pd.DataFrame({"x": prompt.x[:, 0], "y": prompt.y, "weight": row})


def row_figure(prompt: Prompt, span: Span, curve: Array, row: Array, **style: Any) -> go.Figure:
    return tour_plots.row(prompt, np.linspace(*span, GRID_POINTS), curve, row, **style)


def _at_depth(view: View, depth: int) -> View:
    name = f"depth-{depth}"
    return replace(view, name=name, learner=picker.learner(name)) if depth else view


def weigh_the_labels() -> None:
    view = tour.view(usual_n=32)
    with tour.try_this("Move the query towards an edge. Which labels count now?"):
        query = kernels.query_slider(view, width=260)
        live.play("query")
    near, span = kernels.views_near(view), kernels.query_span(view)

    def figure(noise: float, n: int, query: Any, depth: int = 0) -> Call[go.Figure]:
        at = _at_depth(near(noise, n), depth)
        curve = Call(fit, at.learner, at.sample, span)
        row = Call(weights, at.learner, at.sample, query)
        style = {"query": query, "name": at.name, "height": tour.TALL}
        return Call(row_figure, at.sample, span, curve, row, **style)

    def words(noise: float, n: int, query: Any, depth: int = 0) -> Any:
        at = _at_depth(near(noise, n), depth)
        row, real = calls.values(
            [Call(f, at.learner, at.sample, query) for f in (weights, prediction)]
        )
        state = np.vectorize(_state_sum, excluded={0})
        return state(at, row @ at.prompt.y, real).tolist()

    sliders: dict[str, Any] = {
        "ahead": {"query": query, **kernels.depth_slider(view)},
        "asked": kernels.prompt_sliders(view),
    }
    table = Call(row_table, view.sample, Call(weights, view.learner, view.sample, query))
    left, right = tour.figure_and_finding()
    with left:
        caption = "Raising a blue label raises the prediction; raising an orange one lowers it."
        live.plot("row", figure, table, caption, stacked="query", click=("query", "x"), **sliders)
    with right:
        live.finding("sum", words, stacked="query", **sliders)
        tour.onward("kernels.py", "More kernels", view, query=query)


def _state_sum(view: View, weighted: float, real: float) -> str:
    close = abs(weighted - real) <= 0.1 * np.abs(view.prompt.y).max()
    return (
        f"Multiply each label by its weight, and add them up: **{fixed(weighted, 2)}**.\n\n"
        f"What {text.plain(view.name)} really predicts there: **{fixed(real, 2)}**.\n\n"
    ) + (
        "So here it acts much like a weighted sum of the labels: a **linear smoother**."
        if close
        else "So here it is more than a weighted sum, and its weights hold only for small moves."
    )


def meet_the_bayes_rule() -> None:
    view = tour.view(usual_n=64)
    by_depth = kernels.depth_slider(view)
    suggestion = (
        "Go from depth 1 to depth 8. Do the two pictures grow alike?"
        if by_depth
        else "Compare this learner with the transformers of each depth."
    )
    with tour.try_this(suggestion):
        tour.depth_buttons(view)
    near, reference = kernels.views_near(view), view.reference_name

    def matrices(noise: float, n: int, depth: int = 0) -> dict[str, Call[Array]]:
        at = _at_depth(near(noise, n), depth)
        shown = {name: m for name, m in at.learners.items() if name in (at.name, reference)}
        return {name: Call(weights, learner, at.sample, None) for name, learner in shown.items()}

    def figure(noise: float, n: int, depth: int = 0) -> Call[go.Figure]:
        prompt = near(noise, n).sample
        return Call(heatmaps_figure, prompt, matrices(noise, n, depth), span=view.task.x_range)

    def words(noise: float, n: int, depth: int = 0) -> str:
        (name, J), (_, S) = calls.values(matrices(noise, n, depth)).items()
        return (
            f"J of {text.plain(name)} is **{percent(distance(J, S))}** away from the "
            f"{text.plain(reference)} matrix S, measured as ‖J\u00a0−\u00a0S‖/‖S‖."
        )

    asked = kernels.prompt_sliders(view)
    left, right = tour.figure_and_finding()
    with left:
        table = Call(entries, matrices(**asked))
        live.plot("kernels", figure, table, CLIPPING, ahead=by_depth, asked=asked)
    with right:
        kernels.play_n(view)
        text.prose("Each row is one query's kernel, as in the last step, seen from above.")
        if view.task != Legendre():
            text.finding(
                f"This learner brings its own curves, of the task {text.plain(view.task)}."
                + (" Their Bayes rule is not known." if view.reference is None else "")
            )
        if view.reference is not None:
            live.finding("distance", words, ahead=by_depth, asked=asked)
        tour.onward("kernels.py", "All four depths" if by_depth else "More kernels", view)
