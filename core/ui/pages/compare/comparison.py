"""Which learners stand side by side on the compare page, each inspected on the one prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

import smootherlab as sl

from ....diagnostics.sure import NO_SURE_FOR_BINARY
from ....errors import InputError
from ....learners.base import Learner
from ....learners.classical import tuning
from ....reports.report import Report
from ....settings import require
from ....tasks import Prompt
from ... import calls, picker, text, url
from ...calls import Call, Given
from ...service.compute import compute
from ...service.limits import require_affordable
from ...view import View

MAX_OTHERS = 4
RULES = {"df": "to match its df", "gcv": "by GCV", "sure": "by SURE"}
Reports = dict[str, Report]


def report(learner: Learner, prompt: Prompt, parts: Sequence[str]) -> Report:
    return sl.inspect(learner, prompt.x, prompt.y, prompt.noise, parts=parts)


@dataclass(frozen=True)
class Comparison:
    """By name: the sidebar's learner first, then the others, then the reference."""

    view: View
    learners: dict[str, Learner | Given]
    reports: dict[str, Call[Report]]  # without the costly parts
    tuned_by_sure: list[str]

    @property
    def reference(self) -> str:
        return self.view.reference_name

    @property
    def found(self) -> Reports:
        return {name: call.result for name, call in self.reports.items()}

    def with_part(self, part: str) -> dict[str, Call[Report]]:
        """Reports that have this part. A learner that has none says why, and is left out."""
        wanted = {k: Call(report, self.learners[k], self.view.sample, [part]) for k in self.reports}
        for name, found in calls.values(wanted).items():
            if getattr(found, part) is None:
                st.warning(text.plain(f"{name}: {found.notes[-1]}"))
                del wanted[name]
        return wanted


def choose(view: View) -> Comparison:
    """Draw the controls, and fit every learner that they name."""
    wide, narrow = st.columns([3, 1])
    with wide:
        others = url.multiselect(
            f"Beside {text.plain(view.name)}",
            "beside",
            picker.names(),
            _usual_others(view),
            accept_new_options=True,
            max_selections=MAX_OTHERS,
            help="Pick any learners, or type one with its settings, such as `spline:df=6`.",
        )
    with narrow:
        rule = url.select(
            "Tune the classical ones",
            "tune",
            list(RULES),
            "df",
            format_func=RULES.get,
            help="For each classical smoother that you name without settings.",
        )
    df = Call(report, view.learner, view.sample, []).result.df
    learners: dict[str, Any] = {view.name: view.learner}
    with st.container():
        for name in (name for name in others if name != view.name):
            try:
                learners[name] = _resolved(name, rule, df, view)
            except InputError as error:
                text.left_out(name, error)
        if view.reference is not None and view.reference.key != view.learner.key:
            learners[view.reference_name] = view.given_reference
        reports = calls.those_that_work(
            {name: Call(report, learner, view.sample, []) for name, learner in learners.items()},
            text.left_out,
        )
    by_sure = [
        name
        for name in reports
        if rule == "sure" and name != view.name and name in tuning.TUNABLE
        if not learners[name].traits.tunes
    ]
    return Comparison(view, learners, reports, by_sure)


def put_beside(name: str, view: View) -> None:
    """Add a learner to the comparison, in place of the oldest if it is full."""
    written = url.get("beside")
    others = _usual_others(view) if written is None else list(filter(None, written.split(";")))
    url.choose(beside=[*(other for other in others if other != name), name][-MAX_OTHERS:])


def _usual_others(view: View) -> list[str]:
    first = "logistic" if view.task.binary else "spline" if view.task.d == 1 else "ridge"
    return [name for name in (first, "knn") if name != view.name]


def _resolved(name: str, rule: str, df: float, view: View) -> Learner:
    if name not in tuning.TUNABLE:
        learner = picker.learner(name)
        require_affordable(learner, view.n, view.task.d, picker.code(name))
        return learner
    # The built-in tasks have no offset, but 0/1 labels and a user's prior may.
    offset = not view.task.free_design or (view.task.binary and name != "logistic")
    family = f"{name}:intercept=true" if offset and name in ("ridge", "lasso", "logistic") else name
    untuned, settings = tuning.open_settings(family)
    untuned.require_shape(view.n, view.task.d)
    x, y = view.prompt.x, view.prompt.y
    try:
        if rule == "df":
            return compute(tuning.with_df, family, x, y, df)
        if rule == "sure":
            require(not view.task.binary, NO_SURE_FOR_BINARY)
            return compute(tuning.by_criterion, family, x, y, view.noise)
    except InputError as error:
        st.caption(text.plain(f"{name} is tuned by GCV instead. {error}"))
    return untuned.having(**dict.fromkeys(settings, "gcv"))  # so that SURE can count the tuning
