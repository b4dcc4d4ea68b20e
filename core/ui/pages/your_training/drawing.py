"""The loss, kernel and fit of a model in training, beside the Bayes rule's."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from ....diagnostics import kernel as diagnostics
from ....diagnostics import prompts
from ....diagnostics.kernel import Kernel
from ....learners.base import Learner
from ....plots import kernels as kernel_plots
from ....plots.training import loss_curves
from ....training import history
from ....training.recipe import Recipe
from ... import exports, figures, text
from ...service.compute import compute
from .visit import NAME

FILE = f"{NAME}.safetensors"
BAYES = "Bayes"
HEIGHT = 300
GRID = diagnostics.grid(1.0)

_STYLE = (Path(__file__).parent / "training.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Drawing:
    figure: go.Figure
    table: pd.DataFrame
    code: str
    caption: str


class Watch:
    """A place for each figure, redrawn as the model changes."""

    def __init__(self, recipe: Recipe) -> None:
        task = recipe.task
        self.prompt = prompts.sample(task, recipe.n, None, 0)
        self.sample_code = f"sl.sample({str(task)!r}, n={recipe.n})"
        bayes = task.reference()
        assert bayes is not None  # the page offers only the Legendre task
        self.bayes = bayes
        left, right = st.columns([2, 3])
        self.verdict = st.empty()
        self.areas = {"my-loss": left, "my-kernel": right, "my-fit": st.container()}
        stacks = {name: area.container(key=f"overlaid-{name}") for name, area in self.areas.items()}
        self.places, self.previous = (
            {name: stack.empty() for name, stack in stacks.items()} for _ in range(2)
        )
        st.html(f"<style>{_STYLE}</style>")

    def update(self, model: Learner) -> None:
        self.places, self.previous = self.previous, self.places
        for name, drawing in self._drawings(model, self._kernels(model)).items():
            figures.draft(self.places[name], drawing.figure, name)

    def clear_previous(self) -> None:
        """Call it once the browser has had time to draw the update."""
        for place in self.previous.values():
            place.empty()

    def finish(self, model: Learner | None) -> None:
        """The figures with their exports. With no model, they show what it should learn."""
        self.clear_previous()
        if model is None:
            self.places["my-loss"].info(
                "Press **Train**, and the loss will fall here. The model's kernel will form "
                "beside that of the Bayes rule, which is the best that it could learn."
            )
        kernels = self._kernels(model)
        for name, drawing in self._drawings(model, kernels).items():
            with self.areas[name]:
                figures.show(
                    drawing.figure,
                    name,
                    drawing.table,
                    drawing.code,
                    drawing.caption,
                    place=self.places[name],
                )
        if model is not None:
            with self.verdict:
                text.finding(_verdict(model, kernels[NAME], kernels[BAYES]))

    def _kernels(self, model: Learner | None) -> dict[str, Kernel]:
        x, y = self.prompt.x, self.prompt.y
        # A passing model would only crowd the cache that all visitors share.
        ours = {} if model is None else {NAME: diagnostics.kernel(model, x, y, GRID)}
        return ours | {BAYES: compute(diagnostics.kernel, self.bayes, x, y, GRID)}

    def _drawings(self, model: Learner | None, kernels: dict[str, Kernel]) -> dict[str, Drawing]:
        matrices = {name: kernel.jacobian for name, kernel in kernels.items()}
        curves = {name: kernel.curve for name, kernel in kernels.items()}
        sources = {NAME: FILE, BAYES: self.bayes.label}
        setup = exports.learners_code({name: f"sl.load({sources[name]!r})" for name in kernels})
        setup += exports.prompt_code(self.sample_code)
        drawings = {
            "my-kernel": Drawing(
                kernel_plots.heatmaps(self.prompt.x, matrices),
                diagnostics.entries(matrices),
                setup + exports.kernels_code(len(self.prompt.y)),
                f"J on one prompt; the largest {kernel_plots.CLIPPED_SHARE:.1%} are clipped.",
            ),
            "my-fit": Drawing(
                kernel_plots.fits(self.prompt, GRID, curves, NAME, BAYES),
                pd.DataFrame({"x": GRID} | curves),
                setup + exports.curves_code(GRID),
                "The same prompt, which is not among those of the training.",
            ),
        } | ({} if model is None else {"my-loss": _loss(model)})
        for drawing in drawings.values():
            drawing.figure.layout.height = HEIGHT
        return drawings


def _verdict(model: Learner, ours: Kernel, best: Kernel) -> str:
    last = history.training_log(model).losses.tail(history.WINDOW)
    return (
        f"Over the last {len(last)} steps, the loss is "
        f"**{last.loss.mean() / last.floor.mean():.2f}** times the Bayes floor. The kernel is "
        f"**{diagnostics.distance(ours.jacobian, best.jacobian):.0%}** away from the Bayes "
        f"rule's, with df **{ours.df:.1f}** against **{best.df:.1f}**."
    )


def _loss(model: Learner) -> Drawing:
    losses = history.training_log(model).losses
    means = history.smoothed(losses)
    return Drawing(
        loss_curves({NAME: means}),
        means,
        exports.losses_code(f"sl.load({FILE!r})", len(losses)) + "table = means",
        f"Means of {history.WINDOW} steps.",
    )
