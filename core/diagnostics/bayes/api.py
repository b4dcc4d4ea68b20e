"""Intervals, the implied prior, and the tests of whether a learner is Bayesian."""

from typing import Any

import pandas as pd

from ...inputs import as_noise, as_prompt
from ...loading import as_learner
from ...settings import checked, require, unknown
from . import intervals as bounds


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
    posterior interval that J and σ imply, and is NaN where J implies none. `noise` is σ: by default
    that of the learner's task, or else an estimate. `attrs["method"]` says where the width came
    from, and `attrs["notes"]` reports any subsample, interpolation or NaN.
    """
    model, prompt = as_learner(learner), as_prompt(x, y, x_query)
    if of not in ("label", "function"):
        raise unknown("kind of interval", of, ("label", "function"))
    sigma = None if noise is None else as_noise(noise)
    return bounds.intervals(model, *prompt, as_level(level), of, sigma)


def as_level(level: Any) -> float:
    share: float = checked(level, float, "level")
    require(0 < share < 1, f"level must lie strictly between 0 and 1, such as 0.9, not {share:g}.")
    return share
