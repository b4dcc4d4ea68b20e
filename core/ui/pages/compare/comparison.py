"""Which learners stand side by side on the compare page, each fitted to the one prompt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from ....diagnostics import tuning
from ....diagnostics.inspection import Study
from ....diagnostics.summary import Summary, summarise
from ....diagnostics.sure import NO_SURE_FOR_BINARY
from ....errors import InputError
from ....learners.base import Learner
from ....settings import require
from ... import exports, picker, text, url
from ...service.compute import compute
from ...view import View

MAX_OTHERS = 4
RULES = {"df": "to match its df", "gcv": "by GCV", "sure": "by SURE"}


@dataclass(frozen=True)
class Comparison:
    """By name: the sidebar's learner first, then the others, then the reference."""

    view: View
    learners: dict[str, Learner] = field(default_factory=dict)
    summaries: dict[str, Summary] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # Python that gets each learner

    @property
    def reference(self) -> str:
        return self.view.reference_name

    @property
    def setup(self) -> str:
        """Python that defines `learners`, `x` and `y`."""
        return exports.learners_code(self.sources) + exports.prompt_code(self.view.sample_code())

    @property
    def reports(self) -> str:
        """The same, and `reports`."""
        call = f"sl.inspect(m, x, y, noise={self.view.noise})"
        return f"{self.setup}reports = {{name: {call} for name, m in learners.items()}}\n"

    def each(self, part: Callable[[Study], Any]) -> dict[str, Any]:
        """A method of `Study` for every learner. One that refuses says why, and is left out."""
        found = {}
        for name, learner in self.learners.items():
            try:
                found[name] = compute(part, Study.of(learner, self.summaries[name]))
            except InputError as error:
                text.left_out(name, error)
        return found

    def add(self, name: str, learner: Learner, source: str) -> None:
        prompt = self.view.prompt
        self.summaries[name] = compute(summarise, learner, prompt.x, prompt.y, self.view.noise)
        self.learners[name], self.sources[name] = learner, source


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
    comparison = Comparison(view)
    comparison.add(view.name, view.learner, picker.code(view.name))
    with st.container():
        for name in others:
            try:
                if name != view.name:
                    comparison.add(name, *_resolved(name, rule, comparison))
            except InputError as error:
                text.left_out(name, error)
        try:
            if view.reference is not None and view.reference.key != view.learner.key:
                comparison.add(view.reference_name, view.reference, view.reference_code)
        except InputError as error:
            text.left_out("The reference", error)
    return comparison


def _usual_others(view: View) -> list[str]:
    usual = ["spline", "knn"] if view.task.d == 1 else ["ridge", "knn"]
    return [name for name in usual if name != view.name]


def _resolved(name: str, rule: str, comparison: Comparison) -> tuple[Learner, str]:
    if name not in tuning.FAMILIES:
        return picker.learner(name), picker.code(name)
    view = comparison.view
    df = comparison.summaries[view.name].df if rule == "df" else None
    noise = view.noise if rule == "sure" else None
    x, y = view.prompt.x, view.prompt.y
    try:
        require(rule != "sure" or not view.task.binary, NO_SURE_FOR_BINARY)
        tuned = compute(tuning.tune, name, x, y, rule, noise, df)
    except InputError as error:
        tuned = compute(tuning.tune, name, x, y, "gcv")
        st.caption(text.plain(f"{name} is tuned by GCV instead. {error}"))
    return tuned, f"sl.load({tuned.label!r})"
