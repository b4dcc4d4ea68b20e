"""A visitor's own checkpoint: what it holds, its kernel, and its df over training."""

import streamlit as st

from smootherlab.ui import sidebar, text
from smootherlab.ui.pages import kernels as kernel_sections
from smootherlab.ui.pages.your_checkpoint import sections
from smootherlab.ui.pages.your_checkpoint import upload as checkpoint_upload

text.introduce(
    "What has your model learned?",
    "Drop a checkpoint to see its kernel beside the best rule for its own task. If the two "
    "matrices look alike, it has learned that rule. "
    "With no file, this shows the sidebar's learner.",
    r"J_{ij} = \partial \hat y_i / \partial y_j, \qquad \mathrm{df} = \operatorname{tr} J",
)
left, right = st.columns(2, gap="medium")
with left:
    ready = checkpoint_upload.show()
view = sidebar.view()
if not ready:  # another model's kernel could pass for the visitor's
    st.stop()
with right:
    sections.state_contents(view)

kernels = kernel_sections.show(view)
with text.section():
    sections.show_training(view, kernels)
