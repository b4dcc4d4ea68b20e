"""The prior that a learner's J implies, tests of whether it is Bayesian, and its posterior."""

import streamlit as st

from smootherlab import work
from smootherlab.learners.base import Learner
from smootherlab.tasks import Task
from smootherlab.ui import controls, sidebar, text
from smootherlab.ui.show import show
from smootherlab.views.bayes_tests import BAYES_TESTS
from smootherlab.views.posterior import COVERAGE, POSTERIOR, accepted_lengths
from smootherlab.views.prior import COVARIANCE, EIGENFUNCTIONS, EIGENVALUES, PRIOR


def few_rows(learner: Learner, task: Task) -> int:
    return next((n for n in work.run(accepted_lengths, learner, task) if n >= 4), 4)


setting = sidebar.introduce(
    "Which prior did it learn?",
    r"The Bayes rule of a Gaussian prior $K$ has $J = K(K + \sigma^2 I)^{-1}$. So we measure "
    "$J$ on many prompts, solve for $K$, and draw functions from it.",
    usual_n=few_rows,
    needs_noise=True,
)
draws, verdict = st.container(), st.container()
with draws:
    show(PRIOR, setting, finding=verdict)
left, right = st.columns([3, 2], gap="medium")
with left:
    show(COVARIANCE, setting)
with right:
    show(EIGENVALUES, setting)
show(EIGENFUNCTIONS, setting, wide=True)

with text.section():
    st.header("Is it Bayesian?", anchor=False)
    text.prose(
        r"Under any prior, with $\sigma$ known, $\sigma^2 J$ is the posterior covariance of $f$. "
        "So $J$ is symmetric with no negative eigenvalue. And for every Bayesian the order of the "
        "rows cannot matter, and the next row is expected to leave the fit where it is (the "
        "martingale property)."
    )
    show(BAYES_TESTS, setting.at(seed=0), wide=True)

with text.section():
    st.header("A posterior from a point predictor", anchor=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("$J$ also says how unsure the learner is. Change its rows:", width="content")
        controls.presets(setting, "n", work.run(accepted_lengths, setting.learner, setting.task))
    words = st.container()
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show(POSTERIOR, setting)
    with right:
        show(COVERAGE, setting.at(seed=0), finding=words)
