"""Models trained on a mixture of tasks, beside those trained on one and the classical baselines."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages import selection as sections

text.introduce(
    "Does it choose its estimator for each prompt?",
    "Each axis is the test error on one kind of prompt. An estimator made for one kind is good "
    "on one axis only. A model that selects sits in the lower left corner, without being told "
    "the kind.",
)
with st.sidebar:
    chosen = sidebar.learner_picker("encoder-noise-mixed")
    noise = url.slider("Noise", "noise", 0.01, 1.0, 0.1, 0.01)
    prompts = url.select_slider("Prompts", "prompts", [50, 100, 250, 500, 1000], 250)
    seed = sidebar.seed_button()
experiment = sections.experiment_for(chosen)
models = sections.models_in(experiment, chosen)
sections.state_shortfalls(experiment, sections.show_errors(experiment, models, prompts, seed))

st.header("The selection itself", anchor=False)
text.prose(
    "Errors only suggest a choice; J shows it. For each prompt, find the ridge whose smoother "
    "matrix is nearest to the model's J. A flat line is one fixed estimator, and a rising one "
    "selects."
)
st.latex(
    r"\hat\lambda = \arg\min_\lambda \lVert J - X (X^\top X + n \lambda I)^{-1} X^\top \rVert,"
    r" \qquad \lambda_{\text{Bayes}} = d \sigma^2 / n"
)
sections.show_penalties(experiment, models, noise, seed)
