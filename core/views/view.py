"""The record of a view, and helpers for its data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..inputs import Array
from .setting import Setting


@dataclass(frozen=True)
class View:
    """`data` makes its costly calls through `work`, and may leave sentences in `attrs["notes"]`.

    The figure, the finding and the caption read that frame and compute nothing costly.
    """

    kind: str  # its name in `sl.figure`
    data: Callable[[Setting], pd.DataFrame]
    figure: Callable[[pd.DataFrame, Setting], go.Figure] | None  # None shows the frame itself
    finding: Callable[[pd.DataFrame, Setting], Any] | None = None
    caption: str | Callable[[pd.DataFrame, Setting], str] = ""
    options: Mapping[str, Any] = field(default_factory=dict)  # with their defaults
    sliders: Sequence[str] = ()  # that the figure follows during a drag
    ahead: Sequence[str] = ()  # more such sliders, so cheap that every position is sent ahead
    stacked: str = ""  # one of `ahead` that may be an array of all its values, drawn at once
    learners: Sequence[str] | None = None  # its own, by name, if it needs none from the user
    takes_rows: bool = False  # whether a user's x and y can stand in for the task's prompt
    jacobians: Callable[[Setting], int] | None = None  # the cost of a study, for one learner
    table: Callable[[pd.DataFrame, Setting], pd.DataFrame] | None = None  # the frame, as text

    def complete(self, setting: Setting) -> Setting:
        """With this view's options and no others, at their defaults where none is given."""
        options = {name: setting.options.get(name, usual) for name, usual in self.options.items()}
        return replace(setting, options=options)

    def finding_of(self, data: pd.DataFrame, setting: Setting) -> Any:
        return self.finding(data, setting) if self.finding else ""

    def caption_of(self, data: pd.DataFrame, setting: Setting) -> str:
        return self.caption if isinstance(self.caption, str) else self.caption(data, setting)


def gather(
    pieces: Iterable[tuple[str, partial[pd.DataFrame]]], rough: partial[pd.DataFrame] | None = None
) -> pd.DataFrame:
    """The frames of jobs, under their learners' names. A page draws the first as they come."""
    names, jobs = zip(*pieces, strict=True)
    frames = work.run_pieces(jobs, rough)
    whole = pd.concat(frames, ignore_index=True)
    whole.insert(0, "learner", np.repeat(names[: len(frames)], [len(frame) for frame in frames]))
    return whole


def tidy(value: str, arrays: Mapping[str, Array], **columns: Any) -> pd.DataFrame:
    """A row for each entry of each learner's array. The `columns` broadcast to its shape."""
    stack = np.stack(list(arrays.values()))
    learner = pd.Categorical.from_codes(np.arange(len(stack)).repeat(stack[0].size), list(arrays))
    shared = {name: np.broadcast_to(cells, stack.shape).ravel() for name, cells in columns.items()}
    return pd.DataFrame({"learner": learner, **shared, value: stack.ravel()}, copy=False)


def arrays_of(data: pd.DataFrame, column: str, *shape: int) -> dict[str, Array]:
    """Each learner's array again, from a frame that `tidy` made."""
    names = data["learner"].cat.categories
    return dict(
        zip(names, data[column].to_numpy().reshape(len(names), *shape or [-1]), strict=True)
    )


def tables_of(data: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each learner's rows, in the order in which they first appear."""
    return {str(name): rows for name, rows in data.groupby("learner", sort=False, observed=True)}
