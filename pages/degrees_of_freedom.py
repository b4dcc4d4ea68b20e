"""tr J against the context's length, and against the noise."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages import degrees_of_freedom as df

LONGEST_FOR_NOISE = 64  # the training length of the models in the second figure

st.title("How many parameters does it spend?", anchor=False)
with st.container(key="lede"):
    view = sidebar.view()
    text.prose(
        r"$\mathrm{df} = \operatorname{tr} J = \sum_i \partial \hat y_i / \partial y_i$. "
        "For least squares it is the number of coefficients, and for a fit through every point, n."
    )
with st.sidebar:
    prompts = url.slider("Prompts", "prompts", 2, 32, 8 if view.n <= 96 else 3, 1)  # J costs n³

answer = st.container()
with text.section():
    by_length = df.show_by_length(view, prompts)
    with answer:
        df.state_ordering(view, by_length)

st.header("Does it shrink more when the noise is louder?", anchor=False)
text.prose(
    "Whichever learner is chosen, this compares two: `adaptive` was trained with σ anywhere from "
    "0.03 to 1, and `depth-8` with σ = 0.1 alone. Neither is told σ. A learner that infers it "
    "should give up degrees of freedom as it rises, and more so with fewer rows."
)
df.state_changes(df.show_by_noise(min(view.n, LONGEST_FOR_NOISE), view.seed, prompts))
