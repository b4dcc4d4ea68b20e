"""The tour's last step: the prior that J implies."""

from ....views.prior import PRIOR
from ....views.setting import Setting
from ...show import show
from . import layout as tour


def read_the_prior() -> None:
    view = tour.view(usual_n=4)
    with tour.try_this("Take layers away. When do the curves stop agreeing?"):
        tour.depth_buttons(view)
    left, right = tour.figure_and_finding()
    setting = Setting({view.name: view.learner}, view.task, view.n, view.noise, view.seed)
    words = right.container()
    with left:
        show(PRIOR, setting.at(height=tour.SHORT, brief=True), finding=words)
    with right:
        tour.onward("prior.py", "Is it Bayesian?", view)
    tour.ending()
