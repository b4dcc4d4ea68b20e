"""How does it learn its smoother? The loss, the kernel and df over the steps of training."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..checkpoints.foreign.convert import ConvertedLearner
from ..diagnostics import basic
from ..diagnostics.kernel import unexplained
from ..diagnostics.prompts import task_of
from ..errors import InputError
from ..formatting import counted, fixed, share
from ..learners.base import Learner
from ..settings import require, unknown
from ..training.history import training_log
from .plots import theme
from .plots.panels import padded, side_by_side
from .setting import Setting
from .view import View, tables_of
from .words import plain

WINDOW = 200  # steps, of the moving averages
DRAWN_STEPS = 400  # about as many points as a loss curve needs
MOST_SNAPSHOTS = 12  # each costs a whole J


def _losses(setting: Setting) -> pd.DataFrame:
    """A row per step: the loss and its floor on that batch, and their moving averages."""
    tables = []
    for name, learner in setting.learners.items():
        losses = training_log(learner).losses
        means = losses[["loss", "floor"]].rolling(WINDOW, min_periods=1).mean()
        losses.insert(0, "learner", name)
        tables.append(losses.join(means.add_prefix("mean_")))
    return pd.concat(tables, ignore_index=True)


def _loss_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Models that saw the same batches share one floor."""
    curves = {
        name: rows.iloc[:: -max(1, len(rows) // DRAWN_STEPS)].iloc[::-1]
        for name, rows in tables_of(data).items()
    }
    colours, traces, floors = theme.colours(list(curves)), [], {}
    for name, curve in curves.items():
        steps = curve.step.to_numpy()
        traces.append(theme.line(steps, curve.mean_loss.to_numpy(), name, colours[name]))
        traces[-1]["line"]["width"] = 5 if name == setting.chosen and len(curves) > 1 else 2.5
        if not np.isnan(floor := curve.mean_floor.to_numpy()).all():
            floors[floor.round(3).tobytes()] = steps, floor
    for index, (steps, floor) in enumerate(floors.values()):
        traces.append(theme.line(steps, floor, "Bayes floor", showlegend=not index))
    # The first steps are ten times the rest, and would flatten everything that matters.
    settled = pd.concat(curve[curve.step >= 0.04 * curve.step.max()] for curve in curves.values())
    ends = settled[["mean_loss", "mean_floor"]].agg(["min", "max"])
    low, high = ends.min().min(), ends.max().max()
    scale: dict[str, Any] = {"range": padded(np.array([low, high]), 0.05)}
    if low > 0:
        scale = {"type": "log", "range": np.log10([0.95 * low, 1.1 * high]).tolist()}
        scale["dtick"] = "D2" if high > 5 * low else None  # Plotly's ticks would collide
    return theme.figure(
        traces, setting["height"], xaxis=theme.axis("step"), yaxis=theme.axis("loss", **scale)
    )


def _loss_over_floor(data: pd.DataFrame, setting: Setting) -> str:
    ends = {
        name: rows.tail(len(rows) // 10)
        for name, rows in tables_of(data).items()
        if len(rows) >= 10 and rows.floor.notna().any()
    }
    ratios = ", ".join(
        f"{plain(name)} **{fixed(end.loss.mean() / end.floor.mean(), 3)}**"
        for name, end in ends.items()
    )
    return f"Loss over the floor, in the last tenth of the steps: {ratios}." if ends else ""


def _loss_caption(data: pd.DataFrame, setting: Setting) -> str:
    return f"The loss, averaged over {WINDOW} steps; the first steps may be above the frame. " + (
        "The floor is the Bayes rule on the same batches, which no learner can beat."
        if data.floor.notna().any()
        else "The Bayes rule of this prior was not logged, so there is no floor."
    )


def _kernels(setting: Setting) -> pd.DataFrame:
    """A row per logged step and label of the log's prompt, beside the reference's weight and df."""
    learner = setting.learner
    log = training_log(learner)
    require(len(log.snapshots), f"{setting.name} has logged no kernel yet. Train it for longer.")
    if setting["step"] not in (None, *log.snapshots.step):
        raise unknown("logged step", setting["step"], map(str, log.snapshots.step))
    n, d = log.x.shape
    labels = pd.DataFrame({"label": np.arange(n)} | ({"x": log.x[:, 0]} if d == 1 else {}))
    if (reference := learner.traits.reference) is not None:
        queries = np.vstack([log.x, task_of(learner).x_units[0]])
        rows = work.run(basic.jacobian, reference, log.x, log.y, queries)
        labels = labels.assign(reference_weight=rows[-1], reference_df=rows.trace())
    return log.snapshots.merge(labels, how="cross").assign(weight=log.slices.ravel())


def _at_step(data: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    return data[data.step == (setting["step"] or data.step.max())]


def has_kernel(data: pd.DataFrame) -> bool:
    """The log holds the row of J at the centre of x, where a fit through the origin is always 0."""
    return bool(data.get("reference_weight", data.weight).any())


def _kernel_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """One row of J at the chosen step; beside it, df over the steps."""
    name, colour = setting.name, theme.colours([setting.name])[setting.name]
    now, history = _at_step(data, setting), data[data.label == 0]
    now = now.sort_values("x") if "x" in now else now
    at, steps = (now.x if "x" in now else now.label + 1).to_numpy(), history.step.to_numpy()
    marks = {"mode": "lines+markers" if "x" in now else "markers", "marker": {"color": colour}}
    weights = [theme.line(at, now.weight.to_numpy(), name, colour, **marks)]
    dfs = [
        theme.line(steps, history.df.to_numpy(), name, colour),
        theme.points(now.step[:1].tolist(), now.df[:1].tolist(), name, colour, 16),
    ]
    if history.mean_df.notna().all():
        mean, error = history.mean_df.to_numpy(), history.mean_df_se.to_numpy()
        dfs.insert(0, theme.band(steps, mean - error, mean + error, theme.GREY))
        dfs.insert(1, theme.line(steps, mean, "mean over prompts", theme.GREY))
    # An early spike would flatten the rest.
    late = data.weight[data.step >= steps[len(steps) // 2]].to_numpy()
    if "reference_df" in data:
        weights.append(theme.line(at, now.reference_weight.to_numpy(), "reference"))
        dfs.append(theme.line(steps[[0, -1]], [now.reference_df.iloc[0]] * 2, "reference"))
        late = np.append(late, now.reference_weight)
    across = theme.axis("label's x" if "x" in now else "label's row", zeroline=False)
    kernel = weights, across, theme.axis("weight", range=padded(late, 0.1))
    df = dfs, theme.axis("step", type="log", dtick=1), theme.axis("df = tr J")
    return side_by_side([kernel, df] if has_kernel(data) else [df], gap=0.11)


def _kernel_finding(data: pd.DataFrame, setting: Setting) -> str:
    now = _at_step(data, setting)
    said = f"After {counted(now.step.iloc[0], 'step')}, df is **{fixed(now.df.iloc[0])}**"
    if "reference_df" not in now:
        return f"{said}."
    said += f" beside the reference's **{fixed(now.reference_df.iloc[0])}**"
    if not has_kernel(data):
        return f"{said}."
    gap = unexplained(now.weight.to_numpy(), now.reference_weight.to_numpy())
    if np.isnan(gap):
        return f"{said}. These weights are all 0."
    return f"{said}, whose weights leave **{share(gap)}** of these unexplained."


def _kernel_caption(data: pd.DataFrame, setting: Setting) -> str:
    band = " The grey band is one standard error over several prompts."
    weights = "The weights of the prediction at the centre of x, and " * has_kernel(data)
    return f"{weights}df on one fixed prompt.{band * bool(data.mean_df.notna().all())}"


def _last_step(learner: Learner) -> int | None:
    if isinstance(learner, ConvertedLearner):
        return learner.origin.step
    return len(training_log(learner).losses)


def _snapshots(setting: Setting) -> pd.DataFrame:
    """df of each snapshot on one prompt. A damaged snapshot leaves the rest."""
    learner, rows = setting.learner, (setting.prompt.x, setting.prompt.y)
    kept = learner.traits.snapshots
    require(kept, f"{setting.name} has no snapshots. Set snapshots = 10 in its recipe.")
    last = _last_step(learner)
    places = np.linspace(0, len(kept) - 1, MOST_SNAPSHOTS).round().astype(int)
    dfs, notes = {}, []
    for step in sorted({*np.array(list(kept))[places].tolist(), last or max(kept)}):
        try:
            model = learner if step == last else kept[step]
            dfs[step] = work.run(basic.degrees_of_freedom, model, *rows)
        except InputError as error:
            notes.append(f"Step {step:,} is left out. {error}")
    require(dfs, " ".join(notes))
    data = pd.DataFrame({"step": list(dfs), "df": list(dfs.values())})
    if setting.reference is not None:
        try:
            data["reference_df"] = work.run(basic.degrees_of_freedom, setting.reference, *rows)
        except InputError as error:
            notes.append(f"The reference is left out. {error}")
    data.attrs["notes"] = notes
    return data


def _snapshots_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    steps, colour = data.step.to_numpy(), theme.colours([setting.name])[setting.name]
    marks = {"mode": "lines+markers", "marker": {"size": 11, "color": colour}}
    traces = [theme.line(steps, data.df.to_numpy(), setting.name, colour, **marks)]
    if "reference_df" in data:
        traces.append(theme.line(steps, data.reference_df.to_numpy(), setting.reference_name))
    return theme.figure(
        traces,
        height=320,
        xaxis=theme.axis("training step"),
        yaxis=theme.axis("df = tr J", rangemode="tozero"),
        showlegend=True,
    )


def _snapshots_caption(data: pd.DataFrame, setting: Setting) -> str:
    kept = setting.learner.traits.snapshots
    shown = data.step.isin(list(kept)).sum()
    some = f" {shown} of {len(kept)} snapshots are shown." if shown < len(kept) else ""
    return f"Every snapshot sees the same prompt.{some}"


LOSS = View("training", _losses, _loss_figure, _loss_over_floor, _loss_caption, {"height": 380})
KERNEL_FORMING = View(
    "kernel-forming",
    _kernels,
    _kernel_figure,
    _kernel_finding,
    _kernel_caption,
    options={"step": None},
    ahead=("step",),
)
SNAPSHOTS = View(
    "df-over-training", _snapshots, _snapshots_figure, caption=_snapshots_caption, takes_rows=True
)
