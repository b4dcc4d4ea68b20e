"""The loss and the kernel over training, and how many prompts training needs."""

import streamlit as st

from smootherlab.serving import OPTIONS
from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages.training import history, sweeps

st.title("How does it learn its smoother?", anchor=False)
with st.container(key="lede"):
    text.prose(
        "Training only asks for good predictions on prompts drawn from a prior. Press Play, and "
        "watch a kernel form."
    )
    view = sidebar.view()
with text.section():
    history.show_kernel_forming(view)
    history.show_losses(view)
risks = st.container()  # filled last, since a large model is slow on its fresh prompts
with text.section():
    sweeps.show_pool_study()
for folder in OPTIONS.sweeps:
    with text.section():
        sweeps.show_sweep(folder)
url.link("your_training.py", "Train a small model yourself")
with risks, text.section():
    history.show_risks(view)
