"""A table that is computed in pieces on every core, while its figure fills in."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from streamlit.delta_generator import DeltaGenerator

from ..diagnostics.budget import exact_rows
from . import calls, figures
from .calls import Call
from .service import limits
from .service.compute import compute_all
from .service.limits import TooCostly
from .view import View

Piece = tuple[Any, ...]


def require_affordable(view: View, table: Call[pd.DataFrame], jacobians: int) -> None:
    """Refuse a costly study at once. An estimate of tr J costs about the largest exact J."""
    rows = exact_rows(view.learner, view.n, view.task.d)
    limits.require_affordable(view.learner, rows, view.task.d, calls.script(table=table), jacobians)


def fill_in(
    table: Call[pd.DataFrame],
    function: Callable[..., pd.DataFrame],
    pieces: Sequence[Piece],
    draw: Callable[[pd.DataFrame], go.Figure],
    place: DeltaGenerator,
    name: str,
    preview: Piece | None = None,
    least: int = 1,
) -> pd.DataFrame:
    """The result of `table`, found as `function(*piece)` for each piece, one under another.

    `preview` is a quick piece, drawn only until the first real one comes. No draft has fewer
    than `least` pieces.
    """
    early = [] if preview is None else [preview]

    def draft(done: dict[int, pd.DataFrame]) -> None:
        parts = [part for index, part in done.items() if index >= len(early)]
        figure = draw(pd.concat(parts or list(done.values()), ignore_index=True))
        figures.draft(place, figure, name, key=f"draft_{name}_{len(done)}")

    try:
        parts = compute_all(function, calls.values([*early, *pieces]), draft, least)[len(early) :]
    except TooCostly as error:
        raise TooCostly(str(error), calls.script(table=table)) from None
    return table.known(pd.concat(parts, ignore_index=True))
