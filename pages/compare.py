"""The classical smoother nearest to a learner, and any learners side by side on one prompt."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages.compare import comparison, sections
from smootherlab.ui.pages.compare.details import DETAILS

text.introduce(
    "Which classical estimator is it?",
    "Each classical family is tuned until its smoother matrix S is as near to J as it can be.",
)
view = sidebar.view()
answer = sections.Answer(view)

st.header("Side by side", anchor=False)
with text.section():
    chosen = comparison.choose(view)
    sections.show_kernels(chosen)
    sections.show_scores(chosen)
    st.header("More diagnostics", anchor=False)
    detail = url.tabs(
        "Diagnostic", "detail", list(DETAILS), "fits", format_func=lambda key: DETAILS[key][0]
    )
    DETAILS[detail][1](chosen)
answer.finish()
