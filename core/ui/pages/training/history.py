"""The parts of the training page that read a checkpoint's log."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....diagnostics.kernel import distance
from ....errors import InputError
from ....formatting import counted, fixed, percent, plus_minus
from ....inputs import Array
from ....learners.base import Learner
from ....statistics import ratio_and_error
from ....training.history import WINDOW, TrainingLog, smoothed
from ....views.plots import training as plots
from ... import figures, live, text, url
from ...calls import Call, values
from ...service.limits import TooCostly
from ...view import View

FRESH_PROMPTS = 300


def loss_curve(learner: Learner) -> pd.DataFrame:
    return smoothed(sl.training_log(learner).losses)


def loss_table(curves: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(curves, names=["learner"]).reset_index("learner")


def slice_table(log: TrainingLog) -> pd.DataFrame:
    return log.snapshots.join(pd.DataFrame(log.slices).add_prefix("label_"))


def reference_kernel(learner: Learner, log: TrainingLog) -> tuple[Array, float] | None:
    """The reference's row of J at the origin, and its df, on the prompt of the log."""
    reference = sl.describe(learner).reference
    if reference is None:
        return None
    row = sl.jacobian(reference, log.x, log.y, 0 * log.x[:1])[0]
    return row, sl.degrees_of_freedom(reference, log.x, log.y)


def show_kernel_forming(view: View) -> None:
    log = Call(sl.training_log, view.learner)
    reference = Call(reference_kernel, view.learner, log)
    steps = log.result.snapshots.step.tolist()
    if not steps:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        step = url.select_slider("Training step", "step", steps, steps[-1])
        live.play("step")

    def figure(step: int) -> Call[go.Figure]:
        return Call(plots.kernel_forming, log, view.name, reference, step)

    def words(step: int) -> str:
        now = steps.index(step)
        said = f"After {counted(step, 'step')}, df is **{fixed(log.result.snapshots.df[now])}**"
        if reference.result is None:
            return f"{said}."
        row, df = reference.result
        gap = distance(log.result.slices[now], row)
        return (
            f"{said} beside the reference's **{fixed(df)}**, and these weights are "
            f"**{percent(gap)}** away from the reference's."
        )

    caption = "The weights of the prediction at the centre of x, and df, on one fixed prompt."
    if log.result.snapshots.mean_df.notna().all():
        caption += " The grey band is one standard error over several prompts."
    table, along = Call(slice_table, log), {"step": step}
    live.plot("kernel-forming", figure, table, caption, ahead=along, wide=True)
    live.finding("kernel-forming", words, ahead=along)


def show_losses(view: View) -> None:
    logs = values({name: Call(sl.training_log, learner) for name, learner in view.family.items()})
    curves = {name: Call(loss_curve, learner) for name, learner in view.family.items()}
    losses = logs[view.name].losses
    has_floor = losses.floor.notna().any()
    st.header("How near is its loss to the best possible?", anchor=False)
    if has_floor and len(losses) >= 10:
        ends = {name: log.losses.tail(len(log.losses) // 10).mean() for name, log in logs.items()}
        ratios = {name: fixed(end.loss / end.floor, 3) for name, end in ends.items()}
        text.finding(f"Loss over the floor, in the last tenth of the steps: {_by_name(ratios)}.")
    figures.plot(
        "loss",
        Call(plots.loss_curves, curves, view.name),
        Call(loss_table, curves),
        f"The loss of its recipe, averaged over {WINDOW} steps; the first steps may be above the "
        + (
            "frame. The floor is the Bayes rule on the same batches, which no learner can beat."
            if has_floor
            else "frame. The Bayes rule of this prior was not logged, so there is no floor."
        ),
    )


def show_risks(view: View) -> None:
    """The loss is mostly that of the first few rows, so also judge the fit on a full context."""
    if view.reference is None or view.learner.traits.forecasts:
        return
    study = {"task": view.task, "n": view.n, "noise": view.noise, "seed": view.seed}
    wanted = {
        name: Call(sl.evaluate, learner, prompts=FRESH_PROMPTS, level=None, **study)
        for name, learner in view.learners.items()
    }
    try:
        tables = values(wanted)
    except TooCostly:
        raise
    except InputError as error:
        text.left_out(f"The risk beside {view.reference_name} on {FRESH_PROMPTS} prompts", error)
        return
    best = tables.pop(view.reference_name).risk
    if best.mean() < 1e-12:
        return
    ratios = {name: plus_minus(*ratio_and_error(t.risk, best)) for name, t in tables.items()}
    st.header("How good is the finished fit?", anchor=False)
    text.finding(
        f"Risk against the noiseless f at n = {view.n}, over that of "
        f"{text.plain(view.reference_name)}, on the same {FRESH_PROMPTS} fresh prompts "
        f"(± one standard error): {_by_name(ratios)}."
    )


def _by_name(figures_by_name: dict[str, str]) -> str:
    return ", ".join(f"{text.plain(name)} **{value}**" for name, value in figures_by_name.items())
