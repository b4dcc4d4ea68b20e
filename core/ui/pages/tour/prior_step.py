"""The tour's last step: the prior that J implies."""

from ....diagnostics.bayes.implied import ImpliedPrior
from ....formatting import percent
from .. import prior as sections
from . import layout as tour


def _in_plain_words(found: ImpliedPrior) -> str:
    if not found.explains or not found.bounded:
        return found.verdict
    return (
        f"The prior read from it is {percent(found.covariance_error)} from the true one, by their "
        f"covariances. A Bayesian with that prior would have the same J, but for "
        f"{percent(found.unexplained)} of it."
    )


def read_the_prior() -> None:
    view = tour.view(usual_n=sections.BAND_N)
    with tour.try_this("Take layers away. When do the curves stop agreeing?"):
        tour.depth_buttons(view)
    sections.require_a_prior(view)
    left, right = tour.figure_and_finding()
    with left:
        sections.show_draws(view, tour.SHORT)
    with right:
        sections.state_verdict(view, _in_plain_words)
        tour.onward("prior.py", "Is it Bayesian?", view)
    tour.ending()
