"""Fits, heatmaps of J, and a slice through each; with several columns, the spectral filter."""

import streamlit as st

from smootherlab.ui import kernel_board, sidebar, text

title = st.container()
with st.container(key="lede"):  # a notice takes this sentence's place, so the figures stay put
    setting = sidebar.setting().with_family()
    text.prose(
        "A narrow blue band means that a learner leans on near neighbours; a broad pattern, that "
        "it pools all the data."
        if setting.task.d == 1
        else "The points come from the learner's J. If they lie on a curve, it runs that algorithm."
    )
question = (
    "Which labels move this prediction?" if setting.task.d == 1 else "Which algorithm does it run?"
)
title.title(question, anchor=False)
kernel_board.draw(setting)
text.prose(
    "The heatmaps show the Jacobian J: how far each prediction moves when one label does. For a "
    "linear smoother that is its matrix S. The share of J that S leaves unexplained is "
    "‖J − S‖²/‖J‖²."
)
st.latex(r"J_{ij} = \partial \hat y_i / \partial y_j, \qquad \hat y = Sy \;\Rightarrow\; J = S")
