"""The parts of the training page that read a checkpoint's log."""

import numpy as np
import pandas as pd
import streamlit as st

from ....diagnostics import basic, evaluation
from ....diagnostics.df_studies import stacked
from ....plots import training as plots
from ....training import history
from ....training.history import TrainingLog
from ... import exports, figures, picker, text
from ...service.compute import compute
from ...view import View

FRESH_PROMPTS = 300


def show_losses(view: View) -> None:
    logs = {name: compute(history.training_log, learner) for name, learner in view.family.items()}
    curves = {name: history.smoothed(log.losses) for name, log in logs.items()}
    losses = logs[view.name].losses
    figures.show(
        plots.loss_curves(curves, view.name),
        "loss",
        lambda: stacked(curves),
        f"{view.learners_code(curves)}parts = []\nfor name, m in learners.items():\n"
        + exports.losses_code("m", len(losses), indent="    ")
        + "    parts.append(means.assign(learner=name))\n"
        "table = pd.concat(parts)[['learner', 'step', 'loss', 'floor']]",
        f"Moving averages over {history.WINDOW} steps; the first steps are above the frame. "
        + (
            "The floor is the Bayes rule on the same batches."
            if losses.floor.notna().any()
            else "This task's log has no Bayes floor."
        ),
    )
    if losses.floor.notna().any() and len(losses) >= 10:
        ends = {name: log.losses.tail(len(log.losses) // 10).mean() for name, log in logs.items()}
        listed = ", ".join(
            f"{text.plain(name)} **{end.loss / end.floor:.3f}**" for name, end in ends.items()
        )
        text.finding(f"Loss over the floor, in the last tenth of the steps: {listed}.")


def show_kernel_forming(view: View) -> None:
    log: TrainingLog = compute(history.training_log, view.learner)
    row = df = None
    if (reference := view.learner.traits.reference) is not None:
        with text.section():
            row = compute(basic.jacobian, reference, log.x, log.y, np.zeros_like(log.x[:1]))[0]
            df = compute(basic.degrees_of_freedom, reference, log.x, log.y)
    figures.show(
        plots.kernel_forming(log, view.name, row, df),
        "kernel-forming",
        lambda: log.snapshots.join(pd.DataFrame(log.slices).add_prefix("label_")),
        f"log = sl.training_log({picker.code(view.name)})\n"
        "table = log.snapshots.join(pd.DataFrame(log.slices).add_prefix('label_'))",
        "Each row is the weights of the prediction at the origin, on one fixed prompt, after that "
        "many steps. The largest are clipped.",
        wide=True,
    )


def show_risks(view: View) -> None:
    """The loss is mostly that of the first few rows, so also judge the fit on a full context."""
    if view.reference is None:
        return
    study = (view.task, FRESH_PROMPTS, view.n, view.noise, view.seed)
    best = compute(evaluation.evaluate, view.reference, *study).risk
    if best.mean() < 1e-12:
        return
    st.header("How good is the finished fit?", anchor=False)
    ratios = {
        name: evaluation.ratio_and_error(compute(evaluation.evaluate, learner, *study).risk, best)
        for name, learner in view.family.items()
    }
    listed = ", ".join(
        f"{text.plain(name)} **{r:.2f}** ± {e:.2f}" for name, (r, e) in ratios.items()
    )
    text.finding(
        f"Risk against the noiseless f at n = {view.n}, over that of "
        f"{text.plain(view.reference_name)}, on the same {FRESH_PROMPTS} fresh prompts "
        f"(± one standard error): {listed}."
    )
