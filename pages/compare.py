"""Any learners side by side on one prompt, and the classical smoother nearest to the first."""

import streamlit as st

from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages.compare import comparison, sections
from smootherlab.ui.pages.compare.details import DETAILS

text.introduce(
    "Which classical estimator is it?",
    "Learners with the same df can draw nearly the same fit from quite different weights, so look "
    "at their kernels. Below them, every classical family is tuned to come as near to J as it can.",
    r"\text{unexplained} = \min_\theta \|J - S_\theta\|^2 / \|J\|^2",
)
view = sidebar.view()
headline = st.markdown("&nbsp;")  # holds its line, so that nothing moves when the verdict comes
chosen = comparison.choose(view)

sections.show_fits(chosen)
sections.show_scores(chosen)
st.subheader("Kernels", anchor=False)
sections.show_kernels(chosen)
st.subheader("Spectra", anchor=False)
sections.show_spectra(chosen)
st.subheader(f"The match for {text.plain(view.name)}", anchor=False)
with text.section():
    sections.show_match(chosen, headline)
st.subheader("More diagnostics", anchor=False)
detail = url.tabs(
    "Diagnostic", "detail", list(DETAILS), "eigenvectors", format_func=lambda key: DETAILS[key][0]
)
DETAILS[detail][1](chosen)
