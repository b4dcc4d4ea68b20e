"""Intervals, the implied prior, and the tests of whether a learner is Bayesian."""

from typing import Any

import pandas as pd

from ...inputs import as_noise
from ...learners.base import Learner
from ...learners.order_averaged import OrderAveraged
from ...loading import as_learner
from ...settings import unknown, whole
from .. import arguments
from ..order import as_given
from ..prompts import Design
from . import conditions, implied
from . import intervals as bounds
from .implied import ImpliedPrior
from .results import ORDERS, BayesTests


def intervals(
    learner: Any,
    x: Any,
    y: Any,
    x_query: Any = None,
    level: float = 0.9,
    of: str = "label",
    noise: float | None = None,
) -> pd.DataFrame:
    """`fit`, `lower` and `upper` at each query, for a new label or, with of="function", for f.

    A label's interval comes from the learner's own distribution if it has one. Any other is the
    posterior interval that J and σ imply. Where J implies none, an interval for f is NaN, and one
    for a label leaves out the fit's bias. `noise` is σ: by default that of the learner's task, or
    else an estimate, with Student's t. `attrs["method"]` says where the width came from, and
    `attrs["notes"]` reports any subsample, interpolation or NaN.
    """
    model, inputs, labels, queries = arguments.prompt(learner, x, y, x_query)
    if of not in ("label", "function"):
        raise unknown("kind of interval", of, ("label", "function"))
    sigma = None if noise is None else as_noise(noise)
    return bounds.intervals(model, inputs, labels, queries, arguments.level(level), of, sigma)


def implied_prior(
    learner: Any, task: Any = None, noise: float | None = None, seed: int = 0
) -> ImpliedPrior:
    """The Gaussian prior whose Bayes rule best explains the learner's J.

    `task` supplies the prompts and σ, and defaults to the learner's own, or else to `legendre`.
    The result has a `verdict`, a `kernel` such as "Matérn-3/2, length 0.30" where one serves, its
    shape as `correlation(x)`, its scale as `signal_to_noise` (which means little unless `bounded`),
    `covariance(x)`, `sample(x)`, `eigenvalues` (of K/σ²), `unexplained` with its `standard_error`,
    its Bayes rule as `learner`, and the task's own prior as `truth`.
    """
    model, prior, _, sigma = arguments.study(learner, task, None, noise)
    design = Design(prior, implied.usual_length(model), sigma, arguments.seed(seed))
    return implied.implied_prior(model, design)


def bayes_tests(
    learner: Any,
    task: Any = None,
    n: int | None = None,
    noise: float | None = None,
    prompts: int = conditions.PROMPTS,
    seed: int = 0,
    reference: Any = None,
) -> BayesTests:
    """Seven conditions that a Bayes rule meets, each measured beside the task's own Bayes rule.

    They are symmetry, no negative eigenvalues, no effect of row order, the martingale property,
    no dependence of J on y, coverage and calibration. n is 16 by default, or the nearest length
    that the learner was trained on; one that passes there is tried on 3 rows too. For your own
    prior, give its exact rule as `reference`, here or to `load`. The result has a `table`, a
    `verdict`, and in `averaging` the share of its gap from Bayes that `order_averaged` removes.
    """
    model, prior, _, sigma = arguments.study(learner, task, None, noise)
    rows = conditions.usual_length(model) if n is None else whole(n, "n", least=2, most=2048)
    count = whole(prompts, "prompts", least=4, most=10_000)
    design = Design(prior, rows, sigma, arguments.seed(seed))
    rule = None if reference is None else as_learner(reference, measured=True)
    return conditions.bayes_tests(model, design, count, n is None, rule)


def order_averaged(learner: Any, orders: int = ORDERS, seed: int = 0) -> Learner:
    """The mean of the learner's fits over `orders` shuffles of the rows, as a learner.

    It costs that many fits, and the order in which the rows are given no longer matters.
    """
    count = whole(orders, "orders", most=1024)
    return OrderAveraged(
        as_given(as_learner(learner)), count, whole(seed, "seed", least=0, most=2**32 - 1)
    )
