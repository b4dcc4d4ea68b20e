"""Do a construction's layers follow the plain algorithm? Its path, error, df and J, by step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import torch
from torch import Tensor

from ... import work
from ...constructions.plain import Descent
from ...constructions.unrolled import Unrolled, jacobians_by_step, unroll
from ...diagnostics import basic
from ...formatting import counted, fixed, number
from ...inputs import Array
from ...labels import is_binary
from ...learners.base import Learner
from ..plots import kernels, theme
from ..plots.panels import guide, side_by_side
from ..setting import Setting
from ..view import View, arrays_of, tidy
from .layers import OPTIONS, layer_of, panel_height, rows_of

OURS, PLAIN = "transformer", "plain loop"
POINTS = 41  # along each side of the contours' grid
SMALLEST = 1e-17  # an error of exactly 0 is drawn here
POWERS = {"type": "log", "exponentformat": "power", "nticks": 7}


def now_at(value: float, axis: str = "x") -> dict[str, Any]:
    return theme.rule("x", value) | {"xref": axis, "line": theme.GUIDE_LINE | {"dash": "solid"}}


def _steps(run: Unrolled) -> pd.DataFrame:
    steps = {"step": range(len(run.error)), "layer": run.step_layers}
    return pd.DataFrame(steps | {"error": run.error, "bound": run.bound})


def _step_shown(data: pd.DataFrame, setting: Setting) -> int:
    """The last step that the chosen layer completes."""
    done = data["layer"].to_numpy() <= layer_of(setting, data.attrs["layers"])
    return int(data["step"].to_numpy()[done].max(initial=0))


def paths(learner: Learner, x: Array, y: Array, with_df: bool) -> pd.DataFrame:
    """A row for each step of both paths, and with two columns, for each point of the contours.

    Of several descents, it is the one with the largest weight in the answer.
    """
    run = unroll(learner, x, y, x[:1])
    descents, shares, steps = run.algorithm.parts(), run.selection or {"w": 1.0}, _steps(run)
    name = max(shares, key=lambda candidate: shares[candidate])
    names, ours, plain = (
        np.split(np.array(values), len(descents), -1)[list(descents).index(name)]
        for values in (run.slots[run.weights.slots["w"]], run.iterates, run.plain_iterates)
    )
    parts = {
        OURS: steps.join(pd.DataFrame(ours, columns=names)),
        PLAIN: steps[["step"]].join(pd.DataFrame(plain, columns=names)),
    }
    if x.shape[1] == 2:
        grid = _contours(descents[name], *basic.tensors(x, y, ours))
        parts["contours"] = pd.DataFrame(grid, columns=[*names[:2], "loss"])
    if with_df:
        parts[OURS]["df"] = run.df
    data = pd.concat(parts, names=["series"]).reset_index(0).reset_index(drop=True)
    limit = run.learner.limit()
    data.attrs = {
        "coordinates": names.tolist(),
        "layers": len(run.weights.layers),
        "height": panel_height(len(run.slots)),
        "candidate": name.partition(",")[0] if run.selection else "",
        "exact_df": basic.degrees_of_freedom(limit, x, y) if with_df and limit else None,
        "limits": list(_limits(run, descents[name])),
    }
    return data


def _contours(descent: Descent, x: Tensor, y: Tensor, path: Tensor) -> Array:
    """The first two parameters and the loss (POINTS², 3), around the path and the minimum."""
    shown, limit = path[:, :2], descent.stable_rate(x)
    if limit is not None and limit < np.inf:
        bottom = replace(descent, steps=400, rate=limit / 2).iterates(x[None], y[None])[0, -1:]
        shown = torch.cat([shown, bottom])
    low, high = shown.amin(0), shown.amax(0)
    offsets = (0.75 * float((high - low).max()) or 1.0) * torch.linspace(-1, 1, POINTS).double()
    points = path[-1].repeat(POINTS**2, 1)
    points[:, :2] = (low + high) / 2 + torch.cartesian_prod(offsets, offsets).flip(1)
    return torch.column_stack([points[:, :2], descent.loss(points, x, y)]).numpy()


def _limits(run: Unrolled, descent: Descent) -> Iterator[str]:
    """Where this prompt leaves what the theory covers, or gives descent nothing to do."""
    (n, d), steps, (x,) = run.x.shape, run.weights.steps, basic.tensors(run.x)
    if descent.lasso and not run.plain_iterates.any():
        yield (
            f"w stays 0, and that is the lasso's solution: the largest |xᵀy|/n of any column is "
            f"{number(np.abs(run.x.T @ run.y).max() / n, 2)}, under the penalty of "
            f"{number(descent.lasso)}. Lower the Penalty, or draw a New prompt."
        )
        return
    if descent.stable_rate(x) is None:  # not convex
        return
    if excess := run.algorithm.excessive_rate(x):
        yield (
            f"The rate {number(excess[0])} is above 2/L = {number(excess[1])}. A step "
            "can now move points apart, so descent need not converge and no error bound holds."
        )
    if (rows := n - run.weights.held_out) < d:
        yield (
            f"With {counted(rows, 'training row')} for {d} columns, the data leave w "
            "undetermined. Only a penalty or sparsity gives a guarantee here."
        )
    elif not is_binary(run.y) and (condition := descent.condition(x)) > max(steps / 2, 5):
        yield (
            f"The condition number κ is {number(condition, 2)}. The guarantee takes 2κ "
            f"steps for each factor e of accuracy, so after {counted(steps, 'step')} w may be far "
            "from the minimum."
        )


def _path_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """On the loss contours; with more than two columns, each coordinate against the step."""
    names, step = data.attrs["coordinates"], _step_shown(data, setting)
    w, height = data[names].to_numpy(), setting["height"] or data.attrs["height"]
    ours, plain, grid = (w[data.series.to_numpy() == name] for name in (OURS, PLAIN, "contours"))
    if not len(grid):
        return theme.figure(
            [theme.line(*_joined(ours), OURS, theme.SKY), theme.line(*_joined(plain), PLAIN)],
            height,
            xaxis=theme.axis("step"),
            yaxis=theme.axis("coordinates of w"),
            shapes=[now_at(step)],
        )
    loss = data["loss"].to_numpy()[-len(grid) :].reshape(POINTS, POINTS)
    rings = {
        "type": "contour",
        "x": grid[:POINTS, 0],
        "y": grid[::POINTS, 1],
        "z": np.sqrt(loss - loss.min()),  # evenly spaced rings on a quadratic
        "contours": {"coloring": "none"},
        "ncontours": 14,
        "line": {"color": "#AAAAAA", "width": 1.5},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    across, up = ours[: step + 1, :2].T
    traces = [
        rings,
        theme.line(across, up, OURS, theme.BLUE, mode="lines+markers", marker={"size": 9}),
        theme.line(plain[:, 0], plain[:, 1], PLAIN),
        theme.points(across[-1:], up[-1:], f"step {step}", theme.VERMILION, 18, showlegend=False),
    ]
    x_axis, y_axis = (theme.axis(names[i], showgrid=False, range=grid[[0, -1], i]) for i in (0, 1))
    return theme.figure(traces, height, xaxis=x_axis, yaxis=y_axis)


def _joined(path: Array) -> tuple[Array, Array]:
    """All coordinates as one line, with gaps between them."""
    values = np.vstack([path, np.full_like(path[0], np.nan)])
    return np.tile(np.arange(len(values)), values.shape[1]), values.T.ravel()


def _agreement(data: pd.DataFrame, setting: Setting) -> str:
    step = _step_shown(data, setting)
    error, bound = data["error"].to_numpy(), data["bound"].to_numpy()
    agree = f"are within **{number(error[step], 2)}** of" if error[step] else "**equal**"
    words = f"After {counted(step, 'step')}, the transformer's coefficients {agree} a plain loop's."
    if "df" in data:
        words += f"\n\nIts df there is **{fixed(data['df'].iloc[step], 2)}**."
        if (exact := data.attrs["exact_df"]) is not None:
            words += f" The exact minimum of this loss has df **{fixed(exact, 2)}**."
        return words
    if np.isnan(bound[step]):
        return f"{words} Here no bound applies, because a step can amplify earlier errors."
    side = "**exceeds**" if (error > bound).any() else "stays under"
    return f"{words} The error {side} its bound, which is {number(bound[step], 2)} here."


def _path_caption(data: pd.DataFrame, setting: Setting) -> str:
    if "loss" not in data:
        return "With two columns, this figure shows the contours of the loss."
    whose = f" of {data.attrs['candidate']}" if data.attrs["candidate"] else ""
    held = len(data.attrs["coordinates"]) > 2
    return f"The rings are contours of the loss{whose}." + held * (
        " They are for unit 1, with the rest at their last values."
    )


def by_step(learner: Learner, x: Array, y: Array) -> tuple[pd.DataFrame, Array]:
    """The error and df after each step, and J there (steps + 1, n, n)."""
    run = unroll(learner, x, y, x[:1])
    jacobians = jacobians_by_step(run)
    data = _steps(run).assign(df=jacobians.trace(0, 1, 2), df_theory=run.df_theory)
    data.attrs = {"layers": len(run.weights.layers), "theory": run.df_theory_name}
    return data, jacobians


def _error_and_df(data: pd.DataFrame, setting: Setting) -> go.Figure:
    steps, error, bound, df, theory = data[["step", "error", "bound", "df", "df_theory"]].values.T
    error = np.maximum(error[1:], SMALLEST)
    if len(error) > 1 and error[0] < 1e-9 * error[1]:  # a link is exact at w = 0
        error[0] = np.nan
    errors = [theme.line(steps[1:], error, OURS, theme.BLUE, mode="lines+markers")]
    errors += [] if np.isnan(bound).any() else [guide(steps[1:], bound[1:], "bound")]
    dfs = [theme.line(steps, df, OURS, theme.BLUE), theme.line(steps, theory, data.attrs["theory"])]
    return side_by_side(
        [
            (errors, theme.axis("step"), theme.axis("|w − w of the plain loop|", **POWERS)),
            (dfs, theme.axis("step"), theme.axis("df = tr J")),
        ],
        gap=0.14,
        shapes=[now_at(_step_shown(data, setting), axis) for axis in ("x", "x2")],
    )


def _final_df(data: pd.DataFrame, setting: Setting) -> str:
    return (
        f"After {counted(len(data) - 1, 'step')} df is **{fixed(data['df'].iloc[-1], 3)}**. "
        f"The {data.attrs['theory']} gives {fixed(data['df_theory'].iloc[-1], 3)}."
    )


def _kernel(setting: Setting) -> pd.DataFrame:
    steps, jacobians = work.run(by_step, setting.learner, *rows_of(setting))
    step, (query, label) = _step_shown(steps, setting), np.indices(jacobians[0].shape)
    data = tidy("weight", {f"J after step {step}": jacobians[step]}, query=query, label=label)
    data.attrs["limit"] = kernels.colour_limit([jacobians[-1]])
    return data


def _kernel_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    matrices, limit = arrays_of(data, "weight", -1, setting.n), np.array(data.attrs["limit"])
    return kernels.heatmaps(setting.prompt.x, matrices, limits_of=limit)


_BY_LAYER: dict[str, Any] = {"ahead": ("layer",), "takes_rows": True}

DESCENT = View(
    "descent",
    lambda setting: work.run(paths, setting.learner, *rows_of(setting), setting["df"]),
    _path_figure,
    _agreement,
    _path_caption,
    OPTIONS | {"df": False, "height": 0},  # a height of 0 matches the stream's
    **_BY_LAYER,
)
DF_BY_STEP = View(
    "df-by-step",
    lambda setting: work.run(by_step, setting.learner, *rows_of(setting))[0],
    _error_and_df,
    _final_df,
    f"An error of 0 is drawn at {number(SMALLEST)}.",
    OPTIONS,
    **_BY_LAYER,
)
STEP_KERNEL = View(
    "step-kernel",
    _kernel,
    _kernel_figure,
    caption="Colours suit the last step, and clip beyond.",
    options=OPTIONS,
    **_BY_LAYER,
)
