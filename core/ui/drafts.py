"""A figure that fills in, while its table is computed in pieces on every core."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from .. import catalog
from ..diagnostics import basic
from ..diagnostics.budget import exact_rows
from ..errors import InputError
from ..tasks import Prompt
from ..views.plots import kernels
from . import calls, figures, picker
from .calls import Call
from .service import limits
from .service.compute import compute_all, compute_requests
from .view import View

Piece = tuple[Any, ...]


def require_affordable(view: View, table: Call[pd.DataFrame], jacobians: int) -> None:
    """Refuse a costly study at once. An estimate of tr J costs about the largest exact J."""
    rows = exact_rows(view.learner, view.n, view.task.d)
    limits.require_affordable(view.learner, rows, view.task.d, calls.script(table=table), jacobians)


def show_kernel_meanwhile(name: str, prompt: Prompt, slow: Iterable[Call[Any]], what: str) -> None:
    """A visitor's model may be large, so its J is on show until `slow` has been computed."""
    if name.partition(":")[0] in catalog.names():
        return
    place, shown = st.empty(), False

    def show(done: dict[int, Any]) -> None:
        nonlocal shown
        if 0 in done and not shown:
            shown = True
            with place.container():
                st.caption(f"{what} takes many prompts. Meanwhile, this is J on one of them.")
                with st.columns([2, 3])[0]:
                    figures.Canvas("meanwhile").draw(kernels.heatmaps(prompt.x, {name: done[0]}))

    kernel = Call(basic.jacobian, picker.learner(name), prompt.x, prompt.y)
    with suppress(InputError):  # the call says why, once the page asks for it
        compute_requests(calls.requests([kernel, *slow]), show)
    place.empty()


class Draft:
    """`draw(table)` gives the figure's call, for the whole table or for a part of it."""

    def __init__(
        self,
        name: str,
        table: Call[pd.DataFrame],
        draw: Callable[[Any], Call[go.Figure]],
        wide: bool = False,
    ) -> None:
        self.table, self.draw, self._canvas = table, draw, figures.Canvas(name, wide)

    def fill(
        self,
        function: Callable[..., pd.DataFrame],
        pieces: Sequence[Piece],
        preview: Piece | None = None,
        least: int = 1,
    ) -> pd.DataFrame:
        """The table, found as `function(*piece)` for each piece, one under another.

        `preview` is a quick piece, drawn only until the first real one comes. No draft has fewer
        than `least` pieces.
        """
        early = [] if preview is None else [preview]

        def show(done: dict[int, pd.DataFrame]) -> None:
            parts = [part for index, part in done.items() if index >= len(early)]
            figure = self.draw(pd.concat(parts or list(done.values()), ignore_index=True))
            self._canvas.draw(figure.run_here())

        try:
            parts = compute_all(function, calls.values([*early, *pieces]), show, least)
        except limits.TooCostly as error:
            raise limits.TooCostly(str(error), calls.script(table=self.table)) from None
        return self.table.known(pd.concat(parts[len(early) :], ignore_index=True))

    def finish(self, caption: str) -> None:
        self._canvas.finish(self.draw(self.table), self.table, caption)
