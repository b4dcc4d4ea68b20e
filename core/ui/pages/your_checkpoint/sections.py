"""What a checkpoint holds, and how its df moved over training."""

import numpy as np
import pandas as pd
import streamlit as st

import smootherlab as sl

from ....catalog import NAMED
from ....checkpoints.foreign.convert import ConvertedLearner
from ....formatting import counted
from ....inputs import Array
from ....learners.base import Learner
from ....learners.external.graph import GraphLearner
from ....learners.network import NetworkLearner
from ....tasks import Prompt, Task
from ....tasks.bank import Sampled
from ....training import history
from ....views.plots.snapshots import df_over_steps
from ... import figures, picker, sidebar, text
from ...calls import Call, Given, values
from ...service.compute import compute
from ...view import View
from ..training import history as history_sections

MOST_SNAPSHOTS = 12  # each costs a whole J


def state_contents(view: View) -> None:
    learner = view.learner
    facts, notes = _model_facts(learner), []
    if isinstance(learner, ConvertedLearner):
        origin = learner.origin
        step = "" if origin.step is None else f", at step {origin.step:,}"
        facts, notes = {"Source": f"{origin.file}{step}: {origin.family}"} | facts, [*origin.notes]
    if learner.traits.task is not None:
        facts["Task"] = _task_in_words(learner.traits.task)
    elif view.reference is not None:
        notes.append(f"{view.reference_name} is the rule for the task chosen in the sidebar.")
    if view.reference is not None and view.reference.name in NAMED:
        facts["Baseline"] = NAMED[view.reference.name][1]
    if learner.traits.trained_n is not None:
        limit = (
            "" if learner.traits.max_n is None else f"; it reads at most {learner.traits.max_n:,}"
        )
        facts["Trained context"] = f"n = {learner.traits.trained_n}{limit}"
    lines = [f"**{name}:** {text.plain(fact)}" for name, fact in facts.items()]
    text.finding("  \n".join([f"**Showing:** {text.plain(view.name)}", *lines]))
    if notes:
        st.info(text.plain(" ".join(notes)))


def _model_facts(learner: Learner) -> dict[str, str]:
    if isinstance(learner, GraphLearner):
        graph = learner.graph
        size = f"{counted(graph.nodes, 'operator')} and {graph.weights:,} weights"
        return {"Model": f"an ONNX graph of {size}, whose J comes from central differences"}
    if not isinstance(learner, NetworkLearner):
        return {}
    design = learner.architecture
    weights = sum(weight.numel() for weight in learner.network.parameters())
    return {
        "Model": f"d = {design.d}, depth {design.depth}, width {design.width}, {design.heads}-head "
        f"{design.attention} attention, {weights:,} weights in use"
    }


def _task_in_words(task: Task) -> str:
    names = (str(part) if isinstance(part, Sampled) else part.name for part in task.components)
    kinds = " and ".join(dict.fromkeys(names))
    if task.binary:
        return kinds
    return f"{kinds}, labels of size {task.label_scale:.3g}, noise {sidebar.noise_in_words(task)}"


def show_training(view: View, kernels: dict[str, Array]) -> None:
    learner = view.learner
    if isinstance(learner, ConvertedLearner) and learner.origin.snapshots:
        st.header("How did its df move over training?", anchor=False)
        _show_snapshots(view, learner, kernels)
    elif learner.traits.history.get("log"):
        if len(compute(history.training_log, learner).snapshots):
            st.header("How did its kernel form?", anchor=False)
            history_sections.show_kernel_forming(view)
    elif isinstance(learner, ConvertedLearner):
        text.prose("Add the run's `model_<step>.pt` snapshots to see df over training.")


def df_of(learner: Learner, prompt: Prompt) -> float:
    df: float = sl.degrees_of_freedom(learner, prompt.x, prompt.y)
    return df


def df_table(dfs: dict[int, float]) -> pd.DataFrame:
    return pd.DataFrame(sorted(dfs.items()), columns=["step", "df"])


def _show_snapshots(view: View, learner: ConvertedLearner, kernels: dict[str, Array]) -> None:
    snapshots, last = learner.origin.snapshots, learner.origin.step
    places = np.linspace(0, len(snapshots) - 1, MOST_SNAPSHOTS).round().astype(int)
    dfs = {} if last is None else {last: Call(df_of, learner, view.sample)}
    for step in np.unique(np.array(list(snapshots))[places]).tolist():
        with text.section():  # one damaged snapshot leaves the rest
            snapshot = Given(snapshots[step], f"{picker.code(view.name)[:-1]}, step={step})")
            values(df := Call(df_of, snapshot, view.sample))
            dfs[step] = df
    if not dfs:
        return
    table, reference = Call(df_table, dfs), kernels.get(view.reference_name)
    reference_df = None if reference is None else float(reference.trace())
    shown = len(dfs) - (last is not None)
    figures.plot(
        "df-over-training",
        Call(df_over_steps, table, view.name, view.reference_name, reference_df),
        table,
        "Every model sees the prompt above."
        + (f" {shown} of {len(snapshots)} snapshots are shown." if shown < len(snapshots) else ""),
    )
