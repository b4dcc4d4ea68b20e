"""The fit against its linear approximation, on the same labels and on fresh ones."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.show import show
from smootherlab.views.linearity import LINEARITY

setting = sidebar.introduce(
    "Is it a linear smoother?",
    "If so, one J predicts the fit on any labels, and every point lies on the dashed line.",
)
with st.sidebar:
    prompts = url.slider("Prompts", "prompts", 2, 64, 32, 1)

show(LINEARITY, setting.at(prompts=prompts), wide=True)
text.prose(
    r"The first test, $\hat y(y) \overset{?}{=} Jy + b$ with $b = \hat y(0)$, is easy: any learner "
    "that standardises y passes it. The others use the same J on labels y′ that it has not seen:"
)
st.latex(r"\hat y(y') \overset{?}{=} \hat y(y) + J(y' - y)")
