"""The fit against its linear approximation, on the same labels and on fresh ones."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages import linearity

st.title("Is it a linear smoother?", anchor=False)
with st.container(key="lede"):
    view = sidebar.view()
    text.prose(
        "If so, one J predicts the fit on any labels, and every point lies on the dashed line."
    )
with st.sidebar:
    prompts = url.slider("Prompts", "prompts", 2, 64, 32, 1)

answer = st.container()
table = linearity.show_tests(view, prompts)
with answer:
    linearity.state_result(view, table)
text.prose(
    "The first test is easy: any learner that standardises y passes it. "
    "The others use the same J on labels y′ that it has not seen."
)
st.latex(
    r"\hat y(y) \overset{?}{=} Jy + b, \quad b = \hat y(0), \qquad "
    r"\hat y(y') \overset{?}{=} \hat y(y) + J(y' - y)"
)
