"""The compare page's main figures: fits, the table, kernels, spectra and the match."""

import re

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ....diagnostics import kernel
from ....diagnostics.inspection import Study
from ....diagnostics.match import match
from ....diagnostics.summary import Summary
from ....plots import kernels, spectrum, summary
from ....plots.match import ranking
from ....reports.blocks import cell, plus_minus
from ... import exports, figures, text
from ...service.compute import compute
from .comparison import Comparison

MATCH_PROMPTS = 4
SCORES = (
    *("df", "df_variance", "df_residual", "sure", "sure_error"),
    *("gcv", "loo_error", "loo_shortcut_error"),
)


def show_fits(c: Comparison) -> None:
    curves = {name: s.curve for name, s in c.summaries.items() if s.curve is not None}
    parts: dict[str, dict[str, object]] = {name: vars(curve) for name, curve in curves.items()}
    columns = "**vars(r.curve)"
    if not curves:
        for name, s in c.summaries.items():
            parts[name] = {"y": s.y, "fit": s.fitted, "standard_errors": s.standard_errors}
        columns = "'y': y, 'fit': r.fitted, 'standard_errors': r.standard_errors"
    figures.show(
        summary.fits(c.summaries, c.reference),
        "fits",
        lambda: exports.stacked(parts),
        c.reports + exports.stacked_code(columns),
        f"{'Bands' if curves else 'Bars'} are ±{summary.BAND} standard errors, from the rows of J. "
        "They show what the noise does to a fit, and leave out its bias.",
    )


def show_scores(c: Comparison) -> None:
    f = c.view.prompt.f
    losses = {name: float(np.mean((s.fitted - f) ** 2)) for name, s in c.summaries.items()}
    shown = pd.DataFrame(_score_row(name, s, losses[name]) for name, s in c.summaries.items())
    st.table(shown.map(text.plain).set_index("learner"), border="horizontal")
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="top"):
        if not text.presenting():
            st.caption(
                "SURE estimates the true loss, the mean of (ŷ − f)², and ± is how far it tends to "
                "miss. GCV and leave-one-out (LOO) estimate that plus σ². A dash is undefined. "
                "A setting tuned on these labels is held fixed, which flatters it.",
                width="stretch",
            )
        figures.export(
            "scores",
            pd.DataFrame(
                {"learner": name, **{k: getattr(s, k) for k in SCORES}, "loss": losses[name]}
                for name, s in c.summaries.items()
            ),
            f"{c.reports}scores = {SCORES!r}\ntable = pd.DataFrame(\n"
            "    {'learner': name, **{k: getattr(r, k) for k in scores},\n"
            "     'loss': np.mean((r.fitted - prompt.f) ** 2)}\n"
            "    for name, r in reports.items()\n)",
        )
    if len(losses) > 1:
        text.finding(
            f"On this prompt **{text.plain(min(losses, key=losses.__getitem__))}** is nearest "
            "to the true function. Press *New prompt* to see whether that lasts."
        )
    notes = dict.fromkeys(n for s in c.summaries.values() for n in (*s.notes, *s.checks))
    if notes:
        text.prose("\n".join(f"- {text.plain(note)}" for note in notes))


def _score_row(name: str, s: Summary, loss: float) -> dict[str, str]:
    label = s.label if s.label.startswith(f"{name}:") else name
    return {
        "learner": re.sub(r"(?<==)\d+\.\d{4,}(e-?\d+)?", lambda m: f"{float(m[0]):.3g}", label),
        "df": f"{s.df:.2f}",
        "variance df": f"{s.df_variance:.2f}",
        "residual df": f"{s.df_residual:z.1f}",
        "true loss": cell(loss, 3),
        "SURE": plus_minus(s.sure, s.sure_error),
        "GCV": cell(s.gcv, 3),
        "LOO": cell(s.loo_error, 3),
        "LOO shortcut": cell(s.loo_shortcut_error, 3),
    }


def show_kernels(c: Comparison) -> None:
    x, first = c.view.prompt.x, c.view.name
    matrices = {name: s.jacobian for name, s in c.summaries.items() if s.jacobian is not None}
    figures.show(
        kernels.heatmaps(x, matrices, first),
        "kernels",
        lambda: kernel.entries(matrices),
        c.setup + exports.kernels_code(len(x)),
        kernels.HOW_TO_READ,
        wide=len(matrices) > 1,
    )
    others = [name for name in matrices if name != first]
    if not others:
        return
    gaps = {name: kernel.distance(matrices[name], matrices[first]) ** 2 for name in others}
    listed = ", ".join(f"{text.plain(k)} **{gap:.0%}**" for k, gap in gaps.items() if gap == gap)
    text.finding(
        f"The J of {text.plain(first)}, minus each of the others."
        + (f" The share of J that each leaves unexplained: {listed}." if listed else "")
    )
    differences = {f"minus {name}": matrices[first] - matrices[name] for name in others}
    figures.show(
        kernels.heatmaps(x, differences),
        "differences",
        lambda: kernel.entries(differences),
        f"{c.setup}first = sl.jacobian(learners.pop({first!r}), x, y)\n"
        "kernels = {f'minus {k}': first - sl.jacobian(m, x, y) for k, m in learners.items()}\n"
        + exports.entries_code(len(x)),
        f"Blue is where {text.plain(first)} gives a label more weight. The colour scale is this "
        f"row's own, and df is the difference in df. {kernels.CLIPPING}",
        wide=len(differences) > 1,
    )


def show_spectra(c: Comparison) -> None:
    spectra = c.each(Study.spectrum)
    if not spectra:
        return
    asymmetries = ", ".join(f"{text.plain(k)} {s.asymmetry:.2f}" for k, s in spectra.items())
    figures.show(
        spectrum.values(spectra, c.reference),
        "spectra",
        lambda: exports.stacked(
            {
                name: {
                    "real": s.eigenvalues.real,
                    "imaginary": s.eigenvalues.imag,
                    "singular": s.singular_values,
                }
                for name, s in spectra.items()
            }
        ),
        c.reports
        + exports.stacked_code(
            "'real': r.spectrum.eigenvalues.real,\n"
            "        'imaginary': r.spectrum.eigenvalues.imag,\n"
            "        'singular': r.spectrum.singular_values",
        ),
        "A pattern with eigenvalue 1 is kept, and one with 0 is smoothed away. Only an asymmetric "
        f"J leaves the real line. Asymmetry, ‖J − J′‖/‖J‖: {asymmetries}.",
        wide=True,
    )


def show_match(c: Comparison, headline: DeltaGenerator) -> None:
    """`headline` is a place near the top of the page, for the verdict."""
    view = c.view
    # An outside model's J may take 2n fits.
    count = 1 if c.summaries[view.name].checks else MATCH_PROMPTS
    found = compute(match, view.learner, [(p.x, p.y) for p in view.prompts(count)])
    headline.markdown(f"**{text.plain(view.name)}: {text.plain(found.verdict)}.**")
    figures.show(
        ranking(found),
        "match",
        found.table,
        f"table = sl.match(\n    {c.sources[view.name]}, task={str(view.task)!r},\n"
        f"    problems={count}, n={view.n}, noise={view.noise}, seed={view.seed},\n).table",
        "On each prompt, a family's setting is the one whose smoother matrix S is nearest to J. "
        "The share unexplained is ‖J − S‖²/‖J‖².",
        wide=True,
    )
