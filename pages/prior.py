"""The prior that a learner's J implies, tests of whether it is Bayesian, and its posterior."""

import streamlit as st

from smootherlab.ui import sidebar, text
from smootherlab.ui.pages import prior as sections

st.title("Which prior did it learn?", anchor=False)
with st.container(key="lede"):
    text.prose(
        r"The Bayes rule of a Gaussian prior $K$ has $J = K(K + \sigma^2 I)^{-1}$. So we measure "
        "$J$ on many prompts, solve for $K$, and draw functions from it."
    )
    view = sidebar.view(usual_n=sections.BAND_N, needs_noise=True)

sections.require_a_prior(view)
sections.show_draws(view)
sections.state_verdict(view)
sections.show_structure(view)
with text.section():
    sections.show_tests(view)
with text.section():
    sections.show_posterior(view)
