"""The compare page's answer, and the kernels and scores of the learners side by side."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....diagnostics import kernel
from ....diagnostics.match import Match
from ....errors import InputError
from ....formatting import fixed, listed, number, percent, plus_minus, short_label
from ....learners.base import Learner
from ....reports.blocks import sentence
from ....tasks import Prompt
from ....views.plots import kernels
from ....views.plots.match import ranking
from ... import figures, text
from ...calls import Call
from ...view import View
from .comparison import Comparison, Reports, put_beside

SCORES = [
    *("df", "df_variance", "df_residual", "sure", "sure_error"),
    *("gcv", "loo_error", "loo_shortcut_error"),
]


def match_on(learner: Learner, prompt: Prompt, reference: Learner | None, implied: bool) -> Match:
    return sl.match(learner, prompt.x, prompt.y, reference=reference, implied=implied)


def table_of(match: Match) -> pd.DataFrame:
    return match.table


def scores(reports: Reports, prompt: Prompt) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "learner": name,
            **{score: getattr(report, score) for score in SCORES},
            "tuning_df": float(report.tuning_df or 0),
            "loss": np.mean((report.fitted - prompt.f) ** 2),
        }
        for name, report in reports.items()
    )


def matrices_of(reports: Reports) -> dict[str, np.ndarray]:
    """Each J that was found on the same rows as the first learner's."""
    rows = len(next(iter(reports.values())).study_x)
    return {name: r.study_jacobian for name, r in reports.items() if len(r.study_x) == rows}


def draw_kernels(reports: Reports) -> go.Figure:
    name, first = next(iter(reports.items()))
    return kernels.heatmaps(first.study_x, matrices_of(reports), name)


def kernel_entries(reports: Reports) -> pd.DataFrame:
    return kernel.entries(matrices_of(reports))


class Answer:
    """The match, at the top of the page. A slow row, the implied prior, joins it at the end."""

    def __init__(self, view: View) -> None:
        self.view, self.container = view, st.container()
        self.failed = True
        with self.container, text.section():
            found = self._call(implied=False).result
            self.failed = False
            self.headline = st.empty()
            self._state(found)
            self.canvas = figures.Canvas("match", wide=True)
            self.canvas.draw(ranking(found))

    def finish(self) -> None:
        if self.failed:
            return
        call = self._call(implied=self.view.learner.traits.trained_n is not None)
        with self.container:
            try:
                self._state(call.result)
            except InputError as error:
                text.left_out("The implied prior", error)
                call = self._call(implied=False)
            caption = (
                "The share unexplained is ‖J − S‖²/‖J‖², on this prompt alone. Of the families "
                "that come about equally near, the simplest is first."
            )
            table = Call(table_of, call)
            self.canvas.finish(Call(ranking, call), table, caption)
            if (nearest := call.result.best).key != self.view.learner.key:
                st.button(
                    f"Put {text.plain(nearest.label)} side by side",
                    on_click=lambda: put_beside(nearest.label, self.view),
                )

    def _call(self, implied: bool) -> Call[Match]:
        view = self.view
        return Call(match_on, view.learner, view.sample, view.given_reference, implied)

    def _state(self, found: Match) -> None:
        answer, _, rest = found.verdict.partition("; ")
        more = text.plain(sentence(rest)) if rest else ""
        self.headline.markdown(f"**{text.plain(f'{self.view.name}: {answer}')}.** {more}")


def show_kernels(c: Comparison) -> None:
    matrices, first = matrices_of(c.found), c.view.name
    caption = kernels.HOW_TO_READ
    if (rows := len(matrices[first])) < c.view.n:
        caption += (
            f" Exact J would be slow here, so this is a refit to {rows} rows. Lower the context "
            f"length to {rows} to see the others beside it."
        )
    figure, table = Call(draw_kernels, c.reports), Call(kernel_entries, c.reports)
    figures.plot("kernels", figure, table, caption, wide=len(matrices) > 1)
    gaps = {k: kernel.distance(s, matrices[first]) ** 2 for k, s in matrices.items() if k != first}
    shares = [f"{text.plain(k)} **{percent(gap)}**" for k, gap in gaps.items() if np.isfinite(gap)]
    if shares:
        text.finding(
            f"On this prompt, the share of the J of {text.plain(first)} that each leaves "
            f"unexplained: {', '.join(shares)}."
        )


def show_scores(c: Comparison) -> None:
    call = Call(scores, c.reports, c.view.sample)
    table = call.known(call.run_here()).set_index("learner")
    # Without noise f is y, so the loss at the rows would reward any fit through the points.
    noisy = c.view.prompt.noise > 0
    shown = {
        "df": table.df.map(lambda df: fixed(df, 2)),
        "tuning df": table.tuning_df.map(lambda df: fixed(df, 2))
        if table.tuning_df.any()
        else None,
        "variance df": table.df_variance.map(lambda df: fixed(df, 2)),
        "residual df": table.df_residual.map(fixed),
        "true loss" if noisy else "training error": table.loss.map(number),
        "SURE": table.sure.combine(table.sure_error, plus_minus) if noisy else None,
        "GCV": table.gcv.map(number),
        "LOO": table.loo_error.map(number),
        "LOO shortcut": table.loo_shortcut_error.map(number),
    }
    frame = pd.DataFrame({title: column for title, column in shown.items() if column is not None})
    frame.index = pd.Index([_with_setting(name, c) for name in table.index], name="learner")
    st.table(frame.map(text.plain), border="horizontal")
    caption = (
        "SURE estimates the true loss, the mean of (ŷ − f)², and ± is how far it tends to miss. "
        "GCV and leave-one-out (LOO) estimate that plus σ²."
        if noisy
        else "These labels have no Gaussian noise, so there is no SURE. GCV and leave-one-out "
        "(LOO) estimate the squared error at a new point."
    )
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="top"):
        if not text.presenting():
            st.caption(f"{caption} A dash is undefined.", width="stretch")
        figures.export("scores", call)
    errors = (table.loss if noisy else table.loo_error).dropna()
    if len(errors) > 1:
        best = errors.index[errors <= errors.min() * 1.001 + 1e-12]
        text.finding(
            f"On this prompt the least {'true loss' if noisy else 'leave-one-out error'} is that "
            f"of {listed(f'**{text.plain(name)}**' for name in best)}. "
            "Press *New prompt* to see whether that lasts."
        )
    if notes := _notes(c):
        st.caption("\n".join(f"- {text.plain(note)}" for note in notes))


def _with_setting(name: str, c: Comparison) -> str:
    """The name, with the setting that tuning gave it."""
    label = c.reports[name].result.label
    return text.plain(short_label(label if label.startswith(f"{name}:") else name))


def _notes(c: Comparison) -> list[str]:
    """Each once, with the learners that it is about. The sidebar has said the first's range."""
    about: dict[str, list[str]] = {}
    for name, report in c.found.items():
        for note in report.notes + (() if name == c.view.name else report.checks):
            if not (name == c.view.name and note.startswith(f"{report.label} was trained")):
                about.setdefault(note, []).append("" if report.label in note else name)
    notes = [
        note if len(names) == len(c.reports) or not names[0] else f"{listed(names)}: {note}"
        for note, names in about.items()
    ]
    if c.tuned_by_sure:
        notes.append(
            f"{listed(c.tuned_by_sure)}: the setting was chosen on these labels and is held fixed, "
            "so every estimate of error here is too small. Tune by GCV to have that cost counted."
        )
    return notes
