"""A visitor's own checkpoint: what it holds, its kernel, and its df over training."""

import streamlit as st

from smootherlab.catalog import NAMED
from smootherlab.checkpoints.foreign.convert import ConvertedLearner
from smootherlab.formatting import counted
from smootherlab.learners.base import Learner
from smootherlab.learners.external.graph import GraphLearner
from smootherlab.learners.network import NetworkLearner
from smootherlab.tasks import Task
from smootherlab.tasks.bank import Sampled
from smootherlab.training.history import training_log
from smootherlab.ui import checkpoint_upload, controls, kernel_board, sidebar, text
from smootherlab.ui.show import show
from smootherlab.views.setting import Setting
from smootherlab.views.training import SNAPSHOTS


def state_contents(setting: Setting) -> None:
    learner = setting.learner
    facts, notes = model_facts(learner), []
    if isinstance(learner, ConvertedLearner):
        origin = learner.origin
        step = "" if origin.step is None else f", at step {origin.step:,}"
        facts, notes = {"Source": f"{origin.file}{step}: {origin.family}"} | facts, [*origin.notes]
    if learner.traits.task is not None:
        facts["Task"] = task_in_words(learner.traits.task)
    elif setting.reference is not None:
        notes.append(f"{setting.reference_name} is the rule for the task chosen in the sidebar.")
    if setting.reference is not None and setting.reference.name in NAMED:
        facts["Baseline"] = NAMED[setting.reference.name][1]
    if learner.traits.trained_n is not None:
        limit = (
            "" if learner.traits.max_n is None else f"; it reads at most {learner.traits.max_n:,}"
        )
        facts["Trained context"] = f"n = {learner.traits.trained_n}{limit}"
    lines = [f"**{name}:** {text.plain(fact)}" for name, fact in facts.items()]
    text.finding("  \n".join(lines))
    if notes:
        st.info(text.plain(" ".join(notes)))


def model_facts(learner: Learner) -> dict[str, str]:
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


def task_in_words(task: Task) -> str:
    names = (str(part) if isinstance(part, Sampled) else part.name for part in task.components)
    kinds = " and ".join(dict.fromkeys(names))
    if task.binary:
        return kinds
    return f"{kinds}, labels of size {task.label_scale:.3g}, noise {sidebar.noise_in_words(task)}"


def show_training(setting: Setting) -> None:
    learner = setting.learner
    if isinstance(learner, ConvertedLearner) and learner.origin.snapshots:
        st.header("How did its df move over training?", anchor=False)
        show(SNAPSHOTS, setting)
    elif isinstance(learner, ConvertedLearner):
        text.prose("Add the run's `model_<step>.pt` snapshots to see df over training.")
    elif learner.traits.history.get("log") and len(training_log(learner).snapshots):
        st.header("How did its kernel form?", anchor=False)
        controls.kernel_forming(setting)


st.title("What has your model learned?", anchor=False)
left, right = st.columns(2, gap="medium")
with left:
    ready = checkpoint_upload.show()
setting = sidebar.setting()
if ready:  # or another model's kernel could pass for the visitor's
    with right:
        text.finding(f"**Showing:** {text.plain(setting.name)}")
        text.prose(
            "It is now in your learner picker on every page."
            if setting.name == checkpoint_upload.added()
            else "Drop a checkpoint to see which estimator it has learned. Until then, this is "
            "the sidebar's learner."
        )
    kernel_board.draw(setting)
    st.header("What the model holds", anchor=False)
    state_contents(setting)
    with text.section():
        show_training(setting)
