"""The figures of the kernels page, which the tour shows too."""

import numpy as np
import pandas as pd

from ...diagnostics import kernel as diagnostics
from ...diagnostics.kernel import Kernel
from ...errors import InputError
from ...plots import kernels as plots
from .. import exports, figures, text, url
from ..service.compute import compute
from ..view import View


def reach(view: View) -> float:
    """Half the width of the x axis."""
    return 3.0 if view.task.gaussian_x else 1.0


def kernels_of(view: View) -> dict[str, Kernel]:
    """The family's and the reference's. A reference that cannot fit the prompt is left out."""
    at = diagnostics.grid(reach(view)) if view.task.d == 1 else None
    found = {}
    for name, learner in view.with_reference.items():
        try:
            found[name] = compute(diagnostics.kernel, learner, view.prompt.x, view.prompt.y, at)
        except InputError as error:
            if name in view.family:
                raise
            text.left_out("The reference", error)
    return found


def chosen_query(view: View) -> float | None:
    return url.number("query", -reach(view), reach(view), 0.0) if view.task.d == 1 else None


def _choose_query(query: float) -> None:
    url.choose(query=float(query))


def show_fits(view: View, kernels: dict[str, Kernel], query: float | None = None) -> None:
    if view.task.d > 1:
        fitted = {name: kernel.fitted for name, kernel in kernels.items()}
        figures.show(
            plots.against(view.prompt.f, fitted, "noiseless value f", "fit", view.reference_name),
            "fits",
            lambda: pd.DataFrame({"f": view.prompt.f} | fitted),
            view.setup_code(kernels)
            + "fits = {name: sl.predict(m, x, y) for name, m in learners.items()}\n"
            "table = pd.DataFrame({'f': prompt.f} | fits)",
            f"x has {view.task.d} columns, so each row's fit stands against its noiseless value.",
        )
        return
    grid = diagnostics.grid(reach(view))
    curves = {name: kernel.curve for name, kernel in kernels.items()}
    figures.show(
        plots.fits(view.prompt, grid, curves, view.name, view.reference_name, query),
        "fits",
        lambda: pd.DataFrame({"x": grid} | curves),
        view.setup_code(kernels) + exports.curves_code(grid),
        "" if query is None else "Click the fit or a heatmap to move the query, the dotted line.",
        on_click=None if query is None else _choose_query,
    )


def show_heatmaps(view: View, kernels: dict[str, Kernel], query: float | None = None) -> None:
    matrices = {name: kernel.jacobian for name, kernel in kernels.items()}
    figures.show(
        plots.heatmaps(view.prompt.x, matrices, view.name, query),
        "kernels",
        lambda: diagnostics.entries(matrices),
        view.setup_code(kernels) + exports.kernels_code(view.n),
        plots.HOW_TO_READ,
        wide=len(matrices) > 1,
        on_click=None if query is None else _choose_query,
    )


def show_slice(view: View, kernels: dict[str, Kernel]) -> None:
    """The row of J at a query that a slider moves."""
    query = url.slider("Query", "query", -reach(view), reach(view), 0.0, 0.01)
    x, y, learners = view.prompt.x, view.prompt.y, view.with_reference
    rows = {name: compute(diagnostics.slice_at, learners[name], x, y, query) for name in kernels}
    figures.show(
        plots.slices(x, rows, view.name, view.reference_name, query),
        "slice",
        lambda: pd.DataFrame({"x": x[:, 0]} | rows),
        view.setup_code(kernels)
        + f"rows = {{name: sl.jacobian(m, x, y, [{query}])[0] for name, m in learners.items()}}\n"
        "table = pd.DataFrame({'x': x[:, 0]} | rows)",
        "One row of J: the weight that the prediction at the query gives each label.",
    )


def show_against_reference(view: View, kernels: dict[str, Kernel]) -> None:
    """For several columns, where there is no slice to draw."""
    matrices = {name: kernel.jacobian for name, kernel in kernels.items()}
    if view.reference_name not in matrices:
        text.finding("This prompt has no reference whose weights J could be held against.")
        return
    ours = {name: matrices[name] for name in view.family}
    figures.show(
        plots.against(
            matrices[view.reference_name], ours, f"weight in {view.reference_name}", "entry of J"
        ),
        "weights",
        lambda: diagnostics.entries(matrices),
        view.setup_code(kernels) + exports.kernels_code(view.n),
        "A point for each entry of J. On the line, learner and reference agree.",
    )


def state_distances(view: View, kernels: dict[str, Kernel]) -> None:
    if view.reference_name not in kernels:
        return
    reference = kernels[view.reference_name].jacobian
    gaps = {name: diagnostics.distance(kernels[name].jacobian, reference) for name in view.family}
    if np.isfinite(list(gaps.values())).all():
        listed = ", ".join(f"{text.plain(name)} **{gap:.0%}**" for name, gap in gaps.items())
        whose = text.plain(view.reference_name)
        text.finding(f"Distance from the {whose} matrix S here, ‖J − S‖/‖S‖: {listed}.")
