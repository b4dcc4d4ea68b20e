"""tr J against the context's length, and against the noise."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.show import show
from smootherlab.views import df
from smootherlab.views.api import asked

LONGEST_FOR_NOISE = 64  # the training length of the models in the second figure

setting = sidebar.introduce(
    "How many parameters does it spend?",
    r"$\mathrm{df} = \operatorname{tr} J = \sum_i \partial \hat y_i / \partial y_i$. "
    "For least squares it is the number of coefficients, and for a fit through every point, n.",
)
with st.sidebar:
    prompts = url.slider("Prompts", "prompts", 2, 32, 8 if setting.n <= 96 else 3, 1)  # J costs n³

with text.section():
    show(df.BY_LENGTH, setting.with_family().at(prompts=prompts))

st.header("Does it shrink more when the noise is louder?", anchor=False)
text.prose(
    "Whichever learner is chosen, this compares two: `adaptive` was trained with σ anywhere from "
    "0.03 to 1, and `depth-8` with σ = 0.1 alone. Neither is told σ. A learner that infers it "
    "should give up degrees of freedom as it rises, and more so with fewer rows."
)
n = min(setting.n, LONGEST_FOR_NOISE)
show(*asked("df-by-noise", n=n, seed=setting.seed, prompts=prompts))
