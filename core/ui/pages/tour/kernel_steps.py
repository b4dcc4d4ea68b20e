"""The tour's first steps: a column of J, a row of J, and all of J beside the Bayes rule's."""

import numpy as np
import pandas as pd
import streamlit as st

from ....diagnostics import basic
from ....diagnostics import kernel as diagnostics
from ....plots import kernels as kernel_plots
from ....plots import tour as plots
from ....tasks.legendre import Legendre
from ... import exports, figures, text, url
from ...service.compute import compute
from .. import kernels as kernel_sections
from . import drag
from . import layout as tour


def move_a_label() -> None:
    view = tour.view(usual_n=12)  # few enough that each label can be seen to matter
    tour.try_this("Drag a point up or down, and let go. Then make it an outlier.")
    with st.container():
        scene = drag.scene(view)
    points, column = st.columns([3, 2])
    with points:
        drag.show_points(scene, tour.SHORT)
    with column:
        drag.show_column(scene, tour.SHORT)
    text.finding(drag.statement(scene))
    with st.container(horizontal=True, vertical_alignment="center"):
        tour.onward("linearity.py", "Linearity: how far can J be trusted?", view)
        st.space("stretch")
        drag.export_fit(scene)


def weigh_the_labels() -> None:
    view = tour.view(usual_n=32)
    reach, x, y = kernel_sections.reach(view), view.prompt.x, view.prompt.y
    with tour.try_this("Move the query towards an edge. Which labels count now?"):
        query = url.slider("Query", "query", -reach, reach, 0.0, 0.01, width=260)
    grid = diagnostics.grid(reach)
    fit = compute(basic.predict, view.learner, x, y, np.append(grid, query)[:, None])
    weights = compute(diagnostics.slice_at, view.learner, x, y, query)
    left, right = tour.figure_and_finding()
    with left:
        figures.show(
            plots.row(view.prompt, grid, fit[:-1], weights, query, view.name, tour.TALL),
            "row",
            lambda: pd.DataFrame({"x": x[:, 0], "y": y, "weight": weights}),
            f"{view.code}\nweights = sl.jacobian(learner, prompt.x, prompt.y, [{query}])[0]\n"
            "table = pd.DataFrame({'x': prompt.x[:, 0], 'y': prompt.y, 'weight': weights})",
            "Raising a blue label raises the prediction; an orange one lowers it.",
            on_click=lambda clicked: url.choose(query=float(clicked)),
        )
    with right:
        close = abs(weights @ y - fit[-1]) <= 0.1 * np.abs(y).max()
        text.finding(
            f"Multiply each label by its weight, and add them up: **{weights @ y:.2f}**.\n\n"
            f"What {text.plain(view.name)} really predicts there: **{fit[-1]:.2f}**.\n\n"
            + (
                "So here it acts much like a weighted sum of the labels: a **linear smoother**."
                if close
                else "So here it is more than a weighted sum, and the weights hold only locally."
            )
        )
        tour.onward("kernels.py", "More kernels", view, query=query)


def meet_the_bayes_rule() -> None:
    view = tour.view(usual_n=64)
    with tour.try_this("Go from depth 1 to depth 8. Do the two pictures grow alike?"):
        tour.depth_buttons(view)
    x, y, reference = view.prompt.x, view.prompt.y, view.reference_name
    learners = {view.name: view.learner}
    if view.reference is not None:
        learners[reference] = view.reference
    matrices = {name: compute(basic.jacobian, learner, x, y) for name, learner in learners.items()}
    left, right = tour.figure_and_finding()
    with left:
        figures.show(
            kernel_plots.heatmaps(x, matrices),
            "kernels",
            lambda: diagnostics.entries(matrices),
            view.setup_code(learners) + exports.kernels_code(view.n),
            kernel_plots.CLIPPING,
        )
    with right:
        text.prose("Each row is one query's kernel, as in the last step, seen from above.")
        if view.task != Legendre():
            text.finding(
                f"This learner brings its own curves, of the task {text.plain(view.task)}."
            )
        if reference in matrices:
            gap = diagnostics.distance(matrices[view.name], matrices[reference])
            text.finding(
                f"J of {text.plain(view.name)} is **{gap:.0%}** away from the "
                rf"{text.plain(reference)} matrix $S$, measured as ${{\|J - S\|/\|S\|}}$."
            )
        tour.onward("kernels.py", "All four depths", view)
