"""SURE against the true risk, over many noise draws."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.show import show
from smootherlab.views.sure import SURE

setting = sidebar.introduce(
    "Can it tell its own error without the truth?",
    "SURE estimates the risk from the residuals, tr J and σ alone. "
    "If it is unbiased, the means lie on the dashed line.",
)
with st.sidebar:
    setting = setting.at(prompts=url.slider("Functions", "problems", 2, 64, 16, 1))

answer = st.container()
left, right = st.columns(2)
with left:
    show(SURE, setting, finding=answer)
with right:
    show(SURE, setting.at(close_up=True), name="sure-means", finding=False)
text.prose(
    "Stein's unbiased risk estimate never sees the true function $f$. The true risk is "
    r"$\frac1n \lVert \hat y - f \rVert^2$, averaged over the draws of the noise."
)
st.latex(
    r"\mathrm{SURE} = \tfrac1n \lVert \hat y - y \rVert^2 - \sigma^2"
    r" + \tfrac{2\sigma^2}{n} \operatorname{tr} J"
)
