"""Fit the chosen learners to a table, all on the same rows and with one noise level."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import streamlit as st

from ....diagnostics.budget import plan
from ....diagnostics.noise import estimate_noise
from ....diagnostics.summary import Summary, summarise
from ....errors import InputError
from ....learners.base import Learner
from ....learners.rescaled import for_real_data
from ....serving import OPTIONS
from ....settings import require
from ....tables import Dataset
from ... import exports, picker, text, url
from ...service.compute import compute
from .controls import Chosen

MAX_LEARNERS = 5
FOR_ONE_COLUMN = ("general", "spline:df=gcv", "local-linear:bandwidth=gcv")
FOR_SEVERAL = ("ols", "ridge:penalty=gcv,intercept=true")


@dataclass(frozen=True)
class Fits:
    chosen: Chosen
    learners: dict[str, Learner]
    rescaled: tuple[str, ...]
    summaries: dict[str, Summary]
    given_noise: float | None

    @property
    def first(self) -> Summary:
        return next(iter(self.summaries.values()))

    def code(self) -> str:
        """Python that leaves `learners`, and the rows used in `data`, `x` and `y`."""
        sources = {name: picker.code(name) for name in self.summaries}
        sources |= {name: f"sl.rescaled({sources[name]})" for name in self.rescaled}
        code = self.chosen.code() + exports.learners_code(sources)
        if math.isnan(self.first.noise):
            code += "noise = None\n"
        else:
            level = "sl.estimate_noise(x, y)" if self.given_noise is None else self.given_noise
            code += f"noise = {level}\n"
        if self.first.n < self.first.table_rows:
            tightest = min(self.summaries, key=lambda k: _rows(self.learners[k], self.chosen.data))
            code += (
                f"rows = sl.inspect(learners[{tightest!r}], x, y, noise).used\n"
                "data, x, y = data.iloc[rows], x.iloc[rows], y.iloc[rows]\n"
            )
        return code


def fit(chosen: Chosen) -> Fits:
    """A learner that cannot take the table says why, and the others go on."""
    data = chosen.data
    with st.sidebar:
        names, written = _learner_names(data), _noise_input(data)
    given = _as_level(written)
    require(names, "Choose at least one learner, in the sidebar.")
    learners, rescaled = {}, []
    for name in names:
        with text.section():
            learner = picker.learner(name)
            learner.require_shape(1, data.x.shape[1])
            learners[name] = for_real_data(learner)
            rescaled += [name] if learners[name] is not learner else []
    noise = given
    if given is None and not _is_binary(data):
        with suppress(InputError):  # each summary then says why there is no SURE
            noise = compute(estimate_noise, data.x, data.y)
    summaries: dict[str, Summary] = {}
    while waiting := [name for name in learners if name not in summaries]:
        rows = min(_rows(learner, data) for learner in learners.values())
        name = min(waiting, key=lambda name: _rows(learners[name], data))
        try:
            summaries[name] = compute(summarise, learners[name], data.x, data.y, noise, rows)
        except InputError as error:
            text.left_out(name, error)
            del learners[name]
    require(summaries, "No chosen learner can fit this table. Choose another, in the sidebar.")
    ordered = {name: summaries[name] for name in learners}
    return Fits(chosen, learners, tuple(k for k in rescaled if k in learners), ordered, given)


def _is_binary(data: Dataset) -> bool:
    return np.array_equal(np.unique(data.y), [0, 1])


def _rows(learner: Learner, data: Dataset) -> int:
    return plan(learner, len(data.y), learner.traits.binary or _is_binary(data)).rows


def _learner_names(data: Dataset) -> list[str]:
    usual = [*(FOR_ONE_COLUMN if data.x.shape[1] == 1 else FOR_SEVERAL)]
    usual += ["logistic:intercept=true"] if _is_binary(data) else []
    picked = url.get("learner") or next(iter(OPTIONS.learners), None)
    return url.multiselect(
        "Learners",
        "learners",
        list(dict.fromkeys([*FOR_ONE_COLUMN, *FOR_SEVERAL, *picker.names()])),
        [*usual, *([picked] if picked else [])],
        accept_new_options=True,
        max_selections=MAX_LEARNERS,
        help="Pick some, or type one with settings, such as `spline:df=6`.",
    )


def _noise_input(data: Dataset) -> str:
    if _is_binary(data):
        return ""
    return url.text_input("Noise σ, in the units of y", "sigma", placeholder="estimated")


def _as_level(written: str) -> float | None:
    if not written.strip():
        return None
    with suppress(ValueError):
        if 0 <= (level := float(written)) < math.inf:
            return level
    raise InputError(f"The noise must be a number such as 0.5, not {written!r}. Or leave it empty.")
