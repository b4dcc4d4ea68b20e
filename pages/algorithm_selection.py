"""Models trained on a mixture of tasks, beside those trained on one and the classical baselines."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages import selection as sections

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
experiment = sections.experiment_for(chosen)
models = sections.models_in(experiment, chosen)
models = sections.show_errors(experiment, models, prompts, seed)

st.header("The selection itself", anchor=False)
if experiment.task.has_binary_part:
    sections.show_responses(experiment, models, noise, prompts, seed)
else:
    sections.show_penalties(experiment, models, noise, seed)
