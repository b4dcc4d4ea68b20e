"""Any view's figure or data, for a notebook or a paper."""

import importlib
import pkgutil
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..diagnostics import arguments
from ..diagnostics.prompts import task_of
from ..formatting import listed, short_label
from ..learners.base import Learner
from ..loading import as_learner
from ..settings import checked, require, unknown, whole
from ..tasks import task_from
from . import animation
from .plots import theme
from .rows import named_rows
from .setting import Setting
from .view import View

WIDTH = 800  # pixels, of a figure that does not set its own
SMALLEST_TYPE = 0.6  # of the usual size, which is then 7 points in print


def defined_views() -> list[View]:
    """A view is found by being defined in this folder."""
    modules = pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}.")
    values = [vars(importlib.import_module(module.name)).values() for module in modules]
    return [view for each in values for view in each if isinstance(view, View)]


@cache
def every_view() -> dict[str, View]:
    return {view.kind: view for view in defined_views()}


def figure(
    kind: str,
    learners: Any = None,
    x: Any = None,
    y: Any = None,
    *,
    over: str | None = None,
    values: Sequence[float] | None = None,
    width: int | None = None,
    **setting: Any,
) -> go.Figure:
    """A Plotly figure of one learner, a list of them, or a dict of them by name.

    `kind` is any figure of the dashboard, which shows this call under each one. `task`, `n`,
    `noise` and `seed` choose the prompts, and default to the first learner's. Some kinds take your
    own x and y instead, and some have options, such as `prompts` or `query`.

    `over` adds a slider and a Play button, which need no server: "n", "noise", "query" or "depth".
    `values` are its positions. Those that a learner refuses are left out.
    With a `width` in pixels, such as 330 for a paper's column, the type and height shrink to suit.
    """
    view, chosen = asked(kind, learners, x, y, **setting)
    require(view.figure, f"{kind!r} is a table. Get it with figure_data.")
    assert view.figure is not None
    if over is None:
        require(values is None, "values are a slider's positions. Name the slider with over=.")
        made = view.figure(_data(view, chosen), chosen)
        made = go.Figure(made.data, made.layout)  # with validation on, which `update_layout` needs
    else:
        with work.using(work.Remembering()):
            made = animation.animated(view, chosen, over, _positions(view, over, values))
    usual = made.layout.width or WIDTH
    if width is not None and (share := whole(width, "width", least=100) / usual) < 1:
        factor = max(share, SMALLEST_TYPE)
        small = theme.with_type_scaled(theme.as_dict(made), factor)["layout"]
        small["margin"]["autoexpand"] = True
        made.update_layout(small, height=made.layout.height * (share * factor) ** 0.5)
    return made.update_layout(width=width or usual)


def figure_data(
    kind: str,
    learners: Any = None,
    x: Any = None,
    y: Any = None,
    *,
    over: str | None = None,
    values: Sequence[float] | None = None,
    **setting: Any,
) -> pd.DataFrame:
    """The data that `figure` draws, given the same arguments. `over` adds a column "slider"."""
    view, chosen = asked(kind, learners, x, y, **setting)
    if over is None:
        require(values is None, "values are a slider's positions. Name the slider with over=.")
        return _data(view, chosen)
    with work.using(work.Remembering()):
        settings, start = animation.settings_along(
            view, chosen, over, _positions(view, over, values)
        )
        frames = {value: data for value, _, data in animation.answers(view, settings, start)}
    return pd.concat(frames, names=["slider"]).reset_index(0).reset_index(drop=True)


def _positions(view: View, over: str, values: Any) -> list[Any] | None:
    if values is None:
        return None
    require(np.ndim(values) == 1 and len(values), "values must be a list of a slider's positions.")
    kind = float if over in ("noise", "query") or isinstance(view.options.get(over), float) else int
    return [checked(value, kind, "each of values") for value in np.asarray(values).tolist()]


def asked(
    kind: str,
    learners: Any = None,
    x: Any = None,
    y: Any = None,
    *,
    task: Any = None,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    chosen: str = "",
    **options: Any,
) -> tuple[View, Setting]:
    """The view and its setting, from a user's arguments."""
    views = every_view()
    require(
        isinstance(kind, str) and kind in views,
        f"The first argument is the kind of figure: {listed(map(repr, sorted(views)), 'or', 99)}.",
    )
    view, seed = views[kind], arguments.seed(seed)
    named = _by_name(view.learners if learners is None else learners, x)
    require(
        named or view.learners is not None,
        "There is no learner to draw. Pass one, a list, or a dict of them by name.",
    )
    if chosen and chosen not in named:
        raise unknown("learner", chosen, list(named))
    options, first = _checked(view, options), named.get(chosen) or next(iter(named.values()), None)
    if x is None and y is None:
        if first is None:
            prior, rows = task_from(task or "legendre"), whole(64 if n is None else n, "n")
        else:
            _, prior, rows, noise = arguments.study(first, task, n, noise)
        if n is None:
            rows = min([rows, *(model.traits.max_n or rows for model in named.values())])
        for model in named.values():
            arguments.prepare_for(model, prior, rows)
        return view, view.complete(Setting(named, prior, rows, noise, seed, chosen, None, options))
    require(
        view.takes_rows and named,
        f"The figure {kind!r} draws its prompts from a task. Pass task= in place of x and y.",
    )
    require(x is not None and y is not None, "Pass both x and y, or neither.")
    require(
        task is None and n is None and noise is None,
        "task, n and noise choose a prompt to draw, so leave them out when you pass x and y.",
    )
    coded = {name: arguments.coded(each, x, fill=True) for name, each in named.items()}
    named = {name: each for name, (each, _, _) in coded.items()}
    (model, inputs, labels), *_ = (arguments.context(*each[:2], y) for each in coded.values())
    given = named_rows(inputs, labels, x, y)
    setting = Setting(named, task_of(model), len(labels), None, seed, chosen, given, options)
    return view, view.complete(setting)


def _data(view: View, setting: Setting) -> pd.DataFrame:
    data = view.data(setting)
    for note in data.attrs.get("notes", ()):
        warnings.warn(note, stacklevel=3)
    return data


def _checked(view: View, options: dict[str, Any]) -> dict[str, Any]:
    """An option has the type of its default. Every kind accepts `prompts` and `query`."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name == "prompts":
            given[name] = whole(value, name)
        elif name == "query":
            given[name] = checked(value, float, name)
        elif name not in view.options:
            raise unknown(f"option of {view.kind!r}", name, ["task", "n", "noise", *view.options])
        elif isinstance(usual := view.options[name], int | float | str):
            given[name] = checked(value, type(usual), name)
    return given


def _by_name(learners: Any, x: Any) -> dict[str, Learner]:
    if isinstance(learners, Mapping):
        pairs = list(learners.items())
    elif isinstance(learners, list | tuple):
        pairs = [(None, learner) for learner in learners]
    else:
        pairs = [] if learners is None else [(None, learners)]
    named: dict[str, Learner] = {}
    for given, candidate in pairs:
        learner = as_learner(candidate, x, measured=x is None)
        name = short_label(learner.label) if given is None else str(given)
        named[f"{name} ({len(named) + 1})" if name in named else name] = learner
    return named
