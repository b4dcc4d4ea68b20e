"""The loss, kernel and fit of a model in training, beside the Bayes rule's."""

from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....catalog import reference_of
from ....diagnostics.kernel import distance, entries
from ....formatting import counted, fixed, percent
from ....inputs import Array
from ....learners.base import Learner
from ....training.history import WINDOW
from ....training.recipe import Recipe
from ....views.plots.kernels import CLIPPING
from ....views.plots.training import loss_curves
from ... import figures, text
from ...calls import Call
from ..kernels import fit, fits_figure, fits_table, heatmaps_figure, weights
from ..training.history import loss_curve
from .visit import NAME

BAYES = "Bayes"
HEIGHT = 300
SPAN = (-1.0, 1.0)


class Drawing(NamedTuple):
    figure: Call[go.Figure]
    table: Call[pd.DataFrame]
    caption: str


class Watch:
    """A place for each figure, redrawn as the model changes."""

    def __init__(self, recipe: Recipe) -> None:
        task = recipe.task
        self.prompt = Call(sl.sample, task, n=recipe.n)
        bayes = reference_of(task)
        assert bayes is not None  # the page offers only the Legendre task
        self.bayes = bayes
        left, right = st.columns([2, 3])
        self.verdict = st.empty()
        self.areas = {"my-loss": left, "my-kernel": right, "my-fit": st.container()}
        self.canvases = {}
        for name, area in self.areas.items():
            with area:
                self.canvases[name] = figures.Canvas(name)
        self.invitation = left.empty()

    def update(self, model: Learner) -> None:
        for name, drawing in self._drawings(model, self._each(weights, model)).items():
            self.canvases[name].draw(drawing.figure.run_here())

    def finish(self, model: Learner | None) -> None:
        """The figures with their exports. With no model, they show what it should learn."""
        if model is None:
            self.invitation.info(
                "Press **Train**, and the loss will fall here. The model's kernel will form "
                "beside that of the Bayes rule, which is the best that it could learn."
            )
        matrices = self._each(weights, model)
        for name, drawing in self._drawings(model, matrices).items():
            with self.areas[name]:
                self.canvases[name].finish(*drawing)
        if model is not None:
            with self.verdict:
                text.finding(_verdict(model, matrices[NAME].result, matrices[BAYES].result))

    def _each(self, function: Any, model: Learner | None, *more: Any) -> dict[str, Call[Array]]:
        ours = {} if model is None else {NAME: _uncached(Call(function, model, self.prompt, *more))}
        return ours | {BAYES: Call(function, self.bayes, self.prompt, *more)}

    def _drawings(
        self, model: Learner | None, matrices: dict[str, Call[Array]]
    ) -> dict[str, Drawing]:
        curves = self._each(fit, model, SPAN)
        style = {"chosen": NAME, "reference": BAYES, "height": HEIGHT}
        drawings = {
            "my-kernel": Drawing(
                Call(heatmaps_figure, self.prompt, matrices),
                Call(entries, matrices),
                f"J on one prompt. {CLIPPING}",
            ),
            "my-fit": Drawing(
                Call(fits_figure, self.prompt, curves, SPAN, **style),
                Call(fits_table, curves, SPAN),
                "The same prompt, which is not among those of the training.",
            ),
        }
        if model is not None:
            losses = _uncached(Call(loss_curve, model))
            figure = Call(loss_curves, {NAME: losses}, height=HEIGHT)
            drawings["my-loss"] = Drawing(figure, losses, f"Means of {WINDOW} steps.")
        return drawings


def _uncached(call: Call[Any]) -> Call[Any]:
    """A model that changes every second would only crowd the cache that all visitors share."""
    call.known(call.run_here())
    return call


def _verdict(model: Learner, ours: Array, best: Array) -> str:
    last = sl.training_log(model).losses.tail(WINDOW)
    return (
        f"Over the last {counted(len(last), 'step')}, the loss is "
        f"**{fixed(last.loss.mean() / last.floor.mean(), 2)}** times the Bayes floor. The kernel "
        f"is **{percent(distance(ours, best))}** away from the Bayes rule's, with df "
        f"**{fixed(ours.trace())}** against **{fixed(best.trace())}**."
    )
