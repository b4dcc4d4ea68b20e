"""Fits, heatmaps of J, and a slice through each."""

import streamlit as st

from smootherlab.ui import kernel_board, sidebar, text

st.title("Which labels move this prediction?", anchor=False)
with st.container(key="lede"):  # a notice takes this sentence's place, so the figures stay put
    setting = sidebar.setting().with_family()
    text.prose(
        "A narrow blue band means that a learner leans on near neighbours; a broad pattern, that "
        "it pools all the data."
        if setting.task.d == 1
        else "A dark diagonal means that each prediction leans on its own label."
    )
kernel_board.draw(setting)
text.prose(
    "The heatmaps show the Jacobian J: how far each prediction moves when one label does. For a "
    "linear smoother that is its matrix S. The distance between the two is ‖J − S‖/‖S‖."
)
st.latex(r"J_{ij} = \partial \hat y_i / \partial y_j, \qquad \hat y = Sy \;\Rightarrow\; J = S")
