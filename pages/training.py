"""The loss and the kernel over training, and how many prompts training needs."""

import streamlit as st

from smootherlab.serving import OPTIONS
from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages.training import history as history_sections
from smootherlab.ui.pages.training import sweeps

text.introduce(
    "How does it learn its smoother?",
    "Training asks for each label given those before it, and no learner can beat the Bayes rule "
    "at that. See how near each model gets to that floor, then watch its kernel take shape.",
    r"\text{loss} = \tfrac1n \textstyle\sum_t \big(y_t - \hat y(x_t \mid x_{<t}, y_{<t})\big)^2",
)
view = sidebar.view()
with text.section():
    history_sections.show_losses(view)
    st.header("The kernel forming", anchor=False)
    history_sections.show_kernel_forming(view)
with text.section():
    history_sections.show_risks(view)
with text.section():
    sweeps.show_pool_study()
for folder in OPTIONS.sweeps:
    with text.section():
        sweeps.show_sweep(folder)
url.link("your_training.py", "Train a small model yourself")
