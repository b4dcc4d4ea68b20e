"""The sidebar's learners, and the rows on which all of them are fitted."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from ....diagnostics.budget import plan
from ....errors import InputError
from ....learners.base import Learner
from ....learners.rescaled import for_real_data
from ....serving import OPTIONS
from ....settings import require
from ....tables import Dataset
from ... import picker, text, url
from ...calls import Call
from ...service.compute import compute_all
from . import results
from .controls import Chosen

MAX_LEARNERS = 5
LEVELS = (50, 80, 90, 95, 99)
# No default depends on the units of x.
SPLINE, LOCAL_LINEAR = "spline:df=gcv", "local-linear:bandwidth=gcv"
RIDGE = "ridge:penalty=gcv,intercept=true,standardise=true"
LOGISTIC = "logistic:intercept=true,standardise=true"
RIVALS = {  # by whether x has several columns, and whether y is 0/1
    (False, False): (SPLINE, LOCAL_LINEAR),
    (True, False): ("ols", RIDGE),
    (False, True): (LOGISTIC, SPLINE),
    (True, True): (LOGISTIC,),
}
NONE_FITS = "No chosen learner can fit this table. Choose another, in the sidebar."
_LEAD = "The learner whose intervals are drawn, and whose weights are shown for a row."


@dataclass(frozen=True)
class Fits:
    chosen: Chosen
    learners: dict[str, Learner]  # the first is shown with its intervals and in detail
    rescaled: tuple[str, ...]
    data: Call[pd.DataFrame]  # the rows that are fitted
    binary: bool
    level: float
    noise: float | None  # as given

    @property
    def lead(self) -> str:
        return next(iter(self.learners))

    @property
    def several(self) -> bool:
        return len(self.chosen.data.x_names) > 1

    @property
    def band(self) -> dict[str, Any]:
        """The arguments of `sl.intervals`. A 0/1 label has no interval, but its probability has."""
        given = {} if self.noise is None else {"noise": self.noise}
        return {"level": self.level, "of": "function" if self.binary else "label"} | given

    def each(self, function: Callable[..., Any], *args: Any, of: str = "") -> dict[str, Call[Any]]:
        """`function(learner, data, *args)` for each learner. One that refuses says why."""
        pieces = [(learner, self.data.result, *args) for learner in self.learners.values()]
        with suppress(InputError):  # all at once, so that they share the cores
            compute_all(function, pieces)
        calls = {}
        for name, learner in self.learners.items():
            call = Call(function, learner, self.data, *args)
            try:
                _ = call.result
                calls[name] = call
            except InputError as error:
                text.left_out(name, InputError(f"It has no {of}. {error}") if of else error)
        return calls


def choose_learners(chosen: Chosen) -> Fits:
    """A learner that cannot take the table says why, and the others go on."""
    table = chosen.data
    binary = np.array_equal(np.unique(table.y), [0, 1])
    with st.sidebar:
        names = _learner_names(table, binary)
        lead = url.select("In detail", "lead", names, names[0], help=_LEAD) if names else ""
        has_band = not (binary and len(table.x_names) > 1)
        level = url.select_slider("Interval, %", "level", LEVELS, 90) if has_band else 90
        noise = None if binary else _noise()
    require(names, "Choose at least one learner, in the sidebar.")
    learners, rescaled = {}, []
    for name in dict.fromkeys([lead, *names]):
        try:
            learner = picker.learner(name)
            learner.require_shape(1, table.x.shape[1])
        except InputError as error:
            text.left_out(name, error)
            continue
        learners[name] = for_real_data(learner)
        rescaled += [name] if learners[name] is not learner else []
    require(learners, NONE_FITS)
    n, d = table.x.shape
    rows = min(plan(m, n, binary or m.traits.binary, d=d).rows for m in learners.values())
    data = Call(results.context, chosen.frame(), rows)
    return Fits(chosen, learners, tuple(rescaled), data, binary, level / 100, noise)


def _learner_names(table: Dataset, binary: bool) -> list[str]:
    usual = ["smoother", *RIVALS[table.x.shape[1] > 1, binary]]
    offered = [name for rivals in RIVALS.values() for name in rivals]
    picked = url.get("learner") or next(iter(OPTIONS.learners), None)
    return url.multiselect(
        "Learners",
        "learners",
        list(dict.fromkeys(["smoother", *offered, *picker.names()])),
        [*usual, *([picked] if picked else [])],
        accept_new_options=True,
        max_selections=MAX_LEARNERS,
        help="Pick some, or type one with settings, such as `spline:df=6`.",
        then=lambda new: url.choose(
            learners=new, lead=url.get("lead") if url.get("lead") in new else None
        ),
    )


def _noise() -> float | None:
    written = url.text_input(
        "Noise σ, in the units of y",
        "sigma",
        placeholder="estimated",
        help="For SURE, and for the intervals of a learner that has none of its own.",
    )
    if not written.strip():
        return None
    with suppress(ValueError):
        if 0 <= (level := float(written)) < math.inf:
            return level
    raise InputError(f"The noise must be a number such as 0.5, not {written!r}. Or leave it empty.")
