"""Models trained on a mixture of tasks, beside those trained on one and the classical baselines."""

import streamlit as st

from smootherlab.diagnostics.prompts import usual_n
from smootherlab.diagnostics.selection import EXPERIMENTS, Experiment
from smootherlab.ui import picker, sidebar, text, url
from smootherlab.ui.show import show
from smootherlab.views.selection import ERRORS, PENALTIES, RESPONSES, readable
from smootherlab.views.setting import Setting


def choose_experiment(name: str) -> Experiment:
    """It opens on the one that suits the visitor's learner."""
    learner, choices = picker.learner(name), dict(EXPERIMENTS)
    suitable = [key for key, each in choices.items() if name in each.models]
    task = learner.traits.task
    if not suitable and task is not None and len(task.components) == 2:
        choices["own"] = Experiment("Its own mixture", task, usual_n(learner), ())
        suitable.append("own")
    if learner.traits.binary:
        suitable.append("labels")
    suitable += [key for key, each in choices.items() if each.admits(learner)]
    titles = {key: each.title for key, each in choices.items()}
    return choices[url.tabs("Experiment", "experiment", titles, [*suitable, "noise"][0])]


text.introduce(
    "Does it choose its estimator for each prompt?",
    "Each axis is the test error on one kind of prompt. A model that selects does well on both, "
    "in the lower left corner, without being told the kind.",
)
with st.sidebar:
    chosen = sidebar.learner_picker("encoder-noise-mixed")
    noise = url.slider("Noise", "noise", 0.01, 1.0, 0.1, 0.01, help="Of the second figure.")
    prompts = url.select_slider("Prompts", "prompts", [50, 100, 250, 500, 1000], 250)
    seed = sidebar.seed_button()
experiment = choose_experiment(chosen)
task, n = experiment.task, experiment.n
if not experiment.admits(picker.learner(chosen)):
    if url.get("learner") or url.get("depth"):
        st.caption(
            f"{text.plain(chosen)} cannot read prompts of d = {task.d} and n = {n}, "
            "so it is left out."
        )
    chosen = ""
models = {name: picker.learner(name) for name in (*experiment.models, chosen) if name}

setting = Setting(models, task, n, None, seed, chosen, options={"prompts": prompts})
errors = show(ERRORS, setting)
with st.expander("Every error, and its ratio to the target"):
    st.dataframe(readable(errors, task), hide_index=True, height="content")

st.header("The selection itself", anchor=False)
scored = {name: model for name, model in models.items() if name in set(errors.learner)}
setting = Setting(scored, task, n, noise, seed)
if task.has_binary_part:
    text.prose(
        "Errors only suggest a choice. Here each model gets the same prompts twice: with real "
        "labels, and with labels that say whether f > 0. Regression gives a straight line through "
        "0, and classification an S from 0 to 1. A model that selects changes shape between the "
        "panels."
    )
    show(RESPONSES, setting.at(prompts=prompts), wide=True)
else:
    text.prose(
        "Errors only suggest a choice; J shows it. For each prompt, find the ridge whose smoother "
        "matrix is nearest to the model's J. A flat line keeps one penalty whatever the noise, and "
        "a rising one adapts to it. Move the noise slider."
    )
    show(PENALTIES, setting)
