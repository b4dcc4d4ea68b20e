"""tr J against the context's length, and against the noise."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages import degrees_of_freedom as df_sections

text.introduce(
    "How many parameters does it spend?",
    "The trace of J counts the parameters that a fit behaves as if it had. Watch it grow as "
    "rows arrive, and see who levels off where the reference does.",
    r"\mathrm{df} = \textstyle\sum_i \partial \hat y_i / \partial y_i = \operatorname{tr} J",
)
view = sidebar.view()
with st.sidebar:
    prompts = url.slider("Prompts", "prompts", 2, 32, 8 if view.n <= 96 else 3, 1)  # J costs n³

with text.section():
    df_sections.state_ordering(view, df_sections.show_by_length(view, prompts))

st.header("Does it shrink more when the noise is louder?", anchor=False)
text.prose(
    "`adaptive` was trained with σ anywhere from 0.03 to 1, and `depth-8` with σ = 0.1 alone. "
    "Neither is told σ. A learner that infers it should give up degrees of freedom as it rises."
)
df_sections.show_by_noise(min(view.n, 64), view.seed, prompts)
